/* A serving rank other than the leader. It handles requests in the order that the leader gives. */
#include "core/exec/cluster/cluster.h"

static bool run_command(struct serving_rank *serving, const struct message_header *command) {
    struct run *run = serving->run;
    if (command->kind == MESSAGE_SAVE) {
        network_notify(serving->network, run->job->serving_ranks, run->job->environment.ranks,
                       MESSAGE_MARKER);
        return send_state(run, serving->network);
    }
    if (command->number >= run->job->server_count || !run->dispatcher.servers[command->number].spec)
        return fail(&run->error, "it was asked for the weights of a server that it does not host");
    struct server *server = &run->dispatcher.servers[command->number];
    if (command->kind == MESSAGE_FINISH && !server_finish(server, &run->error))
        return false;
    const struct span weights = {server->values.weights, server->slice.count * sizeof(float)};
    network_send(serving->network, LEADER, MESSAGE_WEIGHTS, 0, &weights, 1);
    return network_flush(serving->network);
}

/* A request and its MESSAGE_ORDER come from different ranks, so either may have to wait for the other. A
 * command waits for all orders before it. There is at most one, since the leader waits for its reply. */
void follower_execute(struct serving_rank *serving) {
    const uint32_t workers = serving->run->job->settings.workers;
    struct fifo *order = &serving->order;
    struct message_header command = {0};
    bool commanded = false, ok = true;
    for (struct message message; ok && network_wait(serving->network, &message);) {
        const struct message_header *header = &message.header;
        if (header->kind == MESSAGE_ORDER && header->number < workers && order->count < workers) {
            fifo_push(order, 0, header->number);
        } else if (header->kind == MESSAGE_GATHER || header->kind == MESSAGE_FINISH ||
                   header->kind == MESSAGE_SAVE) {
            command = *header;
            commanded = true;
        } else {
            ok = serving_rank_receive(serving, &message);
        }
        while (ok && order->count > 0 && serving->arrived[fifo_peek(order, 0)])
            ok = serving_rank_handle(serving, fifo_pop(order), 0); /* only the leader keeps time */
        if (ok && commanded && order->count == 0) {
            commanded = false;
            ok = run_command(serving, &command);
        }
    }
    error_propagate(&serving->run->error, &serving->network->error);
}
