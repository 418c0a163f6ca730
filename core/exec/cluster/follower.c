/* A serving rank other than the leader. It handles requests in the order that the leader gives. */
#include "core/exec/cluster/cluster.h"
#include "core/model/vector.h"

/* A MESSAGE_SAVE, MESSAGE_COMMAND or MESSAGE_FETCH, which waits for all orders before it. There is at most
 * one, since the leader waits for its reply. */
struct command {
    bool is_pending;
    struct message message;
    struct server *server;
    uint32_t shard_command;
    struct weights_range range;
    uint64_t listed; /* positions, in the serving rank's buffer */
};

static bool read_command(struct serving_rank *serving, struct message *message, struct command *command) {
    struct run *run = serving->run;
    const struct message_header *header = &message->header;
    *command = (struct command){.is_pending = true, .message = *message};
    if (header->kind == MESSAGE_SAVE)
        return true;
    if (header->number >= run->job->server_count || !run->dispatcher.servers[header->number].spec)
        return fail(&run->error, "it was asked for the weights of a server that it does not host");
    command->server = &run->dispatcher.servers[header->number];
    if (header->kind == MESSAGE_COMMAND)
        return network_read(serving->network, message, &command->shard_command, sizeof(uint32_t));
    const uint64_t held = command->server->slice.count;
    command->listed = min_u64(header->sizes[1] / sizeof(uint64_t), held);
    uint64_t *positions =
        buffer_reserve(&serving->positions, &run->arena, command->listed * sizeof *positions);
    if (!network_read(serving->network, message, &command->range, sizeof command->range) ||
        !network_read(serving->network, message, positions, command->listed * sizeof *positions))
        return false;
    bool fits = command->range.first <= held && command->range.count <= held - command->range.first;
    for (uint64_t i = 0; i < command->listed; i++)
        fits = fits && positions[i] < held;
    return fits || network_reject(serving->network, message);
}

static bool send_weights(struct serving_rank *serving, const struct command *command) {
    const float *held = command->server->values.weights;
    struct span weights = {held + command->range.first, command->range.count * sizeof(float)};
    if (command->listed > 0) {
        weights.size = command->listed * sizeof(float);
        float *gathered = buffer_reserve(&serving->fetched, &serving->run->arena, weights.size);
        floats_gather(gathered, held, serving->positions.bytes, command->listed);
        weights.bytes = gathered;
    }
    network_send(serving->network, LEADER, MESSAGE_WEIGHTS, 0, &weights, 1);
    return network_flush(serving->network);
}

static bool run_command(struct serving_rank *serving, struct command *command,
                        struct checkpoint *checkpoint) {
    struct run *run = serving->run;
    command->is_pending = false;
    if (command->message.header.kind == MESSAGE_FETCH)
        return send_weights(serving, command);
    if (command->message.header.kind == MESSAGE_SAVE) {
        network_notify(serving->network, run->job->serving_ranks, run->job->environment.ranks,
                       MESSAGE_MARKER);
        return state_save(run, serving->network, checkpoint);
    }
    struct shard_report report = {0};
    if (!server_command(command->server, (enum shard_command)command->shard_command, &report, &run->error))
        return false;
    network_send(serving->network, LEADER, MESSAGE_REPORT, 0, &(struct span){&report, sizeof report}, 1);
    return true;
}

static bool read_order(struct serving_rank *serving, struct message *message) {
    const struct job *job = serving->run->job;
    const uint32_t order = message->header.number, workers = job->settings.workers;
    double time = 0;
    if (order > workers + job->server_count ||
        (order > workers && !serving->run->dispatcher.servers[order - workers - 1].spec))
        return network_reject(serving->network, message);
    if (job->has_timers && !network_read(serving->network, message, &time, sizeof time))
        return false;
    if (serving->order.count == serving->order.capacity)
        fifo_grow(&serving->order, &serving->run->arena);
    fifo_push(&serving->order, time, order);
    return true;
}

/* A request and its MESSAGE_ORDER come from different ranks, so either may have to wait for the other. */
void follower_execute(struct serving_rank *serving) {
    const uint32_t workers = serving->run->job->settings.workers;
    struct fifo *order = &serving->order;
    struct command command = {0};
    struct checkpoint checkpoint = {0};
    bool ok = true;
    for (struct message message; ok && network_wait(serving->network, &message);) {
        const uint32_t kind = message.header.kind;
        if (kind == MESSAGE_ORDER)
            ok = read_order(serving, &message);
        else if (kind == MESSAGE_SAVE || kind == MESSAGE_COMMAND || kind == MESSAGE_FETCH)
            ok = read_command(serving, &message, &command);
        else if (kind == MESSAGE_READ)
            ok = state_answer_read(serving->network, &message, &checkpoint);
        else if (kind == MESSAGE_RELEASE)
            state_release(serving->network, &checkpoint);
        else
            ok = serving_rank_receive(serving, &message);
        while (ok && order->count > 0 &&
               (fifo_peek(order, 0) >= workers || serving->arrived[fifo_peek(order, 0)])) {
            const double time = fifo_next_time(order);
            ok = serving_rank_handle(serving, fifo_pop(order), time);
        }
        if (ok && command.is_pending && order->count == 0)
            ok = run_command(serving, &command, &checkpoint);
    }
    checkpoint_free(&checkpoint);
    error_propagate(&serving->run->error, &serving->network->error);
}
