/* Encoding the rows of a table, with a task for each block. */
#include "plugins/datasets/table/table.h"

#include "plugins/datasets/common/tasks.h"

#include <math.h>
#include <string.h>

/* What a task needs of its block, and what it has to tell. */
struct block_result {
    uint64_t first[2]; /* by split: the number of the block's first row */
    struct cell_reports reports;
    struct phrase first_unknown[2]; /* by split: the first label that is of no class */
    struct respellings respellings;
};

struct packing {
    struct table *table;
    union packed_cell *packed[2];
    struct block_result *results; /* by block */
    struct block_range range;     /* the blocks that the tasks are working on */
    uint32_t *positions;          /* of the columns whose text is needed */
    uint32_t position_count;
    bool all_learnt; /* the categories were learnt from all of the rows */
};

static bool is_learnt(const struct table *table, uint64_t row) {
    return table->is_learnt && table->splits[row] == SSPFW_TRAIN;
}

/* Looks up the categories of the rows that they were not learnt from. */
static void find_categories(const struct table *table, const struct row_block *block, uint32_t index) {
    const char *cell = block_column(block, table->encoder.bindings[index].position);
    const uint64_t end = block->first_row + block->rows;
    struct word_group group = {0};
    uint64_t rows[WORD_GROUP_SIZE] = {0};
    for (uint64_t row = block->first_row; row < end; group.count = 0) {
        for (size_t length = 0; row < end && group.count < WORD_GROUP_SIZE; row++, cell += length + 1) {
            length = block_cell_length(cell);
            rows[group.count] = row;
            if (!is_learnt(table, row))
                group_add_cell(&group, cell, length, cell_is_missing(cell, &table->layout->missing));
        }
        vocabulary_find_group(&table->layout->columns[index].categories, &group);
        for (uint32_t item = 0; item < group.count; item++)
            table->slots[index][rows[item]] = group.numbers[item];
    }
}

/* `cells` has room for a row. */
static bool encode_block(const struct packing *packing, struct task *task, const char **cells) {
    const struct table *table = packing->table;
    const struct row_block *block = &table->store.blocks[packing->range.first + task->index];
    struct block_result *result = &packing->results[packing->range.first + task->index];
    struct labels labels = table->layout->labels;
    labels.respellings = (struct respellings){0};
    struct encoder encoder = table->encoder;
    encoder.reports = (struct cell_reports){0};
    encoder.host = &task->host;
    encoder.labels = &labels;
    encoder.cells = cells;
    encoder.slots = table->slots;
    for (uint32_t index = 0; !packing->all_learnt && index < table->layout->width; index++)
        if (table->slots[index])
            find_categories(table, block, index);
    for (uint32_t item = 0; item < packing->position_count; item++)
        cells[packing->positions[item]] = block_column(block, packing->positions[item]);
    uint64_t next[2] = {result->first[SSPFW_TRAIN], result->first[SSPFW_TEST]};
    for (uint32_t row = 0; row < block->rows; row++) {
        const uint8_t split = table->splits[block->first_row + row];
        if (split != SPLIT_NONE) {
            union packed_cell *packed = packing->packed[split] + next[split]++ * table->layout->row_size;
            encoder_move(&encoder, block, row);
            encoder.is_learnt = is_learnt(table, encoder.row);
            if (!encode_row(&encoder, true, packed))
                return false;
            if (isnan(packed[PACKED_TARGET].number) && !*result->first_unknown[split].text)
                result->first_unknown[split] = labels.last_unknown;
        }
        for (uint32_t item = 0; item < packing->position_count; item++)
            cells[packing->positions[item]] += block_cell_length(cells[packing->positions[item]]) + 1;
    }
    result->reports = encoder.reports;
    result->respellings = labels.respellings;
    return true;
}

static bool pack_block(void *context, struct task *task) {
    const struct packing *packing = context;
    struct buffer cells = {0};
    const bool encoded =
        buffer_reserve(&cells, &task->host, packing->table->heading.width * sizeof(char *)) &&
        encode_block(packing, task, cells.start);
    buffer_free(&cells);
    return encoded;
}

