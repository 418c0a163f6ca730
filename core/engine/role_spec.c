/* A job's roles and queues: who there is, and what each opens. */
#include "core/engine/specs.h"

#include "core/base/log.h"
#include "core/engine/agent.h"

#include <inttypes.h>
#include <string.h>

static void give_seats(struct role_spec *role, struct server_spec *spec) {
    role->first_seat[spec->index] = spec->pushers;
    spec->pushers += role->count;
}

/* `named` is the role's `server`, or NULL. */
static bool seat_built_in(struct job *work, struct role_spec *role, const sspfw_value *named,
                          struct error *error) {
    struct server_spec *spec = work->server_count == 1 && !named ? work->servers : NULL;
    for (uint32_t i = 0; i < work->server_count; i++)
        if (strcmp(work->servers[i].name, named ? named->text : "model") == 0)
            spec = &work->servers[i];
    if (!spec && named)
        return refuse_at(error, named, "there is no server `%s`", named->text);
    if (!spec)
        return refuse_at(error, setting(&work->set, "servers"),
                         "the built-in worker trains one server, and there are several: name one `model`, or "
                         "give `roles`, each with a `worker` plugin or a `server`");
    work->built_in = role;
    work->main = spec;
    role->overlap = spec->overlap;
    spec->users = role->count;
    give_seats(role, spec);
    return true;
}

static void read_queues(struct job *work) {
    const sspfw_value *queues = setting(&work->set, "queues");
    work->queue_count = queues ? (uint32_t)queues->count : 0;
    work->queues = arena_alloc(&work->arena, work->queue_count, sizeof(struct queue_spec));
    for (uint32_t i = 0; queues && i < work->queue_count; i++) {
        const sspfw_value *section = queues->items[i];
        work->queues[i] =
            (struct queue_spec){.name = section->name,
                                .section = section,
                                .capacity = (uint64_t)section_value(section, "capacity")->integer,
                                .drops_oldest = section_value(section, "when_full")->integer};
    }
}

bool roles_read(struct job *work, struct error *error) {
    const sspfw_value *roles = setting(&work->set, "roles");
    work->role_count = roles ? (uint32_t)roles->count : 1;
    work->roles = arena_alloc(&work->arena, work->role_count, sizeof(struct role_spec));
    read_queues(work);
    for (uint32_t i = 0, first = 0; i < work->role_count; first += work->roles[i++].count) {
        const sspfw_value *section = roles ? roles->items[i] : NULL;
        struct role_spec *role = &work->roles[i];
        *role =
            (struct role_spec){.first = first,
                               .count = (uint32_t)section_number(section, "count", work->set.workers),
                               .first_seat = arena_alloc(&work->arena, work->server_count, sizeof(uint32_t)),
                               .name = section ? section->name : "worker",
                               .section = section_value(section, "worker")};
        for (uint32_t server = 0; server < work->server_count; server++)
            role->first_seat[server] = NONE;
        if (role->section)
            role->source = loader_open(&work->plugins, SSPFW_KIND_WORKER, role->section->text, error);
        if (role->section ? !role->source
                          : !seat_built_in(work, role, section_value(section, "server"), error))
            return false;
    }
    return true;
}

static void note_servers(struct job *work, struct role_spec *role, const struct agent *probe) {
    for (uint32_t i = 0; i < work->server_count; i++) {
        const struct replica *copy = probe->replicas[i];
        struct server_spec *spec = &work->servers[i];
        if (!copy)
            continue;
        spec->opened = true;
        spec->users += role->count;
        spec->plugin_rows = copy->max_rows > spec->plugin_rows ? copy->max_rows : spec->plugin_rows;
        if (copy->uses)
            give_seats(role, spec);
    }
}

static bool note_queues(struct job *work, const struct role_spec *role, const struct agent *probe,
                        struct error *error) {
    for (uint32_t i = 0; i < work->queue_count; i++) {
        const struct queue_end *end = probe->ends[i];
        struct queue_spec *spec = &work->queues[i];
        if (!end)
            continue;
        if (spec->uses && spec->record_size != end->record_size)
            return refuse_at(error, role->section,
                             "role `%s` has records of %" PRIu64 " bytes in queue `%s`, and a role before it "
                             "has %" PRIu64,
                             role->name, end->record_size, spec->name, spec->record_size);
        spec->uses |= end->uses;
        spec->record_size = end->record_size;
    }
    return true;
}

static bool note_metrics(struct job *work, const struct role_spec *role, const struct agent *probe,
                         struct error *error) {
    for (const struct meter *each = probe->meters; each; each = each->next) {
        if (job_metric(work, each->name) != NONE)
            continue;
        if (work->metric_count == MAX_METRICS)
            return refuse_at(error, role->section, "the workers have more metrics than the limit of %d",
                             MAX_METRICS);
        work->metrics[work->metric_count++] =
            (struct metric_spec){arena_strdup(&work->arena, each->name), each->latest};
    }
    return true;
}

uint32_t job_metric(const struct job *work, const char *name) {
    for (uint32_t i = 0; i < work->metric_count; i++)
        if (strcmp(work->metrics[i].name, name) == 0)
            return i;
    return NONE;
}

static void warn_of_unused(struct job *work) {
    for (const struct server_spec *spec = work->servers; spec < work->servers + work->server_count; spec++)
        if (spec->users == 0)
            log_once(true, arena_printf(&work->arena, "no role opens the server `%s`", spec->name));
    for (const struct queue_spec *spec = work->queues; spec < work->queues + work->queue_count; spec++)
        if (spec->uses != (SSPFW_WILL_PUT | SSPFW_WILL_TAKE))
            log_once(true, arena_printf(&work->arena, "no role %s the queue `%s`",
                                        spec->uses == 0                ? "opens"
                                        : spec->uses == SSPFW_WILL_PUT ? "takes from"
                                                                       : "puts into",
                                        spec->name));
}

bool roles_survey(struct job *work, struct error *error) {
    work->metrics = arena_alloc(&work->arena, MAX_METRICS, sizeof *work->metrics);
    for (struct role_spec *role = work->roles; role < work->roles + work->role_count; role++) {
        if (!role->source)
            continue;
        struct agent probe = {0};
        const bool sound = agent_open(&probe, work, role, 0, error) &&
                           note_queues(work, role, &probe, error) && note_metrics(work, role, &probe, error);
        if (sound)
            note_servers(work, role, &probe);
        role->opened = probe.opened;
        agent_destroy(&probe);
        if (!sound)
            return false;
    }
    warn_of_unused(work);
    return true;
}
