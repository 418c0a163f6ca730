/* Counting the rows that are left of an epoch, and dividing them among new workers. */
#include "core/data/unseen.h"

#include <string.h>

#include "core/base/minmax.h"
#include "core/data/sampler.h"

static void add_visits(uint8_t *unseen, uint64_t row, uint64_t visits) {
    unseen[row] = (uint8_t)min_u64(UINT8_MAX, unseen[row] + visits);
}

/* The step at which the worker is through its leftovers and the epoch that it is in. */
static uint64_t end_of_epoch(const struct sampler *sampler, uint64_t steps) {
    const uint64_t in_epochs = steps - min_u64(steps, sampler->leftover_batches);
    return sampler->leftover_batches +
           (in_epochs + sampler->batches - 1) / sampler->batches * sampler->batches;
}

void unseen_count(struct partition *partition, struct arena *arena, const struct partition *former_partition,
                  const struct settings *former, const uint64_t *steps, uint64_t train_rows) {
    /* Where every worker has all rows, each has its own epochs, and the new ones start fresh epochs. */
    const bool divided = setting(former, "train.partition")->integer != PARTITION_FULL;
    partition->unseen = divided ? arena_alloc(arena, train_rows, 1) : NULL;
    struct arena scratch = {0};
    uint64_t *epochs_begun = arena_alloc(&scratch, former->built_in_workers, sizeof *epochs_begun);
    uint64_t *rows =
        arena_alloc(&scratch, min_u64(former->batch_size, former_partition->largest), sizeof *rows);
    for (uint32_t worker = 0; worker < former->built_in_workers; worker++) {
        struct sampler sampler;
        struct arena order = {0};
        sampler_start(&sampler, &order, former, former_partition, worker);
        if (sampler.blocks)
            sampler.blocks->dataset = NULL; /* These rows are only counted, so none is prefetched. */
        const uint64_t end = end_of_epoch(&sampler, steps[worker]);
        epochs_begun[worker] = sampler.first_epoch + (end - sampler.leftover_batches) / sampler.batches;
        partition->first_epoch = max_u64(partition->first_epoch, epochs_begun[worker]);
        for (uint64_t step = steps[worker]; divided && step < end; step++)
            for (uint64_t count = sampler_rows(&sampler, step, rows); count > 0; count--)
                add_visits(partition->unseen, rows[count - 1], 1);
        arena_free(&order);
    }
    for (uint32_t worker = 0; divided && former->epochs != NO_LIMIT && worker < former->built_in_workers;
         worker++) {
        const struct row_set share = partition_rows(former_partition, worker);
        for (uint64_t i = 0; i < share.count; i++)
            add_visits(partition->unseen, row_set_at(&share, i),
                       partition->first_epoch - epochs_begun[worker]);
    }
    arena_free(&scratch);
}

/* Writes them to `list`, and returns their count. A row that must be visited several times comes once in each
 * of the last rounds. */
static uint64_t leftovers_of(const struct row_set *share, uint8_t *unseen, bool shuffle, uint64_t key,
                             uint64_t *list) {
    uint64_t rounds = 0, count = 0;
    for (uint64_t i = 0; i < share->count; i++)
        rounds = max_u64(rounds, unseen[row_set_at(share, i)]);
    for (uint64_t round = rounds; round > 0; round--) {
        const uint64_t first = count;
        for (uint64_t i = 0; i < share->count; i++)
            if (unseen[row_set_at(share, i)] == round) {
                list[count++] = row_set_at(share, i);
                unseen[row_set_at(share, i)]--;
            }
        if (shuffle)
            rows_shuffle(list + first, count - first, sspfw_random_key(key, round));
    }
    return count;
}

/* The counts are used up as they are assigned, so a row that a dataset's own partition gives to two workers
 * goes to the first. */
void unseen_assign(struct partition *partition, struct arena *arena, const struct settings *settings,
                   uint64_t train_rows) {
    struct arena scratch = {0};
    uint8_t *unassigned = memcpy(arena_alloc(&scratch, train_rows, 1), partition->unseen, train_rows);
    uint64_t visits = 0;
    for (uint64_t row = 0; row < train_rows; row++)
        visits += unassigned[row];
    uint64_t *list = arena_alloc(arena, visits, sizeof *list);
    uint64_t *starts = arena_alloc(arena, (uint64_t)partition->workers + 1, sizeof *starts);
    const uint64_t key = sspfw_random_key(settings->seed, STREAM_UNSEEN);
    for (uint32_t worker = 0; worker < partition->workers; worker++) {
        const struct row_set share = partition_rows(partition, worker);
        starts[worker + 1] =
            starts[worker] + leftovers_of(&share, unassigned, settings->shuffle,
                                          sspfw_random_key(key, worker), list + starts[worker]);
    }
    partition->leftovers = (struct listed_rows){list, starts};
    arena_free(&scratch);
}
