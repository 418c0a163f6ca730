/* Learning scales, categories and classes from the training rows alone. */
#include "plugins/datasets/csv/training.h"

#include "plugins/datasets/common/number.h"

#include <math.h>
#include <string.h>

enum {
    MANY_VALUES = 20
};

/* A running mean and sum of squared deviations, by Welford's method. */
struct moments {
    uint64_t count;
    double mean, squares;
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
    if (column->role == ROLE_IGNORED || cell_is_missing(text, &layout->missing))
        return true;
    size_t length = 0;
    const char *key = category_key(text, &length);
    moments->count++;
    return vocabulary_add(&column->categories, layout->host, key, length) != NO_WORD;
}

/* Identifiers, dates and amounts with units all make poor categories. */
static void warn_if_not_categorical(const struct training_file *file, uint32_t index, uint64_t cells) {
    const struct layout *layout = file->layout;
    const struct vocabulary *values = &layout->columns[index].categories;
    uint32_t numeric = 0;
    for (uint32_t number = 0; number < values->size; number++)
        numeric += is_digit(*vocabulary_word(values, number));
    const struct phrase example = excerpt_of(vocabulary_word(values, 0));
    if (values->size >= MANY_VALUES && values->size > cells / 2)
        log_warning(layout->host,
                    "%s: %s is text such as `%s`, and has %u different values in %" PRIu64
                    " rows; if it is an ID, a date or free text, list it in `ignore`",
                    file->table.path, column_label(layout, index).text, example.text, values->size, cells);
    else if (numeric == values->size && count_numeric(&file->encoder.bindings[index].counts) == 0)
        log_warning(layout->host,
                    "%s: %s is read as text, since `%s` is not a number; write dates and amounts as "
                    "plain numbers if their size matters",
                    file->table.path, column_label(layout, index).text, example.text);
}

static bool finish_text_column(struct training_file *file, uint32_t index, uint64_t cells) {
    const struct layout *layout = file->layout;
    struct column *column = &layout->columns[index];
    struct vocabulary *values = &column->categories;
    vocabulary_sort(values);
    warn_if_not_categorical(file, index, cells);
    for (uint32_t number = 0; number < values->size; number++)
        if (vocabulary_entry(values, number)->count > vocabulary_entry(values, column->fill_slot)->count)
            column->fill_slot = number;
    const uint32_t limit = (uint32_t)sspfw_integer(layout->host, "max_categories");
    column->slots = values->size <= limit ? values->size : limit;
    if (values->size <= limit)
        return vocabulary_check_case(values, layout->host, file->table.path,
                                     column_label(layout, index).text);
    log_note(layout->host, "%s: the %u values of %s are hashed into %u features (`max_categories`)",
             file->table.path, values->size, column_label(layout, index).text, limit);
    column->fill_slot = (uint32_t)(word_hash(vocabulary_word(values, column->fill_slot),
                                             vocabulary_entry(values, column->fill_slot)->length) %
                                   limit);
    vocabulary_free(values);
    return true;
}

static void report_columns(const struct training_file *file, const struct occurrences *cells,
                           const char *what) {
    if (cells->count)
        log_note(file->layout->host, "%s: %s %s, the first %s", file->table.path,
                 counted(cells->count, "column").text, what, column_label(file->layout, cells->column).text);
}

static bool finish_inputs(struct training_file *file, const struct moments *moments, bool standardize) {
    struct layout *layout = file->layout;
    struct occurrences empty = {0}, constant = {0};
    for (uint32_t index = 0; index < layout->width; index++) {
        struct column *column = &layout->columns[index];
        if (column->role != ROLE_NUMBER && column->role != ROLE_TEXT)
            continue;
        if (moments[index].count == 0) {
            column->role = ROLE_IGNORED;
            empty.column = empty.count++ ? empty.column : index;
            continue;
        }
        if (column->role == ROLE_TEXT && !finish_text_column(file, index, moments[index].count))
            return false;
        const double spread = deviation(&moments[index]);
        if (column->role == ROLE_NUMBER ? spread == 0 : column->slots == 1)
            constant.column = constant.count++ ? constant.column : index;
        column->fill = moments[index].mean;
        column->mean = standardize ? moments[index].mean : 0;
        column->scale = standardize && spread > 0 ? spread : 1;
    }
    report_columns(file, &empty, "ignored for having no value in the training rows");
    report_columns(file, &constant, "with the same value in all training rows");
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
