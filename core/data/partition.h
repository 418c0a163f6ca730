/* Which training rows each worker has, and which are held out from all of them. */
#pragma once

#include "core/data/dataset.h"
#include "core/data/row_set.h"
#include "core/settings/settings.h"

struct partition {
    struct row_set *shares; /* one for each worker, none empty */
    struct row_set held_out;
    uint64_t largest, total; /* the most rows that a worker has, and the sum over all workers */

    /* These are set when a run is resumed with another number of workers. See unseen.h. */
    uint64_t first_epoch; /* the epoch, from 0, that a worker starts once it is through its `leftovers` */
    uint8_t *unseen; /* by row: how often the former workers had yet to visit it before that epoch; or NULL */
    struct row_set *leftovers; /* by worker: those visits that fall in its share; NULL if `unseen` is */
};

bool partition_make(struct partition *partition, struct arena *arena, const struct settings *settings,
                    const struct dataset *dataset, struct error *error);
