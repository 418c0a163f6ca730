/* Layouts, and their form as a schema. */
#include "plugins/datasets/csv/layout.h"

#include "plugins/datasets/csv/records.h"

#include <stdio.h>
#include <string.h>

static const char *const role_names[ROLES] = {"ignored", "number", "text", "target"};

void layout_measure(struct layout *form) {
    form->data.features = form->inputs = 0;
    for (const struct column *each = form->columns; each < form->columns + form->width; each++) {
        form->inputs += each->role == ROLE_NUMBER || each->role == ROLE_TEXT;
        form->data.features += each->role == ROLE_TEXT ? each->slots : each->role == ROLE_NUMBER;
        form->has_text = form->has_text || each->role == ROLE_TEXT;
    }
}

void layout_expand(const struct layout *form, const union packed_cell *cells, float *x) {
    if (!form->has_text) {
        memcpy(x, cells, form->inputs * sizeof *x);
        return;
    }
    memset(x, 0, form->data.features * sizeof *x);
    for (const struct column *each = form->columns; each < form->columns + form->width; each++)
        if (each->role == ROLE_NUMBER) {
            *x++ = cells++->number;
        } else if (each->role == ROLE_TEXT) {
            if (cells->slot != NO_WORD)
                x[cells->slot] = 1;
            cells++;
            x += each->slots;
        }
}

struct column_label label_of(const struct layout *form, uint32_t index) {
    struct column_label label;
    if (*form->columns[index].name)
        snprintf(label.text, sizeof label.text, "column `%s`", excerpt_of(form->columns[index].name).text);
    else
        snprintf(label.text, sizeof label.text, "column %u", index + 1);
    return label;
}

static json_t *words_to_json(const struct vocabulary *words) {
    json_t *list = json_array();
    for (uint32_t number = 0; number < words->size; number++)
        json_array_append_new(list, json_string(vocabulary_word(words, number)));
    return list;
}

static json_t *column_to_json(const struct column *each) {
    const char *role = role_names[each->role];
    if (each->role == ROLE_NUMBER)
        return json_pack("{ss ss sf sf sf}", "name", each->name, "role", role, "mean", each->mean, "scale",
                         each->scale, "fill", each->fill);
    if (each->role == ROLE_TEXT)
        return json_pack("{ss ss si si so}", "name", each->name, "role", role, "slots", (int)each->slots,
                         "fill", (int)each->fill_slot, "categories", words_to_json(&each->categories));
    return json_pack("{ss ss}", "name", each->name, "role", role);
}

bool layout_store(const struct layout *form, sspfw_dataset_setup *setup) {
    json_t *columns = json_array();
    for (uint32_t index = 0; index < form->width; index++)
        json_array_append_new(columns, column_to_json(&form->columns[index]));
    const char delimiter[] = {form->delimiter, '\0'}, mark[] = {form->mark, '\0'};
    json_t *missing = form->missing.custom ? words_to_json(&form->missing.words) : json_null();
    return schema_store(form->host, "csv",
                        json_pack("{sb sb ss ss ss so so so}", "header", form->has_header, "ragged",
                                  form->ragged, "delimiter", delimiter, "decimal", mark, "encoding",
                                  form->encoding, "missing", missing, "class_values",
                                  labels_to_json(&form->targets), "columns", columns),
                        setup);
}

static bool restore_words(const sspfw_host *host, const json_t *list, struct vocabulary *words) {
    for (size_t index = 0; index < json_array_size(list); index++) {
        const char *word = json_string_value(json_array_get(list, index));
        if (!word || vocabulary_add(words, host, word, strlen(word)) != index)
            return schema_damaged(host, "a list of words has a repeat, or something else in it");
    }
    return json_is_array(list) || schema_damaged(host, "a list of words is missing");
}

static bool restore_column(const sspfw_host *host, json_t *fields, struct column *into) {
    const char *role = NULL;
    if (json_unpack(fields, "{ss ss}", "name", &into->name, "role", &role) != 0)
        return schema_damaged(host, "a column has no `name` and `role`");
    while (into->role < ROLES && strcmp(role, role_names[into->role]) != 0)
        into->role++;
    if (into->role == ROLE_NUMBER)
        return (json_unpack(fields, "{sF sF sF}", "mean", &into->mean, "scale", &into->scale, "fill",
                            &into->fill) == 0 &&
                into->scale > 0) ||
               schema_damaged(host, "a column of numbers has no valid `mean`, `scale` and `fill`");
    if (into->role != ROLE_TEXT)
        return into->role < ROLES || schema_damaged(host, "a column has an unknown `role`");
    json_int_t slots = 0, fill = 0;
    json_t *categories = NULL;
    if (json_unpack(fields, "{sI sI so}", "slots", &slots, "fill", &fill, "categories", &categories) != 0 ||
        fill < 0 || fill >= slots || slots > MOST_CATEGORIES || json_array_size(categories) > (size_t)slots)
        return schema_damaged(host, "a column of text has no valid `slots`, `fill` and `categories`");
    into->slots = (uint32_t)slots;
    into->fill_slot = (uint32_t)fill;
    return restore_words(host, categories, &into->categories);
}

static bool restore_columns(struct layout *form, const json_t *columns, const sspfw_data *data) {
    const size_t width = json_array_size(columns);
    if (width < 2 || width > MOST_COLUMNS)
        return schema_damaged(form->host, "the columns are missing");
    form->columns = form->host->allocate(form->host, width, sizeof *form->columns);
    if (!form->columns)
        return false;
    form->width = (uint32_t)width;
    uint32_t targets = 0;
    for (uint32_t index = 0; index < form->width; index++) {
        if (!restore_column(form->host, json_array_get(columns, index), &form->columns[index]))
            return false;
        if (form->columns[index].role == ROLE_TARGET) {
            form->target = index;
            targets++;
        }
    }
    layout_measure(form);
    return (targets == 1 && form->data.features == data->features && !data->sparse &&
            (data->task != SSPFW_REGRESSION || data->outputs == 1)) ||
           schema_damaged(form->host, "the columns do not match the model's inputs and outputs");
}

bool layout_restore(struct layout *form, const sspfw_host *host, const sspfw_input *input) {
    *form = (struct layout){.host = host, .data = *input->data, .schema = schema_load(host, "csv", input)};
    if (!form->schema)
        return false;
    int has_header = 0, ragged = 0;
    const char *delimiter = NULL, *mark = NULL;
    json_t *missing = NULL, *columns = NULL;
    if (json_unpack(form->schema, "{sb sb ss ss ss so so}", "header", &has_header, "ragged", &ragged,
                    "delimiter", &delimiter, "decimal", &mark, "encoding", &form->encoding, "missing",
                    &missing, "columns", &columns) != 0 ||
        strlen(delimiter) != 1 || strlen(mark) > 1 || !strchr(".,", *mark))
        return schema_damaged(host, "it does not say how the training file was written");
    form->has_header = has_header;
    form->ragged = ragged;
    form->delimiter = *delimiter;
    form->mark = *mark;
    form->missing.custom = !json_is_null(missing);
    return (!form->missing.custom || restore_words(host, missing, &form->missing.words)) &&
           restore_columns(form, columns, input->data) &&
           labels_restore(&form->targets, host, input->data, form->schema);
}

void layout_free(struct layout *form) {
    for (uint32_t index = 0; index < form->width; index++)
        vocabulary_free(&form->columns[index].categories);
    vocabulary_free(&form->missing.words);
    labels_free(&form->targets);
    json_decref(form->schema);
}
