/* Checking a job without running it. */
#include "core/engine/job.h"
#include "core/engine/monitor.h"
#include "core/engine/worker.h"

bool job_rehearse(const job *work, failure *error) {
    station post = {0};
    monitor watch = {0};
    bool sound = station_create(&post, work, ALONE, error) && monitor_create(&watch, work, error);
    for (uint32_t i = 0; sound && i < work->role_count; i++) {
        worker last = {0};
        sound = worker_create(&last, work, work->roles[i].first + work->roles[i].count - 1, error);
        worker_destroy(&last);
    }
    station_destroy(&post);
    return sound;
}
