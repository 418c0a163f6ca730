/* Starting a Python process that cannot outlive this one, and exchanging messages with it. */
#include "plugins/models/torch/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The Python modules in order, each as a form feed, its name on a line, and its text. */
extern const char child_script[];

static const char run_modules[] = "import sys\n"
                                  "for part in open(5, encoding='utf-8').read().split('\\f')[1:]:\n"
                                  "    name, text = part.split('\\n', 1)\n"
                                  "    sys.modules[name] = type(sys)(name)\n"
                                  "    exec(compile(text, '<sspfw>', 'exec'), vars(sys.modules[name]))";

/* The child's descriptors, from 3 on. */
enum {
    SOCKET,
    LIFELINE,
    SCRIPT,
    PASSED
};

enum {
    OUTCOME_DONE,
    OUTCOME_FAILED,
    OUTCOME_ENDED /* a forked child's parent sends it */
};

/* `size` bytes follow it: a message if the request failed, or else JSON. */
struct answer {
    uint32_t outcome, size;
    double number; /* the loss, or with OUTCOME_ENDED a status from waitpid */
};

/* The child has a session of its own and blocks the signals that stop a run, so that it lives until the run
 * has saved. What it prints goes to standard error, since standard output may have predictions. */
static int spawn(struct child *child, const int *passed) {
    static const int blocked[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU};
    char *const arguments[] = {(char *)child->python, "-u", "-c", (char *)run_modules, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t mask;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    for (int i = 0; i < PASSED; i++)
        posix_spawn_file_actions_adddup2(&actions, passed[i], 3 + i);
    sigemptyset(&mask);
    for (size_t i = 0; i < sizeof blocked / sizeof *blocked; i++)
        sigaddset(&mask, blocked[i]);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    const int problem = posix_spawnp(&child->pid, child->python, &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

/* Moves a descriptor above those that the child gets, so that none overwrites another on the way there. */
static int move_up(int descriptor) {
    const int moved = descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, 3 + PASSED);
    if (descriptor >= 0)
        close(descriptor);
    return moved;
}

/* The lifeline is a pipe that nothing is written to. When our end closes, even by `kill -9`, the kernel sends
 * SIGKILL to the child's process group. PR_SET_PDEATHSIG would instead follow the thread that started it. */
static bool arm_lifeline(int read_end, pid_t group) {
    return fcntl(read_end, F_SETOWN, -group) == 0 && fcntl(read_end, F_SETSIG, SIGKILL) == 0 &&
           fcntl(read_end, F_SETFL, O_ASYNC) == 0;
}

bool child_start(struct child *child, const sspfw_host *host, const char *python) {
    int sockets[2] = {-1, -1}, lifeline[2] = {-1, -1};
    const bool opened =
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0 && pipe2(lifeline, O_CLOEXEC) == 0;
    const int passed[PASSED] = {move_up(sockets[1]), move_up(lifeline[0]),
                                move_up(memfd_create("sspfw-script", MFD_CLOEXEC))};
    const ssize_t size = (ssize_t)strlen(child_script);
    *child = (struct child){.python = python, .socket = sockets[0], .lifeline = lifeline[1]};
    int problem = opened && pwrite(passed[SCRIPT], child_script, (size_t)size, 0) == size
                      ? spawn(child, passed)
                      : errno;
    if (child->pid && !problem && !arm_lifeline(passed[LIFELINE], child->pid))
        problem = errno;
    for (int i = 0; i < PASSED; i++)
        if (passed[i] >= 0)
            close(passed[i]);
    if (problem)
        host->fail_at(host, sspfw_get(host, "python"), "cannot start %s: %s%s", python, strerror(problem),
                      problem == ENOENT || problem == EACCES
                          ? "; set the model's `python` to an interpreter that has PyTorch"
                          : "");
    return !problem;
}

bool child_fork(struct child *child, const sspfw_host *host, struct child *original) {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
        host->fail(host, "cannot make a socket for another Python process: %s", strerror(errno));
        return false;
    }
    *child = (struct child){original->python, .socket = sockets[0], .lifeline = -1, .ending = "has ended"};
    const bool sent = child_send(original, host, (struct request){.command = COMMAND_FORK}, NULL, sockets[1]);
    close(sockets[1]);
    return sent && child_receive(original, host, NULL, NULL);
}

static void describe_ending(struct child *child, int status) {
    if (WIFSIGNALED(status))
        (void)snprintf(child->ending, sizeof child->ending, "was ended by signal %d (%s)%s", WTERMSIG(status),
                       strsignal(WTERMSIG(status)),
                       WTERMSIG(status) == SIGKILL ? ", perhaps for lack of memory" : "");
    else
        (void)snprintf(child->ending, sizeof child->ending, "exited with status %d", WEXITSTATUS(status));
}

/* A forked child exits when its socket closes, unless the end of its process group has come first. */
void child_stop(struct child *child) {
    int status = 0;
    if (child->pid) {
        kill(-child->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
        describe_ending(child, status);
    }
    if (child->python && child->socket >= 0)
        close(child->socket);
    if (child->python && child->lifeline >= 0)
        close(child->lifeline);
    child->pid = 0;
    child->socket = child->lifeline = -1;
}

static bool report_ending(struct child *child, const sspfw_host *host) {
    child_stop(child);
    host->fail(host, "the module's process (%s) %s", child->python, child->ending);
    return false;
}

static bool transfer(int socket, void *bytes, size_t size, bool sends) {
    for (size_t done = 0; done < size;) {
        const ssize_t moved = sends ? send(socket, (char *)bytes + done, size - done, MSG_NOSIGNAL)
                                    : recv(socket, (char *)bytes + done, size - done, 0);
        if (moved == 0 || (moved < 0 && errno != EINTR))
            return false;
        done += moved > 0 ? (size_t)moved : 0;
    }
    return true;
}

static bool send_header(int socket, struct request *request, int descriptor) {
    union {
        char bytes[CMSG_SPACE(sizeof descriptor)];
        struct cmsghdr header;
    } control = {{0}};
    struct msghdr message = {.msg_iov = &(struct iovec){request, sizeof *request}, .msg_iovlen = 1};
    if (descriptor >= 0) {
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
        message.msg_control = control.bytes;
        message.msg_controllen = sizeof control.bytes;
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == sizeof *request;
}

bool child_send(struct child *child, const sspfw_host *host, struct request request, json_t *body,
                int descriptor) {
    char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
    json_decref(body);
    request.size = text ? strlen(text) : 0;
    const bool sent =
        send_header(child->socket, &request, descriptor) && transfer(child->socket, text, request.size, true);
    free(text);
    return sent || report_ending(child, host);
}

bool child_receive(struct child *child, const sspfw_host *host, double *loss, json_t **body) {
    struct answer answer = {0};
    const bool answered = transfer(child->socket, &answer, sizeof answer, false);
    if (answer.outcome == OUTCOME_ENDED)
        describe_ending(child, (int)answer.number);
    if (!answered || answer.outcome == OUTCOME_ENDED)
        return report_ending(child, host);
    char *text = answer.size ? calloc((size_t)answer.size + 1, 1) : NULL;
    const bool received = answer.size == 0 || (text && transfer(child->socket, text, answer.size, false));
    if (received && answer.outcome == OUTCOME_FAILED && body)
        host->fail_at(host, NULL, "model `torch`: %s", text ? text : "");
    else if (received && answer.outcome == OUTCOME_FAILED)
        host->fail(host, "%s", text ? text : "");
    else if (received && body)
        *body = json_loads(text ? text : "", 0, NULL);
    if (loss)
        *loss = answer.number;
    free(text);
    return received ? answer.outcome == OUTCOME_DONE : report_ending(child, host);
}
