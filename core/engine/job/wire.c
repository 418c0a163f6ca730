/* A request to a server is packed as its frame; a push's metric reports; the rows of a sparse vector and
 * those that it wants (row_lists.h), or a dense one's extras; the buffers; and the vector's values. Values
 * are floats; or their upper halves, for bf16; or, for topk, pairs of a 32-bit index and a float. Any other
 * request is its frame and its payload. */
#include "core/engine/job/wire.h"

#include <string.h>

#include "core/base/minmax.h"
#include "core/engine/job/row_lists.h"

_Static_assert(offsetof(struct answer, assignment) == sizeof(struct answer_header) &&
                   offsetof(struct packed_request, reports) ==
                       offsetof(struct packed_request, frame) + sizeof(struct request_frame),
               "each pair is one span");

struct topk_entry {
    uint32_t index;
    float value;
};

static const uint64_t value_bytes[] = {[COMPRESSION_NONE] = sizeof(float),
                                       [COMPRESSION_BF16] = sizeof(uint16_t),
                                       [COMPRESSION_TOPK] = sizeof(struct topk_entry)};

/* The size of what follows the lists of rows in a request to a server. */
static uint64_t float_bytes(const struct request_header *header, uint64_t values, uint64_t buffers,
                            const struct server_spec *spec) {
    return (header->has_vector ? buffers : 0) * sizeof(float) +
           values * value_bytes[spec->job->settings.compression];
}

static uint64_t report_bytes(const struct request_header *header, const struct server_spec *spec) {
    return header->kind == REQUEST_PUSH ? spec->metric_count * sizeof(struct metric_report) : 0;
}

/* The size of each of the `value_count` items in a request's payload. */
static uint64_t payload_item_bytes(const struct request_header *header, const struct job *job) {
    return header->kind == REQUEST_PUT      ? job->queues[header->target].record_size
           : header->kind == REQUEST_REPORT ? sizeof(struct metric_report)
           : header->kind == REQUEST_SAVE   ? sizeof(float)
                                            : 0;
}

uint64_t request_bytes(const struct request *request, const struct job *job) {
    const struct request_header *header = &request->header;
    if (!is_for_server(header))
        return sizeof(struct request_frame) + header->value_count * payload_item_bytes(header, job);
    const struct server_spec *spec = &job->servers[header->target];
    uint64_t size =
        sizeof(struct request_frame) + float_bytes(header, header->value_count, spec->layout->buffers, spec);
    if (header->has_vector)
        size += spec->push_extras * spec->layout->weights * sizeof(float);
    if (spec->sparse)
        size += row_list_bytes(spec->layout, request->vector.indices, header->value_count) +
                row_list_bytes(spec->layout, request->wanted_indices, request->wanted_count);
    return size;
}

/* The values of a sparse vector that lie in the slice. */
static sspfw_vector select_in_slice(sspfw_vector whole, struct slice slice, struct buffer *buffer,
                                    struct arena *arena) {
    float *values = buffer_reserve(buffer, arena, whole.count * sizeof(float));
    uint64_t count = 0;
    for (uint64_t i = 0, length = 0; i < whole.count; i += length) {
        length = slice_alike(&slice, whole.indices + i, whole.count - i);
        if (!slice_holds(&slice, whole.indices[i]))
            continue;
        memcpy(values + count, whole.values + i, length * sizeof(float));
        count += length;
    }
    return (sspfw_vector){.count = count, .values = values};
}

static struct span pack_rows(struct buffer *buffer, struct arena *arena, const struct layout *layout,
                             const uint64_t *indices, uint64_t count, struct slice slice) {
    uint8_t *list = buffer_reserve(buffer, arena, row_list_bytes(layout, indices, count));
    return (struct span){list, row_list_pack(list, layout, indices, count, slice)};
}

/* Writes a compressed vector to packed->encoded, and returns how many values that has. */
static uint64_t encode(struct packed_request *packed, struct arena *arena, sspfw_vector vector,
                       enum compression_type type, uint64_t limit) {
    if (type == COMPRESSION_BF16) {
        uint16_t *halves = buffer_reserve(&packed->encoded, arena, vector.count * sizeof *halves);
        for (uint64_t i = 0; i < vector.count; i++)
            memcpy(&halves[i], (const char *)&vector.values[i] + sizeof *halves, sizeof *halves);
        return vector.count;
    }
    struct topk_entry *entries =
        buffer_reserve(&packed->encoded, arena, min_u64(limit, vector.count) * sizeof *entries);
    uint64_t count = 0;
    for (uint64_t i = 0; i < vector.count && count < limit; i++)
        if (vector.values[i] != 0)
            entries[count++] = (struct topk_entry){(uint32_t)i, vector.values[i]};
    return count;
}

