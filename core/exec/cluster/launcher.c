/* Starting mpirun, passing signals on to it, and killing what it leaves. */
#include "core/exec/cluster/launcher.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/arena.h"
#include "core/os/clock.h"
#include "core/os/interrupt.h"

static const double time_to_leave = 10, time_to_save = 120;

const char *launcher_program(void) {
    const char *chosen = getenv("SSPFW_MPIRUN");
    return chosen && *chosen ? chosen : "mpirun";
}

/* Sets defaults as environment variables, which other launchers ignore and a user's own flags override. More
 * ranks than cores are allowed, and then yield when idle. No rank is pinned to one core, since it may have
 * several workers. */
static void choose_defaults(const char *const *words) {
    static const char *const defaults[][2] = {{"OMPI_MCA_rmaps_base_oversubscribe", "1"},
                                              {"OMPI_MCA_hwloc_base_binding_policy", "none"},
                                              {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"},
                                              {"PRTE_MCA_hwloc_default_binding_policy", "none"},
                                              {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
                                              {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"}};
    for (size_t i = 0; i < sizeof defaults / sizeof *defaults; i++)
        setenv(defaults[i][0], defaults[i][1], 0);
    while (*words && strcmp(*words, "-x") != 0) /* Open MPI refuses to have both */
        words++;
    if (!*words && getenv("SSPFW_PLUGIN_PATH"))
        setenv("OMPI_MCA_mca_base_env_list", "SSPFW_PLUGIN_PATH", 0);
}

/* Returns -1 with errno set if the program cannot be run. */
static pid_t start(const char *const *words) {
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return -1;
    const pid_t child = fork();
    int problem = errno;
    if (child == 0) {
        /* Out of the terminal's reach: on Ctrl-C mpirun would kill the ranks before they have saved. */
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        execvp(words[0], (char *const *)words);
        problem = errno;
        _exit(write(report[1], &problem, sizeof problem) > 0 ? 127 : 126);
    }
    close(report[1]);
    const bool started = child > 0 && read(report[0], &problem, sizeof problem) == 0;
    close(report[0]);
    errno = problem;
    return started ? child : -1;
}

static bool is_child(const char *process) {
    char path[300], line[512] = "";
    snprintf(path, sizeof path, "/proc/%s/stat", process);
    FILE *status = fopen(path, "re");
    if (!status)
        return false;
    /* After the name, in brackets, come one letter of state and the parent. */
    const char *name_end = fgets(line, sizeof line, status) ? strrchr(line, ')') : NULL;
    fclose(status);
    return name_end && strlen(name_end) > 4 && strtol(name_end + 4, NULL, 10) == getpid();
}

struct processes {
    pid_t *ids;
    uint64_t count, capacity;
};

static bool is_among(const struct processes *list, pid_t id) {
    for (uint64_t i = 0; i < list->count; i++)
        if (list->ids[i] == id)
            return true;
    return false;
}

static struct processes children(struct arena *arena) {
    struct processes found = {0};
    DIR *all = opendir("/proc");
    if (!all)
        return found;
    for (const struct dirent *entry = readdir(all); entry; entry = readdir(all)) {
        const pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id <= 0 || !is_child(entry->d_name))
            continue;
        found.ids = arena_grow(arena, found.ids, &found.capacity, found.count + 1, sizeof id);
        found.ids[found.count++] = id;
    }
    closedir(all);
    return found;
}

/* This process adopts the orphans among its descendants, so killing its children until it has none kills them
 * all. */
static void kill_descendants(const struct processes *spared, struct arena *arena) {
    for (bool killed = true; killed;) {
        const struct processes left = children(arena);
        killed = false;
        for (uint64_t i = 0; i < left.count; i++)
            if (!is_among(spared, left.ids[i]) && kill(left.ids[i], SIGKILL) == 0)
                killed = waitpid(left.ids[i], NULL, 0) > 0 || killed;
    }
}

static bool is_new(const char *path, const struct stat *before) {
    struct stat now;
    return stat(path, &now) == 0 &&
           (now.st_mtim.tv_sec != before->st_mtim.tv_sec || now.st_mtim.tv_nsec != before->st_mtim.tv_nsec);
}

bool launcher_run(const char *const *words, const char *watched, struct attempt *attempt,
                  struct error *error) {
    struct stat before = {0};
    stat(watched, &before);
    choose_defaults(words);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct arena scratch = {0};
    const struct processes inherited = children(&scratch); /* from a shell, as for `2> >(tee log)` */
    const pid_t child = start(words);
    if (child < 0) {
        refuse(error, "cannot run `%s`: %s. Install MPI, or set SSPFW_MPIRUN to its launcher", words[0],
               strerror(errno));
        arena_free(&scratch);
        return false;
    }
    int status = SIGKILL;
    bool told = false;
    for (double deadline = INFINITY; waitpid(child, &status, WNOHANG) == 0 && clock_now() < deadline;) {
        if (interrupt_signal() && !told) {
            told = true;
            kill(child, SIGUSR1);
            deadline = fmin(deadline, clock_now() + time_to_save);
        }
        if (is_new(watched, &before))
            deadline = fmin(deadline, clock_now() + time_to_leave);
        clock_sleep(0.02);
    }
    kill_descendants(&inherited, &scratch);
    arena_free(&scratch);
    *attempt = (struct attempt){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                                is_new(watched, &before)};
    return true;
}
