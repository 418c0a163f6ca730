/* A worker's steps and requests, and the calls of its policy's worker half. */
#include "core/engine/worker.h"

#include "core/engine/vector.h"
#include "core/engine/wire.h"

#include <sspfw/random.h>
#include <string.h>

static const sspfw_policy *calls_of(const worker *self) {
    return &self->work->worker_policy->as.policy;
}

static void accumulate(sspfw_local *face) {
    worker *self = (worker *)face;
    if (face->steps_per_push == 1)
        face->total = self->gradient;
    else if (!face->total)
        face->total = memcpy(self->total, self->gradient, face->count * sizeof(float));
    else
        sspfw_add_scaled(face->total, self->gradient, 1, face->count);
}

static void optimize(sspfw_local *face) {
    worker *self = (worker *)face;
    if (self->rule && self->error)
        optimizer_step(self->rule, self->own.weights,
                       &(sspfw_vector){.count = face->count, .values = self->gradient}, self->rate,
                       self->error);
    else
        instance_fail(
            &self->policy,
            "a worker half may call `optimize` only in `step`, and under SSPFW_POLICY_LOCAL_OPTIMIZER");
}

static bool start_policy(worker *self, failure *error) {
    const job *work = self->work;
    const sspfw_policy *calls = calls_of(self);
    instance_start(&self->policy, work->worker_policy, work->policy_section, calls->worker_size,
                   &work->shared);
    if (calls->create_worker &&
        !instance_created(&self->policy,
                          calls->create_worker(self->policy.self, &self->policy.host, &self->face), error))
        return false;
    if (self->face.steps_per_push == 0)
        return refuse_at(error, work->policy_section, "policy `%s` allows no steps in a push",
                         work->policy->name);
    if (!(calls->flags & SSPFW_POLICY_LOCAL_OPTIMIZER))
        return true;
    self->rule = arena_take(&self->memory, 1, sizeof *self->rule);
    return optimizer_create(self->rule, work->optimizer, work->optimizer_section, work->plan->weights,
                            &work->shared, error);
}

static bool allocate_dense(worker *self, failure *error) {
    const layout *plan = self->work->plan;
    arena *memory = &self->memory;
    if (!parameters_allocate(&self->own, memory, plan, error))
        return false;
    self->gradient = floats_allocate(memory, plan->weights, error);
    if (self->face.steps_per_push > 1)
        self->total = floats_allocate(memory, plan->weights, error);
    self->reply.values = self->own;
    if (self->work->overlap && parameters_allocate(&self->sent, memory, plan, error))
        parameters_allocate(&self->reply.values, memory, plan, error);
    return error->status == STATUS_DONE;
}

bool worker_create(worker *made, const job *work, uint32_t index, failure *error) {
    made->work = work;
    made->face = (sspfw_local){.worker = index,
                               .workers = work->set.workers,
                               .steps_per_push = 1,
                               .count = work->plan->weights,
                               .base_rate = work->set.rate,
                               .accumulate = accumulate,
                               .optimize = optimize};
    made->joining = true;
    made->budget = job_budget(work, index);
    made->key = sspfw_random_key(sspfw_random_key(work->set.seed, FOR_STEPS), index);
    if (!start_policy(made, error) || !compressor_create(&made->squeeze, &made->memory, work, error))
        return false;
    sampler_start(&made->order, &made->memory, &work->set, &work->parts, index);
    if (!work->sparse)
        return allocate_dense(made, error);
    made->reply.values.buffers = made->own.buffers =
        arena_take(&made->memory, work->plan->buffers, sizeof(float));
    return true;
}

action worker_next(const worker *self, bool stopping) {
    if (self->unsent)
        return self->left ? ACTION_LEAVE : ACTION_PUSH;
    if (self->waiting && !self->work->overlap)
        return ACTION_WAIT;
    const uint32_t steps = self->gathered.steps;
    if (!stopping && !self->gathered.converged && steps < self->face.steps_per_push &&
        self->steps < self->budget && self->steps < self->allowance) {
        const sspfw_policy *calls = calls_of(self);
        if (steps == 0 || !calls->next ||
            calls->next(self->policy.self, &self->face, self->waiting) == SSPFW_STEP)
            return ACTION_STEP;
    }
    return self->waiting ? ACTION_WAIT : steps > 0 ? ACTION_PUSH : ACTION_LEAVE;
}

