/* Gathering labels, guessing the task and numbering the classes. */
#include "plugins/datasets/common/labels.h"

#include "plugins/datasets/common/utf8.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FEW_CLASSES = 20,
    ROWS_PER_MANY_CLASSES = 5,
    CLASSES_SHOWN = 8
};

struct labels labels_start(const sspfw_host *host) {
    const char *task = sspfw_text(host, "task");
    return (struct labels){.host = host,
                           .task = !task                             ? 0
                                   : strcmp(task, "regression") == 0 ? SSPFW_REGRESSION
                                                                     : SSPFW_CLASSIFICATION};
}

static bool add_number(struct labels *seen, double value, const char *spelling, size_t length,
                       uint64_t count) {
    if (seen->task == SSPFW_REGRESSION || seen->keys.size > MOST_CLASSES)
        return true;
    const double key = value + 0.0; /* which has no minus zero */
    const uint32_t number = vocabulary_add(&seen->keys, seen->host, &key, sizeof key);
    if (number == NO_WORD)
        return false;
    vocabulary_entry(&seen->keys, number)->count += count - 1;
    if (number < seen->spellings.size)
        return true;
    if (!seen->task && value != floor(value))
        seen->task = SSPFW_REGRESSION;
    const uint32_t spelt = vocabulary_add(&seen->spellings, seen->host, spelling, length);
    return spelt == number || refuse(seen->host, "the label `%s` stands for two numbers",
                                     excerpt_of_bytes(spelling, length).text);
}

bool labels_add_number(struct labels *seen, double value, const char *spelling, size_t length) {
    return add_number(seen, value, spelling, length, 1);
}

bool labels_add_text(struct labels *seen, const char *text) {
    seen->textual = true;
    return seen->keys.size > MOST_CLASSES ||
           vocabulary_add(&seen->keys, seen->host, text, strlen(text)) != NO_WORD;
}

static double value_of(const struct labels *seen, uint32_t number) {
    double value = 0;
    memcpy(&value, vocabulary_word(&seen->keys, number), sizeof value);
    return value;
}

bool labels_merge(struct labels *seen, const struct labels *later) {
    for (uint32_t number = 0; number < later->keys.size; number++) {
        const char *spelling = vocabulary_word(&later->spellings, number);
        if (!add_number(seen, value_of(later, number), spelling, strlen(spelling),
                        vocabulary_entry(&later->keys, number)->count))
            return false;
    }
    return true;
}

static uint32_t find_number(const struct labels *seen, double value) {
    const double key = value + 0.0;
    return vocabulary_find(&seen->keys, &key, sizeof key);
}

void labels_remove_number(struct labels *seen, double value) {
    const uint32_t number = find_number(seen, value);
    if (number != NO_WORD && vocabulary_entry(&seen->keys, number)->count > 0)
        vocabulary_entry(&seen->keys, number)->count--;
}

static int by_value(const void *left, const void *right) {
    const double first = *(const double *)left, second = *(const double *)right;
    return (first > second) - (first < second);
}

static bool sort_numbers(struct labels *seen) {
    seen->values = seen->host->allocate(seen->host, seen->keys.size, sizeof *seen->values);
    if (!seen->values)
        return false;
    for (uint32_t number = 0; number < seen->keys.size; number++)
        if (vocabulary_entry(&seen->keys, number)->count > 0)
            seen->values[seen->classes++] = value_of(seen, number);
    qsort(seen->values, seen->classes, sizeof *seen->values, by_value);
    return true;
}

/* Whole numbers are classes if they are few and recur, or if they count up from 0 or 1 with no gap. */
static bool look_like_classes(const struct labels *seen) {
    uint64_t rows = 0;
    for (uint32_t number = 0; number < seen->keys.size; number++)
        rows += vocabulary_entry(&seen->keys, number)->count;
    const uint64_t classes = seen->classes;
    if (classes <= FEW_CLASSES)
        return classes <= 2 || 3 * classes <= 2 * rows;
    const double lowest = seen->values[0], highest = seen->values[classes - 1];
    return (lowest == 0 || lowest == 1) && highest - lowest == (double)(classes - 1) &&
           classes * ROWS_PER_MANY_CLASSES <= rows;
}

static bool name_classes(struct labels *seen, const char *path, const char *what, sspfw_data *data) {
    const sspfw_host *host = seen->host;
    if (seen->keys.size > MOST_CLASSES)
        return refuse(host,
                      "%s: %s: there are more than %d classes, which is the limit; is this the right target "
                      "and `task`?",
                      path, what, MOST_CLASSES);
    const char **names = host->allocate(host, seen->classes, sizeof *names);
    if (!names)
        return false;
    for (uint32_t number = 0; number < seen->classes; number++)
        names[number] = seen->textual
                            ? vocabulary_word(&seen->keys, number)
                            : vocabulary_word(&seen->spellings, find_number(seen, seen->values[number]));
    data->classes = names;
    data->outputs = seen->classes;
    return seen->classes >= 2 || refuse(host,
                                        "%s: %s: every training row has `%s`, and classification needs two "
                                        "classes or more; for a quantity, set `task: regression`",
                                        path, what, excerpt_of(seen->classes ? names[0] : "").text);
}

