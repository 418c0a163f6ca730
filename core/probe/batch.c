/* Allocates and hashes batches, dense, sparse and of tokens. */
#include "core/probe/checks.h"

#include "core/base/hash.h"
#include "core/data/row_format.h"
#include "core/model/vector.h"

#include <inttypes.h>

bool batch_allocate_with_redzones(sspfw_batch *batch, struct arena *arena, struct redzone **redzones,
                                  const sspfw_data *format, uint64_t rows, struct error *error) {
    *batch = (sspfw_batch){.rows = rows};
    batch->y = redzone_allocate(arena, redzones, "batch->y", rows, target_width(format) * sizeof(float));
    if (format->sparse) {
        batch->columns = redzone_allocate(arena, redzones, "batch->columns", rows, sizeof *batch->columns);
        batch->values = redzone_allocate(arena, redzones, "batch->values", rows, sizeof *batch->values);
        batch->lengths = redzone_allocate(arena, redzones, "batch->lengths", rows, sizeof *batch->lengths);
    } else if (format->vocabulary) {
        batch->tokens = redzone_allocate(arena, redzones, "batch->tokens", rows,
                                         format->features * sizeof *batch->tokens);
    } else {
        batch->x = redzone_allocate(arena, redzones, "batch->x", rows, format->features * sizeof(float));
    }
    if (format->weighted)
        batch->weights = redzone_allocate(arena, redzones, "batch->weights", rows, sizeof(float));
    return (batch->y && (batch->weights || !format->weighted) &&
            (batch->x || batch->tokens || (batch->columns && batch->values && batch->lengths))) ||
           fail(error, "a batch of %" PRIu64 " rows does not fit in memory", rows);
}

uint64_t row_hash(const sspfw_batch *batch, const sspfw_data *format, uint64_t row) {
    const uint64_t width = target_width(format);
    const uint64_t hash =
        hash_bytes(batch->y + row * width, width * sizeof(float), float_bits(row_weight(batch, row)));
    if (!format->sparse)
        return hash_bytes(dense_row(batch, format, row), format->features * sizeof(float), hash);
    const size_t bytes = batch->lengths[row] * sizeof(float);
    return hash_bytes(batch->values[row], bytes, hash_bytes(batch->columns[row], bytes, hash));
}

uint64_t batch_hash(const sspfw_batch *batch, const sspfw_data *format) {
    uint64_t hash = 0;
    for (uint64_t row = 0; row < batch->rows; row++)
        hash = hash * 3 + row_hash(batch, format, row);
    return hash;
}
