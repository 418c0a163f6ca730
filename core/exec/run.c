/* Exchanges between a worker and the station, and their records. */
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

struct duty duty_alone(const struct job *work, uint32_t threads) {
    return (struct duty){.threads = threads, .workers = work->set.workers, .serves = true, .rank = ALONE};
}

static bool create_judges(struct run *all, uint32_t threads, struct error *error) {
    const struct job *work = all->work;
    const uint64_t test_rows = job_test_rows(work), held_rows = work->parts.held_out.count;
    return monitor_create(&all->watch, work, error) &&
           evaluator_create(&all->judge, &work->data, &work->main->recipe, work->main->plan,
                            test_rows > held_rows ? test_rows : held_rows, threads, error);
}

bool run_create(struct run *made, const struct job *work, struct duty cast, struct error *error) {
    uint32_t allowed = UINT32_MAX;
    made->ledgers = arena_alloc(&made->arena, work->server_count, sizeof(struct ledger));
    for (uint32_t i = 0; i < work->server_count; i++) {
        const struct server_spec *spec = &work->servers[i];
        allowed = spec->probe.setup.max_threads ? smaller(allowed, spec->probe.setup.max_threads) : allowed;
        made->ledgers[i].time_every = spec->plan->weights < WORTH_TIMING ? SAMPLING_PERIOD : 1;
    }
    made->work = work;
    made->cast = cast;
    made->threads = smaller(smaller(cast.threads, cast.workers), allowed);
    made->evaluation_limit = NO_LIMIT;
    made->replayed_end = ENDINGS;
    made->next_checkpoint = INFINITY;
    made->last_row = (struct metrics_row){.steps = NO_LIMIT, .train_loss = NAN};
    made->members = arena_alloc(&made->arena, work->set.workers, sizeof *made->members);
    for (uint32_t index = 0; index < work->set.workers; index++)
        made->members[index].overlap = job_role(work, index)->overlap;
    recorder_create(&made->files, work, &made->arena);
    /* One of the training threads evaluates, while the others may still be in a step. */
    const uint32_t judges = smaller(work->shared.cores, allowed - (made->threads ? made->threads - 1 : 0));
    if ((cast.serves && !station_create(&made->post, work, cast.rank, error)) ||
        (duty_leads(&cast) && !create_judges(made, judges, error)))
        return false;
    for (uint32_t index = cast.first_worker; index < cast.first_worker + cast.workers; index++)
        if (!worker_create(&made->members[index].self, work, index, error))
            return false;
    return true;
}

bool run_join(struct run *all, struct lane *on) {
    for (uint32_t index = 0; index < all->work->set.workers; index++) {
        struct member *joiner = &all->members[index];
        struct worker *self = &joiner->self;
        enum verdict unused = VERDICT_INVALID;
        if (self->joining) {
            all->post.due.count = 0;
            if (!worker_join(self, on, &all->error) ||
                !station_handle(&all->post, &self->asked, self->reply, &unused, &all->error))
                return false;
            station_answer_due(&all->post);
            joiner->started = joiner->finished = all->seconds;
            joiner->answer_due = true;
        }
        if (joiner->answer_due)
            member_receive(joiner, all->seconds);
    }
    return !run_evaluation_due(all) || run_evaluate(all, all->seconds);
}

bool run_is_decided(const struct run *all) {
    return station_diverged(&all->post) || all->post.stopped || all->watch.reached ||
           monitor_out_of_patience(&all->watch);
}

static bool inspect(struct run *all, struct server *hub) {
    if (all->ranks && hub->sound_version != hub->face.version && !all->ranks->gather(all->ranks, hub, false))
        return false;
    server_inspect(hub);
    return true;
}

bool run_inspect(struct run *all) {
    bool sound = true;
    for (uint32_t i = 0; i < all->work->server_count; i++)
        sound = inspect(all, &all->post.servers[i]) && sound;
    return sound;
}

bool member_ask(struct member *asker, enum action next, struct lane *on, struct error *error) {
    if (asker->self.unsent) {
        asker->self.unsent = false;
        return true;
    }
    if (next != ACTION_LEAVE) {
        asker->sent_started = asker->started;
        asker->sent_finished = asker->finished;
    }
    return worker_ask(&asker->self, next, on, error);
}

void member_receive(struct member *asker, double now) {
    asker->answer_due = false;
    worker_receive(&asker->self);
    member_note_answer(asker, now);
}

void member_note_answer(struct member *asker, double now) {
    asker->answered_at = now;
    if (asker->overlap)
        return;
    asker->wait_seconds += now - asker->finished;
    asker->started = asker->finished = now;
}

/* Times that a thread read while the clock was stopped for an evaluation lie ahead of it, and are put right
 * here. */
static void account_for_request(struct member *asker, double now) {
    asker->sent = fmin(asker->sent, now);
    asker->sent_finished = fmin(asker->sent_finished, asker->sent);
    asker->sent_started = fmin(asker->sent_started, asker->sent_finished);
    asker->compute_seconds += asker->sent_finished - asker->sent_started;
    if (asker->overlap) {
        asker->wait_seconds += asker->sent - asker->sent_finished;
        asker->started = asker->sent;
    } else {
        asker->finished = asker->sent_finished;
    }
}

