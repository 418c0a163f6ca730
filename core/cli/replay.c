/* sspfw replay: checks that the run's inputs are as they were, repeats it, and says whether it came out the
 * same. */
#include "core/cli/training.h"

#include "core/base/log.h"
#include "core/engine/trained.h"
#include "core/exec/executors.h"
#include "core/exec/interrupt.h"
#include "core/exec/parallel.h"

#include <inttypes.h>

typedef struct {
    const char *folder, *log_path;
    event_reader log;
    bool whole; /* the log has its last event */
    event end;
} recording;

/* The end says how many evaluations counted, which the replay must know from its start. */
static bool open_recording(recording *past, failure *error) {
    if (events_open(&past->log, past->log_path, error))
        while (!past->whole && events_next(&past->log, &past->end))
            past->whole = past->end.kind == EVENT_END;
    events_close(&past->log);
    if (past->whole && past->end.status >= ENDINGS)
        return refuse(error, "%s is damaged", past->log_path);
    return error->status == STATUS_DONE && events_open(&past->log, past->log_path, error);
}

static bool same(const json_t *then, const json_t *now, const char *key) {
    return json_equal(json_object_get(then, key), json_object_get(now, key));
}

/* A changed plugin or config is only a warning: adding a print to a plugin is a good reason to replay. */
static bool compare_inputs(const recording *past, const job *work, failure *error) {
    const json_t *then = past->log.header;
    json_t *now = job_fingerprints(work, error);
    if (!now)
        return false;
    if (!same(then, now, "config"))
        log_warning("%s/%s has changed since the run", past->folder, CONFIG_FILE);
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
    json_decref(now);
    return error->status == STATUS_DONE;
}

static int judge(const recording *past, const training *session, uint64_t until, failure *error) {
    const uint64_t version = session->all->hub.face.version;
    if (until != NO_LIMIT && version == until) {
        log_note("stopped at version %" PRIu64 ", as asked", until);
    } else if (!past->whole) {
        refuse(error, "%s is cut short: it ends at version %" PRIu64 ", and the replay stopped there",
               past->log_path, version);
    } else if (until != NO_LIMIT) {
        refuse(error, "the run ended at version %" PRIu64 ", before --until %" PRIu64, version, until);
    } else if (session->outcome.weights_hash != past->end.weights_hash) {
        fail(error, "the replayed weights differ from the run's. A replay needs the same build of sspfw and "
                    "its plugins, "
                    "the same kind of CPU, and plugins whose results depend only on their inputs");
    } else {
        log_note("the weights are identical to those of %s", past->folder);
    }
    return error->status;
}

static int replay(recording *past, const job *work, arguments *given, failure *error) {
    training session = {0};
    int status = STATUS_FAILED;
    if (training_start(&session, work, 1, given, arena_format(&given->memory, "%s-replay", work->set.name),
                       error)) {
        run *all = session.all;
        all->keep_last = given->until != NO_LIMIT;
        all->evaluation_limit = past->whole ? past->end.evaluations : NO_LIMIT;
        all->replayed_end = past->whole ? (ending)past->end.status : ENDED_INTERRUPTED;
        replay_execute(all, session.lanes, &past->log, given->until);
        /* A replayed divergence is still one, but whether the replay was faithful is said first. */
        failure own = {0};
        status = training_finish(&session, &own);
        if (all->error.status == STATUS_DONE && !interrupt_signal())
            judge(past, &session, given->until, error);
        failure_pass(error, &own);
    }
    training_destroy(&session);
    return status;
}

int command_replay(arguments *given, failure *error) {
    const environment shared = environment_here();
    recording past = {.folder = given->operands[0]};
    past.log_path = arena_format(&given->memory, "%s/%s", past.folder, EVENTS_FILE);
    if (given->out && path_same(given->out, past.folder)) {
        refuse(error, "a replay cannot write to the folder that it reads; choose another --out");
        return error->status;
    }
    const sspfw_value *config =
        config_read(&given->memory, arena_format(&given->memory, "%s/%s", past.folder, CONFIG_FILE), error);
    job work = {.plugins.relocate = true};
    int status = STATUS_BAD_INPUT;
    if (config && open_recording(&past, error) && job_create(&work, config, "run", &shared, error) &&
        compare_inputs(&past, &work, error))
        status = replay(&past, &work, given, error);
    events_close(&past.log);
    job_destroy(&work);
    return status;
}
