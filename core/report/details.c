/* Writes what a page shows of each run after the curves: roles, queues, servers, workers and the timeline. */
#include "core/report/sections.h"

#include "core/report/chart.h"
#include "core/report/table.h"
#include "core/report/text.h"

#include <math.h>
#include <stdlib.h>

enum {
    COMPARED_SERVERS = 3,  /* the most servers of one run that a comparison shows */
    DETAILED_SERVERS = 14, /* the most servers of all runs together that a comparison shows */
    WORKER_ROWS = 32
};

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

/* Writes the tables of roles, queues and the workers' metrics, each with at most `limit` rows. */
static void write_statistics(struct page *page, const struct run_summary *run, size_t limit) {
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

/* A worker with no staleness to show counts as the stalest. */
static int stalest_first(const void *left, const void *right) {
    const struct worker_summary *a = left, *b = right;
    const double first = isnan(a->mean) ? INFINITY : a->mean, second = isnan(b->mean) ? INFINITY : b->mean;
    if (first != second)
        return first > second ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static void add_worker(struct table *table, const char *title, const struct worker_summary *worker) {
    struct arena *arena = table->arena;
    table_number(table, title, arena_printf(arena, "%zu", worker->index));
    table_text(table, "role", worker->role);
    table_number(table, "steps", text_count(arena, worker->steps));
    table_number(table, "accepted pushes", text_count(arena, worker->accepted));
    table_number(table, "rejected", text_count(arena, worker->rejected));
    table_number(table, "invalid", worker->invalid > 0 ? text_count(arena, worker->invalid) : NULL);
    table_number(table, "mean staleness", text_number(arena, worker->mean));
    table_number(table, "median", text_number(arena, worker->median));
    table_number(table, "max", text_count(arena, worker->max));
    table_number(table, "waiting", text_percent(arena, worker->waiting_share));
    table_end_row(table);
}

static void write_percentiles(struct page *page, const struct worker_summary *percentiles) {
    static const size_t shown[] = {0, 1, 10, 25, 50, 75, 90, 99, 100};
    struct table table = {.arena = &page->arena};
    for (size_t i = 0; i < sizeof shown / sizeof *shown; i++)
        add_worker(&table, "percentile of the workers", &percentiles[shown[i]]);
    table_write_html(page->stream, &table);
    page_note(page, "Each column has percentiles of its own, so a row is not one worker.");
}

/* With over `limit` workers, lists only the stalest and the freshest of those that took part. */
static void write_workers(struct page *page, const struct server_summary *server, size_t limit) {
    if (server->percentiles)
        write_percentiles(page, server->percentiles);
    const size_t all = server->per_worker_count;
    struct worker_summary *workers = arena_alloc(&page->arena, all, sizeof *workers);
    size_t count = 0;
    for (size_t i = 0; i < all; i++)
        if (all <= limit || server->per_worker[i].steps != 0)
            workers[count++] = server->per_worker[i];
    if (count < all)
        page_note(page, "%s of the %s pushed no step, and are not listed.",
                  text_count(&page->arena, (double)(all - count)),
                  text_amount(&page->arena, (double)all, "worker"));
    if (count == 0)
        return;
    if (count > limit)
        qsort(workers, count, sizeof *workers, stalest_first);
    struct table table = {.arena = &page->arena};
    for (size_t i = 0; i < count; i++)
        if (count <= limit || i < limit / 2 || i >= count - limit / 2)
            add_worker(&table, "worker", &workers[i]);
    table_write_html(page->stream, &table);
    if (count > limit)
        page_note(page, "The %zu stalest and the %zu freshest of %s; summary.json has them all.", limit / 2,
                  limit / 2, text_amount(&page->arena, (double)count, "worker"));
}

static void write_server(struct page *page, const struct run_summary *run,
                         const struct server_summary *server, struct curve loss) {
    struct arena *arena = &page->arena;
    const char *heading = arena_printf(arena, "Server %s", server->name);
    page_element(page, "h2", heading, LABEL_BYTES);
    page_element(page, "p", arena_printf(arena, "policy %s", server->policy), MESSAGE_BYTES);
    fputs("<dl>", page->stream);
    page_tile(page, run->unfinished ? "version" : "version saved", text_count(arena, server->version));
    page_tile(page, "pushes accepted", text_count(arena, server->accepted));
    page_tile(page, "pushes rejected", text_count(arena, server->rejected));
    page_tile(page, "pushes invalid", server->invalid > 0 ? text_count(arena, server->invalid) : NULL);
    page_tile(page, "pulls", text_count(arena, server->renewed_pulls + server->unchanged_pulls));
    page_tile(page, "mean staleness", text_number(arena, server->staleness));
    page_tile(page, "weight norm", text_number(arena, server->weight_norm));
    fputs("</dl>\n", page->stream);
    if (server->pushes == 0) {
        page_note(page, "Nothing was pushed to this server.");
        return;
    }
    lines_write(page, &(struct line_charts){
                          .heading = arena_printf(arena, "Loss of server %s", server->name),
                          .y_title = "loss",
                          .time_title = arena_printf(arena, "%s (s)", clock_name(run->virtual_time, 1)),
                          .y_flags = AXIS_MAY_BE_LOG,
                          .target = NAN,
                          .series = &(struct line_series){NULL, loss, run->diverged},
                          .count = 1,
                          .no_heading = true});
    page->subject = heading;
    histogram_write(page, server, 146);
    page->subject = NULL;
    write_workers(page, server, run->server_count > 2 ? WORKER_ROWS / 2 : WORKER_ROWS);
}

void run_details_write(struct page *page, const struct report_run *run, const struct curve *losses) {
    const struct run_summary *summary = &run->summary;
    if (summary->config_only)
        return;
    if (summary->role_count > 0) {
        page_element(page, "h2", summary->queue_count ? "Roles and queues" : "Roles", LABEL_BYTES);
        write_statistics(page, summary, WORKER_ROWS);
    } else if (summary->metric_count > 0) {
        fputs("<h2>Metrics</h2>", page->stream);
        write_statistics(page, summary, WORKER_ROWS);
    }
    if (!summary->named_servers) {
        fputs("<h2>Staleness and workers</h2>", page->stream);
        histogram_write(page, summary->servers, 180);
        write_workers(page, summary->servers, WORKER_ROWS);
    }
    for (size_t i = 0; summary->named_servers && i < summary->server_count && i < SHOWN_SERVERS; i++)
        write_server(page, summary, &summary->servers[i], losses[i]);
    if (summary->server_count > SHOWN_SERVERS)
        page_note(page, "The first %d of %zu servers; summary.json has them all.", SHOWN_SERVERS,
                  summary->server_count);
    worker_rows_draw(page, run->folder, summary);
    fputs("<h2>Timeline</h2>", page->stream);
    timeline_legend(page, summary->role_count == 0, summary->role_count > 0);
    timeline_write(page, run->folder, summary, TIMELINE_WORKERS, 36);
    processes_draw(page, run->folder, summary);
}

static size_t compared_servers(const struct run_summary *run) {
    return run->server_count < COMPARED_SERVERS ? run->server_count : COMPARED_SERVERS;
}

static void write_tables(struct page *page, const struct run_summary *run) {
    fprintf(page->stream, "<details><summary>%s</summary>",
            run->role_count > 0 ? "Tables of roles, queues and workers" : "Table of workers");
    write_statistics(page, run, 8);
    for (size_t i = 0; i < compared_servers(run); i++) {
        if (run->named_servers && (run->servers[i].per_worker_count > 0 || run->servers[i].percentiles))
            page_note(page, "Workers that push to %.100s:", run->servers[i].name);
        write_workers(page, &run->servers[i], 16);
    }
    fputs("</details>\n", page->stream);
}

static void write_compared_run(struct page *page, const struct report_run *run) {
    const struct run_summary *summary = &run->summary;
    if (summary->config_only)
        return;
    page_element(page, "h3", run->label, LABEL_BYTES);
    fputs("<div class=pair><div>", page->stream);
    page->subject = run->label;
    timeline_write(page, run->folder, summary, 8, 24);
    for (size_t i = 0; i < compared_servers(summary); i++) {
        fputs("</div><div>", page->stream);
        const struct server_summary *server = &summary->servers[i];
        const bool pushed = server->pushes > 0;
        if (summary->named_servers)
            page_note(page, "Server %.100s: policy %.100s, %s%s", server->name, server->policy,
                      pushed ? text_percent(&page->arena, server->accepted / server->pushes) : "no pushes",
                      pushed ? " of pushes accepted" : "");
        if (summary->named_servers)
            page->subject = arena_printf(&page->arena, "%s, server %s", run->label, server->name);
        if (!summary->named_servers || pushed)
            histogram_write(page, server, 146);
    }
    page->subject = NULL;
    fputs("</div></div>", page->stream);
    if (summary->server_count > COMPARED_SERVERS)
        page_note(page, "The first %d of %zu servers.", COMPARED_SERVERS, summary->server_count);
    write_tables(page, summary);
}

void comparison_details_write(struct page *page, const struct run_set *set) {
    size_t count = 0, with_roles = 0;
    for (size_t servers = 0; count < set->count; count++) {
        servers += compared_servers(&set->runs[count].summary);
        if (servers > DETAILED_SERVERS)
            break;
        with_roles += set->runs[count].summary.role_count > 0;
    }
    fputs("<h2>Timelines and staleness</h2>", page->stream);
    timeline_legend(page, with_roles != count, with_roles != 0);
    if (set->count > count)
        page_note(page, "The first %zu only. Each run's folder has a report of its own.", count);
    for (size_t i = 0; i < count; i++)
        write_compared_run(page, &set->runs[i]);
}
