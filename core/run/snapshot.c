/* Saving and loading a run. A change to what is archived here is a new checkpoint format. */
#include "core/run/snapshot.h"

#include <math.h>
#include <unistd.h>

#include "core/engine/checkpoint/state.h"
#include "core/engine/checkpoint/trained.h"
#include "core/os/clock.h"
#include "core/run/evaluation.h"

_Static_assert(sizeof(struct worker_times) == 64, "it is stored as it is");

static void archive_leader(struct run *run, struct checkpoint *checkpoint,
                           struct recorder_positions *positions, bool same_workers) {
    struct archive *part = checkpoint_part(checkpoint, "run");
    ARCHIVE(part, *positions);
    ARCHIVE(part, run->seconds);
    for (struct server_totals *totals = run->server_totals;
         totals < run->server_totals + run->job->server_count; totals++) {
        ARCHIVE(part, totals->timer.push_seconds);
        ARCHIVE(part, totals->timer.pull_seconds);
        ARCHIVE(part, totals->since_evaluation);
    }
    ARCHIVE(part, run->evaluations.count);
    ARCHIVE(part, run->evaluations.last_row);
    for (uint32_t index = 0; same_workers && index < run->job->settings.workers; index++)
        ARCHIVE(part, run->workers[index].times);
    monitor_archive(&run->monitor, checkpoint);
    if (checkpoint->loading ? checkpoint_part(checkpoint, "processes")->size > 0
                            : run->processes.log_bytes > 0)
        ARCHIVE(checkpoint_part(checkpoint, "processes"), run->processes);
}

static bool save(struct run *run, struct checkpoint *checkpoint, bool workers_lost, struct error *error) {
    const struct rank_role *role = &run->role;
    if (rank_role_is_leader(role)) {
        struct recorder_positions positions;
        if (!recorder_sync(&run->recorder, &positions, run->checkpoints.folder != NULL, error))
            return false;
        resumption_save(checkpoint, run->job, run->fingerprints, run->dispatcher.steps, workers_lost);
        json_object_set_new(checkpoint->metadata, "last_scores", run_last_scores(run));
        checkpoint->weights_metadata =
            trained_metadata(run->job->main_server, run->dispatcher.main_server->abi.version);
        json_object_set_new(checkpoint->weights_metadata, "server", json_string(run->job->main_server->name));
        archive_leader(run, checkpoint, &positions, true);
    }
    if (role->serves)
        dispatcher_archive(&run->dispatcher, checkpoint, NULL);
    for (uint32_t index = role->first_worker; !workers_lost && index < role->first_worker + role->workers;
         index++) {
        struct worker *worker = &run->workers[index].worker;
        worker->leave_handled =
            worker->leave_handled || (role->serves && run->dispatcher.workers[index].left);
        worker_save(worker, checkpoint);
    }
    return true;
}

bool run_save(struct run *run, struct checkpoint *checkpoint, bool workers_lost) {
    return save(run, checkpoint, workers_lost, &run->error);
}

bool run_load(struct run *run, struct checkpoint *checkpoint, const struct resumption *resumption,
              struct recorder_positions *positions, struct error *error) {
    const struct rank_role *role = &run->role;
    run->checkpoints.loaded = checkpoint;
    run->checkpoints.budget_changed = resumption->budget_changed;
    if (rank_role_is_leader(role)) {
        archive_leader(run, checkpoint, positions, !resumption->workers_changed);
        run_restore_last_scores(run, json_object_get(checkpoint->metadata, "last_scores"));
    }
    if (role->serves)
        dispatcher_archive(&run->dispatcher, checkpoint, resumption);
    for (uint32_t index = role->first_worker; index < role->first_worker + role->workers; index++) {
        struct run_worker *run_worker = &run->workers[index];
        run_worker->answer_due =
            !resumption->workers_changed && worker_load(&run_worker->worker, checkpoint, resumption);
        if (role->serves && run->dispatcher.workers[index].waiting && !checkpoint->damaged)
            checkpoint->damaged = !run_worker->worker.waiting ||
                                  !dispatcher_restore_request(&run->dispatcher, &run_worker->worker.request,
                                                              run_worker->worker.answer);
    }
    /* The interval between evaluations may have changed, so the next is scheduled afresh, unless a signal cut
     * the last one short and it is still due. */
    if (rank_role_is_leader(role) && (resumption->workers_changed || resumption->budget_changed) &&
        !run_evaluation_due(run))
        monitor_advance(&run->monitor, &run->dispatcher);
    run->stopping = role->serves && (run_ended_early(run) || dispatcher_built_in_finished(&run->dispatcher));
    return !checkpoint->damaged ||
           refuse(error,
                  "cannot resume: the checkpoint lacks state that this run needs; has a plugin changed?");
}

void run_start_checkpoints(struct run *run, struct run_folder *folder) {
    if (!setting(&run->job->settings, "checkpoint.enabled")->integer)
        return;
    run->checkpoints.folder = folder;
    run->checkpoints.period = setting(&run->job->settings, "checkpoint.every_seconds")->number;
    run->checkpoints.due_at = clock_roughly() + run->checkpoints.period;
}

bool run_checkpoint_due(const struct run *run) {
    return clock_roughly() >= run->checkpoints.due_at;
}

static void close_descriptor(void *descriptor) {
    close(*(int *)descriptor);
}

/* Freeing a large file takes half as long as writing it. So the checkpoint that is replaced is held open, and
 * closed while training goes on. */
static bool write_and_replace(struct run *run, struct checkpoint *checkpoint) {
    struct checkpoint_timer *timer = &run->checkpoints;
    const int oldest = openat(timer->folder->descriptor, PREVIOUS_CHECKPOINT_FILE, O_PATH | O_CLOEXEC);
    const bool written = checkpoint_write(checkpoint, timer->folder, &run->error);
    background_wait(&timer->closer);
    timer->replaced = oldest;
    if (oldest >= 0 && !background_start(&timer->closer, close_descriptor, &timer->replaced))
        close(oldest);
    return written;
}

bool run_checkpoint(struct run *run, void (*extra)(void *context, struct checkpoint *checkpoint),
                    void *context) {
    if (run->error.status != STATUS_DONE || !run->checkpoints.folder ||
        dispatcher_diverged_server(&run->dispatcher)) {
        run->checkpoints.due_at = INFINITY;
        return run->error.status == STATUS_DONE;
    }
    if (run->checkpoints.loaded)
        checkpoint_close(run->checkpoints.loaded);
    struct checkpoint checkpoint = {0};
    bool written =
        run_save(run, &checkpoint, false) && (!run->remote || run->remote->collect(run->remote, &checkpoint));
    if (extra)
        extra(context, &checkpoint);
    written = written && write_and_replace(run, &checkpoint);
    if (run->remote)
        written = run->remote->release(run->remote) && written;
    checkpoint_free(&checkpoint);
    run->checkpoints.due_at = clock_roughly() + run->checkpoints.period;
    return written;
}

bool run_checkpoint_without_workers(struct run *run, struct error *error) {
    struct checkpoint checkpoint = {0};
    const bool written = run->checkpoints.folder && !dispatcher_diverged_server(&run->dispatcher) &&
                         save(run, &checkpoint, true, error) &&
                         checkpoint_write(&checkpoint, run->checkpoints.folder, error);
    checkpoint_free(&checkpoint);
    return written;
}
