/* A layout as a schema: a line of JSON, and for sparse rows then a line for each category. */
#include "plugins/datasets/table/format.h"

#include <string.h>

static const char *const role_names[ROLES] = {"ignored", "number", "text", "target", "weight"};

static json_t *words_to_json(const struct vocabulary *vocabulary) {
    json_t *list = json_array();
    for (uint32_t number = 0; number < vocabulary->size; number++)
        json_array_append_new(list, json_string(vocabulary_word(vocabulary, number)));
    return list;
}

static json_t *column_to_json(const struct column *column, bool sparse) {
    json_t *fields =
        json_pack("{ss ss ss* so*}", "name", column->name, "role", role_names[column->role], "date",
                  column->date_format, "constant", column->constant ? json_true() : NULL);
    if (column->role == ROLE_NUMBER)
        json_object_update_new(fields, json_pack("{sf sf sf}", "mean", column->mean, "scale", column->scale,
                                                 "fill", column->fill));
    if (column->role == ROLE_TEXT && sparse)
        json_object_update_new(fields, json_pack("{si sb}", "slots", (int)column->slots, "hashed",
                                                 column->categories.size == 0));
    else if (column->role == ROLE_TEXT)
        json_object_update_new(fields, json_pack("{si si so}", "slots", (int)column->slots, "fill",
                                                 (int)column->fill_slot, "categories",
                                                 words_to_json(&column->categories)));
    return fields;
}

/* Writes a category and its line end, with `\\` for a backslash and `\n` for a line break. */
static char *write_category(char *into, const char *category) {
    for (; *category; category++) {
        if (*category == '\\' || *category == '\n')
            *into++ = '\\';
        *into++ = (char)(*category == '\n' ? 'n' : *category);
    }
    *into++ = '\n';
    return into;
}

static bool append_categories(const struct layout *layout, sspfw_dataset_setup *setup) {
    size_t bytes = strlen(setup->schema) + sizeof "\n";
    for (const struct column *column = layout->columns; column < layout->columns + layout->width; column++)
        bytes += 2 * (column->categories.size * (size_t)SHORT_WORD_BYTES + column->categories.bytes.used);
    char *text = layout->host->allocate(layout->host, bytes, 1);
    if (!text)
        return false;
    char *end = stpcpy(stpcpy(text, setup->schema), "\n");
    for (const struct column *column = layout->columns; column < layout->columns + layout->width; column++)
        for (uint32_t number = 0; number < column->categories.size; number++)
            end = write_category(end, vocabulary_word(&column->categories, number));
    setup->schema = text;
    return true;
}

bool layout_store(const struct layout *layout, sspfw_dataset_setup *setup) {
    json_t *columns = json_array();
    for (uint32_t index = 0; index < layout->width; index++)
        json_array_append_new(columns, column_to_json(&layout->columns[index], layout->data.sparse));
    const char delimiter[] = {layout->delimiter, '\0'}, mark[] = {layout->mark, '\0'};
    json_t *missing = layout->missing.custom ? words_to_json(&layout->missing.words) : json_null();
    json_t *fields =
        json_pack("{sb sb ss ss ss so* so so so}", "header", layout->has_header, "ragged", layout->ragged,
                  "delimiter", delimiter, "decimal", mark, "encoding", layout->encoding.name,
                  "encoding_stated", layout->encoding.whole_file ? json_true() : NULL, "missing", missing,
                  "class_values", labels_to_json(&layout->labels), "columns", columns);
    if (layout->data.sparse)
        json_object_set_new(fields, "min_count", json_integer((json_int_t)layout->min_count));
    return schema_store(layout->host, layout->format->name, fields, setup) &&
           (!layout->data.sparse || append_categories(layout, setup));
}

static bool restore_words(const sspfw_host *host, const json_t *list, struct vocabulary *vocabulary) {
    for (size_t index = 0; index < json_array_size(list); index++) {
        const char *word = json_string_value(json_array_get(list, index));
        if (!word || vocabulary_add(vocabulary, host, word, strlen(word)) != index)
            return schema_damaged(host, "a list of words has a repeat, or something else in it");
    }
    return json_is_array(list) || schema_damaged(host, "a list of words is missing");
}

/* Reads the line at *lines as write_category wrote it, and moves past it. */
static bool read_category(const sspfw_host *host, const char **lines, struct buffer *into) {
    const char *cursor = *lines, *end = strchr(cursor, '\n');
    if (!end)
        return schema_damaged(host, "some categories are missing");
    if (!buffer_reserve(into, host, (size_t)(end - cursor) + SHORT_WORD_BYTES))
        return false;
    char *copy = buffer_end(into);
    for (; cursor < end; cursor++) {
        const bool escaped = *cursor == '\\' && cursor + 1 < end;
        cursor += escaped;
        *copy++ = (char)(escaped && *cursor == 'n' ? '\n' : *cursor);
    }
    into->used = (size_t)(copy - (char *)into->start);
    *lines = end + 1;
    return true;
}

