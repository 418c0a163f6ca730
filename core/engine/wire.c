/* A request to a server is its frame, the indices of its vector, those that it wants, the buffers, and the
 * vector's values. Indices count from the start of the shard's part. Values are floats; or their upper
 * halves, for bf16; or, for topk, pairs of a 32-bit index and a float. Any other request is its frame and its
 * cargo. */
#include "core/engine/wire.h"

#include <string.h>

struct entry {
    uint32_t index;
    float value;
};

static uint64_t value_bytes(const struct job *work) {
    const enum compression_type type = work->set.compression;
    return type == COMPRESSION_NONE   ? sizeof(float)
           : type == COMPRESSION_BF16 ? sizeof(uint16_t)
                                      : sizeof(struct entry);
}

static uint64_t frame_bytes(const struct request_header *head, uint64_t values, uint64_t wanted,
                            uint64_t buffers, const struct server_spec *spec) {
    const uint64_t indices = spec->sparse ? values + wanted : 0;
    return sizeof(struct request_frame) + indices * sizeof(uint64_t) +
           (head->valid ? buffers : 0) * sizeof(float) + values * value_bytes(spec->work);
}

/* The bytes in each of the `values` that a request's cargo has. */
static uint64_t cargo_unit(const struct request_header *head, const struct job *work) {
    return head->kind == REQUEST_PUT      ? work->queues[head->target].record_size
           : head->kind == REQUEST_REPORT ? sizeof(struct reading)
           : head->kind == REQUEST_SAVE   ? sizeof(float)
                                          : 0;
}

uint64_t request_bytes(const struct request *asked, const struct job *work) {
    const struct request_header *head = &asked->head;
    if (!is_for_server(head))
        return sizeof(struct request_frame) + head->values * cargo_unit(head, work);
    const struct server_spec *spec = &work->servers[head->target];
    return frame_bytes(head, head->values, asked->wanted_count, spec->plan->buffers, spec);
}

static bool inside(struct slice part, uint64_t index) {
    return index - part.first < part.count;
}

/* The entries of a sparse vector that lie in the part. It may have no values. */
static sspfw_vector narrow(sspfw_vector whole, struct slice part, struct room *indices, struct room *values,
                           struct arena *arena) {
    uint64_t *kept = room_for(indices, arena, whole.count * sizeof *kept);
    float *kept_values = whole.values ? room_for(values, arena, whole.count * sizeof(float)) : NULL;
    uint64_t count = 0;
    for (uint64_t i = 0; i < whole.count; i++) {
        kept[count] = whole.indices[i] - part.first;
        if (kept_values)
            kept_values[count] = whole.values[i];
        count += inside(part, whole.indices[i]);
    }
    return (sspfw_vector){count, kept_values, kept};
}

/* Returns how many values it sends. */
static uint64_t encode(struct parcel *packed, struct arena *arena, sspfw_vector vector,
                       enum compression_type type, uint64_t most) {
    if (type == COMPRESSION_BF16) {
        uint16_t *halves = room_for(&packed->encoded, arena, vector.count * sizeof *halves);
        for (uint64_t i = 0; i < vector.count; i++)
            memcpy(&halves[i], (const char *)&vector.values[i] + sizeof *halves, sizeof *halves);
        return vector.count;
    }
    struct entry *entries = room_for(&packed->encoded, arena, most * sizeof *entries);
    uint64_t count = 0;
    for (uint64_t i = 0; i < vector.count && count < most; i++)
        if (vector.values[i] != 0)
            entries[count++] = (struct entry){(uint32_t)i, vector.values[i]};
    return count;
}

