/* Learning scales, categories and classes from the training rows alone, with a task for each column. */
#include "plugins/datasets/table/table.h"

#include "plugins/datasets/common/number.h"
#include "plugins/datasets/common/tasks.h"
#include "plugins/datasets/table/dates.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_SPILLED_VALUES = 100000, /* with a spill, a column that will be hashed gathers about so many */
    MANY_VALUES = 20,
    MANY_FEATURES = 200,
    FEATURES_PER_INPUT = 20 /* dense rows with more than both of these are mostly zeros */
};

/* A running mean and sum of squared deviations, by Welford's method. */
struct moments {
    uint64_t count;
    double mean, squares;
    uint64_t missing;         /* the cells of a text column that were left out of `count` */
    const char *missing_word; /* the last of those that is not empty */
    uint64_t skipped;         /* the cells of `count` whose values were not gathered */
};

static double deviation(const struct moments *moments) {
    return sqrt(moments->squares / (double)moments->count);
}

struct learning {
    struct table *table;
    struct block_range range;
    struct moments *moments;    /* [width] */
    uint32_t max_values;        /* a text column that has more gathers no further ones */
    struct buffer *new_numbers; /* [width]: of each category, once the rare ones are dropped */
};

/* A text column with more values is hashed. */
static uint32_t category_limit(const struct layout *layout) {
    return (uint32_t)sspfw_number_or(layout->host, "max_categories",
                                     layout->data.sparse ? MAX_SPARSE_CATEGORIES : DEFAULT_DENSE_CATEGORIES);
}

static bool learn_number(struct encoder *encoder, uint32_t index, const char *text, struct moments *moments) {
    double value = 0;
    if (!encoder_number(encoder, index, text, &value))
        return false;
    if (isnan(value))
        return true;
    const double step = value - moments->mean;
    moments->mean += step / (double)++moments->count;
    moments->squares += step * (value - moments->mean);
    return index != encoder->layout->target || labels_add_number(encoder->labels, value, text, strlen(text));
}

/* For a numeric input or the target. */
static bool learn_values(const struct learning *learning, struct task *task, struct moments *moments) {
    const struct table *table = learning->table;
    const uint32_t index = (uint32_t)task->index;
    const bool as_number = is_read_as_number(table->layout, index);
    struct encoder encoder = table->encoder;
    encoder.host = &task->host;
    for (uint64_t item = learning->range.first; item < learning->range.end; item++) {
        const struct row_block *block = &table->store.blocks[item];
        const char *cell = block_column(block, index);
        for (uint32_t row = 0; row < block->rows; row++, cell += block_cell_length(cell) + 1) {
            if (table->splits[block->first_row + row] != SSPFW_TRAIN)
                continue;
            encoder_move(&encoder, block, row);
            if (!(as_number ? learn_number(&encoder, index, cell, moments)
                            : labels_add_text(encoder.labels, cell))) {
                task->row = encoder.row;
                return false;
            }
        }
    }
    return true;
}

/* Cells of a text column that are about to be added to its categories. */
struct pending_cells {
    struct word_group group;
    uint64_t rows[WORD_GROUP_SIZE];
    struct vocabulary categories;
    uint32_t *slots; /* NULL, or where each row's category is to be noted */
};

static bool add_pending(struct pending_cells *pending, const sspfw_host *host) {
    if (!vocabulary_add_group(&pending->categories, host, &pending->group))
        return false;
    for (uint32_t item = 0; pending->slots && item < pending->group.count; item++)
        pending->slots[pending->rows[item]] = pending->group.numbers[item];
    pending->group.count = 0;
    return true;
}

static bool gather_categories(const struct learning *learning, struct task *task,
                              struct pending_cells *pending, struct moments *moments) {
    const struct table *table = learning->table;
    const struct layout *layout = table->layout;
    struct word_group *group = &pending->group;
    for (uint64_t item = learning->range.first; item < learning->range.end; item++) {
        const bool skips = pending->categories.size > learning->max_values;
        const struct row_block *block = &table->store.blocks[item];
        const char *next = block_column(block, (uint32_t)task->index);
        for (uint64_t row = block->first_row; row < block->first_row + block->rows; row++) {
            const char *cell = next;
            const size_t length = block_cell_length(cell);
            next += length + 1;
            if (table->splits[row] != SSPFW_TRAIN)
                continue;
            const bool missing = cell_is_missing(cell, &layout->missing);
            moments->count += !missing;
            moments->missing += missing;
            moments->missing_word = missing && *cell ? cell : moments->missing_word;
            moments->skipped += skips && !missing;
            if (skips || (missing && !layout->data.sparse))
                continue;
            pending->rows[group->count] = row;
            group_add_cell(group, cell, length, missing);
            if (group->count == WORD_GROUP_SIZE && !add_pending(pending, &task->host))
                return false;
        }
    }
    return add_pending(pending, &task->host);
}

