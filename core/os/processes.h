/* Finding and ending this process's descendants, through /proc. */
#pragma once

#include <sys/types.h>

#include "core/base/arena.h"

struct process_list {
    pid_t *ids;
    uint64_t count, capacity;
};

struct process_list processes_children(struct arena *arena);

/* The descendants that run a program of the same name as this process. */
struct descendant_count {
    uint32_t alive, dead; /* a dead one is a zombie */
};
struct descendant_count processes_count_namesakes(void);

/* Kills all descendants but the `spared` children. The process must be a subreaper. */
void processes_kill_descendants(const struct process_list *spared);
