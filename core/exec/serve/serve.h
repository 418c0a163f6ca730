/* The serve executor. One process has the server. It also has the state of each worker that no other process
 * hosts, but takes no steps. The messages between the server (S) and a process (P), with their spans:
 *
 *   S WELCOME  a `greeting`; a checkpoint with only what resumption_save writes, and the job's `extent`
 *   P HELLO    JSON with its fingerprints, its config and its name
 *   S START    the process has the same job as the server
 *   P READY    the number is the process's count of threads
 *
 *   S ASSIGN   the number is a worker's; the count of its requests that are handled; its state
 *   P REQUEST, S ANSWER, S ABANDON, S STOP, as on MPI
 *   S SAVE     a list of workers. The process sends a STATE for each, and stands still until RELEASE
 *   P STATE    the number is a worker's; its state
 *   S RELEASE  a list of those workers that the process no longer hosts
 *
 *   P LEAVING  the process wants to hand back its workers
 *   P FAILED   the reason that the process cannot go on
 *   S END      the number is the process's exit status; the reason, as text
 *
 * A worker has one host at a time, and each connection is a new process. So whatever a process sends after it
 * was given up for lost is never handled. */
#pragma once

#include "core/run/session.h"

/* `release` must stay first and keep its size, so that any two releases can tell that they differ. */
struct greeting {
    char release[32];
    uint32_t workers;
    uint32_t resumed; /* 1 if the server has loaded a checkpoint */
};

struct work_options {
    const char *join_file;
    uint64_t threads; /* 0 for one on each core */
    double give_up_after;
};

/* Both return the exit status. `listen` and `advertise` are as in listener_options. */
int train_as_server(const struct session_request *request, const char *listen, const char *advertise,
                    struct error *error);
int work_for_server(const struct session_request *request, const struct work_options *options,
                    struct error *error);

/* The `executor.timeout`, in seconds, of a config that does not name the executor. */
#define DEFAULT_SERVE_TIMEOUT 10.0
