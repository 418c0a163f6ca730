/* A run: the station, the workers and the records, with the steps that every executor takes in the same way.
 * An executor decides only when each worker moves, and what the time is. */
#ifndef CORE_EXEC_RUN_H
#define CORE_EXEC_RUN_H

#include "core/engine/evaluator.h"
#include "core/engine/state.h"
#include "core/exec/recorder.h"

/* Stored in the event log, so the numbers never change. */
enum ending {
    ENDED_COMPLETED,
    ENDED_CONVERGED,
    ENDED_INTERRUPTED,
    ENDED_DIVERGED,
    ENDED_FAILED,
    ENDINGS
};

extern const char *const ending_names[ENDINGS];

/* A worker, and how it spends its time. */
struct member {
    struct worker self;
    double started, finished, sent;     /* of the present push; the executor sets the last two */
    double sent_started, sent_finished; /* of the push that is on its way */
    double answered_at;
    double compute_seconds, wait_seconds;
    size_t events_used; /* where in the log's buffer its last event went, and so about where the next will */
    bool overlap;       /* as its worker has it, which may be in another process */
    bool answer_due;    /* after a resume: its answer is written, and was still on its way */
    struct inbox *held; /* after a resume: its open request */
};

/* The part of a run that one process plays. */
struct duty {
    uint32_t threads; /* the most that may take steps */
    uint32_t first_worker, workers;
    bool serves;
    uint32_t rank; /* or ALONE. The leader evaluates, and keeps the records */
};

/* How the leader reaches other processes. */
struct others;
struct others {
    /* Brings their parts of a server's weights into the leader's. With `finish`, their policies finish first.
     */
    bool (*gather)(struct others *ranks, struct server *hub, bool finish);

    /* Adds their state to a checkpoint. */
    bool (*collect)(struct others *ranks, struct checkpoint *state);
};

/* Batch losses since someone last looked. */
struct loss_window {
    double sum, steps;
};

/* What is measured of one server. One cache line. */
struct ledger {
    _Alignas(64) struct loss_window since_evaluation, since_progress;
    double push_seconds, pull_seconds;
    double first_loss;   /* the highest among the first few pushes */
    uint32_t time_every; /* exchanges, of which one is timed; 0 for none */
    uint32_t untimed;
};

/* Start it as {0}, in aligned memory. Must not move once created. Only one thread at a time may use the
 * station, the records or the functions below; other threads may be taking steps meanwhile. */
struct run {
    const struct job *work;
    struct arena arena;
    struct member *members;
    struct duty cast;
    struct others *ranks;      /* NULL in a single process */
    struct run_folder *folder; /* NULL if it writes no checkpoints */
    const json_t *prints;
    double checkpoint_period, next_checkpoint; /* in real time */
    const char *executor;
    bool virtual_time;
    uint32_t threads; /* that take steps */
    atomic_bool stopping;
    struct monitor watch;

    struct ledger *ledgers;

    struct station post;
    struct evaluator judge;
    uint64_t evaluations,
        evaluation_limit; /* past the limit, as after Ctrl-C, none is made during training */
    struct metrics_row last_row;
    double seconds;           /* of training; the executor sets it whenever it stops */
    enum ending replayed_end; /* how the run that is being replayed ended; otherwise ENDINGS */
    bool keep_last;           /* save the last weights, not the best */
    struct error error;
    struct recorder files;
};

struct duty duty_alone(const struct job *work, uint32_t threads);

static inline bool duty_leads(const struct duty *cast) {
    return cast->serves && rank_leads(cast->rank);
}

/* Makes the station and the workers. Destroy the run whatever the result. */
bool run_create(struct run *made, const struct job *work, struct duty cast, struct error *error);

/* In a single process: gives workers that join their weights, and does what a checkpoint caught half done. */
bool run_join(struct run *all, struct lane *on);

/* Whether something other than a budget has ended the training. */
bool run_is_decided(const struct run *all);

/* Whether the workers must take no more steps, for that or another reason. */
static inline bool run_should_stop(const struct run *all) {
    return run_is_decided(all) || station_is_through(&all->post);
}

/* Looks for divergence in every server, with all ranks' weights at hand. */
bool run_inspect(struct run *all);

/* Makes a worker's next request, at its `sent` time. It needs no lock. */
bool member_ask(struct member *asker, enum action next, struct lane *on, struct error *error);

/* Handles a request at time `now`, and writes the answers that follow. Their workers are left in
 * post.due. */
bool run_exchange(struct run *all, const struct request *asked, struct answer *reply, double now);

/* An answer has reached a worker. */
void member_receive(struct member *asker, double now);

/* Only the timing of that, for a worker in another process. */
void member_note_answer(struct member *asker, double now);

static inline bool run_evaluation_due(const struct run *all) {
    return monitor_due(&all->watch, &all->post);
}

bool run_evaluate(struct run *all, double now);

/* Scores values on the test rows. After Ctrl-C it gives up soon, and the result has no rows. */
bool run_test(struct run *all, const struct parameters *values, bool final, struct scores *result);

/* Adds a row to metrics.csv for the present weights. `test` has the main server's scores. */
bool run_record_metrics(struct run *all, double now, const struct scores *test, bool counts);

/* Records that nobody can move, naming who waits. Always false. */
bool run_deadlock(struct run *all);

void run_destroy(struct run *all);

#endif
