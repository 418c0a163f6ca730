/* Gathering labels, guessing the task and numbering the classes. */
#include "plugins/datasets/common/labels.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MIN_ROWS_PER_CLASS = 5 /* for more than FEW_CLASSES whole numbers to count as classes */
};

struct labels labels_create(const sspfw_host *host) {
    const char *task = sspfw_text(host, "task");
    return (struct labels){.host = host,
                           .task = !task                             ? 0
                                   : strcmp(task, "regression") == 0 ? SSPFW_REGRESSION
                                                                     : SSPFW_CLASSIFICATION};
}

static bool add_number(struct labels *labels, double value, const char *spelling, size_t length,
                       uint64_t count) {
    if (labels->task == SSPFW_REGRESSION || labels->keys.size > MAX_CLASSES)
        return true;
    const double key = value + 0.0; /* Adding zero turns -0 into 0. */
    const uint32_t number = vocabulary_add(&labels->keys, labels->host, &key, sizeof key);
    if (number == NO_WORD)
        return false;
    vocabulary_entry(&labels->keys, number)->count += count - 1;
    if (number < labels->spellings.size)
        return true;
    if (!labels->task && value != floor(value))
        labels->task = SSPFW_REGRESSION;
    const uint32_t spelling_number = vocabulary_add(&labels->spellings, labels->host, spelling, length);
    return spelling_number == number || refuse(labels->host, "the label `%s` stands for two numbers",
                                               excerpt_of_bytes(spelling, length).text);
}

bool labels_add_number(struct labels *labels, double value, const char *spelling, size_t length) {
    return add_number(labels, value, spelling, length, 1);
}

bool labels_add_text(struct labels *labels, const char *text) {
    labels->is_text = true;
    return labels->keys.size > MAX_CLASSES ||
           vocabulary_add(&labels->keys, labels->host, text, strlen(text)) != NO_WORD;
}

static double value_of(const struct labels *labels, uint32_t number) {
    double value = 0;
    memcpy(&value, vocabulary_word(&labels->keys, number), sizeof value);
    return value;
}

bool labels_merge(struct labels *labels, const struct labels *later) {
    for (uint32_t number = 0; number < later->keys.size; number++) {
        const char *spelling = vocabulary_word(&later->spellings, number);
        if (!add_number(labels, value_of(later, number), spelling, strlen(spelling),
                        vocabulary_entry(&later->keys, number)->count))
            return false;
    }
    return true;
}

static uint32_t find_number(const struct labels *labels, double value) {
    const double key = value + 0.0;
    return vocabulary_find(&labels->keys, &key, sizeof key);
}

void labels_remove_number(struct labels *labels, double value) {
    const uint32_t number = find_number(labels, value);
    if (number != NO_WORD && vocabulary_entry(&labels->keys, number)->count > 0)
        vocabulary_entry(&labels->keys, number)->count--;
}

static int compare_doubles(const void *left, const void *right) {
    const double first = *(const double *)left, second = *(const double *)right;
    return (first > second) - (first < second);
}

static bool sort_numbers(struct labels *labels) {
    labels->values = labels->host->allocate(labels->host, labels->keys.size, sizeof *labels->values);
    if (!labels->values)
        return false;
    for (uint32_t number = 0; number < labels->keys.size; number++)
        if (vocabulary_entry(&labels->keys, number)->count > 0)
            labels->values[labels->classes++] = value_of(labels, number);
    qsort(labels->values, labels->classes, sizeof *labels->values, compare_doubles);
    return true;
}

/* Whole numbers are classes if they are few and recur, or if they count up from 0 or 1 with no gap. */
static bool look_like_classes(const struct labels *labels) {
    uint64_t rows = 0;
    for (uint32_t number = 0; number < labels->keys.size; number++)
        rows += vocabulary_entry(&labels->keys, number)->count;
    const uint64_t classes = labels->classes;
    if (classes <= FEW_CLASSES)
        return classes <= 2 || 3 * classes <= 2 * rows;
    const double lowest = labels->values[0], highest = labels->values[classes - 1];
    return (lowest == 0 || lowest == 1) && highest - lowest == (double)(classes - 1) &&
           classes * MIN_ROWS_PER_CLASS <= rows;
}

static bool name_classes(struct labels *labels, const char *path, const char *what, sspfw_data *data) {
    const sspfw_host *host = labels->host;
    if (labels->keys.size > MAX_CLASSES)
        return refuse(host,
                      "%s: %s: there are more than %d classes, which is the limit; is this the right target "
                      "and `task`?",
                      path, what, MAX_CLASSES);
    const char **names = host->allocate(host, labels->classes, sizeof *names);
    if (!names)
        return false;
    for (uint32_t number = 0; number < labels->classes; number++)
        names[number] = labels->is_text ? vocabulary_word(&labels->keys, number)
                                        : vocabulary_word(&labels->spellings,
                                                          find_number(labels, labels->values[number]));
    data->classes = names;
    data->outputs = labels->classes;
    return labels->classes >= 2 || refuse(host,
                                          "%s: %s: every training row has `%s`, and classification needs two "
                                          "classes or more; for a quantity, set `task: regression`",
                                          path, what, excerpt_of(labels->classes ? names[0] : "").text);
}

