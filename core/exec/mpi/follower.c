/* A serving rank other than the first. It does as the leader says, in the order that it says it. */
#include "core/exec/mpi/cluster.h"

static bool obey(struct shard *self, const struct envelope *command) {
    struct run *all = self->all;
    if (command->kind == LETTER_SAVE) {
        shard_send_markers(self);
        return send_state(all, self->link);
    }
    struct server *hub =
        command->number / 2 < all->work->server_count ? &all->post.servers[command->number / 2] : NULL;
    if (!hub || !hub->spec)
        return fail(&all->error, "it was asked for the weights of a server that it does not host");
    if (command->number % 2 == 1 && !server_finish(hub, &all->error))
        return false;
    const struct piece weights = {hub->values.weights, hub->part.count * sizeof(float)};
    net_send(self->link, LEADER, LETTER_WEIGHTS, 0, &weights, 1);
    return net_flush(self->link);
}

/* The leader waits for the reply to a command, so there is at most one, and it comes after all orders so far.
 */
void follower_execute(struct shard *self) {
    const uint32_t workers = self->all->work->set.workers;
    struct line *order = &self->order;
    struct envelope command = {0};
    bool commanded = false, sound = true;
    for (struct letter arrived; sound && net_wait(self->link, &arrived);) {
        const struct envelope *head = &arrived.head;
        if (head->kind == LETTER_ORDER && head->number < workers && order->count < workers) {
            line_add(order, 0, head->number);
        } else if (head->kind == LETTER_GATHER || head->kind == LETTER_SAVE) {
            command = *head;
            commanded = true;
        } else {
            sound = shard_receive(self, &arrived);
        }
        while (sound && order->count > 0 && self->arrived[line_peek(order, 0)])
            sound = shard_handle(self, line_take(order), 0);
        if (sound && commanded && order->count == 0) {
            commanded = false;
            sound = obey(self, &command);
        }
    }
    error_propagate(&self->all->error, &self->link->error);
}
