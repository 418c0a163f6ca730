/* A server rank's traffic with the workers. */
#include "core/exec/mpi/cluster.h"

#include "core/exec/snapshot.h"

#include <sys/prctl.h>

bool shard_create(struct shard *made, struct run *all, struct net *link, struct checkpoint *from) {
    const struct job *work = all->work;
    const uint32_t workers = work->set.workers;
    *made = (struct shard){.all = all,
                           .link = link,
                           .largest_piece = memory_installed(),
                           .boxes = arena_alloc(&all->arena, workers, sizeof(struct inbox)),
                           .times = arena_alloc(&all->arena, workers, sizeof(struct request_times)),
                           .arrived = arena_alloc(&all->arena, workers, sizeof(bool)),
                           .order = line_create(&all->arena, workers)};
    all->executor = "mpi";
    prctl(PR_SET_TIMERSLACK, 1); /* or every nap between polls would be 50 microseconds longer */
    for (uint32_t index = 0; index < workers; index++) {
        struct inbox *box = &made->boxes[index];
        box->reply.may_borrow = true;
        if (!all->post.desks[index].waiting)
            continue;
        struct arena scratch = {0};
        struct inbox whole = {0};
        request_load(&whole, &scratch, from, work, index);
        all->post.desks[index].waiting = request_reaches(&whole.asked.head, work, all->cast.rank);
        const bool sound =
            !from->damaged && (!all->post.desks[index].waiting ||
                               (request_carry(box, &all->arena, &whole.asked, work, all->cast.rank) &&
                                station_reseat(&all->post, &box->asked, &box->reply)));
        arena_free(&scratch);
        if (!sound)
            return refuse(&all->error, "cannot resume: the checkpoint lacks the request of worker %u", index);
    }
    return true;
}

bool shard_receive(struct shard *self, struct letter *arrived) {
    struct run *all = self->all;
    const struct envelope *head = &arrived->head;
    const uint32_t index = head->number;
    if (head->kind != LETTER_REQUEST || head->count != 1 + REQUEST_PIECES ||
        index >= all->work->set.workers || arrived->from != rank_of_worker(all->work, index) ||
        self->arrived[index] || all->post.desks[index].waiting)
        return net_reject(self->link, arrived);
    uint64_t size = 0;
    for (size_t i = 1; i <= REQUEST_PIECES; i++) {
        if (head->sizes[i] > self->largest_piece)
            return net_reject(self->link, arrived);
        size += head->sizes[i];
    }
    struct inbox *box = &self->boxes[index];
    char *at = room_for(&box->bytes, &all->arena, size);
    if (!net_take(self->link, arrived, &self->times[index], sizeof(struct request_times)))
        return false;
    for (size_t i = 1; i <= REQUEST_PIECES; at += head->sizes[i++])
        if (!net_take(self->link, arrived, at, head->sizes[i]))
            return false;
    self->arrived[index] = true;
    return (request_unpack(box, &all->arena, size, all->work, all->cast.rank) &&
            box->asked.head.worker == index) ||
           net_reject(self->link, arrived);
}

bool shard_handle(struct shard *self, uint32_t index, double now) {
    struct run *all = self->all;
    struct member *asker = &all->members[index];
    struct inbox *box = &self->boxes[index];
    const struct request_times *times = &self->times[index];
    asker->sent = fmax(0, asker->answered_at + times->sent);
    asker->sent_started = fmax(0, asker->answered_at + times->started);
    asker->sent_finished = fmax(0, asker->answered_at + times->finished);
    if (box->asked.head.kind == REQUEST_JOIN)
        asker->finished = now;
    self->arrived[index] = false;
    if (!run_exchange(all, &box->asked, &box->reply, now))
        return false;
    for (uint32_t i = 0; i < all->post.due.count; i++) {
        const uint32_t answered = all->post.due.workers[i];
        struct piece pieces[ANSWER_PIECES];
        answer_pack(pieces, &self->boxes[answered], all->work, all->cast.rank);
        net_send(self->link, rank_of_worker(all->work, answered), LETTER_ANSWER, answered, pieces,
                 ANSWER_PIECES);
        member_note_answer(&all->members[answered], now);
    }
    return net_flush(self->link); /* the answers borrow the weights */
}

void shard_send_markers(struct shard *self) {
    for (int rank = (int)self->all->work->serving_ranks; rank < self->link->mpi.size; rank++)
        net_send(self->link, rank, LETTER_MARKER, 0, NULL, 0);
}

bool send_state(struct run *all, struct net *link) {
    struct checkpoint state = {0};
    bool sent = run_save(all, &state, false);
    if (sent) {
        struct piece whole = {0};
        whole.bytes = checkpoint_encode(&state, &whole.size);
        net_send(link, LEADER, LETTER_STATE, 0, &whole, 1);
        sent = net_flush(link);
    }
    checkpoint_free(&state);
    return sent;
}
