/* The heartbeat thread. */
#include "core/exec/net/heartbeat.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/os/clock.h"
#include "core/os/interrupt.h"

static const double tick = 0.025, first_timeout = 60;

/* The other ranks give the leader longer than it gives them, so that it can name who is silent, and save the
 * run. */
static const double leader_timeout_factor = 2;

struct heartbeat_peer {
    double heard_at, sent_at;
    struct transfer sending;
    bool busy;
    int32_t signal; /* the signal number in the last heartbeat sent, or 0 */
};

void communicator_abort(struct communicator *communicator, int status) {
    const unsigned if_abort_hangs = 10;
    alarm(if_abort_hangs);
    lock_acquire(&communicator->lock);
    communicator->transport->abort(status);
    _exit(status);
}

static void send_beat(struct heartbeat *heartbeat, int rank, double now) {
    const struct transport *transport = heartbeat->communicator->transport;
    struct heartbeat_peer *peer = &heartbeat->peers[rank];
    if (peer->busy && !transport->done(&peer->sending))
        return;
    peer->busy = now - peer->sent_at >= heartbeat->period || peer->signal != interrupt_signal();
    if (!peer->busy)
        return;
    peer->sent_at = now;
    peer->signal = interrupt_signal();
    transport->send(&peer->sending, &peer->signal, sizeof peer->signal, rank, TAG_HEARTBEAT);
}

static void check_silence(struct heartbeat *heartbeat, int rank, double now) {
    const double silence = now - heartbeat->peers[rank].heard_at;
    if (rank > 0 && silence > heartbeat->timeout && !heartbeat->silent_rank)
        heartbeat->silent_rank = rank;
    if (rank > 0 || silence <= leader_timeout_factor * heartbeat->timeout)
        return;
    struct error error = {0};
    fail(&error, "rank 0, the leading server, has been silent for %.3g s; rank %d ends the job", silence,
         heartbeat->communicator->rank);
    communicator_abort(heartbeat->communicator, log_error(&error));
}

static void *heartbeat_main(void *argument) {
    struct heartbeat *heartbeat = argument;
    struct communicator *communicator = heartbeat->communicator;
    const int first = communicator->rank == 0 ? 1 : 0, end = communicator->rank == 0 ? communicator->size : 1;
    int32_t *heard = &heartbeat->peers[communicator->rank].signal;
    struct transfer arrival;
    lock_acquire(&communicator->lock);
    communicator->transport->receive(&arrival, heard, sizeof *heard, ANY_RANK, TAG_HEARTBEAT);
    for (double before = 0; !heartbeat->stopping;) {
        const double now = clock_now();
        /* If this process was itself held up, it cannot know that the others were silent. */
        for (int rank = first; now - before > heartbeat->timeout / 2 && rank < end; rank++)
            heartbeat->peers[rank].heard_at = now;
        before = now;
        while (communicator->transport->done(&arrival)) {
            heartbeat->peers[arrival.source].heard_at = now;
            if (*heard && communicator->rank == 0)
                interrupt_relay(*heard);
            communicator->transport->receive(&arrival, heard, sizeof *heard, ANY_RANK, TAG_HEARTBEAT);
        }
        for (int rank = first; rank < end; rank++)
            send_beat(heartbeat, rank, now);
        lock_release(&communicator->lock);
        for (int rank = first; rank < end; rank++)
            check_silence(heartbeat, rank, now);
        condition_wait(&heartbeat->wake, 0, tick, false);
        lock_acquire(&communicator->lock);
    }
    communicator->transport->abandon(&arrival);
    for (int rank = first; rank < end; rank++)
        if (heartbeat->peers[rank].busy)
            communicator->transport->abandon(&heartbeat->peers[rank].sending);
    lock_release(&communicator->lock);
    return NULL;
}

bool heartbeat_start(struct heartbeat *heartbeat, struct communicator *communicator, struct arena *arena,
                     struct error *error) {
    heartbeat->communicator = communicator;
    heartbeat->timeout = first_timeout;
    heartbeat->period = tick;
    heartbeat->peers = arena_alloc(arena, (uint64_t)communicator->size, sizeof *heartbeat->peers);
    for (int rank = 0; rank < communicator->size; rank++)
        heartbeat->peers[rank].heard_at = clock_now();
    const int problem = pthread_create(&heartbeat->thread, NULL, heartbeat_main, heartbeat);
    return problem == 0 || fail(error, "cannot start a thread: %s", strerror(problem));
}

void heartbeat_set_timeout(struct heartbeat *heartbeat, double seconds) {
    heartbeat->timeout = seconds;
    heartbeat->period = fmin(1, seconds / 8);
}

void heartbeat_stop(struct heartbeat *heartbeat) {
    heartbeat->stopping = true;
    condition_signal(&heartbeat->wake, true);
    pthread_join(heartbeat->thread, NULL);
}
