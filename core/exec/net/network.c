/* A message travels as one small MPI message, with its header and its small spans. Each large span follows by
 * itself, with no copy, in chunks whose size fits in MPI's `int`. */
#include "core/exec/net/network.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/minmax.h"
#include "core/os/clock.h"

enum {
    RECEIVE_BUFFER_BYTES = sizeof(struct message_header) + MAX_SPANS * MAX_SMALL_SPAN_BYTES,
    CHUNK_BYTES = 1 << 30
};

struct pending_send {
    struct transfer sending;
    struct buffer copy; /* of a message's header and small spans */
    bool is_bulk;       /* it is a chunk of a large span, which is sent from the caller's memory */
};

struct pending_read {
    struct transfer receiving;
    uint32_t number; /* of its message */
    int size;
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

/* Space for one more send, which start_send then takes. */
static struct pending_send *free_send(struct network *network) {
    if (network->send_count == network->send_capacity)
        reap_sends(network);
    if (network->send_count == network->send_capacity)
        network->sends = arena_grow(&network->arena, network->sends, &network->send_capacity,
                                    network->send_count + 8, sizeof(struct pending_send));
    return &network->sends[network->send_count];
}

static void start_send(struct network *network, const void *bytes, uint64_t size, int rank, int tag) {
    struct pending_send *send = free_send(network);
    network->send_count++;
    send->is_bulk = tag == TAG_BULK;
    lock_acquire(&network->communicator.lock);
    network->communicator.transport->send(&send->sending, bytes, (int)size, rank, tag);
    lock_release(&network->communicator.lock);
}

static void start_receive(struct network *network, struct transfer *transfer, void *into, uint64_t size,
                          int rank, int tag) {
    lock_acquire(&network->communicator.lock);
    network->communicator.transport->receive(transfer, into, (int)size, rank, tag);
    lock_release(&network->communicator.lock);
}

void network_send(struct network *network, int rank, enum message_kind kind, uint32_t number,
                  const struct span *spans, uint64_t count) {
    struct message_header header = {.kind = kind, .number = number, .count = count};
    for (uint64_t i = 0; i < count; i++)
        header.sizes[i] = spans[i].size;
    char *head =
        buffer_reserve(&free_send(network)->copy, &network->arena, message_head_bytes(&header, count));
    char *at = mempcpy(head, &header, sizeof header);
    for (uint64_t i = 0; i < count; i++)
        if (spans[i].size > 0 && spans[i].size <= MAX_SMALL_SPAN_BYTES)
            at = mempcpy(at, spans[i].bytes, spans[i].size);
    start_send(network, head, (uint64_t)(at - head), rank, TAG_MESSAGE);
    for (uint64_t i = 0; i < count; i++)
        for (uint64_t done = 0; spans[i].size > MAX_SMALL_SPAN_BYTES && done < spans[i].size;
             done += CHUNK_BYTES)
            start_send(network, (const char *)spans[i].bytes + done,
                       min_u64(spans[i].size - done, CHUNK_BYTES), rank, TAG_BULK);
}

void network_notify(struct network *network, uint32_t first, uint32_t end, enum message_kind kind) {
    for (uint32_t rank = first; rank < end; rank++)
        network_send(network, (int)rank, kind, 0, NULL, 0);
}

bool network_is_sending(const struct network *network) {
    for (uint64_t i = 0; i < network->send_count; i++)
        if (network->sends[i].is_bulk)
            return true;
    return false;
}

bool network_flush(struct network *network) {
    if (!network_is_sending(network))
        return true;
    for (uint64_t i = 0; i < network->send_count; i++)
        if (network->sends[i].is_bulk && !await(network, &network->sends[i].sending))
            return false;
    reap_sends(network);
    return true;
}

bool network_reject(struct network *network, const struct message *message) {
    return fail(&network->error,
                "rank %d got a message from rank %d that makes no sense (kind %u); do all ranks run the "
                "same sspfw?",
                network->communicator.rank, message->from, message->header.kind);
}

static bool parse_header(struct network *network, struct message *message) {
    *message = (struct message){.from = network->arrival.source,
                                .unread = network->receive_buffer + sizeof(struct message_header)};
    memcpy(&message->header, network->receive_buffer, sizeof(struct message_header));
    return (message->header.count <= MAX_SPANS && message->header.kind != MESSAGE_ARRIVED &&
            message_head_bytes(&message->header, message->header.count) == (uint64_t)network->arrival.size) ||
           network_reject(network, message);
}

/* Whether the last chunk of some message has come. */
static bool reap_reads(struct network *network, struct message *message) {
    for (uint64_t i = network->read_count; i-- > 0;) {
        if (!is_done(network, &network->reads[i].receiving))
            continue;
        const struct pending_read read = network->reads[i];
        network->reads[i] = network->reads[--network->read_count];
        *message =
            (struct message){{.kind = MESSAGE_ARRIVED, .number = read.number}, .from = read.receiving.source};
        bool is_last = read.receiving.size == read.size || network_reject(network, message);
        for (uint64_t other = 0; other < network->read_count; other++)
            is_last = is_last && network->reads[other].number != read.number;
        if (is_last)
            return true;
    }
    return false;
}

bool network_poll(struct network *network, struct message *message) {
    if (network_is_sending(network))
        reap_sends(network);
    if (reap_reads(network, message))
        return true;
    if (!network->listening)
        start_receive(network, &network->arrival, network->receive_buffer, RECEIVE_BUFFER_BYTES, ANY_RANK,
                      TAG_MESSAGE);
    network->listening = !is_done(network, &network->arrival);
    if (network->listening || !parse_header(network, message))
        return false;
    network->ended = network->ended || message->header.kind == MESSAGE_END;
    if (message->header.kind == MESSAGE_FAILED) {
        const char *reason = network_read_any(network, message, &network->arena, &(uint64_t){0});
        const int status = message->header.number == STATUS_BAD_INPUT ? STATUS_BAD_INPUT : STATUS_FAILED;
        error_record(&network->error, status, "rank %d: %s", message->from, reason ? reason : "");
    }
    return message->header.kind > MESSAGE_END;
}

void network_pause(const struct network *network, double idle, double longest) {
    if (network->read_count > 0 || network_is_sending(network))
        pause_between_polls(idle - TRANSFER_BUSY_SECONDS, fmin(longest, 1e-4));
    else
        pause_between_polls(idle, longest);
}

bool network_wait(struct network *network, struct message *message) {
    for (const double since = clock_now(); network_ok(network);) {
        if (network_poll(network, message))
            return true;
        network_pause(network, clock_now() - since, INFINITY);
    }
    return false;
}

bool network_expect(struct network *network, enum message_kind kind, struct message *message) {
    return network_wait(network, message) &&
           (message->header.kind == kind || network_reject(network, message));
}

bool network_read_later(struct network *network, struct message *message, void *into) {
    const uint64_t before = network->read_count;
    for (char *at = into; message->taken < message->header.count;) {
        const uint64_t size = message->header.sizes[message->taken];
        if (size <= MAX_SMALL_SPAN_BYTES)
            network_read(network, message, at, size);
        else
            message->taken++;
        for (uint64_t done = 0; size > MAX_SMALL_SPAN_BYTES && done < size; done += CHUNK_BYTES) {
            network->reads = arena_grow(&network->arena, network->reads, &network->read_capacity,
                                        network->read_count + 1, sizeof *network->reads);
            struct pending_read *read = &network->reads[network->read_count++];
            *read = (struct pending_read){.number = message->header.number,
                                          .size = (int)min_u64(size - done, CHUNK_BYTES)};
            start_receive(network, &read->receiving, at + done, (uint64_t)read->size, message->from,
                          TAG_BULK);
        }
        at += size;
    }
    return network->read_count > before;
}

bool network_read(struct network *network, struct message *message, void *into, uint64_t size) {
    if (message->taken >= message->header.count || message->header.sizes[message->taken] != size)
        return network_reject(network, message);
    message->taken++;
    if (size > 0 && size <= MAX_SMALL_SPAN_BYTES) {
        memcpy(into, message->unread, size);
        message->unread += size;
    }
    for (uint64_t done = 0; size > MAX_SMALL_SPAN_BYTES && done < size; done += CHUNK_BYTES) {
        struct transfer chunk;
        const uint64_t bytes = min_u64(size - done, CHUNK_BYTES);
        start_receive(network, &chunk, (char *)into + done, bytes, message->from, TAG_BULK);
        if (!await(network, &chunk) || ((uint64_t)chunk.size != bytes && !network_reject(network, message)))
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
    struct arena scratch = {0};
    uint64_t size = 0;
    const bool came = network_poll(network, &message);
    if (!came)
        pause_between_polls(clock_now() - since, INFINITY);
    while (came && message.taken < message.header.count &&
           network_read_any(network, &message, &scratch, &size))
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
           network->read_count > 0 || network->heartbeat.silent_rank;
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
        communicator->transport->abandon(&network->arrival);
    communicator->transport->stop();
    arena_free(&network->arena);
    return true;
}
