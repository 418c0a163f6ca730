/* The mpi executor. The first ranks are serving ranks: rank 0 is the leader, and the others are followers.
 * The rest are worker ranks.
 * A worker rank sends each shard of a server its slice of a push (worker_rank.c). The leader takes pushes as
 * they come (leader.c), and tells the followers that order (follower.c). Each runs the policy on its own
 * slice, so all reach the same verdicts, and each answers with its slice of the weights (serving_rank.c). */
#pragma once

#include "core/exec/event_queue.h"
#include "core/exec/net/network.h"
#include "core/run/run.h"

static inline int rank_of_worker(const struct job *job, uint32_t index) {
    const uint64_t ranks = job->environment.ranks - job->serving_ranks;
    return (int)(job->serving_ranks + ((index + 1) * ranks - 1) / job->settings.workers);
}

/* Finds this rank's role. False if the job does not fit the number of ranks. */
bool cluster_role(struct rank_role *role, const struct job *job, int rank, struct error *error);

/* Gives every rank the leader's `metadata` of a checkpoint, which may be NULL. A rank needs it to read its
 * data, and may not see the run folder. If the result is false, `metadata` has been freed. */
bool handshake_share_metadata(struct network *network, json_t **metadata, struct error *error);

/* The leader compares each rank's fingerprints with its own. Another rank only sends them. */
bool handshake_compare_jobs(struct network *network, const json_t *fingerprints, struct error *error);

/* The leader offers each rank the checkpoint to resume from, if it is open, and lets them read it until all
 * are ready. It then lets the worker ranks begin. Another rank calls handshake_open_checkpoint before it
 * builds its run, and handshake_begin after. They are false, perhaps with no error, if the job has ended. */
struct remote_state;
bool handshake_start_ranks(struct network *network, uint32_t serving, struct checkpoint *checkpoint,
                           struct error *error);
bool handshake_open_checkpoint(struct network *network, struct remote_state *state,
                               struct checkpoint *checkpoint, struct error *error);
bool handshake_begin(struct network *network, bool serves, struct error *error);

/* The body of a checkpoint that another rank has. Zero-initialize it. */
struct remote_state {
    struct storage storage; /* first, so that its calls can cast it */
    struct network *network;
    int rank;
    struct serving_rank *leader; /* this rank, if it is the leader, to which requests may come meanwhile */
};

/* state_offer sends a checkpoint's header, or says that there is none. state_open opens `checkpoint` from
 * that message, and state_answer_read answers a MESSAGE_READ of it. */
void state_offer(struct network *network, int rank, enum message_kind kind,
                 const struct checkpoint *checkpoint);
bool state_open(struct remote_state *state, struct network *network, struct message *message,
                struct checkpoint *checkpoint);
bool state_answer_read(struct network *network, struct message *message, struct checkpoint *checkpoint);

/* state_save saves this rank's part of the run, and offers it to the leader. The run must then stand still
 * until MESSAGE_RELEASE, to which state_release replies. */
bool state_save(struct run *run, struct network *network, struct checkpoint *checkpoint);
void state_release(struct network *network, struct checkpoint *checkpoint);

/* Positions in a shard's slice. */
struct weights_range {
    uint64_t first, count;
};

/* Another rank, as the leader knows it while it waits for replies. */
struct peer_rank {
    struct remote_state state;
    struct checkpoint checkpoint;
    struct shard_report report;
    uint64_t fetched; /* weights that it has been asked for */
};

/* What the leader and the followers have in common. The arrays have an entry for each worker. */
struct serving_rank {
    struct remote_ranks remote; /* first, so that the leader can cast it to the serving rank */
    struct run *run;
    struct network *network;
    uint64_t max_span; /* bytes in a span of a request: more than the machine's memory is damage */
    struct received_request *requests;
    struct request_times *times;
    uint64_t *incoming; /* the size of the worker's request while it is on its way in, and otherwise 0 */
    bool *arrived;      /* the worker's request is in `requests`, and has not been handled */
    struct fifo order;  /* the orders that are yet to be handled, each with its time */
    struct buffer positions, fetched; /* for MESSAGE_FETCH */
    uint32_t joined_ranks;            /* on the leader: those that have sent MESSAGE_JOINED */
    struct peer_rank *peers;          /* on the leader, by rank */
};

/* `checkpoint` is the one that the run was loaded from, or NULL. */
bool serving_rank_create(struct serving_rank *serving, struct run *run, struct network *network,
                         struct checkpoint *checkpoint);

/* Takes a MESSAGE_REQUEST or a MESSAGE_ARRIVED. Once a request is whole, it is in `requests` and `arrived`.
 */
bool serving_rank_receive(struct serving_rank *serving, struct message *message);

/* An order is a worker's number, for its request; or one past those, for a NOTICE_WAKE; or a later number,
 * for a server's NOTICE_TIMER. If the job has timers, its message has a span with the time. */
static inline uint32_t order_of_notice(const struct job *job, struct notice notice) {
    return job->settings.workers + (notice.kind == NOTICE_TIMER ? 1 + notice.subject : 0);
}

/* Handles what the order names, and sends the answers that follow. */
bool serving_rank_handle(struct serving_rank *serving, uint32_t order, double now);

/* The leader waits for a message of one kind. Requests that come meanwhile are queued. */
bool leader_wait_for(struct serving_rank *serving, enum message_kind kind, struct message *message);

/* Copies the network's failure to run->error. Always false. */
bool leader_fail(struct serving_rank *serving);

/* Gives the leader's run its `remote`. */
void remote_ranks_attach(struct serving_rank *leader);

/* The main loops of the three kinds of rank. Each returns when the job ends, or fails with run->error set.
 * The leader's `serving` must last until its results are written. */
void leader_execute(struct serving_rank *serving);
void follower_execute(struct serving_rank *serving);
void worker_rank_execute(struct run *run, struct network *network, struct thread_context *contexts);
