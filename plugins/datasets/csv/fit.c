/* Learning scales, categories and classes from the training rows alone. */
#include "plugins/datasets/csv/training.h"

#include "plugins/datasets/common/number.h"
#include "plugins/datasets/csv/dates.h"

#include <math.h>
#include <string.h>

enum {
    MANY_VALUES = 20
};

/* A running mean and sum of squared deviations, by Welford's method. */
struct moments {
    uint64_t count;
    double mean, squares;
    uint64_t missing;         /* the cells of a text column that were left out of `count` */
    const char *missing_word; /* the last of those that is not empty */
};

static double deviation(const struct moments *moments) {
    return sqrt(moments->squares / (double)moments->count);
}

static bool learn_number(struct training_file *file, uint32_t index, struct moments *moments) {
    double value = 0;
    if (!encoder_number(&file->encoder, index, &value))
        return false;
    if (isnan(value))
        return true;
    const double step = value - moments->mean;
    moments->mean += step / (double)++moments->count;
    moments->squares += step * (value - moments->mean);
    const char *text = file->cells[index];
    return index != file->layout->target ||
           labels_add_number(&file->layout->labels, value, text, strlen(text));
}

static bool learn_cell(struct training_file *file, uint32_t index, struct moments *moments) {
    struct layout *layout = file->layout;
    struct column *column = &layout->columns[index];
    const char *text = file->cells[index];
    if (column->role == ROLE_TARGET && layout->labels.is_text)
        return labels_add_text(&layout->labels, text);
    if (column->role == ROLE_TARGET || column->role == ROLE_NUMBER)
        return learn_number(file, index, moments);
    if (column->role == ROLE_IGNORED)
        return true;
    if (cell_is_missing(text, &layout->missing)) {
        moments->missing++;
        moments->missing_word = *text ? text : moments->missing_word;
        return true;
    }
    size_t length = 0;
    const char *key = category_key(text, &length);
    moments->count++;
    return vocabulary_add(&column->categories, layout->host, key, length) != NO_WORD;
}

/* Identifiers, dates and amounts with units all make poor categories. */
static void check_categorical(struct training_file *file, uint32_t index, uint64_t cells) {
    const struct layout *layout = file->layout;
    const struct vocabulary *values = &layout->columns[index].categories;
    uint32_t numeric = 0;
    for (uint32_t number = 0; number < values->size; number++)
        numeric += is_digit(*vocabulary_word(values, number));
    const struct phrase example = excerpt_of(vocabulary_word(values, 0));
    const struct name_list formats = date_formats_of(values);
    if (formats.count)
        findings_add(&file->findings, FOUND_DATES, layout, index,
                     "holds dates such as `%s`, each of which is read as a category; to make them a number, "
                     "set `dates: {COLUMN: \"FORMAT\"}` with %s %s",
                     example.text, formats.count > 1 ? "the right one of" : "the format", formats.text);
    else if (values->size >= MANY_VALUES && values->size > cells / 2)
        findings_add(
            &file->findings, FOUND_IDS, layout, index,
            "is text such as `%s`, and has %u different values in %" PRIu64
            " rows; if it is an ID or free text, list it in `ignore`, and if it is a date, in `dates`",
            example.text, values->size, cells);
    else if (numeric == values->size && count_numeric(&file->encoder.bindings[index].counts) == 0)
        findings_add(&file->findings, FOUND_UNITS, layout, index,
                     "is read as text, since `%s` is not a number; if its size matters, write amounts as "
                     "plain numbers, or give a date's format in `dates`",
                     example.text);
}

static void check_missing(struct training_file *file, uint32_t index, const struct moments *moments) {
    const struct column *column = &file->layout->columns[index];
    const struct phrase fill = excerpt_of(vocabulary_word(&column->categories, column->fill_slot));
    const uint64_t rows = moments->missing + moments->count;
    if (moments->missing <= moments->count)
        return;
    if (moments->missing_word)
        findings_add(&file->findings, FOUND_MOSTLY_MISSING, file->layout, index,
                     "is missing in %" PRIu64 " of %" PRIu64
                     " rows, which are read as `%s`; if `%s` is a value of its own, %s",
                     moments->missing, rows, fill.text, excerpt_of(moments->missing_word).text,
                     file->layout->missing.custom ? "take it out of `missing`" : "set `missing: []`");
    else
        findings_add(&file->findings, FOUND_MOSTLY_MISSING, file->layout, index,
                     "is missing in %" PRIu64 " of %" PRIu64
                     " rows, which are read as `%s`; write a word such as `none` in its empty cells, or list "
                     "it in `ignore`",
                     moments->missing, rows, fill.text);
}

