/* Checking a job without running it. */
#include "core/engine/server/monitor.h"
#include "core/engine/setup/memory_needs.h"
#include "core/engine/setup/setup.h"
#include "core/engine/worker/worker.h"

bool job_dry_run(const struct job *job, struct error *error) {
    struct dispatcher dispatcher = {0};
    struct monitor monitor = {0};
    bool ok = job->has_no_values || dispatcher_create(&dispatcher, job, SINGLE_PROCESS, error);
    for (uint32_t i = 0; ok && job->has_no_values && i < job->server_count; i++)
        ok = memory_needs_find(&(struct memory_needs){0}, &job->servers[i], error); /* on a few weights */
    ok = ok && monitor_create(&monitor, job, error);
    for (uint32_t i = 0; ok && i < job->role_count; i++) {
        struct worker last = {0};
        ok = worker_create(&last, job, job->roles[i].first + job->roles[i].count - 1, error);
        worker_destroy(&last);
    }
    dispatcher_destroy(&dispatcher);
    return ok;
}
