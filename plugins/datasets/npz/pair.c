/* Checking shapes, and converting rows. Messages count rows from 0, as NumPy does. */
#include "plugins/datasets/npz/pair.h"

#include "plugins/datasets/common/number.h"

#include <math.h>
#include <string.h>

static const char *const x_names[] = {[SSPFW_TRAIN] = "x_train", [SSPFW_TEST] = "x_test"},
                         *const y_names[] = {[SSPFW_TRAIN] = "y_train", [SSPFW_TEST] = "y_test"};

static bool has_array(const struct array_pair *pair, const char *name) {
    return array_find(&pair->archive, name) != NO_WORD;
}

bool pair_has_test_arrays(const struct array_pair *pair) {
    return !has_array(pair, "x") && has_array(pair, "x_train") && has_array(pair, "x_test");
}

bool pair_select(struct array_pair *pair, uint32_t split, bool targets) {
    const sspfw_host *host = pair->archive.source.host;
    struct array *x = &pair->x, *y = &pair->y;
    if (split == SSPFW_TEST && !has_array(pair, x_names[split]))
        split = SSPFW_TRAIN;
    const bool by_split = !has_array(pair, "x") && has_array(pair, x_names[split]);
    array_close(x);
    array_close(y);
    if (!array_open(x, &pair->archive, by_split ? x_names[split] : "x"))
        return false;
    pair->rows = x->shape[0];
    pair->has_targets = targets;
    if (array_is_text(x))
        return refuse(host,
                      "%s: array `%s` holds text; convert it with astype(float), or use the dataset `csv`",
                      x->path, x->name);
    if (!targets)
        return true;
    if (!array_open(y, &pair->archive, by_split ? y_names[split] : "y"))
        return false;
    if (y->shape[0] != pair->rows)
        return refuse(host, "%s: `%s` has %" PRIu64 " rows, but `%s` has %" PRIu64, x->path, x->name,
                      pair->rows, y->name, y->shape[0]);
    return y->items == 1 || !array_is_text(y) ||
           refuse(host, "%s: array `%s` holds text, so it must have one label a row", y->path, y->name);
}

bool pair_open(struct array_pair *pair, const sspfw_host *host, const char *path, uint32_t split,
               bool targets) {
    return zip_open(&pair->archive, host, path) && pair_select(pair, split, targets);
}

void pair_describe(const struct array_pair *pair, sspfw_data *data) {
    const struct array *x = &pair->x;
    data->features = x->items;
    data->rank = 0;
    if (x->rank == 3 && !pair->as_given) /* These are grey images, which get one channel. */
        data->shape[data->rank++] = 1;
    for (uint32_t axis = 1; x->rank > 2 && axis < x->rank; axis++)
        data->shape[data->rank++] = x->shape[axis];
}

bool pair_check(const struct array_pair *pair, const sspfw_data *data, const struct labels *labels,
                const char *reference) {
    const sspfw_host *host = pair->x.host;
    const char *path = pair->x.path;
    sspfw_data found = {0};
    pair_describe(pair, &found);
    if (found.features != data->features)
        return refuse(host, "%s: a row of `x` has %" PRIu64 " values, but in %s it had %" PRIu64, path,
                      found.features, reference, data->features);
    if (found.rank && data->rank &&
        (found.rank != data->rank || memcmp(found.shape, data->shape, found.rank * sizeof *found.shape) != 0))
        return refuse(host,
                      "%s: the rows of `x` have another shape than in %s; are its axes in the same order?",
                      path, reference);
    if (!pair->has_targets)
        return true;
    if (pair->y.items != targets_per_row(data))
        return refuse(host, "%s: a row of `y` has %" PRIu64 " values, but in %s it had %" PRIu64, path,
                      pair->y.items, reference, targets_per_row(data));
    return array_is_text(&pair->y) == labels->is_text ||
           refuse(host, "%s: `y` holds %s, unlike in %s", path, labels->is_text ? "numbers" : "text",
                  reference);
}

static bool refuse_value(const struct array *array, uint64_t item, double value) {
    return refuse(array->host,
                  "%s: array `%s` has %g in row %" PRIu64 ", column %" PRIu64
                  " (counting from 0); values must be finite and within %g, so replace it or drop the row",
                  array->path, array->name, value, array->rows_read - 1, item, MAX_VALUE);
}