/* Adds the next of a column's categories, as many as fit in a group. `text` is scratch memory. */
static bool restore_group(const sspfw_host *host, const char **lines, struct column *column,
                          struct buffer *text) {
    struct word_group group;
    const uint32_t first = column->categories.size;
    text->used = 0;
    for (group.count = 0; group.count < WORD_GROUP_SIZE && first + group.count < column->slots;
         group.count++) {
        const size_t used = text->used;
        if (!read_category(host, lines, text))
            return false;
        group.lengths[group.count] = text->used - used;
    }
    for (size_t index = 0, offset = 0; index < group.count; offset += group.lengths[index++])
        group.words[index] = (const char *)text->start + offset;
    return vocabulary_add_group(&column->categories, host, &group) &&
           (column->categories.size == first + group.count ||
            schema_damaged(host, "a category occurs twice"));
}

static bool restore_sparse_text(const sspfw_host *host, json_t *fields, const char **lines,
                                struct column *column) {
    json_int_t slots = 0;
    int hashed = 0;
    if (json_unpack(fields, "{sI sb}", "slots", &slots, "hashed", &hashed) != 0 || slots < 1 ||
        slots > MAX_SPARSE_CATEGORIES)
        return schema_damaged(host, "a column of text has no valid `slots` and `hashed`");
    column->slots = (uint32_t)slots;
    struct buffer text = {0};
    bool ok = true;
    while (ok && !hashed && column->categories.size < column->slots)
        ok = restore_group(host, lines, column, &text);
    buffer_free(&text);
    return ok;
}

/* `lines` is NULL for dense rows. For sparse ones it points to the categories that are still to be read. */
static bool restore_column(const sspfw_host *host, json_t *fields, const char **lines,
                           struct column *column) {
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
    if (lines)
        return restore_sparse_text(host, fields, lines, column);
    json_int_t slots = 0, fill = 0;
    json_t *categories = NULL;
    if (json_unpack(fields, "{sI sI so}", "slots", &slots, "fill", &fill, "categories", &categories) != 0 ||
        fill < 0 || fill >= slots || slots > MAX_DENSE_CATEGORIES ||
        json_array_size(categories) > (size_t)slots)
        return schema_damaged(host, "a column of text has no valid `slots`, `fill` and `categories`");
    column->slots = (uint32_t)slots;
    column->fill_slot = (uint32_t)fill;
    return restore_words(host, categories, &column->categories);
}

static bool restore_columns(struct layout *layout, const json_t *columns, const sspfw_input *input) {
    const sspfw_data *data = input->data;
    const size_t width = json_array_size(columns);
    if (width < 2 || width > MAX_COLUMNS + 1)
        return schema_damaged(layout->host, "the columns are missing");
    layout->columns = layout->host->allocate(layout->host, width + 1, sizeof *layout->columns);
    if (!layout->columns)
        return false;
    layout->width = (uint32_t)width;
    const char *lines = strchr(input->schema, '\n');
    lines = lines ? lines + 1 : "";
    uint32_t counts[ROLES] = {0};
    for (uint32_t index = 0; index < layout->width; index++) {
        struct column *column = &layout->columns[index];
        if (!restore_column(layout->host, json_array_get(columns, index), data->sparse ? &lines : NULL,
                            column))
            return false;
        counts[column->role]++;
        layout->target = column->role == ROLE_TARGET ? index : layout->target;
        layout->weight = column->role == ROLE_WEIGHT ? index : layout->weight;
    }
    return layout_place_inputs(layout) &&
           ((counts[ROLE_TARGET] == 1 && counts[ROLE_WEIGHT] == data->weighted && *lines == '\0' &&
             layout->data.features == data->features &&
             layout->data.categorical_fields == data->categorical_fields &&
             layout->data.numeric_fields == data->numeric_fields &&
             (data->task != SSPFW_REGRESSION || data->outputs == 1)) ||
            schema_damaged(layout->host, "the columns do not match the model's inputs and outputs"));
}

bool layout_restore(struct layout *layout, const sspfw_input *input) {
    const sspfw_host *host = layout->host;
    layout->data = *input->data;
    layout->schema = schema_load(host, layout->format->name, input);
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
    layout->min_count = (uint64_t)json_integer_value(json_object_get(layout->schema, "min_count"));
    layout->encoding.whole_file = json_is_true(json_object_get(layout->schema, "encoding_stated"));
    layout->delimiter = *delimiter;
    layout->mark = *mark;
    layout->missing.custom = !json_is_null(missing);
    return (!layout->missing.custom || restore_words(host, missing, &layout->missing.words)) &&
           restore_columns(layout, columns, input) &&
           labels_restore(&layout->labels, host, input->data, layout->schema);
}
