/* The lengths of runs and blocks. Checkpoints depend on all of these numbers. */
#include "core/data/disk_partition.h"

#include "core/base/minmax.h"

enum {
    MIN_BLOCKS = 64, /* fewer are treated as rows in memory are */
    HELD_OUT_RUNS = 1024,
    MAX_RUN_BLOCKS = 64, /* in one run of a worker's rows */
    MIN_STRETCHES = 128,
    MAX_STRETCHES = 4096,
    PARTS_PER_CLASS = 4 /* if a file is sorted by class, a worker has so many runs and stretches of each */
};

static bool has_many_blocks(const struct partition *partition, const struct dataset *dataset, uint64_t rows) {
    const uint64_t block_rows = dataset->setup.block_rows;
    return (partition->type == PARTITION_SPLIT || partition->type == PARTITION_FULL) && block_rows &&
           rows / block_rows >= MIN_BLOCKS;
}

bool disk_can_hold_out(const struct partition *partition, const struct dataset *dataset) {
    return has_many_blocks(partition, dataset, partition->dealt.count);
}

static struct row_runs *runs_create(struct arena *arena, uint64_t count) {
    struct row_runs *runs = arena_alloc(arena, 1, sizeof *runs);
    *runs = (struct row_runs){.count = count,
                              .positions = arena_alloc(arena, count, sizeof *runs->positions),
                              .rows = arena_alloc(arena, count, sizeof *runs->rows)};
    return runs;
}

void disk_hold_out(struct partition *partition, struct arena *arena, uint64_t held, uint64_t stream) {
    const uint64_t kept = partition->dealt.count - held, count = min_u64(HELD_OUT_RUNS, held);
    struct row_runs *held_runs = runs_create(arena, count), *kept_runs = runs_create(arena, count + 1);
    for (uint64_t run = 0; run < count; run++) {
        const uint64_t start = run * kept / count,
                       kept_before =
                           start + sspfw_random_below(&stream, (run + 1) * kept / count - start + 1);
        held_runs->positions[run] = run * held / count;
        held_runs->rows[run] = kept_before + run * held / count;
        kept_runs->positions[run + 1] = kept_before;
        kept_runs->rows[run + 1] = kept_before + (run + 1) * held / count;
    }
    partition->held_out = (struct row_set){.runs = held_runs, .stride = 1, .count = held};
    partition->dealt = (struct row_set){.runs = kept_runs, .stride = 1, .count = kept};
}

void disk_plan_blocks(struct partition *partition, const struct settings *settings,
                      const struct dataset *dataset) {
    const bool divided = partition->type == PARTITION_SPLIT && partition->workers > 1;
    const uint64_t share = partition->dealt.count / (divided ? partition->workers : 1);
    if (!settings->shuffle || !has_many_blocks(partition, dataset, share))
        return;
    const sspfw_data *row_format = &dataset->row_format;
    const uint64_t classes =
        row_format->task == SSPFW_CLASSIFICATION && !row_format->positions ? row_format->outputs : 0;
    const uint64_t parts = min_u64(PARTS_PER_CLASS * classes, MAX_STRETCHES),
                   blocks = share / dataset->setup.block_rows,
                   turns = max_u64(min_u64(max_u64(parts, MIN_BLOCKS), blocks), blocks / MAX_RUN_BLOCKS);
    partition->blocks = (struct block_plan){.dataset = dataset,
                                            .stretches = min_u64(max_u64(parts, MIN_STRETCHES), share),
                                            .turn_rows = divided ? (uint32_t)(share / turns) : 0,
                                            .turns = divided ? (uint32_t)turns : 0};
}
