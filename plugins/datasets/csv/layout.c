/* Expanding rows by a layout, and storing a layout as a schema. */
#include "plugins/datasets/csv/layout.h"

#include "plugins/datasets/csv/records.h"

#include <stdio.h>
#include <string.h>

static const char *const role_names[ROLES] = {"ignored", "number", "text", "target"};

void layout_count_features(struct layout *layout) {
    layout->data.features = layout->inputs = 0;
    for (const struct column *column = layout->columns; column < layout->columns + layout->width; column++) {
        layout->inputs += column->role == ROLE_NUMBER || column->role == ROLE_TEXT;
        layout->data.features += column->role == ROLE_TEXT ? column->slots : column->role == ROLE_NUMBER;
        layout->has_text = layout->has_text || column->role == ROLE_TEXT;
    }
}

void layout_expand(const struct layout *layout, const union packed_cell *cells, float *x) {
    if (!layout->has_text) {
        memcpy(x, cells, layout->inputs * sizeof *x);
        return;
    }
    memset(x, 0, layout->data.features * sizeof *x);
    for (const struct column *column = layout->columns; column < layout->columns + layout->width; column++)
        if (column->role == ROLE_NUMBER) {
            *x++ = cells++->number;
        } else if (column->role == ROLE_TEXT) {
            if (cells->slot != NO_WORD)
                x[cells->slot] = 1;
            cells++;
            x += column->slots;
        }
}

char layout_mark_for(const struct layout *layout, char delimiter) {
    return (char)(delimiter == layout->delimiter || delimiter == NO_DELIMITER ? layout->mark : 0);
}

struct phrase column_label(const struct layout *layout, uint32_t index) {
    struct phrase label;
    if (*layout->columns[index].name)
        snprintf(label.text, sizeof label.text, "column `%.64s`",
                 excerpt_of(layout->columns[index].name).text);
    else
        snprintf(label.text, sizeof label.text, "column %u", index + 1);
    return label;
}

static json_t *words_to_json(const struct vocabulary *vocabulary) {
    json_t *list = json_array();
    for (uint32_t number = 0; number < vocabulary->size; number++)
        json_array_append_new(list, json_string(vocabulary_word(vocabulary, number)));
    return list;
}

static json_t *column_to_json(const struct column *column) {
    json_t *fields =
        json_pack("{ss ss ss* so*}", "name", column->name, "role", role_names[column->role], "date",
                  column->date_format, "constant", column->constant ? json_true() : NULL);
    if (column->role == ROLE_NUMBER)
        json_object_update_new(fields, json_pack("{sf sf sf}", "mean", column->mean, "scale", column->scale,
                                                 "fill", column->fill));
    if (column->role == ROLE_TEXT)
        json_object_update_new(fields, json_pack("{si si so}", "slots", (int)column->slots, "fill",
                                                 (int)column->fill_slot, "categories",
                                                 words_to_json(&column->categories)));
    return fields;
}

bool layout_store(const struct layout *layout, sspfw_dataset_setup *setup) {
    json_t *columns = json_array();
    for (uint32_t index = 0; index < layout->width; index++)
        json_array_append_new(columns, column_to_json(&layout->columns[index]));
    const char delimiter[] = {layout->delimiter, '\0'}, mark[] = {layout->mark, '\0'};
    json_t *missing = layout->missing.custom ? words_to_json(&layout->missing.words) : json_null();
    json_t *fields =
        json_pack("{sb sb ss ss ss so* so so so}", "header", layout->has_header, "ragged", layout->ragged,
                  "delimiter", delimiter, "decimal", mark, "encoding", layout->encoding.name,
                  "encoding_stated", layout->encoding.whole_file ? json_true() : NULL, "missing", missing,
                  "class_values", labels_to_json(&layout->labels), "columns", columns);
    return schema_store(layout->host, "csv", fields, setup);
}

static bool restore_words(const sspfw_host *host, const json_t *list, struct vocabulary *vocabulary) {
    for (size_t index = 0; index < json_array_size(list); index++) {
        const char *word = json_string_value(json_array_get(list, index));
        if (!word || vocabulary_add(vocabulary, host, word, strlen(word)) != index)
            return schema_damaged(host, "a list of words has a repeat, or something else in it");
    }
    return json_is_array(list) || schema_damaged(host, "a list of words is missing");
}