static bool learn_categories(const struct learning *learning, struct task *task, struct moments *moments) {
    struct column *column = &learning->table->layout->columns[task->index];
    struct pending_cells pending = {.categories = column->categories,
                                    .slots = learning->table->slots[task->index]};
    const bool learnt = gather_categories(learning, task, &pending, moments);
    column->categories = pending.categories;
    return learnt;
}

/* A task keeps its running state to itself, since neighbours in the arrays share cache lines. */
static bool learn_column(void *context, struct task *task) {
    const struct learning *learning = context;
    const enum column_role role = learning->table->layout->columns[task->index].role;
    struct moments moments = learning->moments[task->index];
    const bool learnt = role == ROLE_TEXT ? learn_categories(learning, task, &moments)
                                          : (role != ROLE_NUMBER && role != ROLE_TARGET) ||
                                                learn_values(learning, task, &moments);
    learning->moments[task->index] = moments;
    return learnt;
}

/* The task for the first range prunes the categories. Each task then renumbers those of its rows. */
static bool drop_rare_categories(void *context, struct task *task) {
    const struct learning *learning = context;
    const struct table *table = learning->table;
    struct vocabulary *categories = &table->layout->columns[task->index].categories;
    struct buffer *memory = &learning->new_numbers[task->index];
    uint32_t *slots = table->slots[task->index];
    if (!slots)
        return true;
    if (learning->range.first == 0) {
        if (!buffer_reserve(memory, &task->host, categories->size * sizeof(uint32_t)))
            return false;
        vocabulary_prune(categories, table->layout->min_count, memory->start);
    }
    const uint32_t *numbers = memory->start;
    const struct row_block *first = &table->store.blocks[learning->range.first],
                           *last = &table->store.blocks[learning->range.end - 1];
    for (uint64_t row = first->first_row; row < last->first_row + last->rows; row++)
        if (table->splits[row] == SSPFW_TRAIN)
            slots[row] = numbers[slots[row]];
    return true;
}

static bool run_on_columns(struct learning *learning, bool (*run)(void *context, struct task *task)) {
    const struct table *table = learning->table;
    for (learning->range = (struct block_range){0}; store_next_range(&table->store, &learning->range);)
        if (!tasks_run(table->layout->host, table->layout->width, run, learning))
            return false;
    return true;
}

static bool learn_columns(struct table *table, struct moments *moments) {
    const struct layout *layout = table->layout;
    const sspfw_host *host = layout->host;
    for (uint32_t index = 0; layout->data.sparse && index < layout->width; index++)
        if (layout->columns[index].role == ROLE_TEXT && !table_allocate_slots(table, index))
            return false;
    const bool limits_values = is_spilling(host) && layout->min_count == 1;
    struct learning learning = {.table = table,
                                .moments = moments,
                                .max_values = limits_values ? MAX(category_limit(layout), MAX_SPILLED_VALUES)
                                                            : UINT32_MAX,
                                .new_numbers = host->allocate(host, layout->width, sizeof(struct buffer))};
    const bool learnt = learning.new_numbers && run_on_columns(&learning, learn_column) &&
                        (layout->min_count == 1 || run_on_columns(&learning, drop_rare_categories));
    for (uint32_t index = 0; learning.new_numbers && layout->min_count > 1 && index < layout->width; index++)
        buffer_free(&learning.new_numbers[index]);
    return learnt;
}

