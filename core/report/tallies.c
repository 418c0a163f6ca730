/* Filling in the tables of roles, queues and metrics. */
#include "core/report/tallies.h"

#include "core/report/table.h"
#include "core/report/text.h"

static void add_role(struct table *grid, const struct role_summary *role) {
    struct arena *arena = grid->arena;
    const char *first = text_count(arena, role->first_worker);
    const char *last = text_count(arena, role->first_worker + role->count - 1);
    table_text(grid, "role", role->name);
    table_number(grid, "count", text_count(arena, role->count));
    table_number(grid, "workers",
                 first && last && role->count > 1 ? arena_printf(arena, "%s to %s", first, last) : first);
    table_number(grid, "steps", text_count(arena, role->steps));
    table_number(grid, "waiting", text_percent(arena, role->waiting_share));
    table_end_row(grid);
}

static void add_queue(struct table *grid, const struct queue_summary *queue) {
    struct arena *arena = grid->arena;
    table_text(grid, "queue", queue->name);
    table_number(grid, "records put", text_count(arena, queue->put));
    table_number(grid, "taken", text_count(arena, queue->taken));
    table_number(grid, "dropped", text_count(arena, queue->dropped));
    table_number(grid, "share dropped", text_percent(arena, queue->dropped / queue->put));
    table_number(grid, "left", text_count(arena, queue->left));
    table_end_row(grid);
}

static void add_metric(struct table *grid, const struct metric_summary *metric) {
    struct arena *arena = grid->arena;
    table_text(grid, "metric", metric->name);
    table_number(grid, "values reported", text_count(arena, metric->count));
    table_number(grid, "mean", text_number(arena, metric->mean));
    table_number(grid, "last", text_number(arena, metric->last));
    table_end_row(grid);
}

static void write_table(struct page *out, const struct table *grid, size_t count, const char *noun) {
    if (count > 0)
        table_write_html(out->stream, grid);
    if (count > grid->rows)
        page_note(out, "The first %zu of %s; summary.json has them all.", grid->rows,
                  text_amount(&out->arena, (double)count, noun));
}

void tallies_write(struct page *out, const struct run_summary *run, size_t limit) {
    struct table roles = {.arena = &out->arena}, queues = roles, metrics = roles;
    for (size_t i = 0; i < run->role_count && i < limit; i++)
        add_role(&roles, &run->roles[i]);
    for (size_t i = 0; i < run->queue_count && i < limit; i++)
        add_queue(&queues, &run->queues[i]);
    for (size_t i = 0; i < run->metric_count && i < limit; i++)
        add_metric(&metrics, &run->metrics[i]);
    write_table(out, &roles, run->role_count, "role");
    write_table(out, &queues, run->queue_count, "queue");
    write_table(out, &metrics, run->metric_count, "metric");
}