/* Starts a push from the newest answer. */
static void begin(worker *self) {
    const job *work = self->work;
    if (work->overlap) {
        if (!self->reply.head.kept)
            memcpy(self->own.weights, self->reply.values.weights, work->plan->weights * sizeof(float));
        memcpy(self->own.buffers, self->reply.values.buffers, work->plan->buffers * sizeof(float));
    }
    if (work->sparse) {
        const footprint spent = self->covered;
        self->covered = self->next;
        self->next = spent;
        self->face.count = self->covered.count;
        self->face.total = NULL;
    }
    self->begun = true;
    self->gathered.base_version = self->reply.head.version;
    self->rate = self->reply.head.rate;
    self->face.rate_factor = work->set.rate > 0 ? self->rate / work->set.rate : 1;
    self->face.steps = 0;
    self->face.weights = self->own.weights;
    self->face.gradient = self->gradient;
    if (calls_of(self)->begin)
        calls_of(self)->begin(self->policy.self, &self->face);
    self->face.total = NULL;
}

static bool read_batch(worker *self, lane *on, uint64_t step, failure *error) {
    model *net = &on->net;
    net->batch.rows = sampler_rows(&self->order, step, net->indices);
    net->batch.random = sspfw_random_key(self->key, step);
    return dataset_read(&self->work->data, SSPFW_TRAIN, net->indices, &net->batch, error);
}

/* Of the push that starts with that step. The budget is no limit here, since a resumed run may have a larger
 * one. */
static bool find_footprint(worker *self, lane *on, footprint *found, uint64_t first, failure *error) {
    footprint_begin(&on->finder, found, &self->memory);
    for (uint64_t step = first; step - first < self->face.steps_per_push; step++)
        if (!read_batch(self, on, step, error) || !footprint_add(&on->finder, error))
            return false;
    footprint_end(&on->finder);
    return true;
}

static bool fetch_batch(worker *self, lane *on, failure *error) {
    const bool renumbered = self->work->sparse && model_is_renumbered(&on->net);
    if (renumbered && self->covered.steps == 0 &&
        !find_footprint(self, on, &self->covered, self->steps - self->gathered.steps, error))
        return false;
    if (!read_batch(self, on, self->steps, error))
        return false;
    if (renumbered)
        footprint_renumber(&self->covered, self->gathered.steps, &on->net.batch);
    return true;
}

static bool use_gradient(worker *self, double loss, failure *error) {
    const settings *set = &self->work->set;
    if (set->clip_norm > 0) {
        const double factor = set->clip_norm / (floats_norm(self->gradient, self->face.count) + 1e-6);
        floats_scale(self->gradient, self->face.count, (float)fmin(1, factor));
    }
    self->gathered.finite_steps = ++self->face.steps;
    self->gathered.loss += loss;
    self->gathered.converged |= loss < set->tolerance;
    if (!calls_of(self)->step)
        return true;
    self->error = error;
    calls_of(self)->step(self->policy.self, &self->face);
    self->error = NULL;
    return error->status == STATUS_DONE;
}

bool worker_step(worker *self, lane *on, failure *error) {
    if (!self->begun)
        begin(self);
    double loss = 0;
    if (!fetch_batch(self, on, error) ||
        !lane_differentiate(on, &self->own, self->work->sparse ? &self->covered : NULL,
                            sspfw_random_key(on->net.batch.random, FOR_MODEL), self->gradient, &loss,
                            &self->last_finite, error))
        return false;
    self->steps++;
    self->gathered.steps++;
    self->gathered.samples += on->net.batch.rows;
    self->invalid_streak = self->last_finite ? 0 : self->invalid_streak + 1;
    if (self->invalid_streak > self->gathered.invalid_streak)
        self->gathered.invalid_streak = self->invalid_streak;
    return (!self->last_finite || use_gradient(self, loss, error)) &&
           instance_succeeded(&self->policy, SSPFW_OK, error);
}

