/* Lossy compression of a worker's pushes. The result is still a vector of floats, rounded or zeroed, so every
 * policy and executor handles it alike. Only wire.c sends it in fewer bytes. */
#pragma once

#include "core/engine/job/specs.h"

struct compressor {
    enum compression_type type;
    uint64_t keep;   /* topk: how many values are sent */
    float *residual; /* topk: the values that have not been sent yet (error feedback) */
    float *values;   /* the compressed vector of the open push */
    uint64_t capacity;
};

/* Under a policy that chooses, the residual is the last of the worker's `own_vectors`. */
bool compressor_create(struct compressor *compressor, struct arena *arena, const struct server_spec *spec,
                       float *own_vectors, struct error *error);

/* Points the vector at its compressed values. `sent` gets how many of them must travel. */
void compress_push(struct compressor *compressor, struct arena *arena, sspfw_vector *vector, uint64_t *sent);
