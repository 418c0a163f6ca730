/* Gathering names from several runs, each once. */
#include "core/report/subjects.h"

#include <string.h>

static void offer(struct name_list *list, const char *name, size_t most) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->names[i], name) == 0)
            return;
    if (list->count < most && list->count < SHOWN_METRICS)
        list->names[list->count++] = name;
    else
        list->more = true;
}

struct name_list subjects_metrics(const struct run_set *set, size_t most) {
    struct name_list list = {0};
    if (set->target_metric)
        offer(&list, set->target_metric, most);
    for (const struct shown_run *run = set->runs; run < set->runs + set->count; run++)
        for (size_t i = 0; i < run->summary.metric_count; i++)
            if (run->summary.metrics[i].count > 0)
                offer(&list, run->summary.metrics[i].name, most);
    return list;
}

struct name_list subjects_servers(const struct run_set *set, size_t most) {
    struct name_list list = {0};
    for (const struct shown_run *run = set->runs; run < set->runs + set->count; run++)
        for (size_t i = 0; run->summary.named && i < run->summary.server_count; i++)
            offer(&list, run->summary.servers[i].name, most);
    return list;
}
