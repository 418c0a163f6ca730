/* Reports on any mixture of runs and sweeps, from their folders. */
#include "core/sweep/sweep.h"

#include "core/base/log.h"
#include "core/report/report.h"
#include "core/store/folder.h"
#include "core/sweep/folder.h"
#include "core/sweep/results.h"

struct run_list {
    struct report_run *runs;
    uint64_t count, capacity;
};

static bool is_sweep(struct arena *arena, const char *folder) {
    return path_exists(arena_printf(arena, "%s/" SWEEP_RECORD, folder));
}

static bool read_sweep(struct arena *arena, const char *folder, struct ranking *ranking,
                       struct error *error) {
    struct sweep_plan *plan = arena_alloc(arena, 1, sizeof *plan);
    if (!sweep_folder_read(arena, folder, plan, error))
        return false;
    struct outcome *outcomes = arena_alloc(arena, plan_runs(plan), sizeof *outcomes);
    for (size_t run = 0; run < plan_runs(plan); run++)
        outcomes[run] = outcome_read(arena, plan, folder, run);
    *ranking = ranking_make(arena, plan, folder, outcomes);
    return true;
}

static void add_run(struct arena *arena, struct run_list *list, const char *folder, const char *label) {
    list->runs = arena_grow(arena, list->runs, &list->capacity, list->count + 1, sizeof *list->runs);
    list->runs[list->count++] = (struct report_run){.folder = folder, .label = label};
}

static bool write_comparison(struct arena *arena, const char *const *folders, size_t count, const char *path,
                             struct error *error) {
    struct run_list list = {0};
    for (size_t i = 0; i < count; i++) {
        if (!is_sweep(arena, folders[i])) {
            add_run(arena, &list, folders[i], NULL);
            continue;
        }
        struct ranking ranking;
        if (!read_sweep(arena, folders[i], &ranking, error))
            return false;
        for (size_t rank = 0; rank < ranking.plan->count; rank++) {
            const struct aggregate *aggregate = &ranking.aggregates[rank];
            if (aggregate->is_best && aggregate->has_median)
                add_run(arena, &list, ranking_median_folder(arena, &ranking, aggregate),
                        arena_printf(arena, "%s: %s", ranking.plan->name, aggregate->combination->label));
        }
    }
    return report_write_in_full(list.runs, list.count, path, error);
}

bool report_on_folders(const char *const *folders, size_t count, const char *path, struct error *error) {
    struct arena arena = {0};
    const char *destination = path         ? path
                              : count == 1 ? arena_printf(&arena, "%s/" REPORT_FILE, folders[0])
                                           : REPORT_FILE;
    struct ranking ranking;
    const bool written =
        count == 1 && is_sweep(&arena, folders[0])
            ? read_sweep(&arena, folders[0], &ranking, error) && sweep_report_write(&ranking, path, error)
            : write_comparison(&arena, folders, count, destination, error);
    if (written)
        log_note("wrote %s", destination);
    arena_free(&arena);
    return written;
}