static bool finish_text_column(struct training_file *file, uint32_t index, const struct moments *moments) {
    const struct layout *layout = file->layout;
    struct column *column = &layout->columns[index];
    struct vocabulary *values = &column->categories;
    vocabulary_sort(values);
    check_categorical(file, index, moments->count);
    for (uint32_t number = 0; number < values->size; number++)
        if (vocabulary_entry(values, number)->count > vocabulary_entry(values, column->fill_slot)->count)
            column->fill_slot = number;
    check_missing(file, index, moments);
    const uint32_t limit = (uint32_t)sspfw_integer(layout->host, "max_categories");
    column->slots = values->size <= limit ? values->size : limit;
    if (values->size <= limit) {
        char similar[SIMILAR_MESSAGE_BYTES];
        if (!vocabulary_describe_similar(values, layout->host, similar))
            return false;
        if (*similar)
            findings_add(&file->findings, FOUND_SIMILAR_VALUES, layout, index, "may have a typo: %s",
                         similar);
        return true;
    }
    findings_add(&file->findings, FOUND_HASHED, layout, index,
                 "has %u values, which are hashed into %u features (`max_categories`)", values->size, limit);
    column->fill_slot = (uint32_t)(word_hash(vocabulary_word(values, column->fill_slot),
                                             vocabulary_entry(values, column->fill_slot)->length) %
                                   limit);
    vocabulary_free(values);
    return true;
}

static bool finish_inputs(struct training_file *file, const struct moments *moments, bool standardize) {
    struct layout *layout = file->layout;

    for (uint32_t index = 0; index < layout->width; index++) {
        struct column *column = &layout->columns[index];
        if (column->role != ROLE_NUMBER && column->role != ROLE_TEXT)
            continue;
        if (moments[index].count == 0) {
            column->role = ROLE_IGNORED;
            findings_add(&file->findings, FOUND_EMPTY, layout, index,
                         "is ignored, since it has no value in the training rows");
            continue;
        }
        if (column->role == ROLE_TEXT && !finish_text_column(file, index, &moments[index]))
            return false;
        const double spread = deviation(&moments[index]);
        if (column->role == ROLE_NUMBER ? spread == 0 : column->slots == 1) {
            column->constant = !reads_as_revision_1(layout->host);
            findings_add(&file->findings, FOUND_CONSTANT, layout, index,
                         "has the same value in all training rows, so it has no effect");
        }
        column->fill = moments[index].mean;
        column->mean = standardize ? moments[index].mean : 0;
        column->scale = standardize && spread > 0 ? spread : 1;
    }

    layout_count_features(layout);
    return layout->inputs > 0 || refuse(layout->host, "%s: no column is left as an input", file->table.path);
}

bool training_learn(struct training_file *file) {
    struct layout *layout = file->layout;
    struct moments *moments = layout->host->allocate(layout->host, layout->width, sizeof *moments);
    if (!moments)
        return false;
    for (uint64_t row = 0; row < file->row_count; row++) {
        if (file->splits[row] != SSPFW_TRAIN)
            continue;
        training_select(file, row);
        for (uint32_t index = 0; index < layout->width; index++)
            if (!learn_cell(file, index, &moments[index]))
                return false;
    }
    const bool standardize = sspfw_integer(layout->host, "standardize");
    if (!labels_finish(&layout->labels, file->table.path, column_label(layout, layout->target).text,
                       &layout->data))
        return false;
    if (standardize && layout->data.task == SSPFW_REGRESSION) {
        const double spread = deviation(&moments[layout->target]);
        layout->data.target_mean = moments[layout->target].mean;
        layout->data.target_scale = spread > 0 ? spread : 1;
    }
    return finish_inputs(file, moments, standardize);
}
