/* Checking the description of a row, and storing it as JSON with the weights. */
#include "core/data/row_format.h"

#include <string.h>

enum {
    MAX_OUTPUTS = 1 << 24
};

static const char *sequence_problem(const sspfw_data *row_format) {
    if (row_format->vocabulary > MAX_OUTPUTS)
        return "`vocabulary` must be at most 16,777,216";
    if (row_format->vocabulary && row_format->sparse)
        return "rows with a `vocabulary` cannot be `sparse`";
    if (row_format->positions > UINT32_MAX)
        return "`positions` must be at most 4,294,967,295";
    if (row_format->positions && row_format->task != SSPFW_CLASSIFICATION)
        return "`positions` needs a `task` of classification";
    return NULL;
}

const char *row_format_problem(const sspfw_data *row_format) {
    if (row_format->task != SSPFW_REGRESSION && row_format->task != SSPFW_CLASSIFICATION)
        return "`task` is not set";
    if (row_format->features == 0 || row_format->features > (uint64_t)UINT32_MAX + 1)
        return "`features` must be from 1 to 4,294,967,296";
    if (row_format->outputs == 0 || row_format->outputs > MAX_OUTPUTS)
        return "`outputs` must be from 1 to 16,777,216";
    if (field_count(row_format) > 0 &&
        (!row_format->sparse || row_format->numeric_fields > row_format->features ||
         row_format->categorical_fields > UINT32_MAX))
        return "rows with fields must be `sparse`, and have a feature for each of the `numeric_fields`";
    if (row_format->rank > SSPFW_MAX_RANK)
        return "`rank` is too high";
    uint64_t product = row_format->rank ? 1 : row_format->features;
    for (uint32_t i = 0; i < row_format->rank; i++)
        if (__builtin_mul_overflow(product, row_format->shape[i], &product))
            return "`shape` is too large";
    return product == row_format->features ? sequence_problem(row_format)
                                           : "`shape` does not multiply to `features`";
}

/* NULL if a label is not UTF-8. */
static json_t *describe_classes(const sspfw_data *row_format) {
    if (row_format->task != SSPFW_CLASSIFICATION || !row_format->classes)
        return json_null();
    json_t *classes = json_array();
    for (uint64_t i = 0; i < row_format->outputs; i++)
        if (json_array_append_new(classes, json_string(row_format->classes[i])) != 0) {
            json_decref(classes);
            return NULL;
        }
    return classes;
}

json_t *row_format_to_json(const sspfw_data *row_format) {
    json_t *shape = json_array();
    for (uint32_t i = 0; i < row_format->rank; i++)
        json_array_append_new(shape, json_integer((json_int_t)row_format->shape[i]));
    json_t *stored =
        json_pack("{s:s, s:b, s:I, s:o, s:I, s:o, s:f, s:f}", "task",
                  row_format->task == SSPFW_REGRESSION ? "regression" : "classification", "sparse",
                  row_format->sparse != 0, "features", (json_int_t)row_format->features, "shape", shape,
                  "outputs", (json_int_t)row_format->outputs, "classes", describe_classes(row_format),
                  "target_mean", row_format->target_mean, "target_scale", target_scale(row_format));
    if (is_sequence(row_format)) {
        json_object_set_new(stored, "vocabulary", json_integer((json_int_t)row_format->vocabulary));
        json_object_set_new(stored, "positions", json_integer((json_int_t)row_format->positions));
    }
    if (field_count(row_format) > 0) {
        json_object_set_new(stored, "categorical_fields",
                            json_integer((json_int_t)row_format->categorical_fields));
        json_object_set_new(stored, "numeric_fields", json_integer((json_int_t)row_format->numeric_fields));
    }
    if (row_format->weighted)
        json_object_set_new(stored, "weighted", json_true());
    return stored;
}

bool row_format_from_json(sspfw_data *row_format, struct arena *arena, json_t *stored) {
    const char *task = "";
    int sparse = 0;
    json_int_t features = 0, outputs = 0, vocabulary = 0, positions = 0;
    json_t *shape = NULL, *classes = NULL;
    if (json_unpack(stored, "{s:s, s:b, s:I, s:o, s:I, s:o, s:F, s:F, s?I, s?I}", "task", &task, "sparse",
                    &sparse, "features", &features, "shape", &shape, "outputs", &outputs, "classes", &classes,
                    "target_mean", &row_format->target_mean, "target_scale", &row_format->target_scale,
                    "vocabulary", &vocabulary, "positions", &positions) != 0 ||
        json_array_size(shape) > SSPFW_MAX_RANK)
        return false;
    row_format->task = strcmp(task, "regression") == 0 ? SSPFW_REGRESSION : SSPFW_CLASSIFICATION;
    row_format->sparse = sparse != 0;
    row_format->features = (uint64_t)features;
    row_format->outputs = (uint64_t)outputs;
    row_format->vocabulary = (uint64_t)vocabulary;
    row_format->positions = (uint64_t)positions;
    row_format->categorical_fields =
        (uint64_t)json_integer_value(json_object_get(stored, "categorical_fields"));
    row_format->numeric_fields = (uint64_t)json_integer_value(json_object_get(stored, "numeric_fields"));
    row_format->weighted = json_is_true(json_object_get(stored, "weighted"));
    row_format->rank = (uint32_t)json_array_size(shape);
    for (uint32_t i = 0; i < row_format->rank; i++)
        row_format->shape[i] = (uint64_t)json_integer_value(json_array_get(shape, i));
    if (row_format_problem(row_format) ||
        (json_is_array(classes) && json_array_size(classes) != row_format->outputs))
        return false;
    if (!json_is_array(classes))
        return true;
    const char **labels = arena_alloc(arena, row_format->outputs, sizeof *labels);
    row_format->classes = labels;
    for (uint64_t i = 0; i < row_format->outputs; i++) {
        labels[i] = json_string_value(json_array_get(classes, i));
        if (!labels[i])
            return false;
    }
    return true;
}
