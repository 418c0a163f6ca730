/* Checks that the run's inputs are as they were, repeats it, and says whether it came out the same. */
#include "core/exec/recording.h"

#include <inttypes.h>

#include "core/base/log.h"
#include "core/engine/checkpoint/fingerprints.h"
#include "core/engine/setup/setup.h"
#include "core/exec/executors.h"
#include "core/os/interrupt.h"
#include "core/run/snapshot.h"
#include "core/store/json.h"

struct recording {
    const char *folder, *log_path;
    struct event_reader log;
    uint64_t until; /* the version to stop at, or NO_LIMIT */
    bool complete;  /* the log has its last event */
    struct event end;
    const sspfw_value *config;
    json_t *last_header;
    json_t *first_servers; /* the servers' first schedule lengths, if a resume changed them */
};

/* Reads ahead to the last event, which says how many evaluations counted. The replay must know that from its
 * start. */
static bool open_recording(struct recording *recording, struct error *error) {
    if (events_open(&recording->log, recording->log_path, error))
        while (!recording->complete && events_next(&recording->log, &recording->end)) {
            recording->complete = recording->end.kind == EVENT_END;
            if (!recording->first_servers)
                recording->first_servers =
                    json_incref(json_object_get(recording->log.header, "servers_before"));
        }
    recording->last_header = json_incref(recording->log.header);
    events_close(&recording->log);
    if (recording->complete && recording->end.status >= RUN_STATUSES)
        return refuse(error, "%s is damaged", recording->log_path);
    return error->status == STATUS_DONE && events_open(&recording->log, recording->log_path, error);
}

/* A changed plugin or config is only a warning: adding a print to a plugin is a good reason to replay. */
static bool compare_inputs(const struct recording *recording, const json_t *now, struct error *error) {
    const json_t *then = recording->log.header;
    /* An earlier release hashed a config with fewer keys, and wrote no `data_revision`. */
    if (json_same_member(recording->last_header, now, "data_revision") &&
        json_same_member(recording->last_header, now, "extent") &&
        !json_same_member(recording->last_header, now, "config"))
        log_once(true, CONFIG_FILE " has changed since the run");
    const char *name = NULL;
    json_t *hash = NULL;
    json_t *plugins = json_object_get(now, "plugins");
    json_object_foreach(plugins, name, hash) {
        if (!json_equal(hash, json_object_get(json_object_get(then, "plugins"), name)))
            log_warning("the plugin `%s` has changed since the run", name);
    }
    if (!json_same_member(then, now, "data"))
        refuse(error, "the data has changed since the run%s, so it cannot be replayed",
               config_find(recording->config, "train.partition.path")
                   ? ", or the file of `train.partition` has"
                   : "");
    else if (!json_same_member(then, now, "first_weights"))
        refuse(error, "the first weights have changed since the run (`train.init`, or the model), so it "
                      "cannot be replayed");

    return error->status == STATUS_DONE;
}

static int compare_results(const struct recording *recording, const struct session *session,
                           struct error *error) {
    const uint64_t until = recording->until, version = session->run->dispatcher.main_server->abi.version;
    if (until != NO_LIMIT && version == until) {
        log_note("stopped at version %" PRIu64 ", as asked", until);
    } else if (!recording->complete) {
        refuse(error, "%s is cut short: it ends at version %" PRIu64 ", and the replay stopped there",
               recording->log_path, version);
    } else if (until != NO_LIMIT) {
        refuse(error, "the run ended at version %" PRIu64 ", before --until %" PRIu64, version, until);
    } else if (session->results.weights_hash != recording->end.weights_hash) {
        fail(error,
             "the replayed weights differ from the run's. A replay needs the same build of sspfw and its "
             "plugins, the same kind of CPU, and plugins whose results depend only on their inputs");
    } else {
        log_note("the weights are identical to those of %s", recording->folder);
        if (recording->end.status == RUN_FAILED)
            log_warning(
                "the run failed at this point; its summary.json says why, and the replay stops just before");
    }
    return error->status;
}

/* A segment of the log lasts from one resume with other workers, another budget or another release to the
 * next. Each but the first starts from `checkpoint_file`. */
