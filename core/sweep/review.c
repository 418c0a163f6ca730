/* Telling sweeps from runs, and reading a sweep back from its folder. */
#include "core/sweep/review.h"

#include "core/base/log.h"
#include "core/report/report.h"
#include "core/store/folder.h"
#include "core/sweep/folder.h"
#include "core/sweep/publish.h"

typedef struct {
    const char **folders, **labels;
    uint64_t count, folders_capacity, labels_capacity;
} run_list;

static bool is_sweep(arena *memory, const char *folder) {
    return path_exists(arena_format(memory, "%s/" SWEEP_RECORD, folder));
}

static bool read_sweep(arena *memory, const char *folder, ranking *results, failure *error) {
    sweep_plan *plan = arena_take(memory, 1, sizeof *plan);
    if (!sweep_folder_read(memory, folder, plan, error))
        return false;
    outcome *outcomes = arena_take(memory, plan_runs(plan), sizeof *outcomes);
    for (size_t run = 0; run < plan_runs(plan); run++)
        outcomes[run] = outcome_read(memory, plan, folder, run);
    *results = ranking_make(memory, plan, folder, outcomes);
    return true;
}

static void add_run(arena *memory, run_list *list, const char *folder, const char *label) {
    list->folders =
        arena_grow(memory, list->folders, &list->folders_capacity, list->count + 1, sizeof folder);
    list->labels = arena_grow(memory, list->labels, &list->labels_capacity, list->count + 1, sizeof label);
    list->folders[list->count] = folder;
    list->labels[list->count++] = label;
}

static bool add_sweep(arena *memory, run_list *list, const char *folder, failure *error) {
    ranking results;
    if (!read_sweep(memory, folder, &results, error))
        return false;
    for (size_t i = 0; i < results.plan->count; i++) {
        const standing *entry = &results.standings[i];
        if (entry->is_best && entry->has_median)
            add_run(memory, list, ranking_median_folder(memory, &results, entry),
                    arena_format(memory, "%s: %s", results.plan->name, entry->of->label));
    }
    return true;
}

static bool write_report(arena *memory, const char *const *folders, size_t count, const char *path,
                         bool in_place, failure *error) {
    ranking results;
    if (count == 1 && is_sweep(memory, folders[0]))
        return read_sweep(memory, folders[0], &results, error) &&
               publish_report(&results, in_place ? NULL : path, error);
    run_list list = {0};
    for (size_t i = 0; i < count; i++)
        if (!is_sweep(memory, folders[i]))
            add_run(memory, &list, folders[i], NULL);
        else if (!add_sweep(memory, &list, folders[i], error))
            return false;
    return report_write_in_full(list.folders, list.labels, list.count, path, error);
}

bool review_folders(const char *const *folders, size_t count, const char *path, failure *error) {
    arena memory = {0};
    const char *place = path         ? path
                        : count == 1 ? arena_format(&memory, "%s/" REPORT_FILE, folders[0])
                                     : REPORT_FILE;
    const bool written = write_report(&memory, folders, count, place, !path, error);
    if (written)
        log_note("wrote %s", place);
    arena_free(&memory);
    return written;
}
