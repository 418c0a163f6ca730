/* A rank that runs workers. Its pool submits requests to the network, and whichever thread is free polls for
 * answers. */
#include "core/exec/mpi/cluster.h"

#include "core/exec/pool.h"

struct crew {
    struct pool team; /* first, so that its calls find the crew from it */
    struct net *link;
    struct parcel **parcels; /* for each of this rank's workers, one for each serving rank */
    uint32_t *parts_due;     /* of each one's answer */
    uint32_t markers;
    struct room weights; /* of one shard's answer to a sparse request */
};

static void send_request(struct pool *team, uint32_t index, double now) {
    (void)now;
    struct crew *self = (struct crew *)team;
    struct run *all = team->all;
    const struct member *asker = &all->members[index];
    const uint32_t local = index - all->cast.first_worker;
    const struct request_times times = {asker->sent_started - asker->answered_at,
                                        asker->sent_finished - asker->answered_at,
                                        asker->sent - asker->answered_at};
    for (uint32_t to = 0; to < all->work->serving_ranks; to++) {
        if (!request_reaches(&asker->self.asked.head, all->work, to))
            continue;
        struct parcel *packed = &self->parcels[local][to];
        self->parts_due[local] += asker->self.waiting;
        request_pack(packed, &all->arena, &asker->self.asked, all->work, to);
        struct piece pieces[1 + REQUEST_PIECES] = {{&times, sizeof times}};
        for (size_t i = 0; i < REQUEST_PIECES; i++)
            pieces[1 + i] = packed->pieces[i];
        net_send(self->link, (int)to, LETTER_REQUEST, index, pieces, 1 + REQUEST_PIECES);
    }
    if (asker->overlap)
        all->members[index].started = asker->sent;
}

static bool take_weights(struct crew *self, struct letter *arrived, const struct worker *asker, bool kept) {
    struct run *all = self->team.all;
    const struct server_spec *spec = &all->work->servers[asker->asked.head.target];
    const struct answer *reply = asker->reply;
    const struct slice part = rank_slice((uint32_t)arrived->from, spec);
    const bool scattered = spec->sparse && part.count < spec->plan->weights;
    const uint64_t size = kept ? 0 : wanted_from(&asker->asked, spec, part) * sizeof(float);
    float *into =
        scattered ? room_for(&self->weights, &all->arena, size) : reply->values.weights + part.first;
    if (!net_take(self->link, arrived, reply->values.buffers, part.buffers * sizeof(float)) ||
        !net_take(self->link, arrived, into, size))
        return false;
    if (scattered)
        answer_merge(reply, &asker->asked, part, into);
    return true;
}

static bool take_records(struct crew *self, struct letter *arrived, const struct worker *asker) {
    const struct answer *reply = asker->reply;
    if (asker->asked.head.kind == REQUEST_TAKE && reply->head.outcome > asker->asked.head.wanted)
        return net_reject(self->link, arrived);
    return net_take(self->link, arrived, NULL, 0) &&
           net_take(self->link, arrived, reply->records,
                    answer_bytes(reply, &asker->asked, asker->work) - sizeof reply->head);
}

/* Only the leader knows a worker's allowance, so its header is the one that counts. */
static bool take_answer(struct crew *self, struct letter *arrived) {
    struct run *all = self->team.all;
    const uint32_t index = arrived->head.number, local = index - all->cast.first_worker;
    const struct worker *asker = local < all->cast.workers ? &all->members[index].self : NULL;
    if (!asker || self->parts_due[local] == 0 ||
        !request_reaches(&asker->asked.head, all->work, (uint32_t)arrived->from))
        return net_reject(self->link, arrived);
    struct answer_header head;
    if (!net_take(self->link, arrived, &head, sizeof head))
        return false;
    if (arrived->from == LEADER)
        asker->reply->head = head;
    if (!(is_for_server(&asker->asked.head) ? take_weights(self, arrived, asker, head.kept)
                                            : take_records(self, arrived, asker)))
        return false;
    if (--self->parts_due[local] == 0)
        pool_answered(&self->team, index, pool_time(&self->team));
    return true;
}

static bool read_letters(struct pool *team) {
    struct crew *self = (struct crew *)team;
    const uint32_t serving = team->all->work->serving_ranks;
    struct letter arrived;
    const bool came = net_poll(self->link, &arrived);
    if (came && arrived.head.kind == LETTER_ANSWER)
        take_answer(self, &arrived);
    else if (came && arrived.head.kind == LETTER_STOP)
        team->all->stopping = true;
    else if (came && arrived.head.kind == LETTER_MARKER)
        self->markers++;
    else if (came)
        net_reject(self->link, &arrived);
    team->sending = net_is_sending(self->link);
    if (!team->halted && (self->markers == serving || !net_sound(self->link)))
        pool_halt(team);
    return came;
}

/* The pool's threads may all be in long steps, and a server that is sending to this rank waits until it is
 * read. */
static void listen_until_halted(struct crew *self) {
    struct pool *team = &self->team;
    const bool reads_for_itself = team->all->cast.workers <= (team->all->work->main->overlap ? 0 : 1);
    const double period = reads_for_itself ? 0.02 : 1e-3, while_sending = 5e-5;
    for (bool sending = false; !pool_wait(team, sending && !reads_for_itself ? while_sending : period);) {
        lock_take(&team->guard);
        bool came = false;
        while (read_letters(team))
            came = true;
        if (came)
            bell_ring(&team->wake, true);
        sending = team->sending;
        lock_release(&team->guard);
    }
}

static bool join(struct crew *self, struct lane *on) {
    struct run *all = self->team.all;
    for (uint32_t local = 0; local < all->cast.workers; local++) {
        const uint32_t index = all->cast.first_worker + local;
        struct member *joiner = &all->members[index];
        self->parcels[local] = arena_alloc(&all->arena, all->work->serving_ranks, sizeof(struct parcel));
        if (joiner->answer_due)
            member_receive(joiner, 0);
        for (uint32_t rank = 0;
             joiner->self.waiting && !joiner->self.unsent && rank < all->work->serving_ranks; rank++)
            self->parts_due[local] += request_reaches(&joiner->self.asked.head, all->work, rank);
        if (!joiner->self.joining)
            continue;
        if (!worker_join(&joiner->self, on, &all->error))
            return false;
        send_request(&self->team, index, 0);
    }
    return true;
}

void crew_execute(struct run *all, struct net *link, struct lane *lanes) {
    struct crew self = {.team = {.all = all, .submit = send_request, .poll = read_letters},
                        .link = link,
                        .parcels = arena_alloc(&all->arena, all->cast.workers, sizeof(struct parcel *)),
                        .parts_due = arena_alloc(&all->arena, all->cast.workers, sizeof(uint32_t))};
    bool sound = join(&self, lanes);
    if (sound)
        net_send(link, LEADER, LETTER_START, 0, NULL, 0);
    pool_create(&self.team, lanes);
    while (sound) {
        pool_start(&self.team);
        listen_until_halted(&self);
        pool_join(&self.team);
        self.markers = 0;
        sound = all->error.status == STATUS_DONE && net_sound(link) && send_state(all, link);
    }
    error_propagate(&all->error, &link->error);
}
