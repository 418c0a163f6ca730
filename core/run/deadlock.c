/* Describing who waits for what, when no worker can move. */
#include "core/run/id_list.h"
#include "core/run/run.h"

static const uint32_t max_groups = 4; /* of workers that the message describes */

static bool wait_alike(const struct dispatcher_worker *worker, const struct dispatcher_worker *other) {
    return worker->waiting && other->waiting && worker->role == other->role &&
           worker->request->header.kind == other->request->header.kind &&
           worker->request->header.target == other->request->header.target;
}

/* Who waits as `first` does, and for what. */
static const char *describe_wait(struct run *run, const struct dispatcher_worker *first, bool *described) {
    const struct job *job = run->job;
    const struct request_header *header = &first->request->header;
    struct id_list list = {0};
    for (uint32_t index = 0; index < job->settings.workers; index++)
        if (wait_alike(first, &run->dispatcher.workers[index])) {
            id_list_add(&list, index);
            described[index] = true;
        }
    if (!is_for_server(header))
        return arena_printf(&run->arena, "queue `%s` keeps %s (`%s`) waiting for %s",
                            job->queues[header->target].name, id_list_text(&list), first->role->name,
                            header->kind == REQUEST_PUT ? "room" : "records");
    const struct server_spec *spec = &job->servers[header->target];
    const char *server =
        job->has_named_servers ? arena_printf(&run->arena, " of server `%s`", spec->name) : "";
    return arena_printf(&run->arena, "policy `%s`%s leaves %s waiting", spec->policy->name, server,
                        id_list_text(&list));
}

bool run_deadlock(struct run *run) {
    const uint32_t workers = run->job->settings.workers;
    const struct server *server = run->dispatcher.main_server;
    if (server->population)
        return fail(&run->error, "deadlock at version %llu: no worker is busy, and policy `%s` starts none%s",
                    (unsigned long long)server->abi.version, server->spec->policy->name,
                    server->abi.waiting > 0 ? "; it has yet to dismiss some that wait" : "");
    bool *described = arena_alloc(&run->arena, workers, sizeof *described);
    const char *waits = "";
    for (uint32_t index = 0, count = 0; index < workers && count < max_groups; index++)
        if (run->dispatcher.workers[index].waiting && !described[index])
            waits = arena_printf(&run->arena, "%s%s%s", waits, count++ ? "; " : "",
                                 describe_wait(run, &run->dispatcher.workers[index], described));
    return fail(&run->error, "deadlock at version %llu: %s, and nobody else can %s",
                (unsigned long long)run->dispatcher.main_server->abi.version, waits,
                run->job->settings.built_in_workers == workers ? "push" : "move");
}
