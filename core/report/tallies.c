/* Filling in the tables of roles, queues and metrics. */
#include "core/report/tallies.h"

#include "core/report/table.h"
#include "core/report/text.h"

static void add_role(struct table *table, const struct role_summary *role) {
    struct arena *arena = table->arena;
    const char *first = text_count(arena, role->first_worker);
    const char *last = text_count(arena, role->first_worker + role->count - 1);
    table_text(table, "role", role->name);
    table_number(table, "count", text_count(arena, role->count));
    table_number(table, "workers",
                 first && last && role->count > 1 ? arena_printf(arena, "%s to %s", first, last) : first);
    table_number(table, "steps", text_count(arena, role->steps));
    table_number(table, "waiting", text_percent(arena, role->waiting_share));
    table_end_row(table);
}

static void add_queue(struct table *table, const struct queue_summary *queue) {
    struct arena *arena = table->arena;
    table_text(table, "queue", queue->name);
    table_number(table, "records put", text_count(arena, queue->put));
    table_number(table, "taken", text_count(arena, queue->taken));
    table_number(table, "dropped", text_count(arena, queue->dropped));
    table_number(table, "share dropped", text_percent(arena, queue->dropped / queue->put));
    table_number(table, "left", text_count(arena, queue->left));
    table_end_row(table);
}

static void add_metric(struct table *table, const struct metric_summary *metric) {
    struct arena *arena = table->arena;
    table_text(table, "metric", metric->name);
    table_number(table, "values reported", text_count(arena, metric->count));
    table_number(table, "mean", text_number(arena, metric->mean));
    table_number(table, "last", text_number(arena, metric->last));
    table_end_row(table);
}

static void write_table(struct page *page, const struct table *table, size_t count, const char *noun) {
    if (count > 0)
        table_write_html(page->stream, table);
    if (count > table->rows)
        page_note(page, "The first %zu of %s; summary.json has them all.", table->rows,
                  text_amount(&page->arena, (double)count, noun));
}

void write_statistics(struct page *page, const struct run_summary *run, size_t limit) {
    struct table roles = {.arena = &page->arena}, queues = roles, metrics = roles;
    for (size_t i = 0; i < run->role_count && i < limit; i++)
        add_role(&roles, &run->roles[i]);
    for (size_t i = 0; i < run->queue_count && i < limit; i++)
        add_queue(&queues, &run->queues[i]);
    for (size_t i = 0; i < run->metric_count && i < limit; i++)
        add_metric(&metrics, &run->metrics[i]);
    write_table(page, &roles, run->role_count, "role");
    write_table(page, &queues, run->queue_count, "queue");
    write_table(page, &metrics, run->metric_count, "metric");
}
