/* A worker plugin's step, and the requests that follow from it. */
#include "core/engine/agent.h"

#include <inttypes.h>
#include <sspfw/random.h>
#include <string.h>

enum {
    MAX_ERRANDS = 1 << 20,
    CARGO_ALIGNMENT = 8
};

bool agent_allows(struct agent *self, const char *call) {
    if (!self->on)
        instance_fail(&self->plugin, "`%s` may be called only in `step`", call);
    return self->on && !instance_failed(&self->plugin) && self->error->status == STATUS_DONE;
}

void *agent_add_errand(struct agent *self, struct errand added, uint64_t size) {
    struct arena *arena = &self->plugin.arena;
    added.cargo = (self->cargo_size + CARGO_ALIGNMENT - 1) / CARGO_ALIGNMENT * CARGO_ALIGNMENT;
    if (self->errand_count == MAX_ERRANDS || (size > UINT32_MAX && size > memory_installed() / 2)) {
        instance_fail(&self->plugin, "the requests of one step are over %d, or do not fit in memory",
                      MAX_ERRANDS);
        return NULL;
    }
    self->cargo_size = added.cargo + size;
    self->cargo = arena_grow(arena, self->cargo, &self->cargo_capacity, self->cargo_size, 1);
    self->errands =
        arena_grow(arena, self->errands, &self->errand_capacity, self->errand_count + 1, sizeof added);
    self->errands[self->errand_count++] = added;
    return self->cargo + added.cargo;
}

static void forget_errands(struct agent *self) {
    self->errand_count = self->errands_done = self->cargo_size = 0;
}

void agent_join(struct agent *self) {
    forget_errands(self);
    for (uint32_t i = 0; i < self->work->server_count; i++)
        if (self->replicas[i] && self->replicas[i]->link.gathered.steps == 0)
            agent_add_errand(self, (struct errand){.kind = REQUEST_PULL, .target = i}, 0);
    if (self->errand_count == 0)
        agent_add_errand(self, (struct errand){.kind = REQUEST_REPORT}, 0);
}

/* What the plugin gets as its sspfw_step. */
struct step_call {
    sspfw_step face;
    struct agent *owner;
    bool leaves, stops;
};

static void read_rows(sspfw_step *face, uint32_t split, const uint64_t *indices, uint64_t rows, float *x,
                      float *y) {
    struct agent *self = ((struct step_call *)face)->owner;
    const struct dataset *data = &self->work->data;
    const uint64_t limit = split == SSPFW_TRAIN ? data->setup.train_rows : data->setup.test_rows;
    if (!self->work->has_data || data->form.sparse)
        instance_fail(&self->plugin, "it reads rows, so the config needs a `dataset`, and a dense one");
    for (uint64_t i = 0; i < rows; i++)
        if (split > SSPFW_TEST || indices[i] >= limit)
            instance_fail(&self->plugin, "it reads row %" PRIu64 " of a split that has %" PRIu64, indices[i],
                          split > SSPFW_TEST ? 0 : limit);
    sspfw_batch batch = {
        .rows = rows, .training = split == SSPFW_TRAIN, .random = sspfw_random_bits(&self->random)};
    batch.x = x;
    batch.y = y;
    if (agent_allows(self, "read") && rows > 0)
        dataset_read(data, split, indices, &batch, self->error);
}

static void leave(sspfw_step *face) {
    ((struct step_call *)face)->leaves = true;
}

static void stop(sspfw_step *face) {
    ((struct step_call *)face)->leaves = ((struct step_call *)face)->stops = true;
}

/* A later errand may wait, and these should not. */
static void move_to_front(struct agent *self) {
    const struct errand last = self->errands[self->errand_count - 1];
    memmove(self->errands + 1, self->errands, (self->errand_count - 1) * sizeof last);
    self->errands[0] = last;
}

/* With no readings and no other errand, an empty one tells of the steps. */
static void add_report(struct agent *self) {
    uint64_t count = 0;
    for (const struct meter *each = self->meters; each; each = each->next)
        count += each->seen.count > 0;
    if (count == 0 && self->errand_count > 0)
        return;
    struct reading *readings = agent_add_errand(
        self, (struct errand){.kind = REQUEST_REPORT, .values = count}, count * sizeof *readings);
    if (!readings)
        return;
    for (struct meter *each = self->meters; each; each = each->next) {
        if (each->seen.count > 0)
            *readings++ = each->seen;
        each->seen = (struct reading){.metric = each->seen.metric};
    }
    move_to_front(self);
}

/* A pull would take away the weights that a push has grown from. */
static void drop_needless_pulls(struct agent *self) {
    uint64_t kept = 0;
    for (const struct errand *each = self->errands; each < self->errands + self->errand_count; each++)
        if (each->kind != REQUEST_PULL || self->replicas[each->target]->link.gathered.steps == 0)
            self->errands[kept++] = *each;
    self->errand_count = kept;
}

static bool end_step(struct agent *self, struct error *error) {
    for (uint32_t i = 0; i < self->work->queue_count; i++)
        if (self->ends[i]) {
            self->ends[i]->face.count = 0;
            self->ends[i]->asked = false;
        }
    for (uint32_t i = 0; i < self->work->server_count; i++) {
        struct replica *copy = self->replicas[i];
        if (!copy)
            continue;
        copy->forwarded = copy->pushed = false;
        copy->face.renewed = 0;
        if (!client_sound(&copy->link, error))
            return false;
    }
    return true;
}