/* Finds the weights that the next push will touch, so that the answer can bring just those. */
static bool look_ahead(worker *self, lane *on, failure *error) {
    if (!find_footprint(self, on, &self->next, self->steps, error))
        return false;
    self->asked.wanted = self->next.indices;
    self->asked.wanted_count = self->next.count;

    return true;
}

/* The vectors keep their contents, which may be yet to be pushed. */
const float *worker_make_room(worker *self, uint64_t count, const float *pushed) {
    float **vectors[] = {&self->own.weights, &self->gradient, &self->total};
    uint64_t capacity = 0;
    for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++) {
        const bool is_pushed = pushed && pushed == *vectors[i];
        capacity = self->capacity;
        *vectors[i] = arena_grow(&self->memory, *vectors[i], &capacity, count, sizeof(float));
        pushed = is_pushed ? *vectors[i] : pushed;
    }
    self->capacity = capacity;
    self->reply.values.weights = self->own.weights;
    return pushed;
}

/* NULL if there is nothing sound to push. */
static const float *pack(worker *self) {
    if (!calls_of(self)->pack)
        return self->last_finite ? self->gradient : NULL;
    return self->gathered.finite_steps > 0 ? calls_of(self)->pack(self->policy.self, &self->face) : NULL;
}

static void make_push(worker *self) {
    const job *work = self->work;
    request *asked = &self->asked;
    asked->vector = (sspfw_vector){self->face.count, pack(self), self->covered.indices};
    if (!asked->vector.values)
        return;
    asked->head.valid = 1;
    asked->head.values = self->face.count;
    if (work->set.compression != COMPRESSION_NONE)
        compress_push(&self->squeeze, &self->memory, &asked->vector, &asked->head.values);
    else if (work->overlap)
        asked->vector.values =
            memcpy(self->sent.weights, asked->vector.values, work->plan->weights * sizeof(float));
    if (work->overlap)
        asked->buffers = memcpy(self->sent.buffers, asked->buffers, work->plan->buffers * sizeof(float));
}

bool worker_ask(worker *self, request_kind kind, lane *on, failure *error) {
    const job *work = self->work;
    request *asked = &self->asked;
    *asked = (request){.head = self->gathered, .buffers = self->own.buffers};
    asked->head.kind = kind;
    asked->head.worker = self->face.worker;
    asked->head.steps_per_push = self->face.steps_per_push;
    asked->head.steps_left = self->budget > self->steps ? self->budget - self->steps : 0;
    self->requests++;
    self->joining = false;
    self->left = kind == REQUEST_LEAVE;
    self->waiting = !self->left;
    if (kind == REQUEST_PUSH)
        make_push(self);
    if (kind == REQUEST_JOIN) {
        self->gone = false;
        self->allowance = 0;
        self->face.total = NULL;
    }
    if (kind != REQUEST_LEAVE) {
        self->gathered = (request_header){.converged = self->gathered.converged};
        self->begun = false;
    }
    if (work->sparse && kind != REQUEST_LEAVE) {
        if (!look_ahead(self, on, error))
            return false;
        asked->vector.values = worker_make_room(self, self->next.count, asked->vector.values);
    }
    asked->head.wanted = work->sparse ? asked->wanted_count : work->plan->weights;
    asked->head.bytes = request_bytes(asked, work);
    if (work->overlap && kind == REQUEST_PUSH)
        begin(self); /* now, before the server can write the next answer over the last */
    return instance_succeeded(&self->policy, SSPFW_OK, error);
}

void worker_receive(worker *self) {
    self->waiting = false;
    self->allowance = self->reply.head.allowance;
}

void worker_destroy(worker *self) {
    if (self->rule)
        optimizer_destroy(self->rule);
    instance_stop(&self->policy);
    arena_free(&self->memory);
}