static void pack_for_server(struct parcel *packed, struct arena *arena, const struct request *asked,
                            const struct server_spec *spec, struct slice part) {
    const struct job *work = spec->work;
    const bool valid = asked->head.valid;
    sspfw_vector vector = valid ? asked->vector : (sspfw_vector){0};
    sspfw_vector wanted = {.count = asked->wanted_count, .indices = asked->wanted};
    if (spec->sparse && part.count < spec->plan->weights) {
        vector = narrow(vector, part, &packed->indices, &packed->values, arena);
        wanted = narrow(wanted, part, &packed->wanted, NULL, arena);
    } else if (!spec->sparse && valid) {
        vector = (sspfw_vector){.count = part.count, .values = vector.values + part.first};
    }
    const bool plain = work->set.compression == COMPRESSION_NONE;
    const uint64_t values =
        plain ? vector.count : encode(packed, arena, vector, work->set.compression, asked->head.values);
    packed->frame = (struct request_frame){asked->head, values, wanted.count};
    packed->pieces[1] = (struct piece){vector.indices, spec->sparse ? values * sizeof(uint64_t) : 0};
    packed->pieces[2] = (struct piece){wanted.indices, wanted.count * sizeof(uint64_t)};
    packed->pieces[3] = (struct piece){asked->buffers, valid ? part.buffers * sizeof(float) : 0};
    packed->pieces[4] = (struct piece){plain ? (const void *)vector.values : packed->encoded.bytes,
                                       values * value_bytes(work)};
}

void request_pack(struct parcel *packed, struct arena *arena, const struct request *asked,
                  const struct job *work, uint32_t rank) {
    const struct request_header *head = &asked->head;
    memset(packed->pieces, 0, sizeof packed->pieces);
    packed->frame = (struct request_frame){.head = *head};
    packed->pieces[0] = (struct piece){&packed->frame, sizeof packed->frame};
    if (is_for_server(head))
        pack_for_server(packed, arena, asked, &work->servers[head->target],
                        rank_slice(rank, &work->servers[head->target]));
    else
        packed->pieces[1] = (struct piece){asked->cargo, head->values * cargo_unit(head, work)};
}

/* NULL if an index is out of range. */
static const float *decode(struct inbox *box, struct arena *arena, const void *bytes, uint64_t sent,
                           uint64_t count, enum compression_type type) {
    if (type == COMPRESSION_NONE)
        return bytes;
    float *values = memset(room_for(&box->decoded, arena, count * sizeof(float)), 0, count * sizeof(float));
    for (uint64_t i = 0; type == COMPRESSION_BF16 && i < sent; i++)
        memcpy((char *)&values[i] + sizeof(uint16_t), (const uint16_t *)bytes + i, sizeof(uint16_t));
    for (const struct entry *each = bytes;
         type == COMPRESSION_TOPK && each < (const struct entry *)bytes + sent; each++) {
        if (each->index >= count)
            return NULL;
        values[each->index] = each->value;
    }
    return values;
}

static bool frame_fits(const struct request_frame *frame, uint64_t size, const struct server_spec *spec,
                       struct slice part) {
    const struct request_header *head = &frame->head;
    const bool any_number = spec->sparse || spec->work->set.compression == COMPRESSION_TOPK;
    return frame->values <= part.count && frame->wanted <= (spec->sparse ? part.count : 0) &&
           (head->valid ? any_number || frame->values == part.count : frame->values == 0) &&
           frame_bytes(head, frame->values, frame->wanted, part.buffers, spec) == size;
}

static bool unpack_for_server(struct inbox *box, struct arena *arena, uint64_t size,
                              const struct server_spec *spec, struct slice part) {
    const struct request_frame *frame = box->bytes.bytes;
    if (!frame_fits(frame, size, spec, part))
        return false;
    const uint64_t *indices = (const uint64_t *)(frame + 1);
    const uint64_t index_count = spec->sparse ? frame->values + frame->wanted : 0;
    for (uint64_t i = 0; i < index_count; i++)
        if (indices[i] >= part.count)
            return false;
    struct request *asked = &box->asked;
    *asked = (struct request){
        .head = frame->head, .buffers = (const void *)(indices + index_count), .wanted_count = frame->wanted};
    if (spec->sparse) {
        asked->vector.indices = indices;
        asked->wanted = indices + frame->values;
    }
    box->reply.values.weights =
        room_for(&box->weights, arena, (spec->sparse ? frame->wanted : part.count) * sizeof(float));
    box->reply.values.buffers = room_for(&box->buffers, arena, part.buffers * sizeof(float));
    if (!frame->head.valid)
        return true;
    asked->vector.count = spec->sparse ? frame->values : part.count;
    asked->vector.values = decode(box, arena, asked->buffers + part.buffers, frame->values,
                                  asked->vector.count, spec->work->set.compression);
    return asked->vector.values != NULL;
}

