/* The share of the machine that this process may use. */
#pragma once

#include <stdint.h>

/* The cores that the CPU affinity and the cgroup's quota allow. */
uint32_t cores_available(void);

/* The bytes that the machine has and the cgroup allows. */
uint64_t memory_available(void);

/* The resident bytes of this process that no file backs. */
uint64_t memory_in_use(void);

/* The tightest limits of the process's cgroups and their ancestors, under version 1 or 2. Infinite where
 * there is none. */
struct cgroup_limits {
    double cores, bytes;
};

/* `membership` is normally /proc/self/cgroup, and `mounts` /sys/fs/cgroup. */
struct cgroup_limits cgroup_limits_read(const char *membership, const char *mounts);