/* Identifiers, dates and amounts with units all make poor categories. */
static void check_categorical(struct table *table, uint32_t index, uint64_t cells) {
    const struct layout *layout = table->layout;
    const struct vocabulary *values = &layout->columns[index].categories;
    const char *first = NULL;
    bool numeric = true;
    for (uint32_t number = 0; number < values->size; number++) {
        const char *value = vocabulary_word(values, number);
        if (*value && (!first || (!layout->data.sparse && strcmp(value, first) < 0)))
            first = value;
        numeric = numeric && (!*value || is_digit(*value));
    }
    if (!first)
        return;
    const struct phrase example = excerpt_of(first);
    const struct name_list formats = date_formats_of(values);
    if (formats.count)
        findings_add(&table->findings, FOUND_DATES, layout, index,
                     "holds dates such as `%s`, each of which is read as a category; to make them a number, "
                     "set `dates: {COLUMN: \"FORMAT\"}` with %s %s",
                     example.text, formats.count > 1 ? "the right one of" : "the format", formats.text);
    else if (values->size >= MANY_VALUES && values->size > cells / 2)
        findings_add(
            &table->findings, FOUND_IDS, layout, index,
            "is text such as `%s`, and has %u different values in %" PRIu64 " rows; %s", example.text,
            values->size, cells,
            layout->data.sparse
                ? "set `min_count: 2` to leave out those that occur once, or list it in `ignore`"
                : "if it is an ID or free text, list it in `ignore`, and if it is a date, in `dates`");
    else if (numeric && count_numeric(&table->encoder.bindings[index].counts) == 0)
        findings_add(&table->findings, FOUND_UNITS, layout, index,
                     "is read as text, since `%s` is not a number; if its size matters, write amounts as "
                     "plain numbers, or give a date's format in `dates`",
                     example.text);
}

static void check_missing(struct table *table, uint32_t index, const struct moments *moments) {
    const struct column *column = &table->layout->columns[index];
    const struct phrase fill = excerpt_of(vocabulary_word(&column->categories, column->fill_slot));
    const uint64_t rows = moments->missing + moments->count;
    if (moments->missing <= moments->count)
        return;
    if (moments->missing_word)
        findings_add(&table->findings, FOUND_MOSTLY_MISSING, table->layout, index,
                     "is missing in %" PRIu64 " of %" PRIu64
                     " rows, which are read as `%s`; if `%s` is a value of its own, %s",
                     moments->missing, rows, fill.text, excerpt_of(moments->missing_word).text,
                     table->layout->missing.custom ? "take it out of `missing`" : "set `missing: []`");
    else
        findings_add(&table->findings, FOUND_MOSTLY_MISSING, table->layout, index,
                     "is missing in %" PRIu64 " of %" PRIu64
                     " rows, which are read as `%s`; write a word such as `none` in its empty cells, or list "
                     "it in `ignore`",
                     moments->missing, rows, fill.text);
}

/* In a tie, it is the first in the order of their bytes. */
static uint32_t most_common(const struct vocabulary *values) {
    uint32_t best = 0;
    for (uint32_t number = 1; number < values->size; number++) {
        const uint64_t count = vocabulary_entry(values, number)->count,
                       highest = vocabulary_entry(values, best)->count;
        if (count > highest ||
            (count == highest && strcmp(vocabulary_word(values, number), vocabulary_word(values, best)) < 0))
            best = number;
    }
    return best;
}

static void forget_categories(struct table *table, uint32_t index) {
    vocabulary_free(&table->layout->columns[index].categories);
    spill_free(table->layout->host, table->slots[index]);
    table->slots[index] = NULL;
}

static void hash_column(struct table *table, uint32_t index, const struct moments *moments) {
    struct column *column = &table->layout->columns[index];
    struct vocabulary *values = &column->categories;
    findings_add(&table->findings, FOUND_HASHED, table->layout, index,
                 "has %s%u values, which are hashed into %u features (`max_categories`)",
                 moments->skipped ? "at least " : "", values->size, column->slots);
    column->fill_slot = (uint32_t)(word_hash(vocabulary_word(values, column->fill_slot),
                                             vocabulary_entry(values, column->fill_slot)->length) %
                                   column->slots);
    forget_categories(table, index);
}

