/* Marking rows, and renumbering columns. */
#include "core/model/working_set.h"

#include <string.h>

#include "core/base/minmax.h"

static void reserve(struct index_collector *collector, uint64_t more) {
    struct working_set *working_set = collector->working_set;
    if (!working_set->indices || working_set->count + more > working_set->capacity)
        working_set->indices = arena_grow(collector->set_arena, working_set->indices, &working_set->capacity,
                                          working_set->count + more, sizeof *working_set->indices);
}

/* Adds the first weight of each new row. Whether a row is new is as good as random, so nothing branches on
 * it. */
static uint64_t add_new(uint8_t *restrict marked, uint64_t *restrict added, const uint32_t *restrict rows,
                        uint64_t count, uint64_t offset, uint64_t width) {
    uint64_t new_rows = 0;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t index = offset + rows[i] * width;
        const unsigned byte = marked[index / 8], bit = 1U << index % 8;
        marked[index / 8] = (uint8_t)(byte | bit);
        added[new_rows] = index;
        new_rows += (byte & bit) == 0;
    }
    return new_rows;
}

SSPFW_VECTORIZED static uint32_t highest_row(const uint32_t *rows, uint64_t count) {
    uint32_t highest = 0;
    for (uint64_t i = 0; i < count; i++)
        highest = rows[i] > highest ? rows[i] : highest;
    return highest;
}

static void mark(sspfw_rows *marker, uint64_t offset, const uint32_t *rows, uint64_t count) {
    struct index_collector *collector = (struct index_collector *)marker;
    const struct tensor *tensor = collector->model->layout.tensors;
    const struct tensor *end = tensor + collector->model->layout.tensor_count;
    while (tensor < end && !(tensor->declared.flags & SSPFW_TENSOR_SPARSE && tensor->offset == offset))
        tensor++;
    const uint64_t width = tensor < end ? tensor->declared.row_width : 0;
    if (tensor == end || highest_row(rows, count) * width >= tensor->extent) {
        instance_fail(&collector->model->instance, "`touch` marks a row that no sparse tensor has");
        return;
    }
    reserve(collector, count * width);
    uint64_t *added = collector->working_set->indices + collector->working_set->count;
    const uint64_t new_rows = add_new(collector->marked, added, rows, count, offset, width);
    /* From the back, so that each row's start is read before it is overwritten. */
    for (uint64_t row = new_rows; width > 1 && row-- > 0;)
        for (uint64_t start = added[row], i = 0; i < width; i++)
            added[row * width + i] = start + i;
    collector->working_set->count += new_rows * width;
}

SSPFW_VECTORIZED static void add_tensor_rows(struct index_collector *collector, const struct tensor *tensor,
                                             const uint32_t *rows, uint64_t count, uint64_t width) {
    reserve(collector, count * width);
    uint64_t *restrict added = collector->working_set->indices + collector->working_set->count;
    const uint64_t offset = tensor->offset;
    collector->working_set->count += count * width;
    if (width == 1)
        for (uint64_t row = 0; row < count; row++)
            added[row] = offset + rows[row];
    else
        for (uint64_t row = 0; row < count; row++)
            for (uint64_t i = 0; i < width; i++)
                *added++ = offset + rows[row] * width + i;
}

/* Returns how many columns have now been seen. Each column is listed as the next new one before it is looked
 * up, and an empty cell stands for that place. So, as in add_new, only a collision takes a branch. */
static uint64_t renumber(const struct index_collector *collector, uint64_t known,
                         const uint32_t *restrict columns, uint32_t *restrict numbers, uint64_t count) {
    uint32_t *restrict table = collector->table, *restrict seen = collector->columns;
    const int shift = 64 - collector->table_bits;
    const uint64_t mask = ((uint64_t)1 << collector->table_bits) - 1;
    for (uint64_t i = 0; i < count; i++) {
        const uint32_t column = seen[known] = columns[i];
        uint64_t cell = column * UINT64_C(0x9e3779b97f4a7c15) >> shift, number = 0;
        while (__builtin_expect(seen[number = min_u64(table[cell], known)] != column, 0))
            cell = (cell + 1) & mask;
        numbers[i] = table[cell] = (uint32_t)number;
        known += number == known;
    }
    return known;
}

