/* Assigning the training rows to workers. */
#include "core/data/partition.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/base/hash.h"
#include "core/base/minmax.h"
#include "core/data/dirichlet.h"
#include "core/data/disk_partition.h"
#include "core/data/partition_file.h"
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
    uint64_t stream = sspfw_random_key(settings->seed, STREAM_HOLDOUT);
    /* Windows on a text may overlap, so the training rows would contain the text of ones picked at random. */
    const bool from_end = predicts_next_token(&dataset->row_format);
    if (!stratified && !from_end && disk_can_hold_out(partition, dataset)) {
        disk_hold_out(partition, arena, held, stream);
        return true;
    }
    uint64_t *list = arena_alloc(arena, rows, sizeof *list);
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
                                  struct arena *scratch, struct error *error) {
    const struct plugin *plugin = dataset->instance.plugin;
    const sspfw_value *where = setting(settings, "train.partition");
    if (!plugin->as.dataset.partition)
        return refuse_at(error, where, "dataset `%s` has no partition of its own", plugin->name);
    const struct row_set *held = &partition->held_out;
    uint64_t *offered = arena_alloc(scratch, dataset->setup.train_rows, sizeof *offered);
    struct listed_rows *listed = &partition->listed;
    listed->starts = arena_alloc(arena, (uint64_t)partition->workers + 1, sizeof *listed->starts);
    uint64_t capacity = 0, total = 0;
    for (uint32_t worker = 0; worker < partition->workers; worker++) {
        const uint64_t count =
            plugin->as.dataset.partition(dataset->instance.self, worker, partition->workers, offered);
        if (!instance_check_setup(&dataset->instance, error))
            return false;
        if (count > dataset->setup.train_rows)
            return refuse_at(error, where, "dataset `%s` gives worker %u more rows than it has", plugin->name,
                             worker);
        listed->list = arena_grow(arena, listed->list, &capacity, total + count, sizeof *listed->list);
        for (uint64_t i = 0; i < count; i++) {
            if (offered[i] >= dataset->setup.train_rows)
                return refuse_at(error, where, "dataset `%s` gives worker %u a row that it lacks",
                                 plugin->name, worker);
            if (!held->count || !bsearch(&offered[i], held->list, held->count, sizeof *offered, compare_rows))
                listed->list[total++] = offered[i];
        }
        listed->starts[worker + 1] = total;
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

static bool read_owners(uint32_t *owners, struct partition *partition, const struct settings *settings,
                        const struct dataset *dataset, struct arena *scratch, struct error *error) {
    const uint64_t rows = dataset->setup.train_rows;
    const uint32_t *in_file = partition_file_read(setting(settings, "train.partition.path"), rows,
                                                  partition->workers, scratch, error);
    if (!in_file)
        return false;
    partition->file_hash = hash_bytes(in_file, rows * sizeof *in_file, 0);
    for (uint64_t i = 0; i < partition->dealt.count; i++)
        owners[i] = in_file[row_set_at(&partition->dealt, i)];
    return true;
}

static bool draw_owners(uint32_t *owners, const struct partition *partition, const struct settings *settings,
                        const struct dataset *dataset, struct arena *scratch, struct error *error) {
    const sspfw_value *where = setting(settings, "train.partition");
    if (dataset->row_format.task != SSPFW_CLASSIFICATION)
        return refuse_at(error, where, "a `%s` partition needs classes, and the dataset's task is regression",
                         where->text);
    struct rows_by_class by_class;
    if (!rows_by_class_read(&by_class, dataset, &partition->dealt, scratch, error))
        return false;
    if (partition->type == PARTITION_CLASSES)
        return few_classes_owners(owners, &by_class, partition->workers, settings, scratch, error);
    dirichlet_owners(owners, &by_class, partition->workers,
                     setting(settings, "train.partition.alpha")->number,
                     sspfw_random_key(settings->seed, STREAM_PARTITION), scratch);
    return true;
}

/* For the types that choose a worker for each row. A worker's rows stay in their order. */
static bool list_by_owner(struct partition *partition, struct arena *arena, const struct settings *settings,
                          const struct dataset *dataset, struct arena *scratch, struct error *error) {
    const uint64_t rows = partition->dealt.count;
    uint32_t *owners = arena_alloc(scratch, rows, sizeof *owners);
    struct arena choosing = {0}; /* it is as large as the lists, so it is freed before they are made */
    const bool chosen = partition->type == PARTITION_FILE
                            ? read_owners(owners, partition, settings, dataset, &choosing, error)
                            : draw_owners(owners, partition, settings, dataset, &choosing, error);
    arena_free(&choosing);
    if (!chosen)
        return false;
    struct listed_rows *listed = &partition->listed;
    listed->list = arena_alloc(arena, rows, sizeof *listed->list);
    listed->starts = arena_alloc(arena, (uint64_t)partition->workers + 1, sizeof *listed->starts);
    sort_by_key(owners, rows, partition->workers, listed->list, listed->starts);
    for (uint64_t i = 0; i < rows; i++)
        listed->list[i] = row_set_at(&partition->dealt, listed->list[i]);
    return true;
}

static bool assign_rows(struct partition *partition, struct arena *arena, const struct settings *settings,
                        const struct dataset *dataset, struct arena *scratch, struct error *error) {
    if (partition->type == PARTITION_FULL)
        return true;
    if (partition->type == PARTITION_DATASET)
        return use_dataset_partition(partition, arena, settings, dataset, scratch, error);
    if (partition->dealt.count < partition->workers)
        return refuse_at(
            error, setting(settings, setting(settings, "roles") ? "roles" : "workers"),
            "cannot split %" PRIu64
            " training rows among %u workers; use fewer workers, or `partition: full` under `train`",
            partition->dealt.count, partition->workers);
    if (partition->type == PARTITION_RANDOM)
        partition->dealt.list = shuffled(&partition->dealt, settings->seed, arena);
    return partition->type == PARTITION_SPLIT || partition->type == PARTITION_RANDOM ||
           list_by_owner(partition, arena, settings, dataset, scratch, error);
}

static bool check_share(const struct partition *partition, const struct settings *settings, uint32_t worker,
                        uint64_t count, struct error *error) {
    if (count == 0)
        return refuse_at(error, setting(settings, "train.partition"), "worker %u gets no rows%s", worker,
                         partition->type != PARTITION_FILE ? ""
                         : partition->held_out.count
                             ? ": the file lacks its number, or early stopping holds out all its rows"
                             : ": the file must have every number from 0 to `workers` - 1");
    return !settings->drop_last || count >= settings->batch_size ||
           refuse_at(error, setting(settings, "train.drop_last"),
                     "`drop_last` leaves worker %u no batch: it has %" PRIu64
                     " rows, and `batch_size` is %" PRIu64,
                     worker, count, settings->batch_size);
}

bool partition_make(struct partition *partition, struct arena *arena, const struct settings *settings,
                    const struct dataset *dataset, struct error *error) {
    *partition =
        (struct partition){.type = (enum partition_type)setting(settings, "train.partition")->integer,
                           .workers = settings->built_in_workers,
                           .dealt = {.stride = 1, .count = dataset->setup.train_rows}};
    struct arena scratch = {0};
    bool ok = hold_out(partition, arena, settings, dataset, &partition->dealt, error) &&
              assign_rows(partition, arena, settings, dataset, &scratch, error);
    arena_free(&scratch);
    disk_plan_blocks(partition, settings, dataset);
    for (uint32_t worker = 0; ok && worker < partition->workers; worker++) {
        const uint64_t count = partition_rows(partition, worker).count;
        ok = check_share(partition, settings, worker, count, error);
        partition->largest = max_u64(partition->largest, count);
        partition->total += count;
    }
    return ok;
}
