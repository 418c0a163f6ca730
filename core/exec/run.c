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

enum {
    FIRST_FEW = 4
};

static uint32_t smaller(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

role role_alone(const job *work, uint32_t threads) {
    return (role){
        .threads = threads, .workers = work->set.workers, .serves = true, .part = job_slice(work, 0, 1)};
}

static bool create_judges(run *all, uint32_t threads, failure *error) {
    const job *work = all->work;
    const uint64_t test_rows = work->data.setup.test_rows, held_rows = work->parts.held_out.count;
    return monitor_create(&all->watch, work, error) &&
           evaluator_create(&all->judge, &work->data, &work->recipe, work->plan,
                            test_rows > held_rows ? test_rows : held_rows, threads, error);
}

bool run_create(run *made, const job *work, role cast, failure *error) {
    const uint32_t allowed = work->probe.setup.max_threads ? work->probe.setup.max_threads : UINT32_MAX;
    made->work = work;
    made->cast = cast;
    made->threads = smaller(smaller(cast.threads, cast.workers), allowed);
    made->time_every = work->plan->weights < WORTH_TIMING ? SAMPLING_PERIOD : 1;
    made->evaluation_limit = NO_LIMIT;
    made->replayed_end = ENDINGS;
    made->next_checkpoint = INFINITY;
    made->last_row = (metrics_row){.steps = NO_LIMIT, .train_loss = NAN};
    made->members = arena_take(&made->memory, work->set.workers, sizeof *made->members);
    /* One of the training threads evaluates, while the others may still be in a step. */
    const uint32_t judges = smaller(work->shared.cores, allowed - (made->threads ? made->threads - 1 : 0));
    if ((cast.serves && !server_create_shard(&made->hub, work, cast.part, error)) ||
        (role_leads(&cast) && !create_judges(made, judges, error)))
        return false;
    for (uint32_t index = cast.first_worker; index < cast.first_worker + cast.workers; index++)
        if (!worker_create(&made->members[index].self, work, index, error))
            return false;
    return true;
}

bool run_join(run *all, lane *on) {
    for (uint32_t index = 0; index < all->work->set.workers; index++) {
        member *joiner = &all->members[index];
        worker *self = &joiner->self;
        verdict unused = VERDICT_INVALID;
        if (self->joining) {
            if (!worker_ask(self, REQUEST_JOIN, on, &all->error) ||
                !server_handle(&all->hub, &self->asked, &self->reply, &unused, &all->error))
                return false;
            server_answer(&all->hub, index);
            all->hub.answered_count = 0;
            joiner->started = joiner->finished = all->seconds;
            joiner->answer_due = true;
        }
        if (joiner->answer_due)
            member_receive(joiner, all->seconds);
    }
    return !run_evaluation_due(all) || run_evaluate(all, all->seconds);
}

bool run_is_decided(const run *all) {
    return all->hub.diverged || all->hub.stopped || all->watch.reached ||
           monitor_out_of_patience(&all->watch);
}

bool run_inspect(run *all) {
    if (all->ranks && all->hub.sound_version != all->hub.face.version &&
        !all->ranks->gather(all->ranks, false))
        return false;
    server_inspect(&all->hub);
    return true;
}

bool member_ask(member *asker, action next, lane *on, failure *error) {
    if (asker->self.unsent) {
        asker->self.unsent = false;
        return true;
    }
    if (next == ACTION_LEAVE)
        return worker_ask(&asker->self, REQUEST_LEAVE, on, error);
    asker->sent_started = asker->started;
    asker->sent_finished = asker->finished;
    return worker_ask(&asker->self, REQUEST_PUSH, on, error);
}

void member_receive(member *asker, double now) {
    asker->answer_due = false;
    worker_receive(&asker->self);
    member_note_answer(asker, asker->self.work->overlap, now);
}

void member_note_answer(member *asker, bool overlap, double now) {
    asker->answered_at = now;
    if (overlap)
        return;
    asker->wait_seconds += now - asker->finished;
    asker->started = now;
}

/* Times that a thread read while the clock was stopped for an evaluation lie ahead of it, and are put right
 * here. */
static void account_for_push(member *asker, bool overlap, double now) {
    asker->sent = fmin(asker->sent, now);
    asker->sent_finished = fmin(asker->sent_finished, asker->sent);
    asker->sent_started = fmin(asker->sent_started, asker->sent_finished);
    asker->compute_seconds += asker->sent_finished - asker->sent_started;
    if (overlap) {
        asker->wait_seconds += asker->sent - asker->sent_finished;
        asker->started = asker->sent;
    } else {
        asker->finished = asker->sent_finished;
    }
}

static bool record(run *all, const request_header *head, uint64_t version, verdict judged, double now) {
    event happened = {.kind = EVENT_LEAVE, .worker = head->worker, .steps = head->steps};
    if (head->kind != REQUEST_PUSH)
        return head->kind == REQUEST_JOIN || recorder_event(&all->files, &happened, &all->error);
    member *asker = &all->members[head->worker];
    account_for_push(asker, all->work->overlap, now);
    if (all->hub.steps <= FIRST_FEW * (uint64_t)head->steps_per_push)
        all->first_loss = fmax(all->first_loss, head->loss / head->finite_steps);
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
    if (!role_leads(&all->cast))
        return true;
    const bool sound =
        record(all, &asked->head, version, judged, now) && (!hub->inspection_due || run_inspect(all));
    if (hub->diverged || hub->stopped)
        all->stopping = true;
    return sound;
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
