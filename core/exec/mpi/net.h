/* Letters between ranks. A letter has a kind, a number, and a few pieces of any size. Those from one rank to
 * another arrive in order. One thread at a time may use these; the pulse, which has its own, watches for
 * silent ranks. */
#ifndef CORE_EXEC_MPI_NET_H
#define CORE_EXEC_MPI_NET_H

#include "core/engine/wire.h"
#include "core/exec/mpi/pulse.h"

enum {
    LEADER = 0,
    MAX_PIECES = 6
};

enum letter_kind {
    /* To the leader, which net_poll handles itself: why a rank cannot go on. The number is the exit status.
     */
    LETTER_FAILED,
    /* From the leader, likewise: the job is over. */
    LETTER_END,

    LETTER_HELLO, /* to the leader: a rank's fingerprints, and its host's name */
    LETTER_START, /* from the leader: the checkpoint to resume from, or no bytes. Each sends it back, empty */

    LETTER_REQUEST, /* from the worker of that number to each shard: its times, and the request */
    LETTER_ANSWER,  /* and back */
    LETTER_STOP,    /* from the leader to the workers' ranks: take no more steps */

    /* From the leader to the other shards, which obey them in order. */
    LETTER_ORDER,  /* handle the request of that worker */
    LETTER_GATHER, /* send back LETTER_WEIGHTS of server number / 2; first finish it if the number is odd */
    LETTER_SAVE,   /* send back LETTER_STATE */
    LETTER_WEIGHTS,

    LETTER_MARKER, /* from each shard, after its last answer before a checkpoint; then the rank sends
                      LETTER_STATE */
    LETTER_STATE
};

struct envelope {
    uint32_t kind, number;
    uint64_t count, sizes[MAX_PIECES];
};

struct letter {
    struct envelope head;
    int from;
    uint64_t taken; /* pieces */
    const char *unread;
};

/* Start it as {0}. Must not move once opened. */
struct net {
    struct mpi_world mpi;
    struct pulse beats;
    struct arena arena;
    struct posting *postings; /* sends that may be under way */
    uint64_t posting_count, posting_capacity;
    struct transfer arrival;
    bool listening;
    char *mailbox;
    const char **hosts; /* on the leader, once the ranks have met: each one's host name */
    bool ended;         /* LETTER_END has come */
    struct error error; /* a rank has failed, fallen silent, or sent nonsense */
};

/* The ranks that the launcher's environment speaks of: 0 if there is no launcher. */
uint32_t launcher_ranks(void);

bool net_open(struct net *link, struct error *error);

/* Small pieces are copied. Large ones must stay as they are until the receiver has them, or net_flush
 * returns. */
void net_send(struct net *link, int rank, enum letter_kind kind, uint32_t number, const struct piece *pieces,
              uint64_t count);
bool net_flush(struct net *link);

/* Whether a large piece may still be on its way, which needs polling to move. */
bool net_is_sending(const struct net *link);

/* Whether a letter has come. Take all its pieces before polling again. */
bool net_poll(struct net *link, struct letter *arrived);

/* Waits for one. False once the job has ended or failed. */
bool net_wait(struct net *link, struct letter *arrived);

/* The next piece, which must have `size` bytes. */
bool net_take(struct net *link, struct letter *arrived, void *into, uint64_t size);

/* The next piece whatever its size, with a NUL after it. NULL if that fails. */
char *net_take_any(struct net *link, struct letter *arrived, struct arena *arena, uint64_t *size);

/* Records that a letter makes no sense here. Always false. */
bool net_reject(struct net *link, const struct letter *arrived);

/* False once the job has ended or failed. */
bool net_sound(struct net *link);

/* Ends the job in good order. A rank with an `error` tells the leader first. False if a silent rank makes
 * that impossible. */
bool net_close(struct net *link, const struct error *error);

#endif
