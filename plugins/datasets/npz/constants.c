/* Finding, applying and storing constant columns. */
#include "plugins/datasets/npz/constants.h"

#include "plugins/datasets/common/number.h"

#include <math.h>

struct constant {
    uint64_t column;
    float value;
};

static size_t constant_count(const struct constant_columns *constants) {
    return constants->columns.used / sizeof(struct constant);
}

bool constants_find(struct constant_columns *constants, const sspfw_host *host, const float *x, uint64_t rows,
                    uint64_t features) {
    for (uint64_t column = 0; column < features; column++) {
        uint64_t row = 1;
        while (row < rows && x[row * features + column] == x[column])
            row++;
        const struct constant constant = {column, x[column]};
        if (row == rows && !buffer_append(&constants->columns, host, &constant, sizeof constant))
            return false;
    }
    return true;
}

void constants_apply(struct constant_columns *constants, float *row) {
    const struct constant *list = constants->columns.start;
    for (size_t index = 0; index < constant_count(constants); index++) {
        constants->replaced += row[list[index].column] != list[index].value;
        row[list[index].column] = list[index].value;
    }
}

void constants_report(struct constant_columns *constants, const sspfw_host *host, const char *path) {
    if (constants->replaced)
        log_warning(host, "%s: ignored %s in columns that were constant in training", path,
                    counted(constants->replaced, "value").text);
    constants->replaced = 0;
}

json_t *constants_to_json(const struct constant_columns *constants) {
    const struct constant *list = constants->columns.start;
    json_t *pairs = constant_count(constants) ? json_array() : NULL;
    for (size_t index = 0; index < constant_count(constants); index++)
        json_array_append_new(pairs,
                              json_pack("[I f]", (json_int_t)list[index].column, (double)list[index].value));
    return pairs;
}

bool constants_restore(struct constant_columns *constants, const sspfw_host *host, const json_t *pairs,
                       uint64_t features) {
    for (size_t index = 0; index < json_array_size(pairs); index++) {
        json_int_t column = 0;
        double value = 0;
        if (json_unpack(json_array_get(pairs, index), "[I F]", &column, &value) != 0 ||
            (uint64_t)column >= features || fabs(value) > 2 * MAX_VALUE)
            return schema_damaged(host, "`constant` is not a list of columns and their values");
        const struct constant constant = {(uint64_t)column, (float)value};
        if (!buffer_append(&constants->columns, host, &constant, sizeof constant))
            return false;
    }
    return true;
}