static bool finish_text_column(struct table *table, uint32_t index, const struct moments *moments) {
    const struct layout *layout = table->layout;
    struct column *column = &layout->columns[index];
    struct vocabulary *values = &column->categories;
    const bool sparse = layout->data.sparse;
    const uint32_t limit = category_limit(layout);
    column->slots = values->size <= limit ? values->size : limit;
    if (!sparse && values->size <= limit)
        vocabulary_sort(values);
    check_categorical(table, index, moments->count - moments->skipped);
    if (!sparse) {
        column->fill_slot = most_common(values);
        check_missing(table, index, moments);
    }
    char similar[SIMILAR_MESSAGE_BYTES] = "";
    if (values->size > limit)
        hash_column(table, index, moments);
    else if ((!sparse || values->size <= DEFAULT_DENSE_CATEGORIES) &&
             !vocabulary_describe_similar(values, layout->host, similar))
        return false;
    if (*similar)
        findings_add(&table->findings, FOUND_SIMILAR_VALUES, layout, index, "may have a typo: %s", similar);
    return true;
}

static bool has_one_value(const struct layout *layout, const struct column *column,
                          const struct moments *moments) {
    if (column->role == ROLE_NUMBER)
        return deviation(moments) == 0;
    return column->slots == 1 && (!layout->data.sparse || vocabulary_entry(&column->categories, 0)->count ==
                                                              moments->count + moments->missing);
}

static bool finish_input(struct table *table, uint32_t index, const struct moments *moments,
                         bool standardize) {
    struct layout *layout = table->layout;
    struct column *column = &layout->columns[index];
    if (moments->count == 0 || (column->role == ROLE_TEXT && column->categories.size == 0)) {
        column->role = ROLE_IGNORED;
        forget_categories(table, index);
        findings_add(&table->findings, moments->count ? FOUND_ALL_RARE : FOUND_EMPTY, layout, index,
                     "is ignored, since %s",
                     moments->count ? "each of its values is in fewer training rows than `min_count`"
                                    : "it has no value in the training rows");
        return true;
    }
    if (column->role == ROLE_TEXT && !finish_text_column(table, index, moments))
        return false;
    if (has_one_value(layout, column, moments)) {
        column->constant =
            !reads_as_revision_1(layout->host) && !(layout->data.sparse && column->role == ROLE_TEXT);
        findings_add(&table->findings, FOUND_CONSTANT, layout, index,
                     "has the same value in all training rows, so it has no effect");
    }
    const double spread = deviation(moments);
    column->fill = moments->mean;
    column->mean = standardize ? moments->mean : 0;
    column->scale = standardize && spread > 0 ? spread : 1;
    return true;
}

static bool finish_inputs(struct table *table, const struct moments *moments, bool standardize) {
    struct layout *layout = table->layout;
    for (uint32_t index = 0; index < layout->width; index++) {
        const enum column_role role = layout->columns[index].role;
        if ((role == ROLE_NUMBER || role == ROLE_TEXT) &&
            !finish_input(table, index, &moments[index], standardize))
            return false;
    }
    if (!layout_place_inputs(layout))
        return false;
    const uint64_t features = layout->data.features;
    if (!layout->data.sparse && features > MANY_FEATURES &&
        features > (uint64_t)FEATURES_PER_INPUT * layout->inputs)
        log_note(layout->host,
                 "%s: each row has %" PRIu64
                 " features, of which at most %u are not zero; `encode: sparse` is "
                 "faster, and gives every category a feature of its own",
                 table->name, features, layout->inputs);
    return layout->inputs > 0 || refuse(layout->host, "%s: no column is left as an input", table->name);
}

bool table_learn(struct table *table) {
    struct layout *layout = table->layout;
    const sspfw_host *host = layout->host;
    struct moments *moments = host->allocate(host, layout->width, sizeof *moments);
    table->slots = host->allocate(host, layout->width, sizeof *table->slots);
    table->is_learnt = true;
    if (!moments || !table->slots || !learn_columns(table, moments) ||
        !labels_finish(&layout->labels, table->name, column_label(layout, layout->target).text,
                       &layout->data))
        return false;
    const bool standardize = sspfw_integer(host, "standardize");
    if (standardize && layout->data.task == SSPFW_REGRESSION) {
        const double spread = deviation(&moments[layout->target]);
        layout->data.target_mean = moments[layout->target].mean;
        layout->data.target_scale = spread > 0 ? spread : 1;
    }
    return finish_inputs(table, moments, standardize);
}
