/* A worker in a checkpoint, wherever it stands between two steps. A change to what is archived here is a new
 * checkpoint format. */
#include "core/engine/state.h"

_Static_assert(sizeof(request_header) == 88 && sizeof(answer_header) == 32, "these are stored as they are");

static void archive_floats(archive *part, float *values, uint64_t count) {
    archive_bytes(part, values, count * sizeof(float));
}

static void archive_footprint(worker *self, archive *part, footprint *of) {
    const uint64_t weights = self->work->plan->weights;
    archive_count(part, &of->count, weights);
    of->indices = arena_grow(&self->memory, of->indices, &of->capacity, of->count, sizeof *of->indices);
    archive_bytes(part, of->indices, of->count * sizeof *of->indices);
    for (uint64_t i = 0; i < of->count; i++)
        part->owner->damaged = part->owner->damaged || of->indices[i] >= weights;
}

/* What a worker that has left needs, should it join again. */
static void archive_lasting(worker *self, archive *part) {
    const uint64_t weights = self->work->plan->weights;
    ARCHIVE(part, self->gathered);
    ARCHIVE(part, self->steps);
    ARCHIVE(part, self->requests);
    ARCHIVE(part, self->invalid_streak);
    ARCHIVE(part, self->left);
    ARCHIVE(part, self->gone);
    ARCHIVE(part, self->waiting);
    for (const kept_memory *kept = self->policy.kept; kept; kept = kept->next)
        archive_bytes(part, kept->bytes, kept->size);
    if (self->squeeze.residual)
        archive_floats(part, self->squeeze.residual, weights);
    if (!self->rule)
        return;
    ARCHIVE(part, self->rule->steps);
    for (uint32_t slot = 0; slot < self->rule->setup.slots; slot++)
        archive_floats(part, self->rule->slots[slot], weights);
}

static void archive_vectors(worker *self, archive *part) {
    const job *work = self->work;
    uint64_t count = work->plan->weights;
    if (work->sparse) {
        archive_footprint(self, part, &self->covered);
        archive_footprint(self, part, &self->next);
        count = self->begun ? self->covered.count : self->next.count;
        if (part->owner->loading)
            worker_make_room(self, count, NULL);
    }
    archive_floats(part, self->own.weights, count);
    archive_floats(part, self->own.buffers, work->plan->buffers);
    if (work->overlap)
        parameters_archive(&self->reply.values, work->plan, part);
    if (self->gathered.steps > 0)
        archive_floats(part, self->gradient, count);
    bool has_total = self->begun && self->face.total;
    ARCHIVE(part, has_total);
    if (has_total && self->face.steps_per_push > 1)
        archive_floats(part, self->total, count);
    if (!part->owner->loading)
        return;
    self->face.count = count;
    self->face.weights = self->own.weights;
    self->face.gradient = self->gradient;
    self->face.total = !has_total ? NULL : self->face.steps_per_push > 1 ? self->total : self->gradient;
}

static void archive_push(worker *self, archive *part) {
    ARCHIVE(part, self->begun);
    ARCHIVE(part, self->last_finite);
    ARCHIVE(part, self->allowance);
    ARCHIVE(part, self->rate);
    ARCHIVE(part, self->face.steps);
    ARCHIVE(part, self->face.rate_factor);
    ARCHIVE(part, self->reply.head);
    archive_vectors(self, part);
}

static void save_request(const worker *self, checkpoint *state) {
    arena scratch = {0};
    parcel packed = {0};
    request_pack(&packed, &scratch, &self->asked, self->work, job_slice(self->work, 0, 1));
    archive *part = checkpoint_part(state, "request.%u", self->face.worker);
    for (size_t i = 0; i < REQUEST_PIECES; i++)
        archive_bytes(part, (void *)packed.pieces[i].bytes, packed.pieces[i].size);
    arena_free(&scratch);
}

void request_load(inbox *box, arena *memory, checkpoint *state, const job *work, uint32_t index) {
    archive *part = checkpoint_part(state, "request.%u", index);
    archive_bytes(part, room_for(&box->bytes, memory, part->size), part->size);
    if (!request_unpack(box, memory, part->size, work, job_slice(work, 0, 1)) ||
        box->asked.head.worker != index)
        state->damaged = true;
}

static bool load(worker *self, inbox *held, checkpoint *state, const resumption *how) {
    const uint32_t index = self->face.worker;
    const standing was = standing_load(state, index);
    self->joining = standing_joins(&was, how);
    if (how->lost) {
        self->steps = was.steps;
        self->requests = was.requests;
        self->left = self->gone = was.left;
        return false;
    }
    archive *part = checkpoint_part(state, "worker.%u", index);
    archive_lasting(self, part);
    if (self->gone)
        return false;
    archive_push(self, part);
    if (standing_gains_step(&was, how, index))
        self->allowance = self->reply.head.allowance = was.steps + 1;
    self->unsent = self->requests != was.requests;
    if (self->unsent && self->left && how->reopened) { /* it had only been about to leave */
        self->unsent = self->left = false;
        self->requests--;
    }
    if (self->waiting || self->left) {
        request_load(held, &self->memory, state, self->work, index);
        self->asked = held->asked;
    }
    return self->waiting && !self->unsent && !was.waiting;
}

bool worker_archive(worker *self, inbox *held, checkpoint *state, const resumption *how) {
    if (how)
        return !how->new_workers && load(self, held, state, how);
    archive *part = checkpoint_part(state, "worker.%u", self->face.worker);
    archive_lasting(self, part);
    if (self->gone)
        return false;
    archive_push(self, part);
    if (self->waiting || self->left)
        save_request(self, state);
    return false;
}
