/* A letter travels as one small message with its envelope and its small pieces. Each large piece follows by
 * itself, from where it lies to where it is wanted, in chunks that MPI's `int` can count. */
#include "core/exec/mpi/net.h"

#include "core/exec/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SMALL_PIECE = 8192,
    MAILBOX_BYTES = sizeof(struct envelope) + MAX_PIECES * SMALL_PIECE,
    CHUNK_BYTES = 1 << 30
};

struct posting {
    struct transfer sending;
    struct room copy;
    bool borrows;
};

uint32_t launcher_ranks(void) {
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        const bool plain_srun = i == 2 && !getenv("PMIX_RANK");
        if (value && !plain_srun)
            return (uint32_t)strtoul(value, NULL, 10);
    }
    return 0;
}

bool net_open(struct net *link, struct error *error) {
    struct mpi_world *mpi = &link->mpi;
    mpi->calls = module_open("mpi", "sspfw_transport", error);
    if (!mpi->calls)
        return false;
    const char *fault = mpi->calls->start(&mpi->rank, &mpi->size);
    if (fault)
        return refuse(error, "%s", fault);
    if ((uint32_t)mpi->size != launcher_ranks()) {
        mpi->calls->stop();
        return refuse(error,
                      "the launcher started %u ranks, and MPI sees %d: it is not the launcher of the MPI "
                      "that sspfw was built with",
                      launcher_ranks(), mpi->size);
    }
    link->mailbox = arena_alloc(&link->arena, MAILBOX_BYTES, 1);
    return pulse_start(&link->beats, mpi, &link->arena, error);
}

static bool is_done(struct net *link, struct transfer *moving) {
    lock_take(&link->mpi.guard);
    const bool done = link->mpi.calls->done(moving);
    lock_release(&link->mpi.guard);
    return done;
}

static bool nobody_silent(struct net *link) {
    const int rank = link->beats.silent;
    return !rank || fail(&link->error, "rank %d has been silent for over %g s", rank, link->beats.timeout);
}

bool net_sound(struct net *link) {
    return nobody_silent(link) && !link->ended && link->error.status == STATUS_DONE;
}

static bool await(struct net *link, struct transfer *moving) {
    for (const double since = clock_now(); !is_done(link, moving);) {
        if (!nobody_silent(link))
            return false;
        pause_between_polls(clock_now() - since - TRANSFER_PATIENCE, 1e-4);
    }
    return true;
}

/* Finished postings go behind the count, with their memory, to be used again. */
static void reap(struct net *link) {
    for (uint64_t i = link->posting_count; i-- > 0;) {
        if (!is_done(link, &link->postings[i].sending))
            continue;
        const struct posting finished = link->postings[i];
        link->postings[i] = link->postings[--link->posting_count];
        link->postings[link->posting_count] = finished;
    }
}

static struct posting *new_posting(struct net *link, bool borrows) {
    if (link->posting_count == link->posting_capacity)
        reap(link);
    if (link->posting_count == link->posting_capacity)
        link->postings = arena_grow(&link->arena, link->postings, &link->posting_capacity,
                                    link->posting_count + 8, sizeof(struct posting));
    struct posting *fresh = &link->postings[link->posting_count++];
    fresh->borrows = borrows;
    return fresh;
}

static void post(struct net *link, struct posting *with, const void *bytes, uint64_t size, int rank) {
    lock_take(&link->mpi.guard);
    link->mpi.calls->send(&with->sending, bytes, (int)size, rank, with->borrows ? TAG_BULK : TAG_LETTER);
    lock_release(&link->mpi.guard);
}

static uint64_t next_chunk(uint64_t size, uint64_t done) {
    return size - done < CHUNK_BYTES ? size - done : CHUNK_BYTES;
}

void net_send(struct net *link, int rank, enum letter_kind kind, uint32_t number, const struct piece *pieces,
              uint64_t count) {
    struct envelope head = {.kind = kind, .number = number, .count = count};
    uint64_t size = sizeof head;
    for (uint64_t i = 0; i < count; i++) {
        head.sizes[i] = pieces[i].size;
        size += pieces[i].size <= SMALL_PIECE ? pieces[i].size : 0;
    }
    struct posting *first = new_posting(link, false);
    char *at = mempcpy(room_for(&first->copy, &link->arena, size), &head, sizeof head);
    for (uint64_t i = 0; i < count; i++)
        if (pieces[i].size > 0 && pieces[i].size <= SMALL_PIECE)
            at = mempcpy(at, pieces[i].bytes, pieces[i].size);
    post(link, first, first->copy.bytes, size, rank);
    for (uint64_t i = 0; i < count; i++)
        for (uint64_t done = 0; pieces[i].size > SMALL_PIECE && done < pieces[i].size; done += CHUNK_BYTES)
            post(link, new_posting(link, true), (const char *)pieces[i].bytes + done,
                 next_chunk(pieces[i].size, done), rank);
}

bool net_is_sending(const struct net *link) {
    for (uint64_t i = 0; i < link->posting_count; i++)
        if (link->postings[i].borrows)
            return true;
    return false;
}

bool net_flush(struct net *link) {
    if (!net_is_sending(link))
        return true;
    for (uint64_t i = 0; i < link->posting_count; i++)
        if (link->postings[i].borrows && !await(link, &link->postings[i].sending))
            return false;
    reap(link);
    return true;
}

