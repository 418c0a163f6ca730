/* Marking rows, and renumbering columns. */
#include "core/engine/footprint.h"

#include <string.h>

/* A column and its new number. An empty cell has all bits set. */
struct renaming {
    uint32_t column, number;
};

static void reserve(struct surveyor *finder, uint64_t more) {
    struct footprint *found = finder->found;
    if (!found->indices || found->count + more > found->capacity)
        found->indices = arena_grow(finder->found_memory, found->indices, &found->capacity,
                                    found->count + more, sizeof *found->indices);
}

/* Adds the first weight of each new row. Whether a row is new is as good as random, so nothing branches on
 * it. */
static uint64_t add_new(uint8_t *restrict marked, uint64_t *restrict added, const uint32_t *restrict rows,
                        uint64_t count, uint64_t offset, uint64_t width) {
    uint64_t fresh = 0;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t index = offset + rows[i] * width;
        const unsigned byte = marked[index / 8], bit = 1U << index % 8;
        marked[index / 8] = (uint8_t)(byte | bit);
        added[fresh] = index;
        fresh += (byte & bit) == 0;
    }
    return fresh;
}

SSPFW_VECTORIZED static uint32_t highest_row(const uint32_t *rows, uint64_t count) {
    uint32_t highest = 0;
    for (uint64_t i = 0; i < count; i++)
        highest = rows[i] > highest ? rows[i] : highest;
    return highest;
}

static void mark(sspfw_rows *marker, uint64_t offset, const uint32_t *rows, uint64_t count) {
    struct surveyor *finder = (struct surveyor *)marker;
    const struct tensor *which = finder->net->plan.tensors;
    const struct tensor *end = which + finder->net->plan.tensor_count;
    while (which < end && !(which->declared.flags & SSPFW_TENSOR_SPARSE && which->offset == offset))
        which++;
    const uint64_t width = which < end ? which->declared.row_width : 0;
    if (which == end || highest_row(rows, count) * width >= which->extent) {
        instance_fail(&finder->net->plugin, "`touch` marks a row that no sparse tensor has");
        return;
    }
    reserve(finder, count * width);
    uint64_t *added = finder->found->indices + finder->found->count;
    const uint64_t fresh = add_new(finder->marked, added, rows, count, offset, width);
    /* From the back, so that each row's start is read before it is overwritten. */
    for (uint64_t row = fresh; width > 1 && row-- > 0;)
        for (uint64_t start = added[row], i = 0; i < width; i++)
            added[row * width + i] = start + i;
    finder->found->count += fresh * width;
}

static void add_tensor_rows(struct surveyor *finder, const struct tensor *which, const uint32_t *rows,
                            uint64_t count, uint64_t width) {
    reserve(finder, count * width);
    uint64_t *restrict added = finder->found->indices + finder->found->count;
    const uint64_t offset = which->offset;
    finder->found->count += count * width;
    if (width == 1)
        for (uint64_t row = 0; row < count; row++)
            added[row] = offset + rows[row];
    else
        for (uint64_t row = 0; row < count; row++)
            for (uint64_t i = 0; i < width; i++)
                *added++ = offset + rows[row] * width + i;
}

static void add_dense_tensor(struct surveyor *finder, const struct tensor *which) {
    add_tensor_rows(finder, which, &(uint32_t){0}, 1, which->extent);
}

/* Returns how many columns have now been seen. As in add_new, only a collision takes a branch. */
static uint32_t renumber(const struct surveyor *finder, uint32_t known, const uint32_t *restrict columns,
                         uint32_t *restrict numbers, uint64_t count) {
    struct renaming *restrict table = finder->table;
    uint32_t *restrict seen = finder->seen;

    const int shift = 64 - finder->table_bits;
    const uint64_t mask = ((uint64_t)1 << finder->table_bits) - 1;
    for (uint64_t i = 0; i < count; i++) {
        const uint32_t column = columns[i];
        uint64_t place = column * UINT64_C(0x9e3779b97f4a7c15) >> shift;
        /* The product is 0 if the cell is this column's, or is empty. */
        while ((uint64_t)(table[place].column ^ column) * (uint32_t)~table[place].number != 0)
            place = (place + 1) & mask;
        const uint32_t number = table[place].number < known ? table[place].number : known;
        table[place] = (struct renaming){column, number};
        numbers[i] = number;
        seen[known] = column;

        known += number == known;
    }
    return known;
}

