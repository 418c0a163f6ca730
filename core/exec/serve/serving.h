/* The server's side of the serve executor. */
#pragma once

#include "core/exec/net/listener.h"
#include "core/exec/serve/serve.h"

enum process_stage {
    PROCESS_WELCOMED, /* it has been sent MESSAGE_WELCOME */
    PROCESS_STARTED,  /* its job is accepted, and it has been sent MESSAGE_START */
    PROCESS_READY,    /* it has joined the run */
    PROCESS_LEAVING   /* it has asked to hand back its workers */
};

struct process {
    struct process *next;
    uint64_t peer;   /* the listener's number for its connection */
    uint64_t number; /* from 1, in the order of joining; 0 until it has joined */
    enum process_stage stage;
    uint32_t threads;
    uint32_t hosted;         /* the number of workers that it hosts */
    uint32_t awaited_states; /* workers' states that MESSAGE_SAVE has asked for, and that have yet to come */
    bool paused;             /* it takes no steps, from MESSAGE_SAVE to MESSAGE_RELEASE */
    uint32_t share, given;   /* for shares_assign: the workers that it should have, and those that it has */
    char name[128];
};

/* Where a worker's state is. The server's own worker object is zeroed unless it has that state. */
enum state_location {
    STATE_AT_SERVER,
    STATE_AT_HOST,
    STATE_ASKED_FOR, /* at the host, which has been sent MESSAGE_SAVE */
    STATE_AT_BOTH    /* the server has a copy, and the host is paused */
};

struct served_worker {
    struct process *host, *wanted_host; /* the process that has it, and the one that should; or NULL */
    enum state_location state;
    uint32_t steps_per_push; /* worker_max_steps, as of its last MESSAGE_ASSIGN */
    bool answer_held;        /* its answer is written, and has not been sent */
    bool must_rejoin;        /* its next request is REQUEST_JOIN */
    bool heard;              /* its present host has sent a request of it */
    uint32_t losses;         /* hosts that have been lost while it computed, since its last step */
    uint64_t joined_at_loss; /* how many processes had joined when it last lost a host */

    /* Its latest request. The dispatcher points here, and never to the worker object. */
    struct received_request received;
};

struct serving {
    struct run *run;
    struct listener *listener;
    struct process *processes;
    struct served_worker *workers;
    struct greeting greeting;
    struct span plan; /* the second span of MESSAGE_WELCOME */
    struct output_file log;
    uint32_t *list;               /* room for every worker's number */
    uint32_t ready, needed;       /* processes at PROCESS_READY, and how many it takes to start */
    bool started;                 /* `needed` processes have been ready at once */
    bool shares_stale;            /* a process has come or gone since shares_assign */
    bool unsettled;               /* hosting_settle has something to do */
    bool collecting;              /* the server wants every worker's state, for a checkpoint */
    bool ending;                  /* no more requests are handled */
    struct error pending_failure; /* why the run is to fail, once its checkpoint is written */
};

static inline void serving_send(struct serving *serving, const struct process *process,
                                enum message_kind kind, uint32_t number, const struct span *spans,
                                uint64_t count) {
    listener_send(serving->listener, process->peer,
                  &(struct outgoing_message){kind, number, spans, count, SPANS_COPIED});
}

/* Each function below that takes a process's message returns what is wrong with the message, or NULL. */

/* ---- admission.c: processes that come and go ---- */

void admission_prepare(struct serving *serving, bool resumed);
void admission_welcome(struct serving *serving, uint64_t peer);

/* Takes any message but a request or a state. The process may then be gone. */
const char *admission_take(struct serving *serving, struct process *process,
                           struct received_message *message);

/* Sends MESSAGE_END, unless `reason` is NULL, and frees the process. */
void process_dismiss(struct serving *serving, struct process *process, int status, const char *reason);

/* Gives a process up for lost, recovers its workers, and frees it. `has_failed` is whether it reported the
 * reason itself. */
void process_lose(struct serving *serving, struct process *process, const char *reason, bool has_failed);

/* Dismisses the processes that are leaving, and have handed back all their workers. */
void admission_let_leave(struct serving *serving);

/* ---- shares.c ---- */

/* Sets each worker's `wanted_host`, so that the ready processes have workers in proportion to their threads.
 * It moves as few as it can. */
void shares_assign(struct serving *serving);

/* ---- hosting.c: moving workers ---- */

/* Sends the messages that bring workers to their wanted hosts or, while `collecting`, their states here. */
void hosting_settle(struct serving *serving);

const char *hosting_take_state(struct serving *serving, struct process *process,
                               struct received_message *message);

/* Takes the workers from a process that is lost, and restarts those whose state is lost with it. */
void hosting_recover(struct serving *serving, struct process *process);

/* ---- requests.c ---- */

/* Copies each waiting worker's open request to its `received`. Call it once the workers have joined at the
 * server. */
bool requests_prepare(struct serving *serving);

/* Whether the worker could have made this request now. The dispatcher takes that for granted. */
bool request_is_possible(const struct serving *serving, const struct request *request);

const char *requests_take(struct serving *serving, struct process *process, struct received_message *message);

/* After a request or a notice: sends or holds the answers, and tells the slots that are abandoned. */
void requests_answer_ready(struct serving *serving);

/* Tells a worker's host what it has missed while the worker was elsewhere, or paused. */
void requests_catch_up(struct serving *serving, uint32_t index);

/* ---- process_log.c: processes.csv ---- */

bool process_log_open(struct serving *serving, struct run_folder *folder, struct error *error);

/* `process` may be NULL, and `worker` may be NONE. */
void process_log_add(struct serving *serving, const char *event, const struct process *process,
                     uint32_t worker, const char *detail);
bool process_log_flush(struct serving *serving, struct error *error);