static struct span pack_extras(struct buffer *buffer, struct arena *arena, const float *extras,
                               const struct server_spec *spec, struct slice slice) {
    const uint64_t size = push_vectors(spec) * slice.count * sizeof(float);
    if (slice.count == spec->layout->weights)
        return (struct span){extras, size};
    float *parts = buffer_reserve(buffer, arena, size);
    for (uint64_t i = 0; i < push_vectors(spec); i++)
        memcpy(parts + i * slice.count, extras + i * spec->layout->weights + slice.first,
               slice.count * sizeof(float));
    return (struct span){parts, size};
}

static void pack_for_server(struct packed_request *packed, struct arena *arena, const struct request *request,
                            const struct server_spec *spec, struct slice slice) {
    const enum compression_type compression = spec->job->settings.compression;
    const bool has_vector = request->header.has_vector;
    sspfw_vector vector = has_vector ? request->vector : (sspfw_vector){0};
    uint64_t wanted = request->wanted_count;
    const uint64_t reports = report_bytes(&request->header, spec);
    if (reports > 0)
        memcpy(packed->reports, request->reports, reports);
    packed->spans[0].size += reports;
    if (has_vector && push_vectors(spec) > 0)
        packed->spans[1] = pack_extras(&packed->values, arena, request->extras, spec, slice);
    if (spec->sparse) {
        packed->spans[1] =
            pack_rows(&packed->indices, arena, spec->layout, vector.indices, vector.count, slice);
        packed->spans[2] =
            pack_rows(&packed->wanted, arena, spec->layout, request->wanted_indices, wanted, slice);
    }
    if (spec->sparse && slice.count < spec->layout->weights) {
        vector = select_in_slice(vector, slice, &packed->values, arena);
        wanted = wanted_in_slice(request, spec, slice);
    } else if (!spec->sparse && has_vector) {
        vector = (sspfw_vector){.count = slice.count, .values = vector.values + slice.first};
    }
    const bool plain = compression == COMPRESSION_NONE;
    const uint64_t values =
        plain ? vector.count : encode(packed, arena, vector, compression, request->header.value_count);
    packed->frame = (struct request_frame){request->header, values, wanted};
    packed->spans[3] = (struct span){request->buffers, has_vector ? slice.buffers * sizeof(float) : 0};
    packed->spans[4] =
        (struct span){plain ? vector.values : packed->encoded.bytes, values * value_bytes[compression]};
}

void request_pack(struct packed_request *packed, struct arena *arena, const struct request *request,
                  const struct job *job, uint32_t rank) {
    const struct request_header *header = &request->header;
    memset(packed->spans, 0, sizeof packed->spans);
    packed->frame = (struct request_frame){.header = *header};
    packed->spans[0] = (struct span){&packed->frame, sizeof packed->frame};
    if (is_for_server(header))
        pack_for_server(packed, arena, request, &job->servers[header->target],
                        rank_slice(rank, &job->servers[header->target]));
    else
        packed->spans[1] =
            (struct span){request->payload, header->value_count * payload_item_bytes(header, job)};
}

/* Expands the `sent` values in `bytes` to `count` floats. NULL if an index is out of range. */
static const float *decode(struct received_request *received, struct arena *arena, const void *bytes,
                           uint64_t sent, uint64_t count, enum compression_type type) {
    if (type == COMPRESSION_NONE)
        return bytes;
    float *values = buffer_reserve(&received->decoded, arena, count * sizeof(float));
    memset(values, 0, count * sizeof(float));
    for (uint64_t i = 0; type == COMPRESSION_BF16 && i < sent; i++)
        memcpy((char *)&values[i] + sizeof(uint16_t), (const uint16_t *)bytes + i, sizeof(uint16_t));
    const struct topk_entry *entries = bytes;
    for (uint64_t i = 0; type == COMPRESSION_TOPK && i < sent; i++) {
        if (entries[i].index >= count)
            return NULL;
        values[entries[i].index] = entries[i].value;
    }
    return values;
}

static bool frame_fits(const struct request_frame *frame, const struct server_spec *spec,
                       struct slice slice) {
    const struct request_header *header = &frame->header;
    const bool any_number = spec->sparse || spec->job->settings.compression == COMPRESSION_TOPK;
    return frame->value_count <= slice.count && frame->wanted_count <= (spec->sparse ? slice.count : 0) &&
           (header->has_vector ? any_number || frame->value_count == slice.count : frame->value_count == 0);
}

