/* A copy of a model's values that is seldom written and hardly ever read, such as the last finite ones. */
#pragma once

#include "core/base/storage.h"
#include "core/model/groups.h"

/* A copy of this many weights or more may be kept in a file, which has no name and is in $TMPDIR or else
 * /var/tmp. If that has no room, it stays in memory. */
#define MIN_WEIGHTS_ON_DISK ((uint64_t)1 << 25)

/* Zero-initialize it. It takes no memory until it is created. */
struct spare_copy {
    struct slice slice;
    struct parameters values; /* `weights` is NULL if they are in `file` */
    struct file_storage file;
    bool exists;
};

/* Does nothing if the copy exists already. */
bool spare_copy_create(struct spare_copy *copy, struct arena *arena, struct slice slice, bool may_use_disk,
                       struct error *error);

/* Overwrites the copy with `values`. */
bool spare_copy_keep(struct spare_copy *copy, const struct parameters *values, struct error *error);

/* Writes the copy back to `values`, but for the floats that `frozen_weights` and `frozen_buffers` freeze, and
 * sets *changed if that changes any. */
bool spare_copy_restore(struct spare_copy *copy, const struct parameters *values,
                        const struct group_map *frozen_weights, const struct group_map *frozen_buffers,
                        bool *changed, struct error *error);

void spare_copy_destroy(struct spare_copy *copy);
