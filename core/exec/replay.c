/* The replay executor: each worker takes just the steps that the log says that it took, and the station gets
 * the requests in the log's order. Nothing else in a run depends on timing, so the result is the same. */
#include "core/exec/executors.h"

#include "core/exec/clock.h"
#include "core/exec/interrupt.h"
#include "core/exec/progress.h"

#include <inttypes.h>

static uint64_t steps_in(const struct event *happened, const struct worker *self) {
    return happened->kind == EVENT_PUSH ? self->built_in.link.face.steps_per_push : happened->steps;
}

static bool is_possible(const struct run *all, const struct event *happened) {
    if (happened->worker >= all->work->set.workers)
        return false;
    const struct worker *self = &all->members[happened->worker].self;
    if (self->waiting || all->post.desks[happened->worker].left)
        return false;
    if (happened->kind == EVENT_LEAVE)
        return true;
    if (self->custom && happened->kind == EVENT_STEP)
        return happened->steps > 0 && happened->steps <= self->custom->stride &&
               !agent_has_errand(self->custom, false);
    if (self->custom)
        return happened->kind == EVENT_REQUEST && agent_has_errand(self->custom, true);
    const uint64_t steps = steps_in(happened, self);
    return happened->kind < EVENT_LEAVE && steps > 0 && steps <= self->built_in.link.face.steps_per_push;
}

static bool repeat(struct run *all, struct lane *on, const struct event *happened, double *origin) {
    struct member *mover = &all->members[happened->worker];
    const bool leaves = happened->kind == EVENT_LEAVE;
    mover->started = clock_now() - *origin;
    for (uint64_t step = 0;
         !leaves && step < steps_in(happened, &mover->self) && (step == 0 || !interrupt_signal()); step++)
        if (!worker_step(&mover->self, on, &all->error))
            return false;
    const double now = all->seconds = mover->sent = mover->finished = clock_now() - *origin;
    if (!member_ask(mover, leaves ? ACTION_LEAVE : ACTION_ASK, on, &all->error) ||
        !run_exchange(all, &mover->self.asked, mover->self.reply, now))
        return false;
    for (uint32_t i = 0; i < all->post.due.count; i++)
        member_receive(&all->members[all->post.due.workers[i]], now);
    if (!run_evaluation_due(all))
        return true;
    const bool evaluated = run_evaluate(all, now);
    *origin = clock_now() - now;
    return evaluated;
}

bool replay_execute(struct run *all, struct lane *on, struct event_reader *log, uint64_t until,
                    bool *resumed) {
    *resumed = false;
    all->executor = "replay";
    if (!run_join(all, on))
        return false;
    struct progress shown = progress_start(all);
    double origin = clock_now() - all->seconds;
    struct event happened;
    while (all->post.main->face.version < until && !interrupt_signal() && events_next(log, &happened) &&
           happened.kind != EVENT_END) {
        if (happened.kind == EVENT_RESUME) {
            *resumed =
                !json_equal(json_object_get(log->header, "extent"), json_object_get(all->prints, "extent")) ||
                json_is_true(json_object_get(log->header, "lost"));
            if (*resumed)
                return true;
            continue;
        }
        if (!is_possible(all, &happened))
            return refuse(&all->error,
                          "event %" PRIu64 " of the log cannot happen in this run: the log is damaged, or "
                          "the config or a plugin has changed",
                          log->count);
        if (!repeat(all, on, &happened, &origin))
            return false;
        progress_poll(&shown, all, all->seconds);
    }
    return true;
}