static bool unpack_for_server(struct received_request *received, struct arena *arena, uint64_t size,
                              const struct server_spec *spec, struct slice slice) {
    const struct request_frame *frame = received->bytes.bytes;
    const uint64_t reports = report_bytes(&frame->header, spec);
    const uint64_t extras = frame->header.has_vector ? push_vectors(spec) * slice.count * sizeof(float) : 0;
    if (!frame_fits(frame, spec, slice) || size < sizeof *frame + reports + extras)
        return false;
    const uint8_t *at = (const uint8_t *)(frame + 1) + reports + extras, *end = (const uint8_t *)frame + size;
    const uint64_t index_count = spec->sparse ? frame->value_count + frame->wanted_count : 0;
    uint64_t *indices = buffer_reserve(&received->indices, arena, index_count * sizeof *indices);
    if (spec->sparse &&
        !(row_list_unpack(&at, end, spec->layout, slice, indices, frame->value_count) &&
          row_list_unpack(&at, end, spec->layout, slice, indices + frame->value_count, frame->wanted_count)))
        return false;
    if ((uint64_t)(end - at) != float_bytes(&frame->header, frame->value_count, slice.buffers, spec))
        return false;
    struct request *request = &received->request;
    *request = (struct request){.header = frame->header,
                                .buffers = (const void *)at,
                                .wanted_count = frame->wanted_count,
                                .extras = (const void *)((const uint8_t *)(frame + 1) + reports),
                                .reports = (const void *)(frame + 1)};
    if (spec->sparse) {
        request->vector.indices = indices;
        request->wanted_indices = indices + frame->value_count;
    }
    received->answer.values.weights = buffer_reserve(
        &received->weights, arena, (spec->sparse ? frame->wanted_count : slice.count) * sizeof(float));
    received->answer.values.buffers =
        buffer_reserve(&received->buffers, arena, slice.buffers * sizeof(float));
    if (answer_vectors(spec) > 0)
        received->answer.extras =
            buffer_reserve(&received->extras, arena, answer_vectors(spec) * slice.count * sizeof(float));
    if (!frame->header.has_vector)
        return true;
    request->vector.count = spec->sparse ? frame->value_count : slice.count;
    request->vector.values = decode(received, arena, request->buffers + slice.buffers, frame->value_count,
                                    request->vector.count, spec->job->settings.compression);
    return request->vector.values != NULL;
}

static bool unpack_payload(struct received_request *received, struct arena *arena, uint64_t size,
                           const struct job *job) {
    const struct request_frame *frame = received->bytes.bytes;
    const struct request_header *header = &frame->header;
    uint64_t payload_bytes = 0;
    if (__builtin_mul_overflow(header->value_count, payload_item_bytes(header, job), &payload_bytes) ||
        payload_bytes != size - sizeof *frame)
        return false;
    received->request = (struct request){.header = *header, .payload = frame + 1};
    for (uint64_t i = 0; header->kind == REQUEST_REPORT && i < header->value_count; i++)
        if (((const struct metric_report *)received->request.payload)[i].metric >= job->metric_count)
            return false;
    if (header->kind == REQUEST_SAVE) {
        const struct layout *layout = job->servers[header->target].layout;
        return header->value_count == layout->weights + layout->buffers;
    }
    if (header->kind != REQUEST_TAKE)
        return true;
    const struct queue_spec *spec = &job->queues[header->target];
    if (header->wanted_count > spec->capacity)
        return false;
    received->answer.records =
        buffer_reserve(&received->weights, arena, header->wanted_count * spec->record_size);
    return true;
}

bool request_unpack(struct received_request *received, struct arena *arena, uint64_t size,
                    const struct job *job, uint32_t rank) {
    const struct request_header *header = received->bytes.bytes;
    if (size < sizeof(struct request_frame) || header->kind >= REQUEST_KINDS ||
        header->worker >= job->settings.workers ||
        header->target >= (is_for_queue(header) ? job->queue_count : job->server_count) ||
        !request_reaches(header, job, rank))
        return false;
    if (!is_for_server(header))
        return unpack_payload(received, arena, size, job);
    const struct server_spec *spec = &job->servers[header->target];
    return (header->kind == REQUEST_PULL ||
            job_role(job, header->worker)->first_pusher[header->target] != NONE) &&
           unpack_for_server(received, arena, size, spec, rank_slice(rank, spec));
}