static bool restore_column(const sspfw_host *host, json_t *fields, struct column *column) {
    const char *role = NULL;
    if (json_unpack(fields, "{ss ss}", "name", &column->name, "role", &role) != 0)
        return schema_damaged(host, "a column has no `name` and `role`");
    column->date_format = json_string_value(json_object_get(fields, "date"));
    column->constant = json_is_true(json_object_get(fields, "constant"));
    while (column->role < ROLES && strcmp(role, role_names[column->role]) != 0)
        column->role++;
    if (column->role == ROLE_NUMBER)
        return (json_unpack(fields, "{sF sF sF}", "mean", &column->mean, "scale", &column->scale, "fill",
                            &column->fill) == 0 &&
                column->scale > 0) ||
               schema_damaged(host, "a column of numbers has no valid `mean`, `scale` and `fill`");
    if (column->role != ROLE_TEXT)
        return column->role < ROLES || schema_damaged(host, "a column has an unknown `role`");
    json_int_t slots = 0, fill = 0;
    json_t *categories = NULL;
    if (json_unpack(fields, "{sI sI so}", "slots", &slots, "fill", &fill, "categories", &categories) != 0 ||
        fill < 0 || fill >= slots || slots > MAX_CATEGORIES || json_array_size(categories) > (size_t)slots)
        return schema_damaged(host, "a column of text has no valid `slots`, `fill` and `categories`");
    column->slots = (uint32_t)slots;
    column->fill_slot = (uint32_t)fill;
    return restore_words(host, categories, &column->categories);
}

static bool restore_columns(struct layout *layout, const json_t *columns, const sspfw_data *data) {
    const size_t width = json_array_size(columns);
    if (width < 2 || width > MAX_COLUMNS)
        return schema_damaged(layout->host, "the columns are missing");
    layout->columns = layout->host->allocate(layout->host, width, sizeof *layout->columns);
    if (!layout->columns)
        return false;
    layout->width = (uint32_t)width;
    uint32_t targets = 0;
    for (uint32_t index = 0; index < layout->width; index++) {
        if (!restore_column(layout->host, json_array_get(columns, index), &layout->columns[index]))
            return false;
        if (layout->columns[index].role == ROLE_TARGET) {
            layout->target = index;
            targets++;
        }
    }
    layout_count_features(layout);
    return (targets == 1 && layout->data.features == data->features && !data->sparse &&
            (data->task != SSPFW_REGRESSION || data->outputs == 1)) ||
           schema_damaged(layout->host, "the columns do not match the model's inputs and outputs");
}

bool layout_restore(struct layout *layout, const sspfw_host *host, const sspfw_input *input) {
    *layout = (struct layout){.host = host, .data = *input->data, .schema = schema_load(host, "csv", input)};
    if (!layout->schema)
        return false;
    int has_header = 0, ragged = 0;
    const char *delimiter = NULL, *mark = NULL;
    json_t *missing = NULL, *columns = NULL;
    if (json_unpack(layout->schema, "{sb sb ss ss ss so so}", "header", &has_header, "ragged", &ragged,
                    "delimiter", &delimiter, "decimal", &mark, "encoding", &layout->encoding.name, "missing",
                    &missing, "columns", &columns) != 0 ||
        strlen(delimiter) != 1 || strlen(mark) > 1 || !strchr(".,", *mark))
        return schema_damaged(host, "it does not say how the training file was written");
    layout->has_header = has_header;
    layout->ragged = ragged;
    layout->encoding.whole_file = json_is_true(json_object_get(layout->schema, "encoding_stated"));
    layout->delimiter = *delimiter;
    layout->mark = *mark;
    layout->missing.custom = !json_is_null(missing);
    return (!layout->missing.custom || restore_words(host, missing, &layout->missing.words)) &&
           restore_columns(layout, columns, input->data) &&
           labels_restore(&layout->labels, host, input->data, layout->schema);
}

void layout_free(struct layout *layout) {
    for (uint32_t index = 0; index < layout->width; index++)
        vocabulary_free(&layout->columns[index].categories);
    vocabulary_free(&layout->missing.words);
    labels_free(&layout->labels);
    json_decref(layout->schema);
}
