/* Reading the process's CPU affinity and its cgroups' limits. */
#include "core/os/limits.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/files.h"

enum {
    MAX_FILE_BYTES = 1 << 20
};

/* Field `index` of a cgroup's file, or NaN if there is no positive number there. For no limit, version 2
 * writes `max` and version 1 writes -1 or a huge number. */
static double read_number(struct arena *arena, const char *folder, const char *name, int index) {
    char *text = file_read(arena, arena_printf(arena, "%s/%s", folder, name), MAX_FILE_BYTES, NULL,
                           &(struct error){0});
    double number = 0;
    for (int i = 0; text && i <= index; i++)
        number = strtod(text, &text);
    return number > 0 ? number : (double)NAN;
}

/* fmin passes over a NaN, so a folder may have any of these files. */
static void tighten(struct cgroup_limits *limits, struct arena *arena, const char *folder) {
    limits->cores = fmin(limits->cores,
                         read_number(arena, folder, "cpu.max", 0) / read_number(arena, folder, "cpu.max", 1));
    limits->cores = fmin(limits->cores, read_number(arena, folder, "cpu.cfs_quota_us", 0) /
                                            read_number(arena, folder, "cpu.cfs_period_us", 0));
    limits->bytes = fmin(limits->bytes, read_number(arena, folder, "memory.max", 0));
    limits->bytes = fmin(limits->bytes, read_number(arena, folder, "memory.limit_in_bytes", 0));
}

/* Each line is ID:CONTROLLERS:PATH, where version 2 has no controllers. In a container the mount may start
 * below the root of PATH, and then only some of its ancestors exist. */
struct cgroup_limits cgroup_limits_read(const char *membership, const char *mounts) {
    struct cgroup_limits limits = {INFINITY, INFINITY};
    struct arena scratch = {0};
    char *rest = file_read(&scratch, membership, MAX_FILE_BYTES, NULL, &(struct error){0});
    while (rest) {
        char *path = strsep(&rest, "\n");
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        if (!path || (*controllers && !strstr(controllers, "cpu") && !strstr(controllers, "memory")))
            continue;
        for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
            *end = '\0';
            tighten(&limits, &scratch, arena_printf(&scratch, "%s/%s%s", mounts, controllers, path));
        }
    }
    arena_free(&scratch);
    return limits;
}

static struct cgroup_limits own_limits(void) {
    return cgroup_limits_read("/proc/self/cgroup", "/sys/fs/cgroup");
}

uint32_t cores_available(void) {
    cpu_set_t allowed;
    const long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                           : sysconf(_SC_NPROCESSORS_ONLN);
    return (uint32_t)fmax(1, fmin((double)cores, ceil(own_limits().cores)));
}

uint64_t memory_available(void) {
    return (uint64_t)fmin((double)memory_installed(), own_limits().bytes);
}

/* In statm, field 1 counts the resident pages, and field 2 those of them that belong to files. */
uint64_t memory_in_use(void) {
    struct arena scratch = {0};
    const double pages =
        read_number(&scratch, "/proc/self", "statm", 1) - read_number(&scratch, "/proc/self", "statm", 2);
    arena_free(&scratch);
    return (uint64_t)fmax(0, pages) * (uint64_t)sysconf(_SC_PAGESIZE);
}