static bool allocate_slots(struct table *table) {
    const struct layout *layout = table->layout;
    table->slots = layout->host->allocate(layout->host, layout->width, sizeof *table->slots);
    for (uint32_t index = 0; table->slots && layout->data.sparse && index < layout->width; index++)
        if (layout->columns[index].categories.size && !table_allocate_slots(table, index))
            return false;
    return table->slots != NULL;
}

static bool prepare(struct packing *packing) {
    const struct table *table = packing->table;
    const struct layout *layout = table->layout;
    const sspfw_host *host = layout->host;
    packing->results = host->allocate(host, table->store.block_count + 1, sizeof *packing->results);
    packing->positions = host->allocate(host, layout->width, sizeof *packing->positions);
    if (!packing->results || !packing->positions)
        return false;
    uint64_t rows[2] = {0};
    for (uint64_t index = 0; index < table->store.block_count; index++) {
        const struct row_block *block = store_visit(&table->store, index);
        const uint8_t *splits = table->splits + block->first_row;
        memcpy(packing->results[index].first, rows, sizeof rows);
        for (uint32_t row = 0; row < block->rows; row++) {
            rows[SSPFW_TRAIN] += splits[row] == SSPFW_TRAIN;
            rows[SSPFW_TEST] += splits[row] == SSPFW_TEST;
        }
    }
    packing->all_learnt = table->is_learnt && rows[SSPFW_TEST] == 0;
    for (uint32_t index = 0; index < layout->width; index++) {
        const uint32_t position = table->encoder.bindings[index].position;
        const bool known = packing->all_learnt && table->slots[index];
        if (layout->columns[index].role != ROLE_IGNORED && position != NO_POSITION && !known)
            packing->positions[packing->position_count++] = position;
    }
    for (uint32_t split = 0; split < 2; split++) {
        if (rows[split] == 0)
            continue;
        packing->packed[split] = host->allocate(host, rows[split], layout->row_size * sizeof(float));
        if (!packing->packed[split])
            return false;
        if (!is_spilling(host))
            prefer_huge_pages(packing->packed[split], rows[split] * layout->row_size * sizeof(float));
    }
    return true;
}

/* Counts the rows of a block, and closes the gaps that rows of unknown classes leave. */
static void count_block(const struct packing *packing, uint64_t index, struct split_counts *counts) {
    struct table *table = packing->table;
    struct layout *layout = table->layout;
    const struct row_block *block = &table->store.blocks[index];
    struct block_result *result = &packing->results[index];
    for (uint32_t row = 0; row < block->rows; row++) {
        const uint8_t split = table->splits[block->first_row + row];
        if (split == SPLIT_NONE)
            continue;
        const union packed_cell *from = packing->packed[split] + result->first[split]++ * layout->row_size;
        union packed_cell *to = packing->packed[split] + counts->rows[split] * layout->row_size;
        if (isnan(from[PACKED_TARGET].number))
            layout->labels.last_unknown = result->first_unknown[split];
        if (split_count_row(counts, split, from[PACKED_TARGET].number) && to != from)
            memcpy(to, from, layout->row_size * sizeof *to);
    }
}

bool table_pack(struct table *table, union packed_cell *packed[2], struct split_counts *counts) {
    struct packing packing = {.table = table};
    struct layout *layout = table->layout;
    if ((!table->is_learnt && !allocate_slots(table)) || !prepare(&packing))
        return false;
    while (store_next_range(&table->store, &packing.range)) {
        if (!tasks_run(layout->host, packing.range.end - packing.range.first, pack_block, &packing))
            return false;
        for (uint64_t index = packing.range.first; index < packing.range.end; index++) {
            count_block(&packing, index, counts);
            cell_reports_merge(&table->encoder.reports, &packing.results[index].reports);
            respellings_merge(&layout->labels.respellings, &packing.results[index].respellings);
        }
    }
    for (uint32_t split = 0; split < 2; split++)
        packed[split] = packing.packed[split] ? packing.packed[split] : packed[split];
    encoder_report(&table->encoder, table->name);
    split_report_missing_targets(layout->host, table->name, table->missing_targets);
    return true;
}
