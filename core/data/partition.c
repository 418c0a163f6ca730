/* Assigning the training rows to workers. */
#include "core/data/partition.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/base/minmax.h"
#include "core/data/dirichlet.h"
#include "core/data/row_format.h"
#include "core/data/survey.h"

/* A class, or all rows if the hold-out is not stratified. */
struct stratum {
    uint64_t rows, held; /* not yet decided on, and how many of those are to be held out */
};

/* Returns the rows held out in all. Rounding the running total gives each class its share, within a row. */
static uint64_t share_among_strata(struct stratum *strata, uint64_t count, double fraction, uint64_t rows) {
    const double wanted = fmax(1, round(fraction * (double)rows));
    uint64_t rows_so_far = 0, held = 0;
    for (struct stratum *stratum = strata; stratum < strata + count; stratum++) {
        rows_so_far += stratum->rows;
        stratum->held =
            min_u64(stratum->rows, (uint64_t)round(wanted * (double)rows_so_far / (double)rows) - held);
        held += stratum->held;
    }
    return held;
}

/* Holds out rows for early stopping, and leaves the others in `available`. Both stay in row order. */
static bool hold_out(struct partition *partition, struct arena *arena, const struct settings *settings,
                     const struct dataset *dataset, struct row_set *available, struct error *error) {
    const sspfw_value *fraction = setting(settings, "train.early_stopping.fraction"),
                      *stratify = setting(settings, "dataset.stratify");
    if (!fraction)
        return true;
    const bool stratified = stratify && stratify->type == SSPFW_VALUE_BOOL && stratify->integer &&
                            dataset->row_format.task == SSPFW_CLASSIFICATION;
    const uint64_t rows = available->count, stratum_count = stratified ? dataset->row_format.outputs : 1;
    const uint32_t *classes = stratified ? survey_classes(dataset, available, arena, error) : NULL;
    if (stratified && !classes)
        return false;
    struct stratum *strata = arena_alloc(arena, stratum_count, sizeof *strata);
    for (uint64_t row = 0; row < rows; row++)
        strata[classes ? classes[row] : 0].rows++;
    const uint64_t held = share_among_strata(strata, stratum_count, fraction->number, rows);
    if (held >= rows)
        return refuse_at(error, fraction,
                         "holding out %" PRIu64 " of %" PRIu64 " rows leaves none to train on", held, rows);
    uint64_t *list = arena_alloc(arena, rows, sizeof *list);
    uint64_t stream = sspfw_random_key(settings->seed, STREAM_HOLDOUT);
    /* Windows on a text may overlap, so the training rows would contain the text of ones picked at random. */
    const bool from_end = predicts_next_token(&dataset->row_format);
    for (uint64_t row = 0, taken = 0; row < rows; row++) {
        struct stratum *stratum = &strata[classes ? classes[row] : 0];
        const bool is_held =
            from_end ? row >= rows - held : sspfw_random_below(&stream, stratum->rows--) < stratum->held;
        list[is_held ? taken : held + row - taken] = row;
        taken += is_held;
        stratum->held -= is_held;
    }
    partition->held_out = (struct row_set){.list = list, .stride = 1, .count = held};
    *available = (struct row_set){.list = list + held, .stride = 1, .count = rows - held};
    return true;
}

