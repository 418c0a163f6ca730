/* A run: a job in progress. It has this process's dispatcher and workers, and the recorder of its files. An
 * executor decides only when each worker acts, and what the training clock reads: the seconds of training so
 * far, without evaluations and checkpoints. */
#pragma once

#include <math.h>
#include <stdatomic.h>

#include "core/engine/server/monitor.h"
#include "core/engine/server/population.h"
#include "core/engine/worker/worker.h"
#include "core/model/evaluator.h"
#include "core/os/sync.h"
#include "core/run/interim_report.h"
#include "core/run/recorder.h"
#include "core/run/timing.h"
#include "core/run/trend.h"
#include "core/store/checkpoint_file.h"

/* The event log stores these numbers. */
enum run_status {
    RUN_COMPLETED,
    RUN_CONVERGED,
    RUN_INTERRUPTED,
    RUN_DIVERGED,
    RUN_FAILED,
    RUN_STATUSES
};
extern const char *const run_status_names[RUN_STATUSES];

/* A worker, as the executor schedules and times it. */
struct run_worker {
    struct worker worker; /* all zeros if the worker runs in another process */
    struct worker_times times;
    size_t log_position; /* the end of its last event in the event log's buffer, to guide prefetching */
    bool overlap;        /* worker.overlap, also for a worker in another process */
    bool blocked;        /* the executor does not run it until its answer comes */
    bool answered;       /* its answer came while it was not blocked, and it has yet to receive it */
    bool answer_due;     /* after a resume: its answer is written, but had not arrived */
};

/* The part of a run that one process carries out. It has nothing to do with the roles of workers. */
struct rank_role {
    uint32_t threads;               /* the most threads that may take steps */
    uint32_t first_worker, workers; /* the range of workers that it runs */
    bool serves;                    /* it has a dispatcher */
    bool starts_empty;              /* it creates a worker only when a server assigns that to it */
    uint32_t rank;                  /* or SINGLE_PROCESS */
};

/* How the leader reaches the other ranks. A call that returns false has set the run's error. */
struct remote_ranks {
    /* Copies their slices of a server's weights to the leader. */
    bool (*gather)(struct remote_ranks *remote, struct server *server);

    /* send_command starts a command on the other shards of a server, and add_reports waits for its end. */
    void (*send_command)(struct remote_ranks *remote, struct server *server, enum shard_command command);
    bool (*add_reports)(struct remote_ranks *remote, struct server *server, struct shard_report *total);

    /* As in a values_reader, from all shards. */
    bool (*fetch)(struct remote_ranks *remote, struct server *server, uint64_t first, const uint64_t *indices,
                  uint64_t count, float *into);

    /* `collect` adds the other ranks' state to a checkpoint. They then pause until `release`. */
    bool (*collect)(struct remote_ranks *remote, struct checkpoint *checkpoint);
    bool (*release)(struct remote_ranks *remote);

    struct lock fetching; /* the threads of an evaluation take turns at `fetch` */
};

/* The sum of some steps' losses, and their number. */
struct loss_totals {
    double sum, steps;
};

/* The training losses and the times of one server. One cache line. */
struct server_totals {
    _Alignas(64) struct loss_totals since_evaluation, since_progress;
    double first_loss; /* the highest of the first few pushes */
    struct server_timer timer;
};

struct evaluations {
    struct evaluator evaluator;
    uint64_t count; /* those that have counted for early stopping and the target */
    uint64_t limit; /* of `count`. Ctrl-C lowers it, and a replay takes it from the event log */
    struct metrics_row last_row;
    struct score_list last_test; /* of `last_row`; empty until there is one */
    struct loss_trend trend;
};

struct checkpoint_timer {
    struct run_folder *folder;     /* NULL if the run writes no checkpoints */
    struct checkpoint *loaded;     /* the one that the run was resumed from, or NULL */
    bool budget_changed;           /* the budget differs from that of `loaded` */
    double period, due_at;         /* in real time */
    struct background_task closer; /* it closes `replaced` */
    int replaced;                  /* the last descriptor of a checkpoint that no longer has a name */
};

/* Passes on an executor's answers about who is online, and records them in the event log. */
struct presence_log {
    struct presence presence; /* first, so that `is_online` can cast it to the log */
    struct run *run;
    struct presence *source;
    uint64_t online, offline; /* answers not yet recorded: so many said online, and then so many offline */
};

/* Notices a livelock: a run in which timers and outages go on, and no worker ever pushes. */
struct stall {
    uint64_t events; /* outages, abandoned turns and timers without effect, since the last request */
    double timer_at; /* the time of the latest timer */
};

/* Counts of the processes that have hosted workers under `sspfw serve`. Checkpoints store this as it is. */
struct process_totals {
    uint64_t joined, left, lost;
    uint64_t steps_repeated; /* in the pushes that began again because their process was lost */
    uint64_t log_bytes;      /* the length of processes.csv; 0 if the run has never been served */
};

/* Zero-initialize it, in aligned memory. Must not move once created. One thread at a time may use a run,
 * while others take the steps of its workers. */
struct run {
    const struct job *job;
    const json_t *fingerprints;
    struct arena arena;
    struct rank_role role;
    struct remote_ranks *remote; /* NULL except on the leader of a cluster */
    struct run_worker *workers;
    const char *executor; /* its name, for the summary */
    bool virtual_time;
    uint32_t threads;     /* that take steps */
    atomic_bool stopping; /* the workers must take no more steps */
    struct checkpoint_timer checkpoints;
    struct monitor monitor;
    struct server_totals *server_totals;

    struct dispatcher dispatcher;
    struct evaluations evaluations;
    double seconds;               /* the training clock, as the executor last set it */
    enum run_status replayed_end; /* in a replay, the status of the original run; otherwise RUN_STATUSES */
    double logged_time;           /* in a replay, the time of the present event in the original run */
    struct presence_log presence;
    struct stall stall;
    struct process_totals processes;
    bool keep_last; /* save the last weights, even where the server has chosen ones */
    struct error error;
    struct interim_report interim_report;
    struct recorder recorder;
};

/* The role of a process that does everything. */
struct rank_role rank_role_single(const struct job *job, uint32_t threads);

/* The leader evaluates, and writes the run folder. */
static inline bool rank_role_is_leader(const struct rank_role *role) {
    return role->serves && rank_is_leader(role->rank);
}

/* Creates the dispatcher and the workers that `role` calls for. Destroy the run whatever the result. */
bool run_create(struct run *run, const struct job *job, struct rank_role role, struct error *error);
void run_destroy(struct run *run);

/* For when all workers wait: sets run->error, naming them and what they wait for. Always false. */
bool run_deadlock(struct run *run);

/* Whether the executor is to hand the dispatcher nothing more. Any work that is still under way stays with
 * its worker, so a checkpoint has it, and a resume with a larger budget goes on with it. */
static inline bool run_is_over(const struct run *run) {
    const struct server *server = run->dispatcher.main_server;
    return run->dispatcher.remaining == 0 || server_has_last_version(server) ||
           (server->population && (run->stopping || server->steps >= run->job->settings.steps));
}

static inline double share_of_budget(uint64_t done, uint64_t budget) {
    return budget == NO_LIMIT ? 0 : (double)done / (double)budget;
}

/* The part of the budget that is spent at training time `now`, from 0 to 1. */
static inline double run_share_done(const struct run *run, double now) {
    const struct job *job = run->job;
    return fmin(1, fmax(fmax(share_of_budget(run->dispatcher.steps, job->budget.planned_steps),
                             share_of_budget(run->dispatcher.main_server->abi.version, job->settings.rounds)),
                        now / job->settings.seconds));
}
