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

static double pushes_of(const struct server_summary *server) {
    return server->accepted + server->rejected + server->invalid;
}

static void write_server(struct page *out, const struct run_summary *run, const struct server_summary *server,
                         struct curve loss) {
    struct arena *arena = &out->arena;
    const char *heading = arena_printf(arena, "Server %s", server->name);
    markup_element(out->stream, "h2", heading, LABEL_BYTES);
    markup_element(out->stream, "p", arena_printf(arena, "policy %s", server->policy), MESSAGE_BYTES);
    fputs("<dl>", out->stream);
    page_figure(out, "version saved", text_count(arena, server->version));
    page_figure(out, "pushes accepted", text_count(arena, server->accepted));
    page_figure(out, "pushes rejected", text_count(arena, server->rejected));
    page_figure(out, "pushes invalid", server->invalid > 0 ? text_count(arena, server->invalid) : NULL);
    page_figure(out, "pulls", text_count(arena, server->renewed_pulls + server->unchanged_pulls));
    page_figure(out, "mean staleness", text_number(arena, server->staleness));
    page_figure(out, "weight norm", text_number(arena, server->weight_norm));
    fputs("</dl>\n", out->stream);
    if (pushes_of(server) == 0) {
        page_note(out, "Nothing was pushed to this server.");
        return;
    }
    lines_write(out, &(struct line_charts){
                         .heading = arena_printf(arena, "Loss of server %s", server->name),
                         .y_title = "loss",
                         .time_title = arena_printf(arena, "%s (s)", clock_name(run->virtual_time, 1)),
                         .y_flags = AXIS_MAY_BE_LOG,
                         .target = NAN,
                         .series = &(struct line_series){NULL, loss, run->diverged},
                         .count = 1,
                         .bare = true});
    histogram_write(out, server, 146);
    workers_write(out, server, run->server_count > 2 ? WORKER_ROWS / 2 : WORKER_ROWS);
}

bool details_of_one(struct page *out, const struct shown_run *run, const struct curve *losses,
                    struct error *error) {
    const struct run_summary *summary = &run->summary;
    if (summary->role_count > 0) {
        markup_element(out->stream, "h2", summary->queue_count ? "Roles and queues" : "Roles", LABEL_BYTES);
        tallies_write(out, summary, WORKER_ROWS);
    }
    if (!summary->named) {
        fputs("<h2>Staleness and workers</h2>", out->stream);
        histogram_write(out, summary->servers, 180);
        workers_write(out, summary->servers, WORKER_ROWS);
    }
    for (size_t i = 0; summary->named && i < summary->server_count && i < SHOWN_SERVERS; i++)
        write_server(out, summary, &summary->servers[i], losses[i]);
    if (summary->server_count > SHOWN_SERVERS)
        page_note(out, "The first %d of %zu servers; summary.json has them all.", SHOWN_SERVERS,
                  summary->server_count);
    fputs("<h2>Timeline</h2>", out->stream);
    timeline_legend(out, summary->role_count == 0, summary->role_count > 0);
    return timeline_write(out, run->folder, summary, TIMELINE_WORKERS, 36, error);
}

static size_t compared_servers(const struct run_summary *run) {
    return run->server_count < COMPARED_SERVERS ? run->server_count : COMPARED_SERVERS;
}

static void write_server_line(struct page *out, const struct server_summary *server) {
    page_note(out, "Server %.100s: policy %.100s, %s%s", server->name, server->policy,
              pushes_of(server) > 0 ? text_percent(&out->arena, server->accepted / pushes_of(server))
                                    : "no pushes",
              pushes_of(server) > 0 ? " of pushes accepted" : "");
}

static void write_tables(struct page *out, const struct run_summary *run) {
    fprintf(out->stream, "<details><summary>%s</summary>",
            run->role_count > 0 ? "Tables of roles, queues and workers" : "Table of workers");
    tallies_write(out, run, 8);
    for (size_t i = 0; i < compared_servers(run); i++) {
        if (run->named && run->servers[i].per_worker_count > 0)
            page_note(out, "Workers that push to %.100s:", run->servers[i].name);
        workers_write(out, &run->servers[i], 16);
    }
    fputs("</details>\n", out->stream);
}

static bool write_one_of_many(struct page *out, const struct shown_run *run, struct error *error) {
    const struct run_summary *summary = &run->summary;
    markup_element(out->stream, "h3", run->label, LABEL_BYTES);
    fputs("<div class=pair><div>", out->stream);
    if (!timeline_write(out, run->folder, summary, 8, 24, error))
        return false;
    for (size_t i = 0; i < compared_servers(summary); i++) {
        fputs("</div><div>", out->stream);
        if (summary->named)
            write_server_line(out, &summary->servers[i]);
        if (!summary->named || pushes_of(&summary->servers[i]) > 0)
            histogram_write(out, &summary->servers[i], 146);
    }
    fputs("</div></div>", out->stream);
    if (summary->server_count > COMPARED_SERVERS)
        page_note(out, "The first %d of %zu servers.", COMPARED_SERVERS, summary->server_count);
    write_tables(out, summary);
    return true;
}

bool details_of_many(struct page *out, const struct run_set *set, struct error *error) {
    size_t count = 0, with_roles = 0;
    for (size_t servers = 0; count < set->count; count++) {
        servers += compared_servers(&set->runs[count].summary);
        if (servers > DETAILED_SERVERS)
            break;
        with_roles += set->runs[count].summary.role_count > 0;
    }
    fputs("<h2>Timelines and staleness</h2>", out->stream);
    timeline_legend(out, with_roles<count, with_roles> 0);
    if (set->count > count)
        page_note(out, "The first %zu only. Each run's folder has a report of its own.", count);
    for (size_t i = 0; i < count; i++)
        if (!write_one_of_many(out, &set->runs[i], error))
            return false;
    return true;
}
