/* Laying out a run's details. */
#include "core/report/details.h"

#include "core/report/axis.h"
#include "core/report/lines.h"
#include "core/report/staleness.h"
#include "core/report/subjects.h"
#include "core/report/tallies.h"
#include "core/report/text.h"
#include "core/report/timeline.h"

#include <math.h>

enum {
    COMPARED_SERVERS = 3, /* of one run */
    WORKER_ROWS = 32
};

static double push_count(const struct server_summary *server) {
    return server->accepted + server->rejected + server->invalid;
}

static void write_server(struct page *page, const struct run_summary *run,
                         const struct server_summary *server, struct curve loss) {
    struct arena *arena = &page->arena;
    const char *heading = arena_printf(arena, "Server %s", server->name);
    markup_element(page->stream, "h2", heading, LABEL_BYTES);
    markup_element(page->stream, "p", arena_printf(arena, "policy %s", server->policy), MESSAGE_BYTES);
    fputs("<dl>", page->stream);
    page_tile(page, "version saved", text_count(arena, server->version));
    page_tile(page, "pushes accepted", text_count(arena, server->accepted));
    page_tile(page, "pushes rejected", text_count(arena, server->rejected));
    page_tile(page, "pushes invalid", server->invalid > 0 ? text_count(arena, server->invalid) : NULL);
    page_tile(page, "pulls", text_count(arena, server->renewed_pulls + server->unchanged_pulls));
    page_tile(page, "mean staleness", text_number(arena, server->staleness));
    page_tile(page, "weight norm", text_number(arena, server->weight_norm));
    fputs("</dl>\n", page->stream);
    if (push_count(server) == 0) {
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
    histogram_write(page, server, 146);
    write_workers(page, server, run->server_count > 2 ? WORKER_ROWS / 2 : WORKER_ROWS);
}

bool run_details_write(struct page *page, const struct report_run *run, const struct curve *losses,
                       struct error *error) {
    const struct run_summary *summary = &run->summary;
    if (summary->role_count > 0) {
        markup_element(page->stream, "h2", summary->queue_count ? "Roles and queues" : "Roles", LABEL_BYTES);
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
    fputs("<h2>Timeline</h2>", page->stream);
    timeline_legend(page, summary->role_count == 0, summary->role_count > 0);
    return timeline_write(page, run->folder, summary, TIMELINE_WORKERS, 36, error);
}

static size_t compared_servers(const struct run_summary *run) {
    return run->server_count < COMPARED_SERVERS ? run->server_count : COMPARED_SERVERS;
}

static void write_server_line(struct page *page, const struct server_summary *server) {
    page_note(page, "Server %.100s: policy %.100s, %s%s", server->name, server->policy,
              push_count(server) > 0 ? text_percent(&page->arena, server->accepted / push_count(server))
                                     : "no pushes",
              push_count(server) > 0 ? " of pushes accepted" : "");
}

static void write_tables(struct page *page, const struct run_summary *run) {
    fprintf(page->stream, "<details><summary>%s</summary>",
            run->role_count > 0 ? "Tables of roles, queues and workers" : "Table of workers");
    write_statistics(page, run, 8);
    for (size_t i = 0; i < compared_servers(run); i++) {
        if (run->named_servers && run->servers[i].per_worker_count > 0)
            page_note(page, "Workers that push to %.100s:", run->servers[i].name);
        write_workers(page, &run->servers[i], 16);
    }
    fputs("</details>\n", page->stream);
}

static bool write_compared_run(struct page *page, const struct report_run *run, struct error *error) {
    const struct run_summary *summary = &run->summary;
    markup_element(page->stream, "h3", run->label, LABEL_BYTES);
    fputs("<div class=pair><div>", page->stream);
    if (!timeline_write(page, run->folder, summary, 8, 24, error))
        return false;
    for (size_t i = 0; i < compared_servers(summary); i++) {
        fputs("</div><div>", page->stream);
        if (summary->named_servers)
            write_server_line(page, &summary->servers[i]);
        if (!summary->named_servers || push_count(&summary->servers[i]) > 0)
            histogram_write(page, &summary->servers[i], 146);
    }
    fputs("</div></div>", page->stream);
    if (summary->server_count > COMPARED_SERVERS)
        page_note(page, "The first %d of %zu servers.", COMPARED_SERVERS, summary->server_count);
    write_tables(page, summary);
    return true;
}

bool comparison_details_write(struct page *page, const struct run_set *set, struct error *error) {
    size_t count = 0, with_roles = 0;
    for (size_t servers = 0; count < set->count; count++) {
        servers += compared_servers(&set->runs[count].summary);
        if (servers > DETAILED_SERVERS)
            break;
        with_roles += set->runs[count].summary.role_count > 0;
    }
    fputs("<h2>Timelines and staleness</h2>", page->stream);
    timeline_legend(page, with_roles<count, with_roles> 0);
    if (set->count > count)
        page_note(page, "The first %zu only. Each run's folder has a report of its own.", count);
    for (size_t i = 0; i < count; i++)
        if (!write_compared_run(page, &set->runs[i], error))
            return false;
    return true;
}
