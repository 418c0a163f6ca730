/* Dealing out the training rows. */
#include "core/engine/partition.h"

#include "core/engine/dirichlet.h"

#include <inttypes.h>
#include <sspfw/random.h>
#include <stdlib.h>

/* Picks the rows for early stopping, and leaves the others in `pool`. Both stay in row order. */
static bool hold_out(struct partition *parts, struct arena *arena, const struct settings *set,
                     struct share *pool, struct error *error) {
    const sspfw_value *fraction = setting(set, "train.early_stopping.fraction");
    if (!fraction)
        return true;
    const uint64_t rows = pool->count;
    const uint64_t held = (uint64_t)fmax(1, round(fraction->number * (double)rows));
    if (held >= rows)
        return refuse_at(error, fraction,
                         "holding out %" PRIu64 " of %" PRIu64 " rows leaves none to train on", held, rows);
    uint64_t *list = arena_alloc(arena, rows, sizeof *list);
    uint64_t stream = sspfw_random_key(set->seed, FOR_HOLDOUT);
    for (uint64_t row = 0, taken = 0; row < rows; row++)
        if (sspfw_random_below(&stream, rows - row) < held - taken)
            list[taken++] = row;
        else
            list[held + row - taken] = row;
    parts->held_out = (struct share){.list = list, .stride = 1, .count = held};
    *pool = (struct share){.list = list + held, .stride = 1, .count = rows - held};
    return true;
}

static int compare_rows(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static bool ask_dataset(struct partition *parts, struct arena *arena, const struct settings *set,
                        const struct dataset *data, struct error *error) {
    const struct plugin *source = data->plugin.source;
    const sspfw_value *where = setting(set, "train.partition");
    if (!source->as.dataset.partition)
        return refuse_at(error, where, "dataset `%s` has no partition of its own", source->name);
    const struct share *held = &parts->held_out;
    uint64_t *offered = arena_alloc(arena, data->setup.train_rows, sizeof *offered);
    for (uint32_t worker = 0; worker < set->trainers; worker++) {
        const uint64_t count =
            source->as.dataset.partition(data->plugin.self, worker, set->trainers, offered);
        if (!instance_content(&data->plugin, error))
            return false;
        if (count > data->setup.train_rows)
            return refuse_at(error, where, "dataset `%s` gives worker %u more rows than it has", source->name,
                             worker);
        uint64_t *list = arena_alloc(arena, count, sizeof *list);
        struct share *own = &parts->shares[worker];
        *own = (struct share){.list = list, .stride = 1};
        for (uint64_t i = 0; i < count; i++) {
            if (offered[i] >= data->setup.train_rows)
                return refuse_at(error, where, "dataset `%s` gives worker %u a row that it lacks",
                                 source->name, worker);
            if (!held->count || !bsearch(&offered[i], held->list, held->count, sizeof *list, compare_rows))
                list[own->count++] = offered[i];
        }
    }
    return true;
}

static bool deal(struct partition *parts, struct arena *arena, const struct settings *set,
                 const struct dataset *data, const struct share *pool, struct error *error) {
    const enum partition_type type = (enum partition_type)setting(set, "train.partition")->integer;
    if (type == PARTITION_DATASET)
        return ask_dataset(parts, arena, set, data, error);
    if (type != PARTITION_FULL && pool->count < set->trainers)
        return refuse_at(
            error, setting(set, setting(set, "roles") ? "roles" : "workers"),
            "cannot split %" PRIu64
            " training rows among %u workers; use fewer workers, or `partition: full` under `train`",
            pool->count, set->trainers);
    if (type == PARTITION_DIRICHLET)
        return dirichlet_deal(parts->shares, arena, set, data, pool, error);
    for (uint32_t worker = 0; worker < set->trainers; worker++) {
        const uint64_t count = (pool->count + set->trainers - 1 - worker) / set->trainers;
        const struct share split = {
            .list = pool->list, .first = worker, .stride = set->trainers, .count = count};
        parts->shares[worker] = type == PARTITION_FULL ? *pool : split;
    }
    return true;
}

bool partition_make(struct partition *parts, struct arena *arena, const struct settings *set,
                    const struct dataset *data, struct error *error) {
    *parts = (struct partition){.shares = arena_alloc(arena, set->trainers, sizeof(struct share))};
    struct share pool = {.stride = 1, .count = data->setup.train_rows};
    if (!hold_out(parts, arena, set, &pool, error) || !deal(parts, arena, set, data, &pool, error))
        return false;
    for (uint32_t worker = 0; worker < set->trainers; worker++) {
        const uint64_t count = parts->shares[worker].count;
        if (count == 0)
            return refuse_at(error, setting(set, "train.partition"), "worker %u gets no rows", worker);
        if (set->drop_last && count < set->batch_size)
            return refuse_at(error, setting(set, "train.drop_last"),
                             "`drop_last` leaves worker %u no batch: it has %" PRIu64
                             " rows, and `batch_size` is %" PRIu64,
                             worker, count, set->batch_size);
        parts->largest = count > parts->largest ? count : parts->largest;
        parts->total += count;
    }
    return true;
}
