/* Exchanges between a worker and the server, and their records. */
#include "core/exec/run.h"

#include "core/exec/clock.h"
#include "core/exec/roster.h"

#include <math.h>

const char *const ending_names[ENDINGS] = {"completed", "converged", "interrupted", "diverged", "failed"};

/* With fewer weights than this, reading the clock would take as long as the push. A prime does not beat with
 * rounds. */
enum {
    WORTH_TIMING = 8192,
    SAMPLING_PERIOD = 61
};

static uint32_t smaller(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

bool run_create(run *made, const job *work, uint32_t threads, failure *error) {
    const uint32_t allowed = work->probe.setup.max_threads ? work->probe.setup.max_threads : UINT32_MAX;
    made->work = work;
    made->threads = smaller(smaller(threads, work->set.workers), allowed);
    made->time_every = work->plan->weights < WORTH_TIMING ? SAMPLING_PERIOD : 1;
    made->evaluation_limit = NO_LIMIT;
    made->replayed_end = ENDINGS;
    made->last_row = (metrics_row){.steps = NO_LIMIT, .train_loss = NAN};
    made->members = arena_take(&made->memory, work->set.workers, sizeof *made->members);
    const uint64_t test_rows = work->data.setup.test_rows, held_rows = work->parts.held_out.count;
    /* One of the training threads evaluates, while the others may still be in a step. */
    const uint32_t judges = smaller(work->shared.cores, allowed - (made->threads - 1));
    if (!server_create(&made->hub, work, error) || !monitor_create(&made->watch, work, error) ||
        !evaluator_create(&made->judge, &work->data, &work->recipe, work->plan,
                          test_rows > held_rows ? test_rows : held_rows, judges, error))
        return false;
    for (uint32_t index = 0; index < work->set.workers; index++)
        if (!worker_create(&made->members[index].self, work, index, error))
            return false;
    return true;
}

bool run_join(run *all, lane *on) {
    for (uint32_t index = 0; index < all->work->set.workers; index++) {
        worker *joiner = &all->members[index].self;
        verdict unused = VERDICT_INVALID;
        if (!worker_ask(joiner, REQUEST_JOIN, on, &all->error) ||
            !server_handle(&all->hub, &joiner->asked, &joiner->reply, &unused, &all->error))
            return false;
        server_answer(&all->hub, index);
        all->hub.answered_count = 0;
        worker_receive(joiner);
    }
    return true;
}

bool member_ask(member *asker, action next, lane *on, failure *error) {
    if (next == ACTION_LEAVE)
        return worker_ask(&asker->self, REQUEST_LEAVE, on, error);
    asker->sent_started = asker->started;
    asker->sent_finished = asker->finished;
    return worker_ask(&asker->self, REQUEST_PUSH, on, error);
}

void member_receive(member *asker, double now) {
    worker_receive(&asker->self);
    if (asker->self.work->overlap)
        return;
    asker->wait_seconds += now - asker->finished;
    asker->started = now;
}

/* Times that a thread read while the clock was stopped for an evaluation lie ahead of it, and are put right
 * here. */
static void account_for_push(member *asker, double now) {
    asker->sent = fmin(asker->sent, now);
    asker->sent_finished = fmin(asker->sent_finished, asker->sent);
    asker->sent_started = fmin(asker->sent_started, asker->sent_finished);
    asker->compute_seconds += asker->sent_finished - asker->sent_started;
    if (asker->self.work->overlap) {
        asker->wait_seconds += asker->sent - asker->sent_finished;
        asker->started = asker->sent;
    } else {
        asker->finished = asker->sent_finished;
    }
}

static bool record(run *all, const request_header *head, uint64_t version, verdict judged, double now) {
    event happened = {.kind = EVENT_LEAVE, .worker = head->worker, .steps = head->steps};
    if (head->kind == REQUEST_LEAVE)
        return recorder_event(&all->files, &happened, &all->error);
    member *asker = &all->members[head->worker];
    account_for_push(asker, now);
    all->since_evaluation.sum += head->loss;
    all->since_evaluation.steps += head->finite_steps;
    all->since_progress.sum += head->loss;
    all->since_progress.steps += head->finite_steps;
    happened.kind = head->steps == head->steps_per_push ? EVENT_PUSH : EVENT_SHORT_PUSH;
    return recorder_event(&all->files, &happened, &all->error) &&
           (all->files.trace_room == 0 ||
            recorder_push(&all->files,
                          &(trace_row){.time = now,
                                       .transit = now - asker->sent,
                                       .started = asker->sent_started,
                                       .finished = asker->sent_finished,
                                       .base_version = head->base_version,
                                       .version = version,
                                       .worker = head->worker,
                                       .steps = head->steps,
                                       .loss = (float)(head->loss / head->finite_steps),
                                       .verdict = judged},
                          &all->error));
}

bool run_exchange(run *all, const request *asked, answer *reply, double now) {
    server *hub = &all->hub;
    const uint64_t version = hub->face.version;
    const bool timed = all->time_every > 0 && all->untimed-- == 0;
    const double start = timed ? clock_now() : 0;
    verdict judged = VERDICT_INVALID;
    hub->answered_count = 0;
    if (!server_handle(hub, asked, reply, &judged, &all->error))
        return false;
    const double handled = timed ? clock_now() : 0;
    for (uint32_t i = 0; i < hub->answered_count; i++)
        server_answer(hub, hub->answered[i]);
    if (timed) {
        /* The first exchanges are slow, so they stand only for themselves. */
        const uint32_t period = hub->steps < 16 * SAMPLING_PERIOD ? 1 : all->time_every;
        all->push_seconds += (handled - start) * period;
        all->pull_seconds += (clock_now() - handled) * period;
        all->untimed = period - 1;
    }
    if (hub->diverged || hub->stopped)
        all->stopping = true;
    return record(all, &asked->head, version, judged, now);
}

bool run_deadlock(run *all) {
    roster waiting = {0};
    for (uint32_t index = 0; index < all->work->set.workers; index++)
        if (all->hub.seats[index].peer.waiting)
            roster_add(&waiting, index);
    return fail(&all->error,
                "deadlock at version %llu: policy `%s` leaves %s waiting, and nobody else can push",
                (unsigned long long)all->hub.face.version, all->work->policy->name, roster_text(&waiting));
}

void run_destroy(run *all) {
    failure unheard = {0};
    recorder_finish(&all->files, &unheard);
    for (uint32_t index = 0; all->members && index < all->work->set.workers; index++)
        worker_destroy(&all->members[index].self);
    evaluator_destroy(&all->judge);
    monitor_destroy(&all->watch);
    server_destroy(&all->hub);
    arena_free(&all->memory);
}