static bool start_segment(struct session *session, struct recording *recording, struct span checkpoint_file,
                          struct error *error) {
    struct environment environment = environment_here();
    environment.replays = true;
    environment.replays_revision_1 = !json_object_get(recording->log.header, "data_revision");
    const sspfw_value *config = config_with_extent(&session->arena, recording->config,
                                                   json_object_get(recording->log.header, "extent"), error);
    struct job *job = &session->job;
    job->loader.relocate = true;
    session->resumption.restarts_epoch = !json_object_get(recording->log.header, "continues_epoch");
    job->reading.revision = reading_revision(recording->log.header);
    if (!config)
        return false;
    if (!job_create(job, config, "run", &environment, error)) {
        log_note("if files have moved since the run, correct their paths in %s/" CONFIG_FILE,
                 recording->folder);
        return false;
    }
    if (!session_fingerprint(session, error) || !compare_inputs(recording, session->fingerprints, error) ||
        (checkpoint_file.bytes &&
         checkpoint_decode(&session->checkpoint, checkpoint_file.bytes, checkpoint_file.size) &&
         !fail(error, "the state at a resume cannot be carried over")) ||
        !session_build(session, rank_role_single(job, 1), error))
        return false;
    /* The replay's own log needs these too, so that it can be replayed in turn. */
    json_object_set(session->fingerprints, "servers_before",
                    json_object_get(recording->log.header, "servers_before"));
    json_object_set(session->fingerprints, "servers", json_object_get(recording->log.header, "servers"));
    if (!session_open(session, arena_printf(&session->arena, "%s-replay", job->settings.name), error))
        return false;
    /* config.yaml has only the last `schedule.steps`. */
    const json_t *servers =
        checkpoint_file.bytes ? json_object_get(recording->log.header, "servers") : recording->first_servers;
    for (uint32_t i = 0; i < job->server_count && i < json_array_size(servers); i++) {
        const json_t *then = json_array_get(servers, i);
        job->servers[i].schedule.steps = json_number_value(json_object_get(then, "schedule_steps"));
        job->servers[i].schedule.counts_rounds = json_is_true(json_object_get(then, "counts_rounds"));
    }
    struct run *run = session->run;
    run->keep_last = recording->until != NO_LIMIT;
    run->evaluations.limit = recording->complete ? recording->end.evaluations : NO_LIMIT;
    run->replayed_end = recording->complete ? (enum run_status)recording->end.status : RUN_INTERRUPTED;
    session_evaluate_first(session);
    return true;
}

/* `between` holds the checkpoint from one segment to the next. False if a segment could not start. */
static bool replay_segments(struct session *session, struct recording *recording, struct arena *between,
                            struct error *error) {
    for (struct span checkpoint_file = {0}; start_segment(session, recording, checkpoint_file, error);) {
        bool resumed = false;
        if (!replay_execute(session->run, session->contexts, &recording->log, recording->until, &resumed) ||
            !resumed)
            return true;
        struct checkpoint saved = {0};
        arena_free(between);
        const bool lost = json_is_true(json_object_get(recording->log.header, "lost"));
        checkpoint_file.bytes = run_save(session->run, &saved, lost)
                                    ? checkpoint_encode(&saved, between, &checkpoint_file.size)
                                    : NULL;
        checkpoint_free(&saved);
        if (!checkpoint_file.bytes)
            return true;
        session_reset(session);
    }
    return false;
}

static int replay(struct recording *recording, const struct session_request *request, struct error *error) {
    struct session session = {.request = request};
    struct arena between = {0};
    int status = STATUS_FAILED;
    if (replay_segments(&session, recording, &between, error)) {
        /* Of two errors, a replay that differs from the run matters more than a divergence that both had. */
        struct error run_error = {0};
        status = session_finish(&session, &run_error);
        if (session.run->error.status == STATUS_DONE && !interrupt_signal())
            compare_results(recording, &session, error);
        error_propagate(error, &run_error);
    }
    session_destroy(&session);
    arena_free(&between);
    return status;
}

int replay_recording(const char *folder, uint64_t until, const struct session_request *request,
                     struct error *error) {
    if (request->out && path_same(request->out, folder)) {
        refuse(error, "a replay cannot write to the folder that it reads; choose another --out");
        return error->status;
    }
    struct arena arena = {0};
    struct recording recording = {.folder = folder,
                                  .log_path = arena_printf(&arena, "%s/%s", folder, EVENTS_FILE),
                                  .until = until,
                                  .config = config_read(&arena, request->config_path, error)};
    const int status = recording.config && open_recording(&recording, error)
                           ? replay(&recording, request, error)
                           : error->status;
    json_decref(recording.last_header);
    json_decref(recording.first_servers);
    events_close(&recording.log);
    arena_free(&arena);
    return status;
}
