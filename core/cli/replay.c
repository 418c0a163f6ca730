/* sspfw replay: checks that the run's inputs are as they were, repeats it, and says whether it came out the
 * same. */
#include "core/cli/training.h"

#include "core/base/log.h"
#include "core/engine/trained.h"
#include "core/exec/executors.h"
#include "core/exec/interrupt.h"
#include "core/exec/parallel.h"
#include "core/exec/snapshot.h"

#include <inttypes.h>

struct recording {
    const char *folder, *log_path;
    struct event_reader log;
    bool whole; /* the log has its last event */
    struct event end;
    const sspfw_value *config;
    json_t *last_header;
};

/* The end says how many evaluations counted, which the replay must know from its start. */
static bool open_recording(struct recording *past, struct error *error) {
    if (events_open(&past->log, past->log_path, error))
        while (!past->whole && events_next(&past->log, &past->end))
            past->whole = past->end.kind == EVENT_END;
    past->last_header = json_incref(past->log.header);
    events_close(&past->log);
    if (past->whole && past->end.status >= ENDINGS)
        return refuse(error, "%s is damaged", past->log_path);
    return error->status == STATUS_DONE && events_open(&past->log, past->log_path, error);
}

static bool same(const json_t *then, const json_t *now, const char *key) {
    return json_equal(json_object_get(then, key), json_object_get(now, key));
}

/* A changed plugin or config is only a warning: adding a print to a plugin is a good reason to replay. */
static bool compare_inputs(const struct recording *past, const json_t *now, struct error *error) {
    const json_t *then = past->log.header;
    if (same(past->last_header, now, "extent") && !same(past->last_header, now, "config"))
        log_once(true, CONFIG_FILE " has changed since the run");
    const char *name = NULL;
    json_t *hash = NULL;
    json_t *plugins = json_object_get(now, "plugins");
    json_object_foreach(plugins, name, hash) {
        if (!json_equal(hash, json_object_get(json_object_get(then, "plugins"), name)))
            log_warning("the plugin `%s` has changed since the run", name);
    }
    if (!same(then, now, "data"))
        refuse(error, "the data has changed since the run, so it cannot be replayed");
    else if (!same(then, now, "first_weights"))
        refuse(error, "the first weights have changed since the run (`train.init`, or the model), so it "
                      "cannot be replayed");

    return error->status == STATUS_DONE;
}

static int judge(const struct recording *past, const struct training *session, uint64_t until,
                 struct error *error) {
    const uint64_t version = session->all->post.main->face.version;
    if (until != NO_LIMIT && version == until) {
        log_note("stopped at version %" PRIu64 ", as asked", until);
    } else if (!past->whole) {
        refuse(error, "%s is cut short: it ends at version %" PRIu64 ", and the replay stopped there",
               past->log_path, version);
    } else if (until != NO_LIMIT) {
        refuse(error, "the run ended at version %" PRIu64 ", before --until %" PRIu64, version, until);
    } else if (session->outcome.weights_hash != past->end.weights_hash) {
        fail(error,
             "the replayed weights differ from the run's. A replay needs the same build of sspfw and its "
             "plugins, the same kind of CPU, and plugins whose results depend only on their inputs");
    } else {
        log_note("the weights are identical to those of %s", past->folder);
        if (past->end.status == ENDED_FAILED)
            log_warning(
                "the run failed at this point; its summary.json says why, and the replay stops just before");
    }
    return error->status;
}

/* The config, with the workers and the budget that the log says the run then had. */
static const sspfw_value *config_at(const struct recording *past, struct arena *arena, struct error *error) {
    const sspfw_value *config = past->config;
    const json_t *extent = json_object_get(past->log.header, "extent");
    for (size_t i = 0; config && i < json_array_size(extent); i++) {
        const char *assignment = json_string_value(json_array_get(extent, i));
        config = config_assign(arena, config, assignment ? assignment : "", error);
    }
    return config;
}

/* Starts the stretch of the run that the log has come to, from `saved` if it is not the first. */
static bool start_stretch(struct training *session, struct job *work, struct recording *past,
                          struct piece saved, struct arguments *given, struct error *error) {
    const struct environment shared = environment_here();
    const sspfw_value *config = config_at(past, &given->arena, error);
    work->plugins.relocate = true;
    if (!config)
        return false;
    if (!job_create(work, config, "run", &shared, error)) {
        log_note("if files have moved since the run, correct their paths in %s/" CONFIG_FILE, past->folder);
        return false;
    }
    if (!training_prepare(session, work, NULL, error) || !compare_inputs(past, session->prints, error) ||
        !training_adopt(session, saved, error) ||
        !training_build(session, work, duty_alone(work, 1), error) ||
        !training_open(session, given, arena_printf(&given->arena, "%s-replay", work->set.name), error))
        return false;
    struct run *all = session->all;
    all->keep_last = given->until != NO_LIMIT;
    all->evaluation_limit = past->whole ? past->end.evaluations : NO_LIMIT;
    all->replayed_end = past->whole ? (enum ending)past->end.status : ENDED_INTERRUPTED;
    return true;
}

/* Where the run was resumed with other workers or another budget, so is the replay: from a checkpoint in
 * memory. */
static bool follow(struct training *session, struct job *work, struct recording *past,
                   struct arguments *given, struct checkpoint *between, struct error *error) {
    for (struct piece saved = {0}; start_stretch(session, work, past, saved, given, error);) {
        bool resumed = false;
        if (!replay_execute(session->all, session->lanes, &past->log, given->until, &resumed) || !resumed)
            return true;
        checkpoint_free(between);
        if (!run_save(session->all, between, json_is_true(json_object_get(past->log.header, "lost"))))
            return true;
        saved.bytes = checkpoint_encode(between, &saved.size);
        training_reset(session);
        job_destroy(work);
        *work = (struct job){0};
    }
    return false;
}

static int replay(struct recording *past, struct arguments *given, struct error *error) {
    struct training session = {0};
    struct job work = {0};
    struct checkpoint between = {0};
    int status = STATUS_FAILED;
    if (follow(&session, &work, past, given, &between, error)) {
        /* A replayed divergence is still one, but whether the replay was faithful is said first. */
        struct error own = {0};
        status = training_finish(&session, &own);
        if (session.all->error.status == STATUS_DONE && !interrupt_signal())
            judge(past, &session, given->until, error);
        error_propagate(error, &own);
    }
    training_destroy(&session);
    job_destroy(&work);
    checkpoint_free(&between);
    return status;
}

int command_replay(struct arguments *given, struct error *error) {
    struct recording past = {.folder = given->operands[0]};
    past.log_path = arena_printf(&given->arena, "%s/%s", past.folder, EVENTS_FILE);
    if (given->out && path_same(given->out, past.folder)) {
        refuse(error, "a replay cannot write to the folder that it reads; choose another --out");
        return error->status;
    }
    past.config =
        config_read(&given->arena, arena_printf(&given->arena, "%s/%s", past.folder, CONFIG_FILE), error);
    const int status =
        past.config && open_recording(&past, error) ? replay(&past, given, error) : error->status;
    json_decref(past.last_header);
    events_close(&past.log);
    return status;
}
