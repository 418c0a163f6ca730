/* Counting the kinds of cells, with a task for each column. */
#include "plugins/datasets/table/survey.h"

#include "plugins/datasets/common/tasks.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum {
    SKETCH_BITS = 12, /* a whole number sets one of 2^12 bits, by its hash */
    SKETCH_WORDS = (1 << SKETCH_BITS) / 64,
    FEW_IDS = 20,
    MANY_IDS = 1000
};

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* The state of one column's survey. */
struct column_statistics {
    struct column_survey survey;
    struct cell_counts counts;
    uint64_t sketch[SKETCH_WORDS];
    bool has_negative;
};

struct survey_tasks {
    struct table *table;
    struct column_survey *surveys;
    struct block_range range;
    struct column_statistics *statistics; /* [width]: the state between two ranges */
};

static void count_cell(struct column_statistics *statistics, const char *text, struct cell_reading cell) {
    statistics->counts.by_kind[cell.kind]++;
    if (cell.kind == CELL_NUMBER) {
        uint64_t bits = 0;
        memcpy(&bits, &cell.with_point, sizeof bits);
        if (cell.with_point >= 0x1p53) /* Different IDs of this length round to one double. */
            bits = word_hash(text, strlen(text));
        const uint64_t bit = (bits ^ bits >> 32) * GOLDEN_RATIO >> (64 - SKETCH_BITS);
        statistics->sketch[bit / 64] |= UINT64_C(1) << bit % 64;
        statistics->has_negative |= cell.with_point < 0;
    } else if (cell.kind == CELL_WORD && !statistics->survey.first_word) {
        statistics->survey.first_word = text;
    } else if (cell.kind == CELL_WORD && !statistics->survey.words_differ) {
        statistics->survey.words_differ = strcmp(statistics->survey.first_word, text) != 0;
    }
}

/* This is linear counting (Whang, Vander-Zanden and Taylor, 1990). */
static uint32_t count_distinct(const uint64_t *sketch) {
    const double bits = 1 << SKETCH_BITS;
    double zeros = 0;
    for (uint32_t word = 0; word < SKETCH_WORDS; word++)
        zeros += __builtin_popcountll(~sketch[word]);
    return (uint32_t)lround(bits * log(bits / fmax(zeros, 1)));
}

static bool survey_column(void *context, struct task *task) {
    const struct survey_tasks *tasks = context;
    const struct layout *layout = tasks->table->layout;
    const struct row_store *store = &tasks->table->store;
    struct binding *binding = &tasks->table->encoder.bindings[task->index];
    if (tasks->surveys[task->index].depth == SURVEY_NOTHING || layout->columns[task->index].date_format)
        return true;
    struct column_statistics statistics =
        tasks->range.first ? tasks->statistics[task->index]
                           : (struct column_statistics){.survey = tasks->surveys[task->index]};
    for (uint64_t index = tasks->range.first; index < tasks->range.end; index++) {
        if (statistics.survey.depth == SURVEY_UNTIL_NUMBER && count_numeric(&statistics.counts))
            break;
        const char *cell = block_column(&store->blocks[index], binding->position);
        for (uint32_t row = 0; row < store->blocks[index].rows; row++, cell += block_cell_length(cell) + 1)
            count_cell(&statistics, cell, cell_read(cell, &layout->missing));
    }
    if (tasks->range.end < store->block_count) {
        tasks->statistics[task->index] = statistics;
        return true;
    }
    if (!statistics.has_negative &&
        count_numeric(&statistics.counts) == statistics.counts.by_kind[CELL_NUMBER])
        statistics.survey.whole_numbers = count_distinct(statistics.sketch);
    binding->counts = statistics.counts;
    tasks->surveys[task->index] = statistics.survey;
    return true;
}

bool survey_columns(struct table *table, struct column_survey *surveys) {
    const struct layout *layout = table->layout;
    struct survey_tasks tasks = {
        .table = table,
        .surveys = surveys,
        .statistics = spill_allocate(layout->host, layout->width * sizeof(struct column_statistics))};
    bool ok = tasks.statistics != NULL;
    while (ok && store_next_range(&table->store, &tasks.range))
        ok = tasks_run(layout->host, layout->width, survey_column, &tasks);
    spill_free(layout->host, tasks.statistics);
    return ok;
}

/* Gives the last word of a name such as `user_id`, `movieId` or `Order ID`. */
static const char *last_word(const char *name) {
    const char *word = name;
    for (const unsigned char *letter = (const unsigned char *)name; *letter && letter[1]; letter++)
        if (!isalnum(*letter) || (islower(*letter) && isupper(letter[1])))
            word = (const char *)letter + 1;
    return word;
}

bool survey_suggests_ids(const struct column_survey *survey, const char *name) {
    static const char *const words[] = {"id",   "uid",  "userid",   "itemid",
                                        "user", "item", "customer", "product"};
    for (size_t index = 0; survey->whole_numbers >= FEW_IDS && index < sizeof words / sizeof *words; index++)
        if (strcasecmp(last_word(name), words[index]) == 0)
            return true;
    return survey->whole_numbers >= MANY_IDS;
}
