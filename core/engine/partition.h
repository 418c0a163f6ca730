/* Which training rows each worker has, and which are held out from all of them. */
#ifndef CORE_ENGINE_PARTITION_H
#define CORE_ENGINE_PARTITION_H

#include "core/engine/dataset.h"
#include "core/engine/settings.h"

/* Row i is first + i * stride or, if there is a list, the entry there. */
typedef struct {
    const uint64_t *list;
    uint64_t first, stride, count;
} share;

static inline uint64_t share_row(const share *rows, uint64_t index) {
    const uint64_t place = rows->first + index * rows->stride;
    return rows->list ? rows->list[place] : place;
}

typedef struct {
    share *shares; /* one for each worker, none empty */
    share held_out;
    uint64_t largest, total; /* of the shares' counts */
} partition;

bool partition_make(partition *parts, arena *memory, const settings *set, const dataset *data,
                    failure *error);

#endif