/* Makes the table large enough for `more` columns, at most half full. */
static void widen_table(struct surveyor *finder, uint64_t more) {
    const uint64_t known = finder->found->rows, features = finder->net->setup.data->features;
    const uint64_t most = known + more < features ? known + more : features;
    if (finder->found->steps > 0 && 2 * most <= (uint64_t)1 << finder->table_bits)
        return;

    finder->table_bits = 64 - __builtin_clzll((2 * most - (most > 0)) | 15);
    const uint64_t cells = (uint64_t)1 << finder->table_bits;
    finder->table =
        arena_grow(&finder->arena, finder->table, &finder->table_capacity, cells, sizeof(struct renaming));
    finder->seen =
        arena_grow(&finder->arena, finder->seen, &finder->seen_capacity, cells / 2 + 1, sizeof(uint32_t));
    memset(finder->table, 0xff, cells * sizeof(struct renaming));
    for (uint32_t number = 0, unused = 0; number < known; number++)
        renumber(finder, number, &(uint32_t){finder->seen[number]}, &unused, 1);
}

static bool add_columns(struct surveyor *finder, struct error *error) {
    const sspfw_batch *batch = &finder->net->batch;
    struct footprint *found = finder->found;
    uint64_t entries = 0;
    for (uint64_t row = 0; row < batch->rows; row++) {
        entries += batch->lengths[row];
        if (highest_row(batch->columns[row], batch->lengths[row]) >= finder->net->setup.data->features)
            return fail(error, "the dataset gave a row with a column beyond its features");
    }
    widen_table(finder, entries);
    found->columns = arena_grow(finder->found_memory, found->columns, &found->entry_capacity,
                                found->entries + entries, sizeof(uint32_t));
    found->starts = arena_grow(finder->found_memory, found->starts, &found->step_capacity, found->steps + 1,
                               sizeof(uint64_t));
    found->starts[found->steps++] = found->entries;
    for (uint64_t row = 0; row < batch->rows; found->entries += batch->lengths[row++])
        found->rows = renumber(finder, (uint32_t)found->rows, batch->columns[row],
                               found->columns + found->entries, batch->lengths[row]);
    return true;
}

void surveyor_create(struct surveyor *made, struct model *net) {
    made->marker.mark = mark;
    made->net = net;
    if (!model_is_renumbered(net))
        made->marked = arena_alloc(&made->arena, net->plan.weights / 8 + 1, 1);
}

void footprint_begin(struct surveyor *finder, struct footprint *found, struct arena *arena) {
    finder->found = found;
    finder->found_memory = arena;
    found->count = found->rows = found->entries = found->steps = 0;
    reserve(finder, 1);
}

bool footprint_add(struct surveyor *finder, struct error *error) {
    struct instance *net = &finder->net->plugin;
    if (model_is_renumbered(finder->net))
        return add_columns(finder, error);
    net->source->as.model.touch(net->self, &finder->net->batch, &finder->marker);
    return instance_succeeded(net, SSPFW_OK, error);
}

void footprint_end(struct surveyor *finder) {
    const struct footprint found = *finder->found;
    uint8_t *marked = finder->marked;
    for (uint64_t i = 0; i < found.count; i++)
        marked[found.indices[i] / 8] = 0;

    const struct layout *plan = &finder->net->plan;
    for (const struct tensor *which = plan->tensors; which < plan->tensors + plan->tensor_count; which++)
        if (which->declared.flags & SSPFW_TENSOR_SPARSE)
            add_tensor_rows(finder, which, finder->seen, found.rows, which->declared.row_width);
        else if (!(which->declared.flags & SSPFW_TENSOR_BUFFER))
            add_dense_tensor(finder, which);
}

void footprint_renumber(const struct footprint *covered, uint64_t step, sspfw_batch *batch) {
    const uint32_t *columns = covered->columns + covered->starts[step];
    for (uint64_t row = 0; row < batch->rows; columns += batch->lengths[row++])
        batch->columns[row] = columns;
}

void surveyor_destroy(struct surveyor *finder) {
    arena_free(&finder->arena);
}