/* Makes the table large enough for `more` columns, at most a quarter full. */
static void grow_table(struct index_collector *collector, uint64_t more) {
    const uint64_t known = collector->working_set->rows, features = collector->model->setup.data->features;
    const uint64_t max_columns = known + more < features ? known + more : features;
    if (collector->working_set->steps > 0 && 4 * max_columns <= (uint64_t)1 << collector->table_bits)
        return;
    collector->table_bits = 64 - __builtin_clzll((4 * max_columns - (max_columns > 0)) | 15);
    const uint64_t cells = (uint64_t)1 << collector->table_bits;
    struct arena *arena = &collector->model->instance.arena;
    collector->table =
        arena_grow(arena, collector->table, &collector->table_capacity, cells, sizeof(uint32_t));
    collector->columns =
        arena_grow(arena, collector->columns, &collector->column_capacity, cells / 4 + 1, sizeof(uint32_t));
    memset(collector->table, 0xff, cells * sizeof(uint32_t));
    for (uint32_t number = 0, unused = 0; number < known; number++)
        renumber(collector, number, &(uint32_t){collector->columns[number]}, &unused, 1);
}

static bool add_columns(struct index_collector *collector, struct error *error) {
    const sspfw_batch *batch = &collector->model->batch;
    struct working_set *working_set = collector->working_set;
    uint64_t entries = 0;
    for (uint64_t row = 0; row < batch->rows; row++) {
        entries += batch->lengths[row];
        if (highest_row(batch->columns[row], batch->lengths[row]) >= collector->model->setup.data->features)
            return fail(error, "the dataset gave a row with a column beyond its features");
    }
    grow_table(collector, entries);
    working_set->columns =
        arena_grow(collector->set_arena, working_set->columns, &working_set->entry_capacity,
                   working_set->entries + entries, sizeof(uint32_t));
    working_set->starts = arena_grow(collector->set_arena, working_set->starts, &working_set->step_capacity,
                                     working_set->steps + 1, sizeof(uint64_t));
    working_set->starts[working_set->steps++] = working_set->entries;
    for (uint64_t row = 0; row < batch->rows; working_set->entries += batch->lengths[row++])
        working_set->rows = renumber(collector, working_set->rows, batch->columns[row],
                                     working_set->columns + working_set->entries, batch->lengths[row]);
    return true;
}

void index_collector_create(struct index_collector *collector, struct model *model) {
    collector->marker.mark = mark;
    collector->model = model;
    if (!model_is_renumbered(model))
        collector->marked = arena_alloc(&model->instance.arena, model->layout.weights / 8 + 1, 1);
}

void working_set_begin(struct index_collector *collector, struct working_set *working_set,
                       struct arena *arena) {
    collector->working_set = working_set;
    collector->set_arena = arena;
    working_set->count = working_set->rows = working_set->entries = working_set->steps = 0;
    reserve(collector, 1);
}

bool working_set_add_batch(struct index_collector *collector, struct error *error) {
    struct model *model = collector->model;
    if (model_is_renumbered(model))
        return add_columns(collector, error);
    model->callbacks.touch(model->self, &model->batch, &collector->marker);
    return instance_succeeded(&model->instance, SSPFW_OK, error);
}

void working_set_end(struct index_collector *collector) {
    const struct working_set working_set = *collector->working_set;
    uint8_t *marked = collector->marked;
    for (uint64_t i = 0; i < working_set.count; i++)
        marked[working_set.indices[i] / 8] = 0;
    const struct layout *layout = &collector->model->layout;
    for (const struct tensor *tensor = layout->tensors; tensor < layout->tensors + layout->tensor_count;
         tensor++)
        if (tensor->declared.flags & SSPFW_TENSOR_SPARSE)
            add_tensor_rows(collector, tensor, collector->columns, working_set.rows,
                            tensor->declared.row_width);
        else if (!tensor_is_buffer(tensor))
            add_tensor_rows(collector, tensor, &(uint32_t){0}, 1, tensor->extent); /* as one wide row */
}

void working_set_renumber(const struct working_set *working_set, uint64_t step, sspfw_batch *batch) {
    const uint32_t *columns = working_set->columns + working_set->starts[step];
    for (uint64_t row = 0; row < batch->rows; columns += batch->lengths[row++])
        batch->columns[row] = columns;
}
