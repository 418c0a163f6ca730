/* Starts, awaits and stops child processes. */
#include "core/sweep/children.h"

#include "core/base/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GRACE_TICKS = 1000, /* how many ticks a child gets to finish its files between SIGTERM and SIGKILL */
    TICK_MILLISECONDS = 10,
    CANNOT_START = 127,
    WATCHED = 6
};

static const int watched[WATCHED] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGUSR2, SIGXCPU};

/* A handler may run on any thread that a library has started, so it wakes the main one through a pipe. */
static int wake_pipe[2];
static atomic_int stop_signal;

struct child {
    pid_t pid; /* 0 if the slot is free */
    size_t index;
};

struct children {
    const struct child_tasks *tasks;
    struct child *slots;
    size_t running;
    struct sigaction old_actions[WATCHED];
};

static void note_signal(int number) {
    const int saved_errno = errno;
    if (number != SIGCHLD)
        stop_signal = number;
    /* If the pipe is full, the reader is sure to wake anyway. */
    const ssize_t written = write(wake_pipe[1], "", 1);
    (void)written;
    errno = saved_errno;
}

static bool watch_signals(struct children *children, struct error *error) {
    if (pipe2(wake_pipe, O_CLOEXEC | O_NONBLOCK) != 0)
        return fail(error, "cannot make a pipe: %s", strerror(errno));
    stop_signal = 0;
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART | SA_NOCLDSTOP};
    for (size_t i = 0; i < WATCHED; i++) {
        sigaction(watched[i], NULL, &children->old_actions[i]);
        const bool under_nohup = watched[i] == SIGHUP && children->old_actions[i].sa_handler == SIG_IGN;
        if (!under_nohup)
            sigaction(watched[i], &action, NULL);
    }
    /* A program inherits its blocked signals, and without SIGCHLD the wait for a child would never end. */
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_UNBLOCK, &child_ended, NULL);
    return true;
}

static void restore_signals(const struct children *children) {
    for (size_t i = 0; i < WATCHED; i++)
        sigaction(watched[i], &children->old_actions[i], NULL);
}

static void await_signal(int milliseconds) {
    char bytes[64];
    poll(&(struct pollfd){.fd = wake_pipe[0], .events = POLLIN}, 1, milliseconds);
    while (read(wake_pipe[0], bytes, sizeof bytes) > 0)
        continue;
}

/* Runs between fork and exec, so it may call only what is safe in a signal handler. */
static _Noreturn void become_child(const struct children *children, const struct child_command *command,
                                   int log, pid_t parent) {
    restore_signals(children);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && dup2(log, STDOUT_FILENO) >= 0 &&
        dup2(log, STDERR_FILENO) >= 0)
        execv("/proc/self/exe", (char *const *)command->arguments);
    _exit(CANNOT_START);
}

static bool start(struct children *children, size_t index, struct error *error) {
    struct child_command command = {0};
    if (!children->tasks->prepare(children->tasks->context, index, &command, error))
        return false;
    const int log = open(command.log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (log < 0)
        return fail(error, "cannot write %s: %s", command.log, strerror(errno));
    const pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        become_child(children, &command, log, parent);
    const int fork_errno = errno;
    close(log);
    if (pid < 0)
        return fail(error, "cannot start a run: %s; try a lower --jobs", strerror(fork_errno));
    struct child *free_slot = children->slots;
    while (free_slot->pid)
        free_slot++;
    *free_slot = (struct child){pid, index};
    children->running++;
    return true;
}

/* With a NULL `error`, the children are being stopped, and `ended` is not called. */
static bool reap(struct children *children, int wait_flags, struct error *error) {
    for (size_t i = 0; i < children->tasks->at_once; i++) {
        struct child *child = &children->slots[i];
        int status = 0;
        if (!child->pid || waitpid(child->pid, &status, wait_flags) == 0)
            continue;
        child->pid = 0;
        children->running--;
        if (error && !stop_signal &&
            !children->tasks->ended(children->tasks->context, child->index, status, error))
            return false;
    }
    return true;
}

static void signal_all(const struct children *children, int number) {
    for (size_t i = 0; i < children->tasks->at_once; i++)
        if (children->slots[i].pid)
            kill(children->slots[i].pid, number);
}

static void stop_all(struct children *children) {
    signal_all(children, SIGTERM);
    for (int tick = 0; tick < GRACE_TICKS && children->running; tick++) {
        await_signal(TICK_MILLISECONDS);
        reap(children, WNOHANG, NULL);
    }
    signal_all(children, SIGKILL);
    reap(children, 0, NULL);
}

bool children_run(const struct child_tasks *tasks, struct error *error) {
    struct children children = {.tasks = tasks};
    if (!watch_signals(&children, error))
        return false;
    struct arena arena = {0};
    children.slots = arena_alloc(&arena, tasks->at_once, sizeof(struct child));
    bool ok = true;
    for (size_t next = 0; ok && !stop_signal && (next < tasks->count || children.running);) {
        if (next < tasks->count && children.running < tasks->at_once) {
            ok = start(&children, next++, error);
        } else {
            await_signal(-1);
            ok = reap(&children, WNOHANG, error);
        }
    }
    stop_all(&children);
    restore_signals(&children);
    close(wake_pipe[0]);
    close(wake_pipe[1]);
    arena_free(&arena);
    if (stop_signal)
        error_record(error, 128 + stop_signal, "interrupted; the same command continues the sweep from here");
    return ok && !stop_signal;
}
