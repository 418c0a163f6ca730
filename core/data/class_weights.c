/* Reading and applying class weights. */
#include "core/data/class_weights.h"

#include <float.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/minmax.h"
#include "core/data/survey.h"

enum {
    SHOWN_LABELS = 10
};

/* As in scikit-learn: rows / (classes * the class's rows), counting only the classes that have rows. */
static bool balance(float *factors, const struct dataset *dataset, struct arena *scratch,
                    struct error *error) {
    const uint64_t rows = dataset->setup.train_rows;
    uint64_t *counts = arena_alloc(scratch, dataset->row_format.outputs, sizeof *counts), present = 0;
    bool ok = true;
    for (uint64_t first = 0; ok && first < rows; first += SURVEY_ROWS) {
        struct arena memory = {0};
        const struct row_set part = {
            .first = first, .stride = 1, .count = min_u64(SURVEY_ROWS, rows - first)};
        const uint32_t *classes = survey_classes(dataset, &part, &memory, error);
        ok = classes != NULL;
        for (uint64_t i = 0; ok && i < part.count; i++)
            present += counts[classes[i]]++ == 0;
        arena_free(&memory);
    }
    for (uint64_t label = 0; label < dataset->row_format.outputs; label++)
        if (counts[label] > 0)
            factors[label] = (float)((double)rows / ((double)present * (double)counts[label]));
    return ok;
}

static const char *label_of(const sspfw_data *row_format, uint64_t label, struct arena *arena) {
    return row_format->classes ? row_format->classes[label] : arena_printf(arena, "%" PRIu64, label);
}

static bool is_balanced(const sspfw_value *value) {
    return value->type == SSPFW_VALUE_TEXT && strcmp(value->text, "balanced") == 0;
}

static bool assign(float *factors, const sspfw_value *entry, const sspfw_data *row_format,
                   struct arena *scratch, struct error *error) {
    if (is_balanced(entry)) /* as when `--set` adds one label to a config that has `balanced` */
        return refuse_at(error, entry,
                         "`train.class_weights` is either `balanced` or factors for labels, not both; set "
                         "all of it, as in {spam: 5}");
    if ((entry->type != SSPFW_VALUE_INT && entry->type != SSPFW_VALUE_NUMBER) ||
        !(entry->number >= 0 && entry->number <= FLT_MAX))
        return refuse_at(error, entry, "the weight of class `%.100s` must be a number of at least 0",
                         entry->name);
    const char *known = "";
    for (uint64_t label = 0; label < row_format->outputs; label++) {
        const char *name = label_of(row_format, label, scratch);
        if (strcmp(name, entry->name) == 0) {
            factors[label] = (float)entry->number;
            return true;
        }
        if (label <= SHOWN_LABELS)
            known = arena_printf(scratch, label < SHOWN_LABELS ? "%s%s`%.40s`" : "%s%s%.0s...", known,
                                 label ? ", " : "", name);
    }
    return refuse_at(error, entry, "the data has no class `%.100s`; its classes are %s", entry->name, known);
}

const float *class_weights_read(const sspfw_value *value, const struct dataset *dataset, struct arena *arena,
                                struct error *error) {
    const sspfw_data *row_format = &dataset->row_format;
    struct arena scratch = {0};
    float *factors = arena_alloc(arena, row_format->outputs, sizeof *factors);
    for (uint64_t label = 0; label < row_format->outputs; label++)
        factors[label] = 1;
    bool ok = true;
    if (row_format->task != SSPFW_CLASSIFICATION || row_format->positions)
        ok = refuse_at(error, value,
                       "`train.class_weights` needs one class for each row, and this data has %s",
                       row_format->positions ? "one for each position" : "the targets of a regression");
    else if (is_balanced(value))
        ok = balance(factors, dataset, &scratch, error);
    else if (value->type != SSPFW_VALUE_SECTION)
        ok = refuse_at(error, value,
                       "`train.class_weights` must be `balanced`, or map labels to factors, as in {spam: 5}");
    for (uint64_t i = 0; ok && i < value->count; i++)
        ok = assign(factors, value->items[i], row_format, &scratch, error);
    arena_free(&scratch);
    return ok ? factors : NULL;
}

void class_weights_apply(const float *factors, const sspfw_data *row_format, sspfw_batch *batch) {
    for (uint64_t row = 0; row < batch->rows; row++) {
        const float factor = is_class(row_format, batch->y[row]) ? factors[(uint64_t)batch->y[row]] : 1;
        batch->weights[row] = row_format->weighted ? batch->weights[row] * factor : factor;
    }
}