static bool add_label(struct array *y, struct labels *labels) {
    if (array_is_text(y)) {
        const char *text = array_text(y);
        return text && labels_add_text(labels, text);
    }
    const double value = array_number(y, 0);
    if (labels->task == SSPFW_REGRESSION)
        return true;
    char spelling[32];
    int length = snprintf(spelling, sizeof spelling, "%.*g", y->item_size == 8 ? 15 : 10, value);
    double read_back = 0;
    if (y->item_size == 8 && !(number_parse(spelling, &read_back) && read_back == value))
        length = snprintf(spelling, sizeof spelling, "%.17g", value);
    if (y->kind == 'b')
        length = snprintf(spelling, sizeof spelling, "%s", value != 0 ? "True" : "False");
    return labels_add_number(labels, value, spelling, (size_t)length);
}

bool pair_read_class_keys(struct array_pair *pair, uint64_t *keys) {
    struct array *y = &pair->y;
    for (uint64_t row = 0; row < pair->rows; row++) {
        if (!array_next_row(y))
            return false;
        keys[row] = array_is_text(y) ? word_hash(y->row.start, y->item_size)
                                     : class_key_of_number(array_number(y, 0));
    }
    return true;
}

bool pair_gather_labels(struct array_pair *pair, const uint8_t *splits, struct labels *labels) {
    struct array *y = &pair->y;
    for (uint64_t row = 0; row < pair->rows; row++) {
        if (!array_next_row(y))
            return false;
        for (uint64_t item = 0; !array_is_text(y) && item < y->items; item++)
            if (!(fabs(array_number(y, item)) <= MAX_VALUE))
                return refuse_value(y, item, array_number(y, item));
        if (labels && splits[row] == SSPFW_TRAIN && !add_label(y, labels))
            return false;
    }
    return true;
}

static bool is_whole_below(double value, uint64_t limit) {
    return value >= 0 && value < (double)limit && value == floor(value);
}

static bool refuse_index(const struct array *array, uint64_t item, const char *what, uint64_t limit) {
    return refuse(array->host,
                  "%s: array `%s` has %.15g in row %" PRIu64 ", column %" PRIu64
                  " (counting from 0), but the %s are the whole numbers from 0 to %" PRIu64,
                  array->path, array->name, array_number(array, item), array->rows_read - 1, item, what,
                  limit - 1);
}

static bool read_class_numbers(const struct array *array, const sspfw_data *data, float *y) {
    for (uint64_t item = 0; item < array->items; item++) {
        const double value = array_number(array, item);
        const bool ignored = data->positions && value < 0;
        if (!ignored && !is_whole_below(value, data->outputs))
            return refuse_index(array, item, "classes", data->outputs);
        y[item] = ignored ? SSPFW_IGNORE : (float)value;
    }
    return true;
}

static bool next_targets(struct array *array, const sspfw_data *data, struct labels *labels, float *y) {
    if (!array_next_row(array))
        return false;
    if (has_numbered_classes(data))
        return read_class_numbers(array, data, y);
    if (array_is_text(array)) {
        const char *text = array_text(array);
        *y = text ? labels_of_text(labels, text) : NAN;
        return text != NULL;
    }
    for (uint64_t item = 0; item < array->items; item++) {
        const double value = array_number(array, item);
        if (fabs(value) > MAX_VALUE)
            return refuse_value(array, item, value);
        y[item] = labels_of_number(labels, value);
    }
    return true;
}

bool pair_next(struct array_pair *pair, const sspfw_data *data, double scale, struct labels *labels, float *x,
               float *y) {
    if (!array_next_row(&pair->x))
        return false;
    for (uint64_t item = 0; item < pair->x.items; item++) {
        const double value = array_number(&pair->x, item) * scale;
        if (!(fabs(value) <= MAX_VALUE))
            return refuse_value(&pair->x, item, value);
        if (data->vocabulary && !is_whole_below(value, data->vocabulary))
            return refuse_index(&pair->x, item, "tokens", data->vocabulary);
        x[item] = (float)value;
    }
    for (uint64_t item = 0; item < targets_per_row(data); item++)
        y[item] = NAN;
    return !pair->has_targets || next_targets(&pair->y, data, labels, y);
}

void pair_close(struct array_pair *pair) {
    array_close(&pair->x);
    array_close(&pair->y);
    zip_close(&pair->archive);
}