static int compare_rows(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static bool use_dataset_partition(struct partition *partition, struct arena *arena,
                                  const struct settings *settings, const struct dataset *dataset,
                                  struct error *error) {
    const struct plugin *plugin = dataset->instance.plugin;
    const sspfw_value *where = setting(settings, "train.partition");
    if (!plugin->as.dataset.partition)
        return refuse_at(error, where, "dataset `%s` has no partition of its own", plugin->name);
    const struct row_set *held = &partition->held_out;
    uint64_t *offered = arena_alloc(arena, dataset->setup.train_rows, sizeof *offered);
    for (uint32_t worker = 0; worker < settings->built_in_workers; worker++) {
        const uint64_t count =
            plugin->as.dataset.partition(dataset->instance.self, worker, settings->built_in_workers, offered);
        if (!instance_check_setup(&dataset->instance, error))
            return false;
        if (count > dataset->setup.train_rows)
            return refuse_at(error, where, "dataset `%s` gives worker %u more rows than it has", plugin->name,
                             worker);
        uint64_t *list = arena_alloc(arena, count, sizeof *list);
        struct row_set *own = &partition->shares[worker];
        *own = (struct row_set){.list = list, .stride = 1};
        for (uint64_t i = 0; i < count; i++) {
            if (offered[i] >= dataset->setup.train_rows)
                return refuse_at(error, where, "dataset `%s` gives worker %u a row that it lacks",
                                 plugin->name, worker);
            if (!held->count || !bsearch(&offered[i], held->list, held->count, sizeof *list, compare_rows))
                list[own->count++] = offered[i];
        }
    }
    return true;
}

static const uint64_t *shuffled(const struct row_set *rows, uint64_t seed, struct arena *arena) {
    uint64_t *list = arena_alloc(arena, rows->count, sizeof *list);
    for (uint64_t i = 0; i < rows->count; i++)
        list[i] = row_set_at(rows, i);
    rows_shuffle(list, rows->count, sspfw_random_key(seed, STREAM_PARTITION));
    return list;
}

static bool assign_rows(struct partition *partition, struct arena *arena, const struct settings *settings,
                        const struct dataset *dataset, const struct row_set *available, struct error *error) {
    const enum partition_type type = (enum partition_type)setting(settings, "train.partition")->integer;
    if (type == PARTITION_DATASET)
        return use_dataset_partition(partition, arena, settings, dataset, error);
    if (type != PARTITION_FULL && available->count < settings->built_in_workers)
        return refuse_at(
            error, setting(settings, setting(settings, "roles") ? "roles" : "workers"),
            "cannot split %" PRIu64
            " training rows among %u workers; use fewer workers, or `partition: full` under `train`",
            available->count, settings->built_in_workers);
    if (type == PARTITION_DIRICHLET)
        return dirichlet_assign(partition->shares, arena, settings, dataset, available, error);
    const uint64_t *order =
        type == PARTITION_RANDOM ? shuffled(available, settings->seed, arena) : available->list;
    for (uint32_t worker = 0; worker < settings->built_in_workers; worker++) {
        const uint64_t count =
            (available->count + settings->built_in_workers - 1 - worker) / settings->built_in_workers;
        const struct row_set split = {
            .list = order, .first = worker, .stride = settings->built_in_workers, .count = count};
        partition->shares[worker] = type == PARTITION_FULL ? *available : split;
    }
    return true;
}

bool partition_make(struct partition *partition, struct arena *arena, const struct settings *settings,
                    const struct dataset *dataset, struct error *error) {
    *partition =
        (struct partition){.shares = arena_alloc(arena, settings->built_in_workers, sizeof(struct row_set))};
    struct row_set available = {.stride = 1, .count = dataset->setup.train_rows};
    if (!hold_out(partition, arena, settings, dataset, &available, error) ||
        !assign_rows(partition, arena, settings, dataset, &available, error))
        return false;
    for (uint32_t worker = 0; worker < settings->built_in_workers; worker++) {
        const uint64_t count = partition->shares[worker].count;
        if (count == 0)
            return refuse_at(error, setting(settings, "train.partition"), "worker %u gets no rows", worker);
        if (settings->drop_last && count < settings->batch_size)
            return refuse_at(error, setting(settings, "train.drop_last"),
                             "`drop_last` leaves worker %u no batch: it has %" PRIu64
                             " rows, and `batch_size` is %" PRIu64,
                             worker, count, settings->batch_size);
        partition->largest = count > partition->largest ? count : partition->largest;
        partition->total += count;
    }
    return true;
}
