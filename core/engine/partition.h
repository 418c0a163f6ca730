/* Which training rows each worker has, and which are held out from all of them. */
#ifndef CORE_ENGINE_PARTITION_H
#define CORE_ENGINE_PARTITION_H

#include "core/engine/dataset.h"
#include "core/engine/settings.h"

/* Row i is first + i * stride or, if there is a list, the entry there. */
struct share {
    const uint64_t *list;
    uint64_t first, stride, count;
};

static inline uint64_t share_row(const struct share *rows, uint64_t index) {
    const uint64_t place = rows->first + index * rows->stride;
    return rows->list ? rows->list[place] : place;
}

struct partition {
    struct share *shares; /* one for each worker, none empty */
    struct share held_out;
    uint64_t largest, total; /* of the shares' counts */
};

bool partition_make(struct partition *parts, struct arena *arena, const struct settings *set,
                    const struct dataset *data, struct error *error);

#endif
