/* Gathering names from several runs, each once. */
#include "core/report/subjects.h"

#include <string.h>

static void add_name(struct name_list *list, const char *name, size_t limit) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->names[i], name) == 0)
            return;
    if (list->count < limit && list->count < SHOWN_METRICS)
        list->names[list->count++] = name;
    else
        list->truncated = true;
}

struct name_list metrics_to_plot(const struct run_set *set, size_t limit) {
    struct name_list list = {0};
    if (set->target_metric)
        add_name(&list, set->target_metric, limit);
    for (const struct report_run *run = set->runs; run < set->runs + set->count; run++)
        for (size_t i = 0; i < run->summary.metric_count; i++)
            if (run->summary.metrics[i].count > 0)
                add_name(&list, run->summary.metrics[i].name, limit);
    return list;
}

struct name_list servers_to_plot(const struct run_set *set, size_t limit) {
    struct name_list list = {0};
    for (const struct report_run *run = set->runs; run < set->runs + set->count; run++)
        for (size_t i = 0; run->summary.named_servers && i < run->summary.server_count; i++)
            add_name(&list, run->summary.servers[i].name, limit);
    return list;
}
