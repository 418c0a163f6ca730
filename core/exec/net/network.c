/* A message travels as one small MPI message, with its header and its small spans. Each large span follows by
 * itself, with no copy, in chunks whose size fits in MPI's `int`. */
#include "core/exec/net/network.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/os/clock.h"

enum {
    SMALL_SPAN = 8192,
    RECEIVE_BUFFER_BYTES = sizeof(struct message_header) + MAX_SPANS * SMALL_SPAN,
    CHUNK_BYTES = 1 << 30
};

struct pending_send {
    struct transfer sending;
    struct buffer copy;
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

bool network_open(struct network *network, struct error *error) {
    struct communicator *communicator = &network->communicator;
    communicator->transport = module_open("mpi", "sspfw_transport", error);
    if (!communicator->transport)
        return false;
    const char *fault = communicator->transport->start(&communicator->rank, &communicator->size);
    if (fault)
        return refuse(error, "%s", fault);
    if ((uint32_t)communicator->size != launcher_ranks()) {
        communicator->transport->stop();
        return refuse(error,
                      "the launcher started %u ranks, and MPI sees %d: it is not the launcher of the MPI "
                      "that sspfw was built with",
                      launcher_ranks(), communicator->size);
    }
    network->receive_buffer = arena_alloc(&network->arena, RECEIVE_BUFFER_BYTES, 1);
    return heartbeat_start(&network->heartbeat, communicator, &network->arena, error);
}

static bool is_done(struct network *network, struct transfer *transfer) {
    lock_acquire(&network->communicator.lock);
    const bool done = network->communicator.transport->done(transfer);
    lock_release(&network->communicator.lock);
    return done;
}

static bool nobody_silent(struct network *network) {
    const int rank = network->heartbeat.silent_rank;
    return !rank ||
           fail(&network->error, "rank %d has been silent for over %g s", rank, network->heartbeat.timeout);
}

bool network_ok(struct network *network) {
    return nobody_silent(network) && !network->ended && network->error.status == STATUS_DONE;
}

static bool await(struct network *network, struct transfer *transfer) {
    for (const double since = clock_now(); !is_done(network, transfer);) {
        if (!nobody_silent(network))
            return false;
        pause_between_polls(clock_now() - since - TRANSFER_BUSY_SECONDS, 1e-4);
    }
    return true;
}

/* Moves finished sends past `send_count`, where their buffers are kept for reuse. */
static void reap_sends(struct network *network) {
    for (uint64_t i = network->send_count; i-- > 0;) {
        if (!is_done(network, &network->sends[i].sending))
            continue;
        const struct pending_send finished = network->sends[i];
        network->sends[i] = network->sends[--network->send_count];
        network->sends[network->send_count] = finished;
    }
}

static struct pending_send *new_send(struct network *network, bool borrows) {
    if (network->send_count == network->send_capacity)
        reap_sends(network);
    if (network->send_count == network->send_capacity)
        network->sends = arena_grow(&network->arena, network->sends, &network->send_capacity,
                                    network->send_count + 8, sizeof(struct pending_send));
    struct pending_send *send = &network->sends[network->send_count++];
    send->borrows = borrows;
    return send;
}

static void start_send(struct network *network, struct pending_send *send, const void *bytes, uint64_t size,
                       int rank) {
    lock_acquire(&network->communicator.lock);
    network->communicator.transport->send(&send->sending, bytes, (int)size, rank,
                                          send->borrows ? TAG_BULK : TAG_MESSAGE);
    lock_release(&network->communicator.lock);
}

static uint64_t next_chunk(uint64_t size, uint64_t done) {
    return size - done < CHUNK_BYTES ? size - done : CHUNK_BYTES;
}

void network_send(struct network *network, int rank, enum message_kind kind, uint32_t number,
                  const struct span *spans, uint64_t count) {
    struct message_header header = {.kind = kind, .number = number, .count = count};
    uint64_t size = sizeof header;
    for (uint64_t i = 0; i < count; i++) {
        header.sizes[i] = spans[i].size;
        size += spans[i].size <= SMALL_SPAN ? spans[i].size : 0;
    }
    struct pending_send *send = new_send(network, false);
    char *at = mempcpy(buffer_reserve(&send->copy, &network->arena, size), &header, sizeof header);
    for (uint64_t i = 0; i < count; i++)
        if (spans[i].size > 0 && spans[i].size <= SMALL_SPAN)
            at = mempcpy(at, spans[i].bytes, spans[i].size);
    start_send(network, send, send->copy.bytes, size, rank);
    for (uint64_t i = 0; i < count; i++)
        for (uint64_t done = 0; spans[i].size > SMALL_SPAN && done < spans[i].size; done += CHUNK_BYTES)
            start_send(network, new_send(network, true), (const char *)spans[i].bytes + done,
                       next_chunk(spans[i].size, done), rank);
}

bool network_is_sending(const struct network *network) {
    for (uint64_t i = 0; i < network->send_count; i++)
        if (network->sends[i].borrows)
            return true;
    return false;
}

bool network_flush(struct network *network) {
    if (!network_is_sending(network))
        return true;
    for (uint64_t i = 0; i < network->send_count; i++)
        if (network->sends[i].borrows && !await(network, &network->sends[i].sending))
            return false;
    reap_sends(network);
    return true;
}

bool network_reject(struct network *network, const struct message *message) {
    return fail(
        &network->error,
        "rank %d got a message from rank %d that makes no sense (kind %u); do all ranks run the same sspfw?",
        network->communicator.rank, message->from, message->header.kind);
}

static bool parse_header(struct network *network, struct message *message) {
    *message = (struct message){.from = network->arrival.source,
                                .unread = network->receive_buffer + sizeof(struct message_header)};
    memcpy(&message->header, network->receive_buffer, sizeof(struct message_header));
    uint64_t size = sizeof(struct message_header);
    for (uint64_t i = 0; i < message->header.count && i < MAX_SPANS; i++)
        size += message->header.sizes[i] <= SMALL_SPAN ? message->header.sizes[i] : 0;
    return (message->header.count <= MAX_SPANS && size == (uint64_t)network->arrival.size) ||
           network_reject(network, message);
}

static void note_failure(struct network *network, struct message *message) {
    uint64_t size = 0;
    const char *reason = network_read_any(network, message, &network->arena, &size);
    const int status = message->header.number == STATUS_BAD_INPUT ? STATUS_BAD_INPUT : STATUS_FAILED;
    error_record(&network->error, status, "rank %d: %s", message->from, reason ? reason : "");
}

bool network_poll(struct network *network, struct message *message) {
    if (network_is_sending(network))
        reap_sends(network);
    if (!network->listening) {
        lock_acquire(&network->communicator.lock);
        network->communicator.transport->receive(&network->arrival, network->receive_buffer,
                                                 RECEIVE_BUFFER_BYTES, ANY_RANK, TAG_MESSAGE);
        lock_release(&network->communicator.lock);
    }
    network->listening = !is_done(network, &network->arrival);
    if (network->listening || !parse_header(network, message))
        return false;
    network->ended = network->ended || message->header.kind == MESSAGE_END;
    if (message->header.kind == MESSAGE_FAILED)
        note_failure(network, message);
    return message->header.kind > MESSAGE_END;
}

bool network_wait(struct network *network, struct message *message) {
    for (const double since = clock_now(); network_ok(network);) {
        if (network_poll(network, message))
            return true;
        pause_between_polls(network_is_sending(network) ? clock_now() - since - TRANSFER_BUSY_SECONDS
                                                        : clock_now() - since,
                            INFINITY);
    }
    return false;
}

bool network_read(struct network *network, struct message *message, void *into, uint64_t size) {
    if (message->taken >= message->header.count || message->header.sizes[message->taken] != size)
        return network_reject(network, message);
    message->taken++;
    if (size > 0 && size <= SMALL_SPAN) {
        memcpy(into, message->unread, size);
        message->unread += size;
    }
    for (uint64_t done = 0; size > SMALL_SPAN && done < size; done += CHUNK_BYTES) {
        struct transfer chunk;
        lock_acquire(&network->communicator.lock);
        network->communicator.transport->receive(&chunk, (char *)into + done, (int)next_chunk(size, done),
                                                 message->from, TAG_BULK);
        lock_release(&network->communicator.lock);
        if (!await(network, &chunk) ||
            ((uint64_t)chunk.size != next_chunk(size, done) && !network_reject(network, message)))
            return false;
    }
    return true;
}

char *network_read_any(struct network *network, struct message *message, struct arena *arena,
                       uint64_t *size) {
    *size = message->taken < message->header.count ? message->header.sizes[message->taken] : 0;
    char *bytes = *size < UINT64_MAX ? arena_try_alloc(arena, *size + 1, 1) : NULL;
    if (!bytes)
        fail(&network->error, "rank %d has no memory for a message of %.3g GB", network->communicator.rank,
             (double)*size / 1e9);
    return bytes && network_read(network, message, bytes, *size) ? bytes : NULL;
}

/* Receives and discards a message, so that no sender is left waiting. False if a rank is silent. */
static bool drain(struct network *network, double since) {
    struct message message;
    if (!network_poll(network, &message)) {
        pause_between_polls(clock_now() - since, INFINITY);
        return !network->heartbeat.silent_rank;
    }
    struct arena scratch = {0};
    for (uint64_t size = 0;
         message.taken < message.header.count && network_read_any(network, &message, &scratch, &size);)
        arena_free(&scratch);
    return !network->heartbeat.silent_rank;
}

bool network_close(struct network *network, const struct error *error) {
    struct communicator *communicator = &network->communicator;
    for (int rank = 1;
         communicator->rank == LEADER && rank < communicator->size && !network->heartbeat.silent_rank; rank++)
        network_send(network, rank, MESSAGE_END, 0, NULL, 0);
    if (communicator->rank != LEADER && error->status != STATUS_DONE && !network->ended)
        network_send(network, LEADER, MESSAGE_FAILED, (uint32_t)error->status,
                     &(struct span){error->message, strlen(error->message)}, 1);
    const double since = clock_now();
    for (; (communicator->rank != LEADER && !network->ended) || network->send_count > 0 ||
           network->heartbeat.silent_rank;
         reap_sends(network))
        if (!drain(network, since))
            return false;
    struct transfer barrier;
    lock_acquire(&communicator->lock);
    communicator->transport->barrier(&barrier);
    lock_release(&communicator->lock);
    while (!is_done(network, &barrier))
        if (!drain(network, since))
            return false;
    heartbeat_stop(&network->heartbeat);
    if (network->listening)
        communicator->transport->abandon(&network->arrival, true);
    communicator->transport->stop();
    arena_free(&network->arena);
    return true;
}
