/* A request is its frame, the indices of its vector, those wanted, the vector's values, and the buffers.
 * An answer is its header, the weights, and the buffers. */
#include "core/engine/wire.h"

#include <string.h>

typedef struct {
    request_header head;
    uint64_t count, wanted_count;
    uint64_t sparse;
} frame;

static frame frame_of(const request *asked) {
    return (frame){.head = asked->head,
                   .count = asked->head.valid ? asked->vector.count : 0,
                   .wanted_count = asked->wanted ? asked->wanted_count : 0,
                   .sparse = asked->wanted != NULL};
}

static uint64_t frame_bytes(const frame *framed, const layout *plan) {
    const uint64_t indices = framed->sparse ? framed->count + framed->wanted_count : 0;
    const uint64_t floats = framed->count + (framed->head.valid ? plan->buffers : 0);
    return sizeof *framed + indices * sizeof(uint64_t) + floats * sizeof(float);
}

static char *put(char *at, const void *from, uint64_t count, uint64_t size) {
    return count ? mempcpy(at, from, count * size) : at;
}

uint64_t request_bytes(const request *asked, const layout *plan) {
    const frame framed = frame_of(asked);
    return frame_bytes(&framed, plan);
}

void request_encode(const request *asked, const layout *plan, void *bytes) {
    const frame framed = frame_of(asked);
    char *at = put(bytes, &framed, 1, sizeof framed);
    at = put(at, asked->vector.indices, framed.sparse ? framed.count : 0, sizeof(uint64_t));
    at = put(at, asked->wanted, framed.wanted_count, sizeof(uint64_t));
    at = put(at, asked->vector.values, framed.count, sizeof(float));
    put(at, asked->buffers, framed.head.valid ? plan->buffers : 0, sizeof(float));
}

bool request_decode(request *asked, const layout *plan, const void *bytes, uint64_t size) {
    const frame *framed = bytes;
    if (size < sizeof *framed || framed->count > plan->weights || framed->wanted_count > plan->weights ||
        frame_bytes(framed, plan) != size ||
        (framed->head.valid && !framed->sparse && framed->count != plan->weights))
        return false;
    const uint64_t *indices = (const uint64_t *)(framed + 1);
    const uint64_t index_count = framed->sparse ? framed->count + framed->wanted_count : 0;
    for (uint64_t i = 0; i < index_count; i++)
        if (indices[i] >= plan->weights)
            return false;
    const float *values = (const void *)(indices + index_count);
    *asked = (request){.head = framed->head,
                       .vector = {framed->count, values, framed->sparse ? indices : NULL},
                       .buffers = values + framed->count,
                       .wanted = framed->sparse ? indices + framed->count : NULL,
                       .wanted_count = framed->wanted_count};
    return true;
}

static uint64_t weights_in(const answer *given, const request *asked, const layout *plan) {
    return given->head.kept ? 0 : asked->wanted ? asked->wanted_count : plan->weights;
}

uint64_t answer_bytes(const answer *given, const request *asked, const layout *plan) {
    return sizeof given->head + (weights_in(given, asked, plan) + plan->buffers) * sizeof(float);
}

void answer_encode(const answer *given, const request *asked, const layout *plan, void *bytes) {
    char *at = put(bytes, &given->head, 1, sizeof given->head);
    at = put(at, given->values.weights, weights_in(given, asked, plan), sizeof(float));
    put(at, given->values.buffers, plan->buffers, sizeof(float));
}

bool answer_decode(answer *given, const request *asked, const layout *plan, const void *bytes,
                   uint64_t size) {
    if (size < sizeof given->head)
        return false;
    memcpy(&given->head, bytes, sizeof given->head);
    if (answer_bytes(given, asked, plan) != size)
        return false;
    const char *weights = (const char *)bytes + sizeof given->head;
    const uint64_t weight_bytes = weights_in(given, asked, plan) * sizeof(float);
    memcpy(given->values.weights, weights, weight_bytes);
    memcpy(given->values.buffers, weights + weight_bytes, plan->buffers * sizeof(float));
    return true;
}
