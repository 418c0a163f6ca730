/* The heartbeat thread. */
#include "core/exec/mpi/pulse.h"

#include "core/base/log.h"
#include "core/exec/clock.h"
#include "core/exec/interrupt.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static const double tick = 0.025, first_timeout = 60;

/* The other ranks give the leader longer than it gives them, so that it can name who is silent, and save the
 * run. */
static const double leaders_allowance = 2;

struct contact {
    double heard_at, sent_at;
    struct transfer sending;
    bool busy;
    int32_t signal; /* what the last beat said */
};

void world_abort(struct mpi_world *mpi, int status) {
    const unsigned if_abort_hangs = 10;
    alarm(if_abort_hangs);
    lock_take(&mpi->guard);
    mpi->calls->abort(status);
    _exit(status);
}

static void beat(struct pulse *beats, int rank, double now) {
    const struct transport *calls = beats->mpi->calls;
    struct contact *to = &beats->contacts[rank];
    if (to->busy && !calls->done(&to->sending))
        return;
    to->busy = now - to->sent_at >= beats->period || to->signal != interrupt_signal();
    if (!to->busy)
        return;
    to->sent_at = now;
    to->signal = interrupt_signal();
    calls->send(&to->sending, &to->signal, sizeof to->signal, rank, TAG_BEAT);
}

static void judge(struct pulse *beats, int rank, double now) {
    const double silence = now - beats->contacts[rank].heard_at;
    if (rank > 0 && silence > beats->timeout && !beats->silent)
        beats->silent = rank;
    if (rank > 0 || silence <= leaders_allowance * beats->timeout)
        return;
    struct error error = {0};
    fail(&error, "rank 0, the leading server, has been silent for %.3g s; rank %d ends the job", silence,
         beats->mpi->rank);
    world_abort(beats->mpi, log_error(&error));
}

static void *keep_beating(void *argument) {
    struct pulse *beats = argument;
    struct mpi_world *mpi = beats->mpi;
    const int first = mpi->rank == 0 ? 1 : 0, end = mpi->rank == 0 ? mpi->size : 1;
    int32_t *heard = &beats->contacts[mpi->rank].signal;
    struct transfer arrival;
    lock_take(&mpi->guard);
    mpi->calls->receive(&arrival, heard, sizeof *heard, ANY_RANK, TAG_BEAT);
    for (double before = 0; !beats->stopping;) {
        const double now = clock_now();
        /* If this process was itself held up, it cannot know that the others were silent. */
        for (int rank = first; now - before > beats->timeout / 2 && rank < end; rank++)
            beats->contacts[rank].heard_at = now;
        before = now;
        while (mpi->calls->done(&arrival)) {
            beats->contacts[arrival.source].heard_at = now;
            if (*heard && mpi->rank == 0)
                interrupt_relay(*heard);
            mpi->calls->receive(&arrival, heard, sizeof *heard, ANY_RANK, TAG_BEAT);
        }
        for (int rank = first; rank < end; rank++)
            beat(beats, rank, now);
        lock_release(&mpi->guard);
        for (int rank = first; rank < end; rank++)
            judge(beats, rank, now);
        bell_wait(&beats->wake, 0, tick, false);
        lock_take(&mpi->guard);
    }
    mpi->calls->abandon(&arrival, true);
    for (int rank = first; rank < end; rank++)
        if (beats->contacts[rank].busy)
            mpi->calls->abandon(&beats->contacts[rank].sending, false);
    lock_release(&mpi->guard);
    return NULL;
}

bool pulse_start(struct pulse *beats, struct mpi_world *mpi, struct arena *arena, struct error *error) {
    beats->mpi = mpi;
    beats->timeout = first_timeout;
    beats->period = tick;
    beats->contacts = arena_alloc(arena, (uint64_t)mpi->size, sizeof *beats->contacts);
    for (int rank = 0; rank < mpi->size; rank++)
        beats->contacts[rank].heard_at = clock_now();
    const int problem = pthread_create(&beats->thread, NULL, keep_beating, beats);
    return problem == 0 || fail(error, "cannot start a thread: %s", strerror(problem));
}

void pulse_set_timeout(struct pulse *beats, double seconds) {
    beats->timeout = seconds;
    beats->period = fmin(1, seconds / 8);
}

void pulse_stop(struct pulse *beats) {
    beats->stopping = true;
    bell_ring(&beats->wake, true);
    pthread_join(beats->thread, NULL);
}