static bool record_push(struct run *all, const struct request_header *head, uint64_t version,
                        enum verdict judged, double now) {
    const struct member *asker = &all->members[head->worker];
    struct ledger *book = &all->ledgers[head->target];
    if (all->post.servers[head->target].steps <= FIRST_FEW * (uint64_t)head->steps_per_push)
        book->first_loss = fmax(book->first_loss, head->loss / head->finite_steps);
    if (!isnan(head->loss)) {
        book->since_evaluation.sum += head->loss;
        book->since_evaluation.steps += head->finite_steps;
        book->since_progress.sum += head->loss;
        book->since_progress.steps += head->finite_steps;
    }
    return all->files.trace_room == 0 ||
           recorder_push(&all->files,
                         &(struct trace_row){.time = now,
                                             .transit = now - asker->sent,
                                             .started = asker->sent_started,
                                             .finished = asker->sent_finished,
                                             .base_version = head->base_version,
                                             .version = version,
                                             .worker = head->worker,
                                             .steps = head->steps,
                                             .loss = (float)(head->loss / head->finite_steps),
                                             .verdict = (uint16_t)judged,
                                             .server = (uint16_t)head->target},
                         &all->error);
}

static enum event_kind event_of(const struct run *all, const struct request_header *head) {
    if (head->kind == REQUEST_LEAVE)
        return EVENT_LEAVE;
    if (all->post.desks[head->worker].role->source)
        return head->worked ? EVENT_STEP : EVENT_REQUEST;
    return head->steps == head->steps_per_push ? EVENT_PUSH : EVENT_SHORT_PUSH;
}

static bool record(struct run *all, const struct request_header *head, uint64_t version, enum verdict judged,
                   double now) {
    if (head->kind == REQUEST_JOIN)
        return true;
    if (head->kind != REQUEST_LEAVE)
        account_for_request(&all->members[head->worker], now);
    const struct event happened = {
        .kind = event_of(all, head), .worker = head->worker, .steps = head->worked};
    return recorder_event(&all->files, &happened, &all->error) &&
           (head->kind != REQUEST_PUSH || record_push(all, head, version, judged, now));
}

/* What follows for the leader, from a request that may have changed the servers from `first` to `last`. */
static bool look_after(struct run *all, struct server *first, const struct server *last) {
    bool ends = all->post.stopped || station_is_through(&all->post);
    for (struct server *hub = first; hub <= last; hub++) {
        if (hub->inspection_due && !inspect(all, hub))
            return false;
        ends = ends || hub->diverged;
    }
    if (ends)
        all->stopping = true;
    return true;
}

bool run_exchange(struct run *all, const struct request *asked, struct answer *reply, double now) {
    const struct request_header *head = &asked->head;
    struct station *post = &all->post;
    const uint32_t target = is_for_server(head) ? head->target : 0;
    struct server *hub = &post->servers[target];
    struct ledger *book = &all->ledgers[target];
    const uint64_t version = hub->face.version;
    const bool timed = is_for_server(head) && book->time_every > 0 && book->untimed-- == 0;
    const double start = timed ? clock_now() : 0;
    enum verdict judged = VERDICT_INVALID;
    post->due.count = 0;
    if (!station_handle(post, asked, reply, &judged, &all->error))
        return false;
    const double handled = timed ? clock_now() : 0;
    station_answer_due(post);
    if (timed) {
        /* The first exchanges are slow, so they stand only for themselves. */
        const uint32_t period = post->steps < 16 * SAMPLING_PERIOD ? 1 : book->time_every;
        book->push_seconds += (handled - start) * period;
        book->pull_seconds += (clock_now() - handled) * period;
        book->untimed = period - 1;
    }
    return !post->leads ||
           (record(all, head, version, judged, now) &&
            look_after(all, hub, head->kind == REQUEST_LEAVE ? hub + all->work->server_count - 1 : hub));
}

static bool wait_alike(const struct desk *one, const struct desk *other) {
    return one->waiting && other->waiting && one->role == other->role &&
           one->asked->head.kind == other->asked->head.kind &&
           one->asked->head.target == other->asked->head.target;
}

/* Who waits as `first` does, and for what. */
static const char *describe_wait(struct run *all, const struct desk *first, bool *told) {
    const struct job *work = all->work;
    const struct request_header *head = &first->asked->head;
    struct roster names = {0};
    for (uint32_t index = 0; index < work->set.workers; index++)
        if (wait_alike(first, &all->post.desks[index])) {
            roster_add(&names, index);
            told[index] = true;
        }
    if (!is_for_server(head))
        return arena_printf(&all->arena, "queue `%s` keeps %s (`%s`) waiting for %s",
                            work->queues[head->target].name, roster_text(&names), first->role->name,
                            head->kind == REQUEST_PUT ? "room" : "records");
    const struct server_spec *spec = &work->servers[head->target];
    return arena_printf(&all->arena, "policy `%s`%s leaves %s waiting", spec->policy->name,
                        work->named ? arena_printf(&all->arena, " of server `%s`", spec->name) : "",
                        roster_text(&names));
}

bool run_deadlock(struct run *all) {
    const uint32_t workers = all->work->set.workers;
    bool *told = arena_alloc(&all->arena, workers, sizeof *told);
    const char *waits = "";
    for (uint32_t index = 0, count = 0; index < workers && count < FIRST_FEW; index++)
        if (all->post.desks[index].waiting && !told[index])
            waits = arena_printf(&all->arena, "%s%s%s", waits, count++ ? "; " : "",
                                 describe_wait(all, &all->post.desks[index], told));
    return fail(&all->error, "deadlock at version %llu: %s, and nobody else can %s",
                (unsigned long long)all->post.main->face.version, waits,
                all->work->set.trainers == workers ? "push" : "move");
}

void run_destroy(struct run *all) {
    struct error unheard = {0};
    recorder_finish(&all->files, &unheard);
    for (uint32_t index = 0; all->members && index < all->work->set.workers; index++)
        worker_destroy(&all->members[index].self);
    evaluator_destroy(&all->judge);
    station_destroy(&all->post);
    arena_free(&all->arena);
}
