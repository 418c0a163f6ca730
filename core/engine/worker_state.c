/* A worker in a checkpoint, with its open request. */
#include "core/engine/state.h"

static void archive_work(struct worker *self, struct archive *part) {
    ARCHIVE(part, self->steps);
    ARCHIVE(part, self->requests);
    ARCHIVE(part, self->allowance);
    ARCHIVE(part, self->converged);
    ARCHIVE(part, self->left);
    ARCHIVE(part, self->gone);
    ARCHIVE(part, self->waiting);
    if (self->custom) {
        agent_archive(self->custom, part);
        return;
    }
    client_archive_lasting(&self->built_in.link, part);
    if (!self->gone)
        client_archive_push(&self->built_in.link, part);
}

static void save_request(const struct worker *self, struct checkpoint *state) {
    struct arena scratch = {0};
    struct parcel packed = {0};
    request_pack(&packed, &scratch, &self->asked, self->work, ALONE);
    struct archive *part = checkpoint_part(state, "request.%u", self->index);
    for (size_t i = 0; i < REQUEST_PIECES; i++)
        archive_bytes(part, (void *)packed.pieces[i].bytes, packed.pieces[i].size);
    arena_free(&scratch);
}

void request_load(struct inbox *box, struct arena *arena, struct checkpoint *state, const struct job *work,
                  uint32_t index) {
    struct archive *part = checkpoint_part(state, "request.%u", index);
    archive_bytes(part, room_for(&box->bytes, arena, part->size), part->size);
    if (!request_unpack(box, arena, part->size, work, ALONE) || box->asked.head.worker != index)
        state->damaged = true;
}

static void load_request(struct worker *self, struct inbox *held, struct checkpoint *state) {
    request_load(held, &self->built_in.link.arena, state, self->work, self->index);
    const struct request_header *head = &held->asked.head;
    const struct agent *custom = self->custom;
    if (custom && !state->damaged)
        state->damaged = is_for_server(head) ? !custom->replicas[head->target]
                                             : head->kind == REQUEST_TAKE && !custom->ends[head->target];
    if (state->damaged)
        return;
    self->asked = held->asked;
    if (custom)
        self->reply = agent_reply(self->custom, head);
}

/* A built-in worker joins with a request. An agent needs only to be on its way again. */
static void prepare_to_join(struct worker *self, bool joins) {
    self->joining = joins && !self->custom;
    if (!joins || !self->custom)
        return;
    self->left = self->gone = false;
    self->allowance = 0;
    agent_join(self->custom);
}

static bool load(struct worker *self, struct inbox *held, struct checkpoint *state,
                 const struct resumption *how) {
    const struct standing was = standing_load(state, self->index);
    if (how->lost) {
        self->steps = was.steps;
        self->requests = was.requests;
        self->left = self->gone = was.left;
    } else {
        archive_work(self, checkpoint_part(state, "worker.%u", self->index));
        self->unsent = self->requests != was.requests;
    }
    if (self->unsent && self->left && how->reopened) { /* it had only been about to leave */
        self->unsent = self->left = false;
        self->requests--;
    }
    if (self->waiting || (self->left && !self->gone))
        load_request(self, held, state);
    if (standing_gains_step(&was, how, self->index)) {
        self->allowance = was.steps + 1;
        if (self->reply)
            self->reply->head.allowance = self->allowance;
    }
    prepare_to_join(self, standing_joins(&was, how));
    return self->waiting && !self->unsent && !was.waiting;
}

bool worker_archive(struct worker *self, struct inbox *held, struct checkpoint *state,
                    const struct resumption *how) {
    if (how)
        return !how->new_workers && load(self, held, state, how);
    archive_work(self, checkpoint_part(state, "worker.%u", self->index));
    if (self->waiting || (self->left && !self->gone))
        save_request(self, state);
    return false;
}
