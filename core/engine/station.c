/* Taking each request to its server or queue. */
#include "core/engine/station.h"

#include "core/base/prefetch.h"

enum {
    AHEAD = 3
};

bool station_create(struct station *made, const struct job *work, uint32_t rank, struct error *error) {
    const uint32_t workers = work->set.workers;
    struct arena *arena = &made->arena;
    made->work = work;
    made->stopper = NONE;
    made->leads = rank_leads(rank);
    made->due.workers = arena_alloc(arena, workers, sizeof(uint32_t));
    made->desks = arena_alloc(arena, workers, sizeof(struct desk));
    for (uint32_t worker = 0; worker < workers; worker++)
        made->desks[worker] = (struct desk){.role = job_role(work, worker), .left = true, .joining = true};
    made->gauges = arena_alloc(arena, work->metric_count, sizeof(struct gauge));
    made->waiters = arena_alloc(arena, work->queue_count ? workers : 0, sizeof(struct waiter));
    made->queues = arena_alloc(arena, work->queue_count, sizeof(struct queue));
    made->servers = arena_alloc(arena, work->server_count, sizeof(struct server));
    made->main = &made->servers[work->main->index];
    for (uint32_t i = 0; i < work->server_count; i++)
        if (rank_hosts(rank, &work->servers[i]) &&
            !server_create(&made->servers[i], &work->servers[i], rank, &made->due, error))
            return false;
    for (uint32_t i = 0; made->leads && i < work->queue_count; i++)
        if (!queue_create(&made->queues[i], arena, &work->queues[i], made->waiters, &made->due, error))
            return false;
    return true;
}

static void take_arrival(struct station *self, struct desk *from) {
    from->joining = from->left = false;
    self->remaining++;
}

bool station_admit(struct station *self, struct error *error) {
    for (uint32_t worker = 0; worker < self->work->set.workers; worker++) {
        struct desk *from = &self->desks[worker];
        if (!from->joining || !from->role->source)
            continue;
        take_arrival(self, from);
        for (uint32_t i = 0; i < self->work->server_count; i++) {
            const uint32_t place = role_seat(from->role, i, worker);
            if (self->servers[i].spec && place != NONE && !server_admit(&self->servers[i], place, error))
                return false;
        }
    }
    return true;
}

static bool pass_on(struct station *self, struct server *hub, const struct desk *from, enum verdict *judged,
                    struct error *error) {
    const uint64_t version = hub->face.version;
    const uint32_t place = role_seat(from->role, hub->spec->index, from->asked->head.worker);
    const bool sound = server_handle(hub, place, from->asked, from->reply, judged, error);
    self->updates += hub->face.version - version;
    if (hub->stopped)
        self->stopped = true;
    return sound;
}

static bool take_departure(struct station *self, struct desk *from, enum verdict *judged,
                           struct error *error) {
    self->remaining -= !from->left;
    from->left = true;
    from->converged = from->asked->head.converged;
    self->converged += from->converged && !from->role->source;
    self->trainers_through += !from->role->source;
    if (from->allowance > from->steps) {
        self->granted -= from->allowance - from->steps;
        from->allowance = from->steps;
    }
    for (uint32_t i = 0; i < self->work->server_count; i++)
        if (self->servers[i].spec && from->role->first_seat[i] != NONE &&
            !pass_on(self, &self->servers[i], from, judged, error))
            return false;
    return true;
}

static void take_readings(struct station *self, const struct reading *readings, uint64_t count) {
    for (const struct reading *each = readings; each < readings + count; each++) {
        struct gauge *to = &self->gauges[each->metric];
        to->count += each->count;
        to->recent_count += each->count;
        to->sum += each->sum;
        to->recent_sum += each->sum;
        to->last = each->last;
        to->shown =
            self->work->metrics[each->metric].latest ? to->last : to->recent_sum / (double)to->recent_count;
    }
}

