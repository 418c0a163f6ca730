/* Rows sorted by their class, and the partition in which each worker has only a few classes. */
#pragma once

#include "core/data/dataset.h"
#include "core/data/row_set.h"
#include "core/settings/settings.h"

/* Positions in a set of rows. Class c has those from starts[c] up to starts[c + 1], in rising order. */
struct rows_by_class {
    uint64_t *positions, *starts;
    uint64_t classes;
};

bool rows_by_class_read(struct rows_by_class *by_class, const struct dataset *dataset,
                        const struct row_set *rows, struct arena *arena, struct error *error);

/* For `{type: classes, each: N}`: writes the worker of each row to `owners`. Each worker gets N classes, and
 * the workers that have a class get equal parts of it. It shuffles the positions within each class. */
bool few_classes_owners(uint32_t *owners, struct rows_by_class *by_class, uint32_t workers,
                        const struct settings *settings, struct arena *scratch, struct error *error);
