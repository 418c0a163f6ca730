/* Checking a job without running it. */
#include "core/engine/job.h"
#include "core/engine/monitor.h"
#include "core/engine/worker.h"

bool job_rehearse(const struct job *work, struct error *error) {
    struct station post = {0};
    struct monitor watch = {0};
    bool sound = station_create(&post, work, ALONE, error) && monitor_create(&watch, work, error);
    for (uint32_t i = 0; sound && i < work->role_count; i++) {
        struct worker last = {0};
        sound = worker_create(&last, work, work->roles[i].first + work->roles[i].count - 1, error);
        worker_destroy(&last);
    }
    station_destroy(&post);
    return sound;
}
