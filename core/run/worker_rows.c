/* Counting each worker's rows by class, and writing the counts or their percentiles. */
#include "core/run/worker_rows.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/base/compare.h"
#include "core/data/survey.h"

enum {
    MAX_SPLIT_ROWS = 100000 /* `split`, the default, does not delay a run by reading more rows than this */
};

/* One worker's rows by class. */
struct class_counts {
    const struct partition *partition;
    const uint32_t *classes; /* by training row, or NULL */
    uint64_t *rows;          /* by class */
    uint32_t *held;          /* the classes of which the worker has rows */
    size_t held_count;
};

/* How many workers have 1, 2, 3 ... rows. The other workers have none. */
struct distribution {
    uint32_t *workers; /* by number of rows */
    uint64_t capacity, holders;
};

/* A row that cannot be read is left for the training to report. */
static const uint32_t *read_classes(const struct job *job, struct arena *arena) {
    const struct row_set all = {.stride = 1, .count = job->dataset.setup.train_rows};
    if (job->dataset.row_format.task != SSPFW_CLASSIFICATION ||
        (job->partition.type == PARTITION_SPLIT && all.count > MAX_SPLIT_ROWS))
        return NULL;
    return survey_classes(&job->dataset, &all, arena, &(struct error){0});
}

static void count_classes(struct class_counts *counts, uint32_t worker) {
    while (counts->held_count > 0)
        counts->rows[counts->held[--counts->held_count]] = 0;
    const struct row_set share = partition_rows(counts->partition, worker);
    for (uint64_t i = 0; counts->classes && i < share.count; i++) {
        const uint32_t label = counts->classes[row_set_at(&share, i)];
        if (counts->rows[label]++ == 0)
            counts->held[counts->held_count++] = label;
    }
}

static void write_workers(FILE *stream, struct class_counts *counts, uint32_t first_worker) {
    fputs("worker,class,rows\n", stream);
    for (uint32_t worker = 0; worker < counts->partition->workers; worker++) {
        count_classes(counts, worker);
        qsort(counts->held, counts->held_count, sizeof *counts->held, compare_u32);
        for (const uint32_t *label = counts->held; label < counts->held + counts->held_count; label++)
            fprintf(stream, "%u,%u,%" PRIu64 "\n", first_worker + worker, *label, counts->rows[*label]);
        if (!counts->classes)
            fprintf(stream, "%u,,%" PRIu64 "\n", first_worker + worker,
                    partition_rows(counts->partition, worker).count);
    }
}

static void distribution_add(struct distribution *distribution, uint64_t rows, struct arena *arena) {
    distribution->workers = arena_grow(arena, distribution->workers, &distribution->capacity, rows + 1,
                                       sizeof *distribution->workers);
    distribution->workers[rows]++;
    distribution->holders++;
}

/* A percentile that falls between two workers is the lower one's count. */
static void write_distribution(FILE *stream, const struct distribution *distribution, uint64_t workers,
                               const char *label) {
    uint64_t rows = 0, with_no_more = workers - distribution->holders;
    for (uint64_t percentile = 0; distribution->holders > 0 && percentile <= 100; percentile++) {
        while (with_no_more <= percentile * (workers - 1) / 100)
            with_no_more += distribution->workers[++rows];
        fprintf(stream, "%" PRIu64 ",%s,%" PRIu64 "\n", percentile, label, rows);
    }
}

static void write_percentiles(FILE *stream, struct class_counts *counts, uint64_t classes,
                              struct arena *arena) {
    const uint32_t workers = counts->partition->workers;
    struct distribution total = {0}, *by_class = arena_alloc(arena, classes, sizeof *by_class);
    for (uint32_t worker = 0; worker < workers; worker++) {
        count_classes(counts, worker);
        for (const uint32_t *label = counts->held; label < counts->held + counts->held_count; label++)
            distribution_add(&by_class[*label], counts->rows[*label], arena);
        distribution_add(&total, partition_rows(counts->partition, worker).count, arena);
    }
    fputs("percentile,class,rows\n", stream);
    write_distribution(stream, &total, workers, "");
    for (uint64_t label = 0; label < classes; label++)
        write_distribution(stream, &by_class[label], workers, arena_printf(arena, "%" PRIu64, label));
}

bool worker_rows_write(const struct job *job, struct run_folder *folder, struct error *error) {
    if (job->partition.workers < 2 || job->partition.type == PARTITION_FULL)
        return folder_remove(folder, WORKER_ROWS_FILE, error);
    struct output_file file;
    if (!output_open_at(&file, folder_file(folder, WORKER_ROWS_FILE), true, error))
        return false;
    struct arena arena = {0};
    struct class_counts counts = {.partition = &job->partition, .classes = read_classes(job, &arena)};
    const uint64_t classes = counts.classes ? job->dataset.row_format.outputs : 0;
    counts.rows = arena_alloc(&arena, classes, sizeof *counts.rows);
    counts.held = arena_alloc(&arena, classes, sizeof *counts.held);
    if (job->partition.workers <= MAX_LISTED_WORKERS)
        write_workers(file.stream, &counts, job->built_in_role->first);
    else
        write_percentiles(file.stream, &counts, classes, &arena);
    arena_free(&arena);
    return output_close(&file, error);
}
