/* A rank that runs workers. Its pool submits requests to the network, and whichever thread is free polls for
 * answers. */
#include "core/exec/mpi/cluster.h"

#include "core/exec/pool.h"

typedef struct {
    pool team; /* first, so that its calls find the crew from it */
    net *link;
    parcel **parcels;     /* for each of this rank's workers, one for each shard */
    uint32_t *parts_come; /* of each one's answer */
    uint32_t markers;
    room weights; /* of one shard's answer to a sparse request */
} crew;

static void send_request(pool *team, uint32_t index, double now) {
    (void)now;
    crew *self = (crew *)team;
    run *all = team->all;
    const member *asker = &all->members[index];
    const request_times times = {asker->sent_started - asker->answered_at,
                                 asker->sent_finished - asker->answered_at, asker->sent - asker->answered_at};
    for (uint32_t to = 0; to < all->work->set.shards; to++) {
        parcel *packed = &self->parcels[index - all->cast.first_worker][to];
        request_pack(packed, &all->memory, &asker->self.asked, all->work,
                     job_slice(all->work, to, all->work->set.shards));
        piece pieces[1 + REQUEST_PIECES] = {{&times, sizeof times}};
        for (size_t i = 0; i < REQUEST_PIECES; i++)
            pieces[1 + i] = packed->pieces[i];
        net_send(self->link, (int)to, LETTER_REQUEST, index, pieces, 1 + REQUEST_PIECES);
    }
    if (all->work->overlap)
        all->members[index].started = asker->sent;
}

static bool take_answer(crew *self, letter *arrived) {
    run *all = self->team.all;
    const job *work = all->work;
    const uint32_t index = arrived->head.number, local = index - all->cast.first_worker;
    if (local >= all->cast.workers || (uint32_t)arrived->from >= work->set.shards)
        return net_reject(self->link, arrived);
    worker *asker = &all->members[index].self;
    answer *reply = &asker->reply;
    const slice part = job_slice(work, (uint32_t)arrived->from, work->set.shards);
    const bool scattered = work->sparse && work->set.shards > 1;
    if (!net_take(self->link, arrived, &reply->head, sizeof reply->head) ||
        !net_take(self->link, arrived, reply->values.buffers, part.buffers * sizeof(float)))
        return false;
    const uint64_t size = reply->head.kept ? 0 : wanted_from(&asker->asked, work, part) * sizeof(float);
    float *into =
        scattered ? room_for(&self->weights, &all->memory, size) : reply->values.weights + part.first;
    if (!net_take(self->link, arrived, into, size))
        return false;
    if (scattered)
        answer_merge(reply, &asker->asked, part, into);
    if (++self->parts_come[local] == work->set.shards) {
        self->parts_come[local] = 0;
        pool_answered(&self->team, index, pool_time(&self->team));
    }
    return true;
}

static bool read_letters(pool *team) {
    crew *self = (crew *)team;
    const uint32_t shards = team->all->work->set.shards;
    letter arrived;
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
    if (!team->halted && (self->markers == shards || !net_sound(self->link)))
        pool_halt(team);
    return came;
}

/* The pool's threads may all be in long steps, and a server that is sending to this rank waits until it is
 * read. */
static void listen_until_halted(crew *self) {
    pool *team = &self->team;
    const bool reads_for_itself = team->all->cast.workers <= (team->all->work->overlap ? 0 : 1);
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

static bool join(crew *self, lane *on) {
    run *all = self->team.all;
    for (uint32_t local = 0; local < all->cast.workers; local++) {
        const uint32_t index = all->cast.first_worker + local;
        member *joiner = &all->members[index];
        self->parcels[local] = arena_take(&all->memory, all->work->set.shards, sizeof(parcel));
        if (joiner->answer_due)
            member_receive(joiner, 0);
        if (!joiner->self.joining)
            continue;
        if (!worker_ask(&joiner->self, REQUEST_JOIN, on, &all->error))
            return false;
        send_request(&self->team, index, 0);
    }
    return true;
}

void crew_execute(run *all, net *link, lane *lanes) {
    crew self = {.team = {.all = all, .submit = send_request, .poll = read_letters},
                 .link = link,
                 .parcels = arena_take(&all->memory, all->cast.workers, sizeof(parcel *)),
                 .parts_come = arena_take(&all->memory, all->cast.workers, sizeof(uint32_t))};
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
    failure_pass(&all->error, &link->error);
}