static uint64_t join_spans(struct buffer *buffer, struct arena *arena, const struct span *spans,
                           size_t count) {
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += spans[i].size;
    char *at = buffer_reserve(buffer, arena, size);
    for (size_t i = 0; i < count; i++)
        if (spans[i].size > 0)
            at = mempcpy(at, spans[i].bytes, spans[i].size);
    return size;
}

bool request_round_trip(struct received_request *received, struct arena *arena, const struct request *request,
                        const struct job *job, uint32_t rank) {
    struct arena scratch = {0};
    struct packed_request packed = {0};
    request_pack(&packed, &scratch, request, job, rank);
    const uint64_t size = join_spans(&received->bytes, arena, packed.spans, REQUEST_SPANS);
    arena_free(&scratch);
    return request_unpack(received, arena, size, job, rank);
}

/* Format 1 had two lists of 64-bit indices in place of the rows. The rest was the same. */
bool request_upgrade(struct received_request *received, struct arena *arena, uint64_t *size,
                     const struct job *job) {
    struct request_frame *frame = received->bytes.bytes;
    if (*size < sizeof *frame || !is_for_server(&frame->header) ||
        frame->header.target >= job->server_count || !job->servers[frame->header.target].sparse)
        return true;
    const struct server_spec *spec = &job->servers[frame->header.target];
    const struct slice whole = rank_slice(SINGLE_PROCESS, spec);
    const uint64_t *indices = (const uint64_t *)(frame + 1);
    const uint64_t old_size = sizeof *frame + (frame->value_count + frame->wanted_count) * sizeof *indices;
    if (!frame_fits(frame, spec, whole) || old_size > *size)
        return false;
    const struct span pushed =
        pack_rows(&(struct buffer){0}, arena, spec->layout, indices, frame->value_count, whole);
    const struct span wanted = pack_rows(&(struct buffer){0}, arena, spec->layout,
                                         indices + frame->value_count, frame->wanted_count, whole);
    const struct span spans[] = {
        {frame, sizeof *frame}, pushed, wanted, {(const char *)frame + old_size, *size - old_size}};
    received->bytes = (struct buffer){0};
    *size = join_spans(&received->bytes, arena, spans, sizeof spans / sizeof *spans);
    return true;
}

void answer_pack(struct span spans[static ANSWER_SPANS], const struct received_request *received,
                 const struct job *job, uint32_t rank) {
    const struct answer *answer = &received->answer;
    const struct request *request = &received->request;
    spans[0] = (struct span){answer, answer_header_bytes(job)};
    if (!is_for_server(&request->header)) {
        spans[1] = spans[3] = (struct span){0};
        spans[2] = (struct span){answer->records, answer_bytes(answer, request, job) - sizeof answer->header};
        return;
    }
    const struct server_spec *spec = &job->servers[request->header.target];
    const struct slice slice = rank_slice(rank, spec);
    const uint64_t wanted = request->wanted_indices ? request->wanted_count : slice.count;
    spans[1] = (struct span){answer->values.buffers, slice.buffers * sizeof(float)};
    spans[2] = (struct span){answer->weights, answer->header.unchanged ? 0 : wanted * sizeof(float)};
    spans[3] = (struct span){answer->extras, answer_vectors(spec) * slice.count * sizeof(float)};
}

void answer_copy(struct answer *to, const struct received_request *received, const struct job *job) {
    void *const destinations[ANSWER_SPANS] = {
        to, to->values.buffers, is_for_server(&received->request.header) ? to->values.weights : to->records,
        to->extras};
    struct span spans[ANSWER_SPANS];
    answer_pack(spans, received, job, SINGLE_PROCESS);
    for (size_t i = 0; i < ANSWER_SPANS; i++)
        if (spans[i].size > 0)
            memcpy(destinations[i], spans[i].bytes, spans[i].size);
}

uint64_t wanted_in_slice(const struct request *request, const struct server_spec *spec, struct slice slice) {
    if (!spec->sparse || slice.count == spec->layout->weights)
        return spec->sparse ? request->wanted_count : slice.count;
    uint64_t count = 0;
    for (uint64_t i = 0, length = 0; i < request->wanted_count; i += length) {
        length = slice_alike(&slice, request->wanted_indices + i, request->wanted_count - i);
        count += slice_holds(&slice, request->wanted_indices[i]) ? length : 0;
    }
    return count;
}

void slice_merge(const struct slice *slice, const uint64_t *indices, uint64_t count, const float *part,
                 float *whole) {
    for (uint64_t i = 0, length = 0; i < count; i += length) {
        length = slice_alike(slice, indices + i, count - i);
        if (!slice_holds(slice, indices[i]))
            continue;
        memcpy(whole + i, part, length * sizeof(float));
        part += length;
    }
}
