/* Reading the process's CPU affinity and its cgroup's limits. */
#include "core/os/limits.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* cpu.max holds a quota and a period in microseconds, or `max` for no quota. */
static long container_cores(void) {
    char line[64] = "";
    FILE *limits = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!limits)
        return 0;
    char *rest = fgets(line, sizeof line, limits);
    fclose(limits);
    const long quota = rest ? strtol(line, &rest, 10) : 0;
    const long period = quota > 0 ? strtol(rest, NULL, 10) : 0;
    return period > 0 ? (quota + period - 1) / period : 0;
}

uint32_t cores_available(void) {
    cpu_set_t allowed;
    const long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                           : sysconf(_SC_NPROCESSORS_ONLN);
    const long quota = container_cores();
    return (uint32_t)(cores < 1 ? 1 : quota > 0 && quota < cores ? quota : cores);
}