bool agent_step(struct agent *self, struct lane *on, uint64_t key, uint64_t steps, bool *leaves,
                struct error *error) {
    struct step_call call = {.face = {steps, sspfw_random_key(key, steps), read_rows, leave, stop},
                             .owner = self};
    forget_errands(self);
    for (uint32_t i = 0; i < self->work->server_count; i++)
        if (self->replicas[i] && self->replicas[i]->uses && !self->replicas[i]->link.begun)
            client_begin(&self->replicas[i]->link);
    self->on = on;
    self->error = error;
    self->random = sspfw_random_key(call.face.random, FOR_MODEL);
    const int32_t result = self->plugin.source->as.worker.step(self->plugin.self, &call.face);
    self->on = NULL;
    self->error = NULL;
    self->worked++;
    *leaves = call.leaves;
    drop_needless_pulls(self);
    if (call.stops && agent_add_errand(self, (struct errand){.kind = REQUEST_STOP}, 0))
        move_to_front(self);
    if (self->errand_count > 0 || self->worked >= self->stride)
        add_report(self);
    return error->status == STATUS_DONE && instance_succeeded(&self->plugin, result, error) &&
           end_step(self, error);
}

/* Whether another worker could be waiting for this one anywhere but at that server. */
static bool has_other_ties(const struct agent *self, uint32_t server) {
    bool tied = false;
    for (uint32_t i = 0; i < self->work->queue_count; i++)
        tied = tied || self->ends[i];
    for (uint32_t i = 0; i < self->work->server_count; i++)
        tied = tied || (i != server && self->replicas[i] && self->replicas[i]->uses &&
                        self->work->servers[i].policy->as.policy.turn);
    return tied;
}

/* A last, short push is one that the plugin did not ask for. It is left out if waiting with it could end in a
 * deadlock. */
static uint32_t unfinished_push(const struct agent *self) {
    for (uint32_t i = 0; i < self->work->server_count; i++)
        if (self->replicas[i] && self->replicas[i]->link.gathered.steps > 0 &&
            !(self->work->servers[i].policy->as.policy.turn && has_other_ties(self, i)))
            return i;
    return NONE;
}

bool agent_has_errand(const struct agent *self, bool leaving) {
    return self->errands_done < self->errand_count ||
           (leaving && (self->worked > 0 || unfinished_push(self) != NONE));
}

bool agent_ask(struct agent *self, struct request *asked, struct error *error) {
    if (self->errands_done == self->errand_count && self->worked > 0) {
        forget_errands(self);
        add_report(self);
    }
    const struct errand next = self->errands_done < self->errand_count
                                   ? self->errands[self->errands_done++]
                                   : (struct errand){.kind = REQUEST_PUSH, .target = unfinished_push(self)};
    *asked =
        (struct request){.head = {.kind = (uint8_t)next.kind, .values = next.values, .wanted = next.wanted},
                         .cargo = self->cargo + next.cargo};
    struct client *link =
        is_for_server(&asked->head) || next.kind == REQUEST_SAVE ? &self->replicas[next.target]->link : NULL;
    if (link && next.kind == REQUEST_PUSH)
        client_push(link, asked, next.values == 1);
    else if (link && next.kind == REQUEST_PULL)
        asked->head.base_version = link->reply.head.version;
    else if (link)
        asked->head.base_version = next.wanted;
    if (link)
        asked->head.wanted = link->spec->plan->weights;
    asked->head.target = next.target;
    asked->head.worked = self->worked;
    asked->head.steps_per_push = self->stride;
    self->worked = 0;
    return !link || client_sound(link, error);
}

void queue_end_make_room(struct queue_end *end, uint64_t records) {
    end->face.records = end->records =
        arena_grow(&end->owner->plugin.arena, end->records, &end->room, records, end->record_size);
}

struct answer *agent_reply(struct agent *self, const struct request_header *head) {
    if (is_for_server(head))
        return &self->replicas[head->target]->link.reply;
    if (head->kind == REQUEST_TAKE) {
        queue_end_make_room(self->ends[head->target], head->wanted);
        self->reply.records = self->ends[head->target]->records;
    }
    return &self->reply;
}

void agent_receive(struct agent *self, const struct request_header *head) {
    if (head->kind == REQUEST_TAKE)
        self->ends[head->target]->face.count = self->reply.head.outcome;
    if (!is_for_server(head))
        return;
    struct replica *copy = self->replicas[head->target];
    const struct answer_header *given = &copy->link.reply.head;
    copy->face.version = given->version;
    copy->face.rate = given->rate;
    copy->face.renewed |= !given->kept;
    copy->link.begun = copy->link.begun && given->kept;
    if (head->kind == REQUEST_PUSH)
        copy->face.verdict = given->outcome ? SSPFW_ACCEPTED : SSPFW_REJECTED;
}

void agent_destroy(struct agent *self) {
    if (self->plugin.self && self->plugin.source->as.worker.destroy)
        self->plugin.source->as.worker.destroy(self->plugin.self);
    for (uint32_t i = 0; self->replicas && i < self->work->server_count; i++)
        if (self->replicas[i])
            client_destroy(&self->replicas[i]->link);
    for (struct updater *each = self->updaters; each; each = each->next)
        optimizer_destroy(&each->rule);
    instance_stop(&self->plugin);
}