/* One that is answered at once. */
static void take_note(struct station *self, const struct request *asked) {
    const struct request_header *head = &asked->head;
    if (head->kind == REQUEST_REPORT)
        take_readings(self, asked->cargo, head->values);
    if (head->kind == REQUEST_SAVE && (!self->stopped || self->stopper == head->worker)) {
        struct server *hub = &self->servers[head->target];
        float *values = (float *)asked->cargo;
        server_keep(hub, &(struct parameters){values, values + hub->spec->plan->weights}, head->base_version);
    }
    if (head->kind == REQUEST_STOP && !self->stopped) {
        self->stopped = true;
        self->stopper = head->worker;
    }
    roll_add(&self->due, head->worker);
}

bool station_handle(struct station *self, const struct request *asked, struct answer *reply,
                    enum verdict *judged, struct error *error) {
    const struct request_header *head = &asked->head;
    struct desk *from = &self->desks[head->worker];
    from->asked = asked;
    from->reply = reply;
    from->requests++;
    from->steps += head->worked;
    from->waiting = head->kind != REQUEST_LEAVE;
    self->waiting += from->waiting;
    self->steps += head->worked;
    self->samples += head->samples;
    if (head->kind == REQUEST_JOIN)
        take_arrival(self, from);
    bool sound = true;
    if (is_for_server(head))
        sound = pass_on(self, &self->servers[head->target], from, judged, error);
    else if (head->kind == REQUEST_LEAVE)
        sound = take_departure(self, from, judged, error);
    else if (is_for_queue(head))
        queue_handle(&self->queues[head->target], asked, reply);
    else
        take_note(self, asked);
    /* With all there, this is a deadlock. With some gone, or after a stop, it is how a run with queues winds
     * down. */
    if (self->due.count == 0 && self->leads && self->waiting == self->remaining &&
        (self->remaining < self->work->set.workers || self->stopped))
        for (uint32_t i = 0; i < self->work->queue_count; i++)
            queue_release(&self->queues[i]);
    return sound;
}

/* `train.steps` is handed out with the answers, a push's worth at a time. So the total is exact, though no
 * worker knows what the others do. */
static uint64_t grant(struct station *self, struct desk *to) {
    const uint64_t total = self->work->set.steps;
    if (total == NO_LIMIT)
        return NO_LIMIT;
    const struct request_header *head = &to->asked->head;
    const uint64_t ahead = (uint64_t)head->steps_per_push * (to->role->overlap ? 2 : 1);
    const uint64_t wanted = to->steps + (ahead < head->steps_left ? ahead : head->steps_left);
    const uint64_t left = total > self->granted ? total - self->granted : 0;
    uint64_t more = wanted > to->allowance ? wanted - to->allowance : 0;
    more = more < left ? more : left;
    self->granted += more;
    return to->allowance += more;
}

static void answer_one(struct station *self, uint32_t worker) {
    struct desk *to = &self->desks[worker];
    const struct request_header *head = &to->asked->head;
    to->waiting = false;
    self->waiting--;
    if (is_for_server(head))
        server_answer(&self->servers[head->target], role_seat(to->role, head->target, worker), to->asked,
                      to->reply);
    to->reply->head.allowance = grant(self, to);
}

/* A round of thousands finds none of them in the cache. So each pointer is followed a few workers ahead. */
void station_answer_due(struct station *self) {
    const uint32_t *due = self->due.workers, count = self->due.count;
    for (uint32_t i = 0; i < count; i++) {
        if (i + 3 * AHEAD < count) {
            const struct desk *soon = &self->desks[due[i + 2 * AHEAD]], *next = &self->desks[due[i + AHEAD]];
            prefetch(&self->desks[due[i + 3 * AHEAD]], sizeof(struct desk));
            prefetch(soon->asked, sizeof *soon->asked);
            prefetch(soon->reply, sizeof *soon->reply);
            if (next->asked->head.kind == REQUEST_PUSH)
                prefetch(next->reply->values.weights, next->asked->head.wanted * sizeof(float));
        }
        answer_one(self, due[i]);
    }
}

const struct server *station_diverged(const struct station *self) {
    for (uint32_t i = 0; i < self->work->server_count; i++)
        if (self->servers[i].diverged)
            return &self->servers[i];
    return NULL;
}

void station_destroy(struct station *self) {
    for (uint32_t i = 0; self->servers && i < self->work->server_count; i++)
        server_destroy(&self->servers[i]);
    arena_free(&self->arena);
}