static bool unpack_cargo(struct inbox *box, struct arena *arena, uint64_t size, const struct job *work) {
    const struct request_frame *frame = box->bytes.bytes;
    const struct request_header *head = &frame->head;
    uint64_t cargo = 0;
    if (__builtin_mul_overflow(head->values, cargo_unit(head, work), &cargo) || cargo != size - sizeof *frame)
        return false;
    box->asked = (struct request){.head = *head, .cargo = frame + 1};
    for (uint64_t i = 0; head->kind == REQUEST_REPORT && i < head->values; i++)
        if (((const struct reading *)box->asked.cargo)[i].metric >= work->metric_count)
            return false;
    if (head->kind == REQUEST_SAVE)
        return head->values ==
               work->servers[head->target].plan->weights + work->servers[head->target].plan->buffers;
    if (head->kind != REQUEST_TAKE)
        return true;
    const struct queue_spec *spec = &work->queues[head->target];
    if (head->wanted > spec->capacity)
        return false;
    box->reply.records = room_for(&box->weights, arena, head->wanted * spec->record_size);
    return true;
}

bool request_unpack(struct inbox *box, struct arena *arena, uint64_t size, const struct job *work,
                    uint32_t rank) {
    const struct request_header *head = box->bytes.bytes;
    if (size < sizeof(struct request_frame) || head->kind >= REQUEST_KINDS ||
        head->worker >= work->set.workers)
        return false;
    if (head->target >= (is_for_queue(head) ? work->queue_count : work->server_count) ||
        !request_reaches(head, work, rank))
        return false;
    if (!is_for_server(head))
        return unpack_cargo(box, arena, size, work);
    const struct server_spec *spec = &work->servers[head->target];
    return (head->kind == REQUEST_PULL || job_role(work, head->worker)->first_seat[head->target] != NONE) &&
           unpack_for_server(box, arena, size, spec, rank_slice(rank, spec));
}

bool request_carry(struct inbox *box, struct arena *arena, const struct request *asked,
                   const struct job *work, uint32_t rank) {
    struct arena scratch = {0};
    struct parcel packed = {0};
    request_pack(&packed, &scratch, asked, work, rank);
    uint64_t size = 0;
    for (size_t i = 0; i < REQUEST_PIECES; i++)
        size += packed.pieces[i].size;
    char *at = room_for(&box->bytes, arena, size);
    for (size_t i = 0; i < REQUEST_PIECES; i++)
        if (packed.pieces[i].size > 0)
            at = mempcpy(at, packed.pieces[i].bytes, packed.pieces[i].size);
    arena_free(&scratch);
    return request_unpack(box, arena, size, work, rank);
}

void answer_pack(struct piece pieces[static ANSWER_PIECES], const struct inbox *box, const struct job *work,
                 uint32_t rank) {
    const struct answer *given = &box->reply;
    pieces[0] = (struct piece){&given->head, sizeof given->head};
    if (!is_for_server(&box->asked.head)) {
        pieces[1] = (struct piece){0};
        pieces[2] =
            (struct piece){given->records, answer_bytes(given, &box->asked, work) - sizeof given->head};
        return;
    }
    const struct slice part = rank_slice(rank, &work->servers[box->asked.head.target]);
    const uint64_t weights = given->head.kept ? 0 : box->asked.wanted ? box->asked.wanted_count : part.count;
    pieces[1] = (struct piece){given->values.buffers, part.buffers * sizeof(float)};
    pieces[2] = (struct piece){given->weights, weights * sizeof(float)};
}

uint64_t wanted_from(const struct request *asked, const struct server_spec *spec, struct slice part) {
    uint64_t count = 0;
    for (uint64_t i = 0; spec->sparse && i < asked->wanted_count; i++)
        count += inside(part, asked->wanted[i]);
    return spec->sparse ? count : part.count;
}

void answer_merge(const struct answer *whole, const struct request *asked, struct slice part,
                  const float *weights) {
    for (uint64_t i = 0; i < asked->wanted_count; i++)
        if (inside(part, asked->wanted[i]))
            whole->values.weights[i] = *weights++;
}
