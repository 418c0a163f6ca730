/* Checking a job without running it. */
#include "core/engine/job.h"
#include "core/engine/monitor.h"
#include "core/engine/worker.h"

bool job_rehearse(const job *work, failure *error) {
    server hub = {0};
    worker first = {0};
    monitor watch = {0};
    const bool sound = server_create(&hub, work, error) && worker_create(&first, work, 0, error) &&
                       monitor_create(&watch, work, error);
    monitor_destroy(&watch);
    worker_destroy(&first);
    server_destroy(&hub);
    return sound;
}
