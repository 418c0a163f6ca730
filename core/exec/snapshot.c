/* Saving and loading a run. A change to what is archived here is a new checkpoint format. */
#include "core/exec/snapshot.h"

#include "core/exec/clock.h"

#include <math.h>

static void archive_leader(struct run *all, struct checkpoint *state, struct recorder_marks *marks,
                           bool same_workers) {
    struct archive *part = checkpoint_part(state, "run");
    ARCHIVE(part, *marks);
    ARCHIVE(part, all->seconds);
    for (struct ledger *book = all->ledgers; book < all->ledgers + all->work->server_count; book++) {
        ARCHIVE(part, book->push_seconds);
        ARCHIVE(part, book->pull_seconds);
        ARCHIVE(part, book->since_evaluation);
    }
    ARCHIVE(part, all->evaluations);
    ARCHIVE(part, all->last_row);
    for (struct member *each = all->members; same_workers && each < all->members + all->work->set.workers;
         each++) {
        double *const times[] = {&each->started,         &each->finished,      &each->sent,
                                 &each->sent_started,    &each->sent_finished, &each->answered_at,
                                 &each->compute_seconds, &each->wait_seconds};
        for (size_t i = 0; i < sizeof times / sizeof *times; i++)
            ARCHIVE(part, *times[i]);
    }
    monitor_archive(&all->watch, state);
}

static bool save(struct run *all, struct checkpoint *state, bool lost, struct error *error) {
    const struct duty *cast = &all->cast;
    if (duty_leads(cast)) {
        struct recorder_marks marks;
        if (!recorder_mark(&all->files, &marks, all->folder != NULL, error))
            return false;
        state->facts = resumption_facts(all->work, all->prints, all->post.steps, lost);
        archive_leader(all, state, &marks, true);
    }
    if (cast->serves)
        station_archive(&all->post, state, NULL);
    for (uint32_t index = cast->first_worker; !lost && index < cast->first_worker + cast->workers; index++) {
        struct worker *self = &all->members[index].self;
        self->gone = self->gone || (cast->serves && all->post.desks[index].left);
        worker_archive(self, NULL, state, NULL);
    }
    return true;
}

bool run_save(struct run *all, struct checkpoint *state, bool lost) {
    return save(all, state, lost, &all->error);
}

bool run_load(struct run *all, struct checkpoint *state, const struct resumption *how,
              struct recorder_marks *marks, struct error *error) {
    const struct duty *cast = &all->cast;
    if (duty_leads(cast))
        archive_leader(all, state, marks, !how->new_workers);
    if (cast->serves)
        station_archive(&all->post, state, how);
    for (uint32_t index = cast->first_worker; index < cast->first_worker + cast->workers; index++) {
        struct member *each = &all->members[index];
        each->held = arena_alloc(&all->arena, 1, sizeof *each->held);
        each->answer_due = worker_archive(&each->self, each->held, state, how);
        if (cast->serves && all->post.desks[index].waiting && !state->damaged)
            state->damaged =
                !each->self.waiting || !station_reseat(&all->post, &each->self.asked, each->self.reply);
    }
    /* A new interval applies from here, whether the last evaluation was made, as in a replay, or a signal
     * cut it short and it is still due. */
    if (duty_leads(cast) && (how->new_workers || how->reopened) && !run_evaluation_due(all))
        monitor_advance(&all->watch, &all->post);
    all->stopping = cast->serves && run_should_stop(all);
    return !state->damaged ||
           refuse(error,
                  "cannot resume: the checkpoint lacks state that this run needs; has a plugin changed?");
}

void run_start_checkpoints(struct run *all, struct run_folder *folder) {
    if (!setting(&all->work->set, "checkpoint.enabled")->integer)
        return;
    all->folder = folder;
    all->checkpoint_period = setting(&all->work->set, "checkpoint.every_seconds")->number;
    all->next_checkpoint = clock_roughly() + all->checkpoint_period;
}

bool run_checkpoint_due(const struct run *all) {
    return clock_roughly() >= all->next_checkpoint;
}

bool run_checkpoint(struct run *all, void (*extra)(void *context, struct checkpoint *state), void *context) {
    if (all->error.status != STATUS_DONE || !all->folder || station_diverged(&all->post)) {
        all->next_checkpoint = INFINITY;
        return all->error.status == STATUS_DONE;
    }
    struct checkpoint state = {0};
    bool written = run_save(all, &state, false) && (!all->ranks || all->ranks->collect(all->ranks, &state));
    if (extra)
        extra(context, &state);
    written = written && checkpoint_write(&state, all->folder, &all->error);
    checkpoint_free(&state);
    all->next_checkpoint = clock_roughly() + all->checkpoint_period;
    return written;
}

bool run_checkpoint_without_workers(struct run *all, struct error *error) {
    struct checkpoint state = {0};
    const bool written = all->folder && !station_diverged(&all->post) && save(all, &state, true, error) &&
                         checkpoint_write(&state, all->folder, error);
    checkpoint_free(&state);
    return written;
}
