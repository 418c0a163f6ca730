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

static double deviation(const struct moments *seen) {
    return sqrt(seen->squares / (double)seen->count);
}

static bool learn_number(struct training_file *file, uint32_t index, struct moments *seen) {
    double value = 0;
    if (!encoder_number(&file->coder, index, &value))
        return false;
    if (isnan(value))
        return true;
    const double step = value - seen->mean;
    seen->mean += step / (double)++seen->count;
    seen->squares += step * (value - seen->mean);
    const char *text = file->cells[index];
    return index != file->form->target || labels_add_number(&file->form->targets, value, text, strlen(text));
}

static bool learn_cell(struct training_file *file, uint32_t index, struct moments *seen) {
    struct layout *form = file->form;
    struct column *each = &form->columns[index];
    const char *text = file->cells[index];
    if (each->role == ROLE_TARGET && form->targets.textual)
        return labels_add_text(&form->targets, text);
    if (each->role == ROLE_TARGET || each->role == ROLE_NUMBER)
        return learn_number(file, index, seen);
    if (each->role == ROLE_IGNORED || cell_is_missing(text, &form->missing))
        return true;
    size_t length = 0;
    const char *key = category_key(text, &length);
    seen->count++;
    return vocabulary_add(&each->categories, form->host, key, length) != NO_WORD;
}

/* Identifiers, dates and amounts with units all make poor categories. */
static void warn_of_poor_categories(const struct training_file *file, uint32_t index, uint64_t cells) {
    const struct layout *form = file->form;
    const struct vocabulary *values = &form->columns[index].categories;
    uint32_t numeric = 0;
    for (uint32_t number = 0; number < values->size; number++)
        numeric += is_digit(*vocabulary_word(values, number));
    const struct excerpt example = excerpt_of(vocabulary_word(values, 0));
    if (values->size >= MANY_VALUES && values->size > cells / 2)
        form->host->log(form->host, SSPFW_WARNING,
                        "%s: %s is text such as `%s`, and has %u different values in %" PRIu64
                        " rows; if it is an ID, a date or free text, list it in `ignore`",
                        file->table.path, label_of(form, index).text, example.text, values->size, cells);
    else if (numeric == values->size && count_numeric(&file->coder.bindings[index].counts) == 0)
        form->host->log(form->host, SSPFW_WARNING,
                        "%s: %s is read as text, since `%s` is not a number; write dates and amounts as "
                        "plain numbers if their size matters",
                        file->table.path, label_of(form, index).text, example.text);
}

static bool conclude_text(struct training_file *file, uint32_t index, uint64_t cells) {
    const struct layout *form = file->form;
    struct column *each = &form->columns[index];
    struct vocabulary *values = &each->categories;
    vocabulary_sort(values);
    warn_of_poor_categories(file, index, cells);
    for (uint32_t number = 0; number < values->size; number++)
        if (vocabulary_entry(values, number)->count > vocabulary_entry(values, each->fill_slot)->count)
            each->fill_slot = number;
    const uint32_t most = (uint32_t)sspfw_integer(form->host, "max_categories");
    each->slots = values->size <= most ? values->size : most;
    if (values->size <= most)
        return vocabulary_check_case(values, form->host, file->table.path, label_of(form, index).text);
    form->host->log(form->host, SSPFW_NOTE,
                    "%s: the %u values of %s are hashed into %u features (`max_categories`)",
                    file->table.path, values->size, label_of(form, index).text, most);
    each->fill_slot = (uint32_t)(word_hash(vocabulary_word(values, each->fill_slot),
                                           vocabulary_entry(values, each->fill_slot)->length) %
                                 most);
    vocabulary_free(values);
    return true;
}

static void mention_columns(const struct training_file *file, const struct mention *sort, const char *what) {
    if (sort->count)
        file->form->host->log(file->form->host, SSPFW_NOTE, "%s: %" PRIu64 " column%s %s, the first %s",
                              file->table.path, sort->count, plural(sort->count), what,
                              label_of(file->form, sort->column).text);
}

static bool conclude_inputs(struct training_file *file, const struct moments *seen, bool standardize) {
    struct layout *form = file->form;
    struct mention empty = {0}, constant = {0};
    for (uint32_t index = 0; index < form->width; index++) {
        struct column *each = &form->columns[index];
        if (each->role != ROLE_NUMBER && each->role != ROLE_TEXT)
            continue;
        if (seen[index].count == 0) {
            each->role = ROLE_IGNORED;
            empty.column = empty.count++ ? empty.column : index;
            continue;
        }
        if (each->role == ROLE_TEXT && !conclude_text(file, index, seen[index].count))
            return false;
        const double spread = deviation(&seen[index]);
        if (each->role == ROLE_NUMBER ? spread == 0 : each->slots == 1)
            constant.column = constant.count++ ? constant.column : index;
        each->fill = seen[index].mean;
        each->mean = standardize ? seen[index].mean : 0;
        each->scale = standardize && spread > 0 ? spread : 1;
    }
    mention_columns(file, &empty, "ignored for having no value in the training rows");
    mention_columns(file, &constant, "with the same value in all training rows");
    layout_measure(form);
    return form->inputs > 0 || refuse(form->host, "%s: no column is left as an input", file->table.path);
}

bool training_learn(struct training_file *file) {
    struct layout *form = file->form;
    struct moments *seen = form->host->allocate(form->host, form->width, sizeof *seen);
    if (!seen)
        return false;
    for (uint64_t row = 0; row < file->count; row++) {
        if (file->splits[row] != SSPFW_TRAIN)
            continue;
        training_select(file, row);
        for (uint32_t index = 0; index < form->width; index++)
            if (!learn_cell(file, index, &seen[index]))
                return false;
    }
    const bool standardize = sspfw_integer(form->host, "standardize");
    if (!labels_conclude(&form->targets, file->table.path, label_of(form, form->target).text, &form->data))
        return false;
    if (standardize && form->data.task == SSPFW_REGRESSION) {
        const double spread = deviation(&seen[form->target]);
        form->data.target_mean = seen[form->target].mean;
        form->data.target_scale = spread > 0 ? spread : 1;
    }
    return conclude_inputs(file, seen, standardize);
}
