/* Fencing and hashing batches, dense and sparse. */
#include "core/probe/batch.h"

#include "core/base/hash.h"

#include <inttypes.h>

bool batch_fence(sspfw_batch *batch, struct arena *arena, struct redzone **fences, const sspfw_data *form,
                 uint64_t rows, struct error *error) {
    *batch = (sspfw_batch){.rows = rows};
    batch->y = redzone_allocate(arena, fences, "batch->y", rows, target_width(form) * sizeof(float));
    if (form->sparse) {
        batch->columns = redzone_allocate(arena, fences, "batch->columns", rows, sizeof *batch->columns);
        batch->values = redzone_allocate(arena, fences, "batch->values", rows, sizeof *batch->values);
        batch->lengths = redzone_allocate(arena, fences, "batch->lengths", rows, sizeof *batch->lengths);
    } else {
        batch->x = redzone_allocate(arena, fences, "batch->x", rows, form->features * sizeof(float));
    }
    return (batch->y && (batch->x || (batch->columns && batch->values && batch->lengths))) ||
           fail(error, "a batch of %" PRIu64 " rows does not fit in memory", rows);
}

uint64_t row_hash(const sspfw_batch *batch, const sspfw_data *form, uint64_t row) {
    const uint64_t width = target_width(form);
    const uint64_t hash = hash_bytes(batch->y + row * width, width * sizeof(float), 0);
    if (!form->sparse)
        return hash_bytes(batch->x + row * form->features, form->features * sizeof(float), hash);
    const size_t bytes = batch->lengths[row] * sizeof(float);
    return hash_bytes(batch->values[row], bytes, hash_bytes(batch->columns[row], bytes, hash));
}

uint64_t batch_hash(const sspfw_batch *batch, const sspfw_data *form) {
    uint64_t hash = 0;
    for (uint64_t row = 0; row < batch->rows; row++)
        hash = hash * 3 + row_hash(batch, form, row);
    return hash;
}
