/* A checkpoint between ranks. The rank that has it sends only its header. The other reads what it needs of
 * the body, a bounded piece at a time, so no rank holds another's state and none needs the run folder. */
#include "core/exec/cluster/cluster.h"
#include "core/run/snapshot.h"

/* What a MESSAGE_READ asks for: `size` bytes or, with `picks`, storage.pick of that many floats. */
struct body_read {
    uint64_t offset, size, first, picks;
    struct slice slice;
};

static bool ask(struct remote_state *state, const struct body_read *read, void *into, uint64_t size) {
    struct message message;
    if (!network_ok(state->network))
        return false;
    network_send(state->network, state->rank, MESSAGE_READ, 0, &(struct span){read, sizeof *read}, 1);
    return (state->leader ? leader_wait_for(state->leader, MESSAGE_BYTES, &message)
                          : network_expect(state->network, MESSAGE_BYTES, &message)) &&
           network_read(state->network, &message, into, size);
}

static bool read_body(struct storage *storage, uint64_t offset, void *into, uint64_t size) {
    struct remote_state *state = (struct remote_state *)storage;
    for (uint64_t done = 0; done < size; done += STREAM_BYTES) {
        const struct body_read read = {.offset = offset + done, .size = min_u64(STREAM_BYTES, size - done)};
        if (!ask(state, &read, (char *)into + done, read.size))
            return state->leader && leader_fail(state->leader);
    }
    return true;
}

static uint64_t picked_bytes(const struct body_read *read) {
    return (slice_position(&read->slice, read->first + read->size) -
            slice_position(&read->slice, read->first)) *
           sizeof(float);
}

static bool pick_from_body(struct storage *storage, uint64_t offset, const struct slice *slice,
                           uint64_t first, uint64_t count, float *part) {
    const struct body_read read = {offset, count, first, true, *slice};
    return ask((struct remote_state *)storage, &read, part, picked_bytes(&read));
}

void state_offer(struct network *network, int rank, enum message_kind kind,
                 const struct checkpoint *checkpoint) {
    const struct span spans[] = {{&checkpoint->body_size, sizeof checkpoint->body_size},
                                 {checkpoint->header, checkpoint->header ? strlen(checkpoint->header) : 0}};
    network_send(network, rank, kind, 0, spans, 2);
}

bool state_open(struct remote_state *state, struct network *network, struct message *message,
                struct checkpoint *checkpoint) {
    uint64_t body_size = 0, size = 0;
    state->storage = (struct storage){.read = read_body, .pick = pick_from_body};
    state->network = network;
    state->rank = message->from;
    const char *header = network_read(network, message, &body_size, sizeof body_size)
                             ? network_read_any(network, message, &checkpoint->arena, &size)
                             : NULL;
    return header && (size == 0 || !checkpoint_open(checkpoint, header, &state->storage, body_size) ||
                      network_reject(network, message));
}

bool state_answer_read(struct network *network, struct message *message, struct checkpoint *checkpoint) {
    struct body_read read;
    if (!network_read(network, message, &read, sizeof read))
        return false;
    if (read.size > (read.picks ? STREAM_FLOATS : STREAM_BYTES) || (read.picks && !checkpoint->loading))
        return network_reject(network, message);
    void *bytes = buffer_reserve(&network->reply, &network->arena, STREAM_BYTES);
    if (!(read.picks ? checkpoint->reader.pick(&checkpoint->reader, read.offset, &read.slice, read.first,
                                               read.size, bytes)
                     : checkpoint_read_body(checkpoint, read.offset, bytes, read.size)))
        return fail(&network->error, "cannot read the checkpoint's bytes for rank %d", message->from);
    network_send(network, message->from, MESSAGE_BYTES, 0,
                 &(struct span){bytes, read.picks ? picked_bytes(&read) : read.size}, 1);
    return network_flush(network);
}

bool state_save(struct run *run, struct network *network, struct checkpoint *checkpoint) {
    if (!run_save(run, checkpoint, false))
        return false;
    checkpoint_header(checkpoint);
    state_offer(network, LEADER, MESSAGE_STATE, checkpoint);
    return network_flush(network);
}

void state_release(struct network *network, struct checkpoint *checkpoint) {
    checkpoint_free(checkpoint);
    network_send(network, LEADER, MESSAGE_READY, 0, NULL, 0);
}