bool labels_conclude(struct labels *seen, const char *path, const char *what, sspfw_data *data) {
    if (seen->textual) {
        if (seen->task == SSPFW_REGRESSION)
            return refuse_option(seen->host, "task", "%s: %s: regression needs numbers, but `%s` is text",
                                 path, what, excerpt_of(vocabulary_word(&seen->keys, 0)).text);
        vocabulary_sort(&seen->keys);
        seen->classes = seen->keys.size;
        seen->task = SSPFW_CLASSIFICATION;
        if (!vocabulary_check_case(&seen->keys, seen->host, path, what))
            return false;
    } else if (seen->task != SSPFW_REGRESSION && !sort_numbers(seen)) {
        return false;
    }
    if (!seen->task)
        seen->task = seen->keys.size <= MOST_CLASSES && look_like_classes(seen) ? SSPFW_CLASSIFICATION
                                                                                : SSPFW_REGRESSION;
    data->task = seen->task;
    data->outputs = 1;
    return seen->task == SSPFW_REGRESSION || name_classes(seen, path, what, data);
}

float labels_of_number(const struct labels *known, double value) {
    if (known->task == SSPFW_REGRESSION)
        return (float)value;
    if (known->textual)
        return NAN;
    /* A search without branches, since the class of the next row cannot be predicted. */
    uint32_t first = 0;
    for (uint32_t left = known->classes; left > 1; left -= left / 2)
        first += (uint32_t)(known->values[first + left / 2] <= value) * (left / 2);
    return known->values[first] == value ? (float)first : NAN;
}

float labels_of_text(const struct labels *known, const char *text) {
    const uint32_t number = known->textual ? vocabulary_find(&known->keys, text, strlen(text)) : NO_WORD;
    return number == NO_WORD ? NAN : (float)number;
}

void labels_report(const struct labels *known, const sspfw_dataset_setup *setup) {
    const sspfw_host *host = known->host;
    const sspfw_data *data = setup->data;
    char task[64 + CLASSES_SHOWN * (sizeof(struct excerpt) + 4)] = "regression";
    if (data->task == SSPFW_CLASSIFICATION) {
        int length = snprintf(task, sizeof task, "classification into %" PRIu64 " classes:", data->outputs);
        for (uint64_t number = 0; number < data->outputs && number < CLASSES_SHOWN; number++)
            length += snprintf(task + length, sizeof task - (size_t)length, "%s `%s`", number ? "," : "",
                               excerpt_of(data->classes[number]).text);
        snprintf(task + length, sizeof task - (size_t)length, "%s",
                 data->outputs > CLASSES_SHOWN ? " ..." : "");
    }
    host->log(host, SSPFW_NOTE,
              "%s: %" PRIu64 " training row%s, %" PRIu64 " test row%s, %" PRIu64 " feature%s; %s%s",
              sspfw_text(host, "train"), setup->train_rows, plural(setup->train_rows), setup->test_rows,
              plural(setup->test_rows), data->features, plural(data->features), task,
              known->textual || sspfw_text(host, "task") ? "" : " (a guess; `task` settles it)");
    if (data->task == SSPFW_CLASSIFICATION && data->outputs > FEW_CLASSES &&
        2 * data->outputs > setup->train_rows)
        host->log(host, SSPFW_WARNING,
                  "%s: most classes have a single row; is this the right target and `task`?",
                  sspfw_text(host, "train"));
}

json_t *labels_to_json(const struct labels *known) {
    if (known->textual || known->task == SSPFW_REGRESSION)
        return json_null();
    json_t *values = json_array();
    for (uint32_t number = 0; number < known->classes; number++)
        json_array_append_new(values, json_real(known->values[number]));
    return values;
}

static bool restore_values(struct labels *known, const json_t *values) {
    if (json_array_size(values) != known->classes)
        return schema_damaged(known->host, "`class_values` does not match the classes");
    known->values = known->host->allocate(known->host, known->classes, sizeof *known->values);
    for (uint32_t number = 0; known->values && number < known->classes; number++) {
        const json_t *value = json_array_get(values, number);
        known->values[number] = json_number_value(value);
        if (!json_is_number(value) || (number > 0 && known->values[number] <= known->values[number - 1]))
            return schema_damaged(known->host, "`class_values` are not numbers in order");
    }
    return known->values != NULL;
}

bool labels_restore(struct labels *known, const sspfw_host *host, const sspfw_data *data,
                    const json_t *schema) {
    *known = (struct labels){.host = host, .task = data->task};
    if (data->task == SSPFW_REGRESSION)
        return true;
    if (data->task != SSPFW_CLASSIFICATION || !data->classes || data->outputs < 1 ||
        data->outputs > MOST_CLASSES)
        return schema_damaged(host, "the classes are missing");
    known->classes = (uint32_t)data->outputs;
    const json_t *values = json_object_get(schema, "class_values");
    if (!json_is_null(values))
        return restore_values(known, values);
    for (uint32_t number = 0; number < known->classes; number++)
        if (!labels_add_text(known, data->classes[number]))
            return false;
    return known->keys.size == known->classes || schema_damaged(host, "a class occurs twice");
}

void labels_free(struct labels *seen) {
    vocabulary_free(&seen->keys);
    vocabulary_free(&seen->spellings);
}