bool labels_finish(struct labels *labels, const char *path, const char *what, sspfw_data *data) {
    if (labels->is_text) {
        if (labels->task == SSPFW_REGRESSION)
            return refuse_option(labels->host, "task", "%s: %s: regression needs numbers, but `%s` is text",
                                 path, what, excerpt_of(vocabulary_word(&labels->keys, 0)).text);
        vocabulary_sort(&labels->keys);
        labels->classes = labels->keys.size;
        labels->task = SSPFW_CLASSIFICATION;
        char similar[SIMILAR_MESSAGE_BYTES];
        if (!vocabulary_describe_similar(&labels->keys, labels->host, similar))
            return false;
        if (*similar)
            log_warning(labels->host, "%s: %s: %s", path, what, similar);
    } else if (labels->task != SSPFW_REGRESSION && !sort_numbers(labels)) {
        return false;
    }
    if (!labels->task)
        labels->task = labels->keys.size <= MAX_CLASSES && look_like_classes(labels) ? SSPFW_CLASSIFICATION
                                                                                     : SSPFW_REGRESSION;
    data->task = labels->task;
    data->outputs = 1;
    return labels->task == SSPFW_REGRESSION || name_classes(labels, path, what, data);
}

float labels_of_number(struct labels *labels, double value) {
    if (labels->task == SSPFW_REGRESSION)
        return (float)value;
    if (labels->is_text)
        return NAN;
    /* This binary search has no branches, since the class of the next row cannot be predicted. */
    uint32_t first = 0;
    for (uint32_t left = labels->classes; left > 1; left -= left / 2)
        first += (uint32_t)(labels->values[first + left / 2] <= value) * (left / 2);
    if (labels->values[first] == value)
        return (float)first;
    snprintf(labels->last_unknown.text, sizeof labels->last_unknown.text, "%.15g", value);
    return NAN;
}

float labels_of_text(struct labels *labels, const char *text) {
    uint32_t number = vocabulary_find(&labels->keys, text, strlen(text));
    if (number == NO_WORD && !reads_as_revision_1(labels->host)) {
        number = vocabulary_find_respelled(&labels->keys, text, true);
        if (number != NO_WORD && labels->respellings.count++ == 0) {
            labels->respellings.label = excerpt_of(text);
            labels->respellings.class_name = excerpt_of(vocabulary_word(&labels->keys, number));
        }
    }
    if (number == NO_WORD)
        labels->last_unknown = excerpt_of(text);
    return number == NO_WORD ? NAN : (float)number;
}

void labels_report_respelled(struct labels *labels, const char *path) {
    if (labels->respellings.count)
        log_warning(
            labels->host,
            "%s: matched %s to classes that differ only by a dot or in Unicode form, the first `%s` to `%s`",
            path, counted(labels->respellings.count, "label").text, labels->respellings.label.text,
            labels->respellings.class_name.text);
    labels->respellings.count = 0;
}

json_t *labels_to_json(const struct labels *labels) {
    if (labels->is_text || labels->task == SSPFW_REGRESSION)
        return json_null();
    json_t *values = json_array();
    for (uint32_t number = 0; number < labels->classes; number++)
        json_array_append_new(values, json_real(labels->values[number]));
    return values;
}

static bool restore_values(struct labels *labels, const json_t *values) {
    if (json_array_size(values) != labels->classes)
        return schema_damaged(labels->host, "`class_values` does not match the classes");
    labels->values = labels->host->allocate(labels->host, labels->classes, sizeof *labels->values);
    for (uint32_t number = 0; labels->values && number < labels->classes; number++) {
        const json_t *value = json_array_get(values, number);
        labels->values[number] = json_number_value(value);
        if (!json_is_number(value) || (number > 0 && labels->values[number] <= labels->values[number - 1]))
            return schema_damaged(labels->host, "`class_values` are not numbers in order");
    }
    return labels->values != NULL;
}

bool labels_restore(struct labels *labels, const sspfw_host *host, const sspfw_data *data,
                    const json_t *schema) {
    *labels = (struct labels){.host = host, .task = data->task};
    if (data->task == SSPFW_REGRESSION)
        return true;
    if (data->task != SSPFW_CLASSIFICATION || !data->classes || data->outputs < 1 ||
        data->outputs > MAX_CLASSES)
        return schema_damaged(host, "the classes are missing");
    labels->classes = (uint32_t)data->outputs;
    const json_t *values = json_object_get(schema, "class_values");
    if (!json_is_null(values))
        return restore_values(labels, values);
    for (uint32_t number = 0; number < labels->classes; number++)
        if (!labels_add_text(labels, data->classes[number]))
            return false;
    return labels->keys.size == labels->classes || schema_damaged(host, "a class occurs twice");
}

bool labels_check_task(const struct labels *labels) {
    const uint32_t task = labels_create(labels->host).task;
    return !task || task == labels->task ||
           refuse_option(labels->host, "task",
                         "the first weights were trained for %s; remove `task`, or train without them",
                         labels->task == SSPFW_REGRESSION ? "regression" : "classification");
}

void labels_free(struct labels *labels) {
    vocabulary_free(&labels->keys);
    vocabulary_free(&labels->spellings);
}