bool net_reject(struct net *link, const struct letter *arrived) {
    return fail(
        &link->error,
        "rank %d got a message from rank %d that makes no sense (kind %u); do all ranks run the same sspfw?",
        link->mpi.rank, arrived->from, arrived->head.kind);
}

static bool open_letter(struct net *link, struct letter *arrived) {
    *arrived =
        (struct letter){.from = link->arrival.source, .unread = link->mailbox + sizeof(struct envelope)};
    memcpy(&arrived->head, link->mailbox, sizeof(struct envelope));
    uint64_t size = sizeof(struct envelope);
    for (uint64_t i = 0; i < arrived->head.count && i < MAX_PIECES; i++)
        size += arrived->head.sizes[i] <= SMALL_PIECE ? arrived->head.sizes[i] : 0;
    return (arrived->head.count <= MAX_PIECES && size == (uint64_t)link->arrival.size) ||
           net_reject(link, arrived);
}

static void note_failure(struct net *link, struct letter *arrived) {
    uint64_t size = 0;
    const char *message = net_take_any(link, arrived, &link->arena, &size);
    const int status = arrived->head.number == STATUS_BAD_INPUT ? STATUS_BAD_INPUT : STATUS_FAILED;
    error_record(&link->error, status, "rank %d: %s", arrived->from, message ? message : "");
}

bool net_poll(struct net *link, struct letter *arrived) {
    if (net_is_sending(link))
        reap(link);
    if (!link->listening) {
        lock_take(&link->mpi.guard);
        link->mpi.calls->receive(&link->arrival, link->mailbox, MAILBOX_BYTES, ANY_RANK, TAG_LETTER);
        lock_release(&link->mpi.guard);
    }
    link->listening = !is_done(link, &link->arrival);
    if (link->listening || !open_letter(link, arrived))
        return false;
    link->ended = link->ended || arrived->head.kind == LETTER_END;
    if (arrived->head.kind == LETTER_FAILED)
        note_failure(link, arrived);
    return arrived->head.kind > LETTER_END;
}

bool net_wait(struct net *link, struct letter *arrived) {
    for (const double since = clock_now(); net_sound(link);) {
        if (net_poll(link, arrived))
            return true;
        pause_between_polls(
            net_is_sending(link) ? clock_now() - since - TRANSFER_PATIENCE : clock_now() - since, INFINITY);
    }
    return false;
}

bool net_take(struct net *link, struct letter *arrived, void *into, uint64_t size) {
    if (arrived->taken >= arrived->head.count || arrived->head.sizes[arrived->taken] != size)
        return net_reject(link, arrived);
    arrived->taken++;
    if (size > 0 && size <= SMALL_PIECE) {
        memcpy(into, arrived->unread, size);
        arrived->unread += size;
    }
    for (uint64_t done = 0; size > SMALL_PIECE && done < size; done += CHUNK_BYTES) {
        struct transfer chunk;
        lock_take(&link->mpi.guard);
        link->mpi.calls->receive(&chunk, (char *)into + done, (int)next_chunk(size, done), arrived->from,
                                 TAG_BULK);
        lock_release(&link->mpi.guard);
        if (!await(link, &chunk) ||
            ((uint64_t)chunk.size != next_chunk(size, done) && !net_reject(link, arrived)))
            return false;
    }
    return true;
}

char *net_take_any(struct net *link, struct letter *arrived, struct arena *arena, uint64_t *size) {
    *size = arrived->taken < arrived->head.count ? arrived->head.sizes[arrived->taken] : 0;
    char *bytes = *size < UINT64_MAX ? arena_try_alloc(arena, *size + 1, 1) : NULL;
    if (!bytes)
        fail(&link->error, "rank %d has no memory for a message of %.3g GB", link->mpi.rank,
             (double)*size / 1e9);
    return bytes && net_take(link, arrived, bytes, *size) ? bytes : NULL;
}

/* Takes what comes and throws it away, so that no sender is left waiting. False if a rank is silent. */
static bool drain(struct net *link, double since) {
    struct letter arrived;
    if (!net_poll(link, &arrived)) {
        pause_between_polls(clock_now() - since, INFINITY);
        return !link->beats.silent;
    }
    struct arena scratch = {0};
    for (uint64_t size = 0;
         arrived.taken < arrived.head.count && net_take_any(link, &arrived, &scratch, &size);)
        arena_free(&scratch);
    return !link->beats.silent;
}

bool net_close(struct net *link, const struct error *error) {
    struct mpi_world *mpi = &link->mpi;
    for (int rank = 1; mpi->rank == LEADER && rank < mpi->size && !link->beats.silent; rank++)
        net_send(link, rank, LETTER_END, 0, NULL, 0);
    if (mpi->rank != LEADER && error->status != STATUS_DONE && !link->ended)
        net_send(link, LEADER, LETTER_FAILED, (uint32_t)error->status,
                 &(struct piece){error->message, strlen(error->message)}, 1);
    const double since = clock_now();
    for (; (mpi->rank != LEADER && !link->ended) || link->posting_count > 0 || link->beats.silent; reap(link))
        if (!drain(link, since))
            return false;
    struct transfer barrier;
    lock_take(&mpi->guard);
    mpi->calls->barrier(&barrier);
    lock_release(&mpi->guard);
    while (!is_done(link, &barrier))
        if (!drain(link, since))
            return false;
    pulse_stop(&link->beats);
    if (link->listening)
        mpi->calls->abandon(&link->arrival, true);
    mpi->calls->stop();
    arena_free(&link->arena);
    return true;
}
