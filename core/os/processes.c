/* Reading /proc/PID/stat. */
#include "core/os/processes.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct process {
    char name[64]; /* empty if the process does not exist */
    char state;
    pid_t parent;
};

/* The line is: the id, the name in brackets, one letter of state, and the parent's id. */
static struct process read_process(pid_t id) {
    struct process process = {0};
    char path[64], line[512] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", (int)id);
    FILE *stream = fopen(path, "re");
    if (!stream)
        return process;
    const char *name_end = fgets(line, sizeof line, stream) ? strrchr(line, ')') : NULL,
               *name = strchr(line, '(');
    fclose(stream);
    if (!name || !name_end || strlen(name_end) <= 4)
        return process;
    snprintf(process.name, sizeof process.name, "%.*s", (int)(name_end - name), name);
    process.state = name_end[2];
    process.parent = (pid_t)strtol(name_end + 4, NULL, 10);
    return process;
}

/* The next process in a listing of /proc, or 0 after the last. */
static pid_t next_process(DIR *listing) {
    pid_t id = 0;
    for (const struct dirent *entry = NULL; listing && id <= 0 && (entry = readdir(listing));)
        id = (pid_t)strtol(entry->d_name, NULL, 10);
    return id;
}

struct process_list processes_children(struct arena *arena) {
    struct process_list children = {0};
    DIR *listing = opendir("/proc");
    for (pid_t id = next_process(listing); id > 0; id = next_process(listing)) {
        if (read_process(id).parent != getpid())
            continue;
        children.ids = arena_grow(arena, children.ids, &children.capacity, children.count + 1, sizeof id);
        children.ids[children.count++] = id;
    }
    if (listing)
        closedir(listing);
    return children;
}

struct descendant_count processes_count_namesakes(void) {
    struct descendant_count count = {0};
    const struct process self = read_process(getpid());
    DIR *listing = opendir("/proc");
    for (pid_t id = next_process(listing); id > 0; id = next_process(listing)) {
        const struct process process = read_process(id);
        pid_t ancestor = strcmp(process.name, self.name) == 0 ? process.parent : 0;
        while (ancestor > 0 && ancestor != getpid())
            ancestor = read_process(ancestor).parent;
        if (ancestor > 0)
            *(process.state == 'Z' ? &count.dead : &count.alive) += 1;
    }
    if (listing)
        closedir(listing);
    return count;
}

static bool is_among(const struct process_list *list, pid_t id) {
    for (uint64_t i = 0; i < list->count; i++)
        if (list->ids[i] == id)
            return true;
    return false;
}

/* A subreaper adopts the orphans among its descendants, so killing its children until it has none kills them
 * all. */
void processes_kill_descendants(const struct process_list *spared) {
    struct arena scratch = {0};
    for (bool killed = true; killed;) {
        const struct process_list children = processes_children(&scratch);
        killed = false;
        for (uint64_t i = 0; i < children.count; i++)
            if (!is_among(spared, children.ids[i]) && kill(children.ids[i], SIGKILL) == 0)
                killed = waitpid(children.ids[i], NULL, 0) > 0 || killed;
    }
    arena_free(&scratch);
}
