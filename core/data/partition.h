/* Which training rows each worker has, and which are held out from all of them. */
#pragma once

#include "core/data/dataset.h"
#include "core/data/row_set.h"
#include "core/settings/settings.h"

/* The rows of all workers in one list. Worker w has those from starts[w] up to starts[w + 1]. */
struct listed_rows {
    uint64_t *list, *starts;
};

/* How rows on a disk are dealt and shuffled. It is zero if they are treated as rows in memory are. */
struct block_plan {
    const struct dataset *dataset;
    uint64_t stretches;        /* as in a block_shuffle */
    uint32_t turn_rows, turns; /* as in a row_set */
};

struct partition {
    enum partition_type type;
    uint32_t workers;
    struct row_set dealt;      /* the rows that are not held out; shuffled under `random` */
    struct listed_rows listed; /* zero under `split`, `random` and `full`, which store nothing for a worker */
    struct row_set held_out;
    struct block_plan blocks;
    uint64_t largest, total; /* the most rows that a worker has, and the sum over all workers */
    uint64_t file_hash;      /* of the numbers in the file of type `file`, and else 0 */

    /* These are set when a run is resumed with another number of workers. See unseen.h. */
    uint64_t first_epoch; /* the epoch, from 0, that a worker starts once it is through its `leftovers` */
    uint8_t *unseen; /* by row: how often the former workers had yet to visit it before that epoch; or NULL */
    struct listed_rows leftovers; /* the visits that fall in each worker's share; zero if `unseen` is NULL */
};

bool partition_make(struct partition *partition, struct arena *arena, const struct settings *settings,
                    const struct dataset *dataset, struct error *error);

/* The rows that are listed for one worker; none if nothing is listed. */
static inline struct row_set listed_rows_of(const struct listed_rows *listed, uint32_t worker) {
    if (!listed->starts)
        return (struct row_set){.stride = 1};
    return (struct row_set){.list = listed->list + listed->starts[worker],
                            .stride = 1,
                            .count = listed->starts[worker + 1] - listed->starts[worker]};
}

/* A worker's share of the rows, which is never empty. It takes constant time and allocates nothing. */
static inline struct row_set partition_rows(const struct partition *partition, uint32_t worker) {
    if (partition->type == PARTITION_FULL)
        return partition->dealt;
    if (partition->listed.starts)
        return listed_rows_of(&partition->listed, worker);
    return (struct row_set){.list = partition->dealt.list,
                            .runs = partition->dealt.runs,
                            .turn_rows = partition->blocks.turn_rows,
                            .turns = partition->blocks.turns,
                            .first = worker,
                            .stride = partition->workers,
                            .count = (partition->dealt.count + partition->workers - 1 - worker) /
                                     partition->workers};
}
