/* The calls of a policy's worker half, and the making of a push. */
#include "core/engine/client.h"

#include "core/engine/vector.h"

#include <math.h>
#include <string.h>

static const sspfw_policy *calls_of(const struct client *self) {
    return &self->spec->worker_policy->as.policy;
}

static void accumulate(sspfw_local *face) {
    struct client *self = (struct client *)face;
    if (face->steps_per_push == 1)
        face->total = self->gradient;
    else if (!face->total)
        face->total = memcpy(self->total, self->gradient, face->count * sizeof(float));
    else
        sspfw_add_scaled(face->total, self->gradient, 1, face->count);
}

static void optimize(sspfw_local *face) {
    struct client *self = (struct client *)face;
    if (self->rule && self->error)
        optimizer_step(self->rule, self->own.weights,
                       &(sspfw_vector){.count = face->count, .values = self->gradient}, self->rate,
                       self->error);
    else
        instance_fail(
            &self->policy,
            "a worker half may call `optimize` only in `step`, and under SSPFW_POLICY_LOCAL_OPTIMIZER");
}

bool client_create(struct client *made, const struct server_spec *spec, struct error *error) {
    made->spec = spec;
    made->face = (sspfw_local){.workers = spec->pushers,
                               .steps_per_push = 1,
                               .count = spec->plan->weights,
                               .base_rate = spec->rates.rate,
                               .accumulate = accumulate,
                               .optimize = optimize};
    if (spec->sparse)
        made->own.buffers = arena_alloc(&made->arena, spec->plan->buffers, sizeof(float));
    else if (parameters_allocate(&made->own, &made->arena, spec->plan, error))
        made->gradient = floats_allocate(&made->arena, spec->plan->weights, error);
    made->reply.values = made->own;
    return spec->sparse || made->gradient;
}

static bool start_policy(struct client *self, struct error *error) {
    const struct server_spec *spec = self->spec;
    const sspfw_policy *calls = calls_of(self);
    instance_start(&self->policy, spec->worker_policy, spec->policy_section, calls->worker_size,
                   &spec->work->shared);
    if (calls->create_worker &&
        !instance_created(&self->policy,
                          calls->create_worker(self->policy.self, &self->policy.host, &self->face), error))
        return false;
    if (self->face.steps_per_push == 0)
        return refuse_at(error, spec->policy_section, "policy `%s` allows no steps in a push",
                         spec->policy->name);
    if (!(calls->flags & SSPFW_POLICY_LOCAL_OPTIMIZER))
        return true;
    self->rule = arena_alloc(&self->arena, 1, sizeof *self->rule);
    return optimizer_create(self->rule, spec->optimizer, spec->optimizer_section, spec->plan->weights,
                            &spec->work->shared, error);
}

bool client_enrol(struct client *self, uint32_t place, struct error *error) {
    const struct server_spec *spec = self->spec;
    self->face.worker = place;
    if (!start_policy(self, error) || !compressor_create(&self->squeeze, &self->arena, spec, error))
        return false;
    if (!spec->sparse && self->face.steps_per_push > 1)
        self->total = floats_allocate(&self->arena, spec->plan->weights, error);
    if (spec->overlap && parameters_allocate(&self->sent, &self->arena, spec->plan, error))
        parameters_allocate(&self->reply.values, &self->arena, spec->plan, error);
    return error->status == STATUS_DONE;
}

void client_begin(struct client *self) {
    const struct server_spec *spec = self->spec;
    if (spec->overlap) {
        if (!self->reply.head.kept)
            memcpy(self->own.weights, self->reply.values.weights, spec->plan->weights * sizeof(float));
        memcpy(self->own.buffers, self->reply.values.buffers, spec->plan->buffers * sizeof(float));
    }
    if (spec->sparse) {
        const struct footprint spent = self->covered;
        self->covered = self->next;
        self->next = spent;
        self->face.count = self->covered.count;
        self->face.total = NULL;
    }
    self->begun = true;
    self->gathered.base_version = self->reply.head.version;
    self->rate = self->reply.head.rate;
    self->face.rate_factor = self->face.base_rate > 0 ? self->rate / self->face.base_rate : 1;
    self->face.steps = 0;
    self->face.weights = self->own.weights;
    self->face.gradient = self->gradient;
    if (calls_of(self)->begin && self->policy.self)
        calls_of(self)->begin(self->policy.self, &self->face);
    self->face.total = NULL;
}

void client_count(struct client *self, bool finite, double loss, uint64_t rows) {
    struct request_header *push = &self->gathered;
    push->steps++;
    push->samples += rows;
    self->last_finite = finite;
    self->invalid_streak = finite ? 0 : self->invalid_streak + 1;
    if (self->invalid_streak > push->invalid_streak)
        push->invalid_streak = self->invalid_streak;
    if (!finite)
        return;
    push->finite_steps = ++self->face.steps;
    push->loss += loss;
}

bool client_step(struct client *self, bool finite, double loss, uint64_t rows, struct error *error) {
    const double limit = self->spec->work->set.clip_norm;
    client_count(self, finite, loss, rows);
    if (finite && limit > 0) {
        const double factor = limit / (floats_norm(self->gradient, self->face.count) + 1e-6);
        floats_scale(self->gradient, self->face.count, (float)fmin(1, factor));
    }
    if (finite && calls_of(self)->step) {
        self->error = error;
        calls_of(self)->step(self->policy.self, &self->face);
        self->error = NULL;
    }
    return error->status == STATUS_DONE && client_sound(self, error);
}

/* The vectors keep their contents, which may be yet to be pushed. */
const float *client_make_room(struct client *self, uint64_t count, const float *pushed) {
    float **vectors[] = {&self->own.weights, &self->gradient, &self->total};
    uint64_t capacity = 0;
    for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++) {
        const bool is_pushed = pushed && pushed == *vectors[i];
        capacity = self->capacity;
        *vectors[i] = arena_grow(&self->arena, *vectors[i], &capacity, count, sizeof(float));
        pushed = is_pushed ? *vectors[i] : pushed;
    }
    self->capacity = capacity;
    self->reply.values.weights = self->own.weights;
    return pushed;
}

/* NULL if there is nothing sound to push. */
static const float *pack(struct client *self, bool of_weights) {
    if (of_weights || !calls_of(self)->pack)
        return !self->last_finite ? NULL : of_weights ? self->own.weights : self->gradient;
    return self->gathered.finite_steps > 0 ? calls_of(self)->pack(self->policy.self, &self->face) : NULL;
}

void client_push(struct client *self, struct request *asked, bool of_weights) {
    const struct server_spec *spec = self->spec;
    *asked = (struct request){.head = self->gathered,
                              .vector = {self->face.count, pack(self, of_weights), self->covered.indices},
                              .buffers = self->own.buffers};
    asked->head.kind = REQUEST_PUSH;
    self->gathered = (struct request_header){0};
    self->begun = false;
    if (!asked->vector.values)
        return;
    asked->head.valid = 1;
    asked->head.values = self->face.count;
    if (self->squeeze.type != COMPRESSION_NONE)
        compress_push(&self->squeeze, &self->arena, &asked->vector, &asked->head.values);
    else if (spec->overlap)
        asked->vector.values =
            memcpy(self->sent.weights, asked->vector.values, spec->plan->weights * sizeof(float));
    if (spec->overlap)
        asked->buffers = memcpy(self->sent.buffers, asked->buffers, spec->plan->buffers * sizeof(float));
}

void client_destroy(struct client *self) {
    if (self->rule)
        optimizer_destroy(self->rule);
    instance_stop(&self->policy);
    arena_free(&self->arena);
}
