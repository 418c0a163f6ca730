/* Starting mpirun, passing signals on to it, and killing what it leaves. */
#include "core/exec/cluster/launcher.h"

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

#include "core/os/clock.h"
#include "core/os/interrupt.h"
#include "core/os/processes.h"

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

/* Tells one writing of a file from the next. Zeros if there is no file. */
struct file_stamp {
    ino_t inode;
    struct timespec modified;
};

static struct file_stamp stamp_of(const struct run_folder *folder, const char *name) {
    struct stat status = {0};
    fstatat(folder->descriptor, name, &status, 0);
    return (struct file_stamp){status.st_ino, status.st_mtim};
}

static bool is_rewritten(const struct run_folder *folder, const char *name, struct file_stamp before) {
    const struct file_stamp now = stamp_of(folder, name);
    return now.inode != 0 && (now.inode != before.inode || now.modified.tv_sec != before.modified.tv_sec ||
                              now.modified.tv_nsec != before.modified.tv_nsec);
}

/* What is known of a launcher that is running. Times are real, and `deadline` is when it is killed. */
struct supervision {
    pid_t launcher;
    double started_at, deadline;
    double signal_at, signal_period; /* when it is next sent the signal, and how long after that again */
    double scan_at;                  /* when /proc is next searched for ranks */
    bool ranks_seen;
};

/* mpirun drops a signal that comes before its ranks have started, so the signal is repeated. */
static void pass_on_signal(struct supervision *supervision, double now) {
    if (!interrupt_signal() || now < supervision->signal_at)
        return;
    kill(supervision->launcher, SIGUSR1);
    supervision->signal_at = now + supervision->signal_period;
    supervision->signal_period *= 2;
    supervision->deadline = fmin(supervision->deadline, now + time_to_save);
}

/* All ranks end together, so the job is over once those on this host are gone. It is over too if a signal
 * came before it had any here, or had written anything. */
static void watch_ranks(struct supervision *supervision, const struct attempt *attempt, double now) {
    if (now < supervision->scan_at)
        return;
    supervision->scan_at = now + fmin(1, (now - supervision->started_at) / 16);
    const struct descendant_count ranks = processes_count_namesakes();
    supervision->ranks_seen = supervision->ranks_seen || ranks.alive + ranks.dead > 0;
    if (ranks.alive == 0 && (supervision->ranks_seen || (interrupt_signal() && !attempt->started)))
        supervision->deadline = fmin(supervision->deadline, now + time_to_leave);
}

bool launcher_run(const char *const *words, const struct run_folder *folder, struct attempt *attempt,
                  struct error *error) {
    const struct file_stamp config = stamp_of(folder, CONFIG_FILE), summary = stamp_of(folder, SUMMARY_FILE);
    choose_defaults(words);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct arena scratch = {0};
    const struct process_list inherited =
        processes_children(&scratch); /* from a shell, as for `2> >(tee log)` */
    struct supervision supervision = {
        .launcher = start(words), .started_at = clock_now(), .deadline = INFINITY, .signal_period = 0.5};
    if (supervision.launcher < 0) {
        refuse(error, "cannot run `%s`: %s. Install MPI, or set SSPFW_MPIRUN to its launcher", words[0],
               strerror(errno));
        arena_free(&scratch);
        return false;
    }
    int status = SIGKILL;
    for (;; clock_sleep(0.02)) {
        const double now = clock_now();
        const bool ended =
            waitpid(supervision.launcher, &status, WNOHANG) != 0 || now >= supervision.deadline;
        if (ended)
            processes_kill_descendants(&inherited);
        attempt->started = is_rewritten(folder, CONFIG_FILE, config);
        attempt->summarized = is_rewritten(folder, SUMMARY_FILE, summary);
        if (ended)
            break;
        pass_on_signal(&supervision, now);
        watch_ranks(&supervision, attempt, now);
        if (attempt->summarized)
            supervision.deadline = fmin(supervision.deadline, now + time_to_leave);
    }
    arena_free(&scratch);
    attempt->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return true;
}
