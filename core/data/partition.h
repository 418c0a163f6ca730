/* Which training rows each worker has, and which are held out from all of them. */
#pragma once

#include "core/data/dataset.h"
#include "core/data/row_set.h"
#include "core/settings/settings.h"

struct partition {
    struct row_set *shares; /* one for each worker, none empty */
    struct row_set held_out;
    uint64_t largest, total; /* the most rows that a worker has, and the sum over all workers */
};

bool partition_make(struct partition *partition, struct arena *arena, const struct settings *settings,
                    const struct dataset *dataset, struct error *error);
