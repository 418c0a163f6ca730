/* A rank that runs workers. Its pool sends their requests, and any free thread polls for the answers. */
#include <string.h>

#include "core/exec/cluster/cluster.h"
#include "core/exec/pool.h"
#include "core/run/exchange.h"

struct worker_rank {
    struct pool pool; /* first, so that the pool's callbacks can cast it to the worker rank */
    struct network *network;
    struct packed_request **packed; /* by local worker (from 0 on this rank), then by serving rank */
    uint32_t *answers_awaited;      /* by local worker: the serving ranks that have yet to answer */
    uint32_t markers;               /* MESSAGE_MARKERs since the last checkpoint */
    struct buffer weights;          /* one shard's answer to a sparse request, or its extras */
};

/* The pool's `submit`. */
static void send_request(struct pool *pool, uint32_t index, double now) {
    (void)now;
    struct worker_rank *rank = (struct worker_rank *)pool;
    struct run *run = pool->run;
    const struct worker *worker = &run->workers[index].worker;
    const uint32_t local = index - run->role.first_worker;
    const struct request_times relative = times_export(&run->workers[index].times, worker->overlap);
    for (uint32_t server_rank = 0; server_rank < run->job->serving_ranks; server_rank++) {
        if (!request_reaches(&worker->request.header, run->job, server_rank))
            continue;
        struct packed_request *packed = &rank->packed[local][server_rank];
        rank->answers_awaited[local] += worker->waiting; /* a leave gets no answer */
        request_pack(packed, &run->arena, &worker->request, run->job, server_rank);
        struct span spans[1 + REQUEST_SPANS] = {{&relative, sizeof relative}};
        memcpy(spans + 1, packed->spans, sizeof packed->spans);
        network_send(rank->network, (int)server_rank, MESSAGE_REQUEST, index, spans, 1 + REQUEST_SPANS);
    }
}

/* Reads the buffers and the weights of one shard's answer into their part of the worker's. */
static bool read_weights(struct worker_rank *rank, struct message *message, const struct worker *worker,
                         bool unchanged) {
    struct run *run = rank->pool.run;
    const struct server_spec *spec = &run->job->servers[worker->request.header.target];
    const struct answer *answer = worker->answer;
    const struct slice slice = rank_slice((uint32_t)message->from, spec);
    const bool scattered = spec->sparse && slice.count < spec->layout->weights;
    const uint64_t size = unchanged ? 0 : wanted_in_slice(&worker->request, spec, slice) * sizeof(float);
    float *into =
        scattered ? buffer_reserve(&rank->weights, &run->arena, size) : answer->values.weights + slice.first;
    if (!network_read(rank->network, message, answer->values.buffers, slice.buffers * sizeof(float)) ||
        !network_read(rank->network, message, into, size))
        return false;
    if (scattered)
        slice_merge(&slice, worker->request.wanted_indices, worker->request.wanted_count, into,
                    answer->values.weights);
    return true;
}

static bool read_extras(struct worker_rank *rank, struct message *message, const struct worker *worker) {
    struct run *run = rank->pool.run;
    const struct server_spec *spec = &run->job->servers[worker->request.header.target];
    const struct slice slice = rank_slice((uint32_t)message->from, spec);
    const uint64_t size = answer_vectors(spec) * slice.count * sizeof(float);
    if (size == 0 || slice.count == spec->layout->weights)
        return network_read(rank->network, message, worker->answer->extras, size);
    float *parts = buffer_reserve(&rank->weights, &run->arena, size);
    if (!network_read(rank->network, message, parts, size))
        return false;
    for (uint64_t i = 0; i < answer_vectors(spec); i++)
        memcpy(worker->answer->extras + i * spec->layout->weights + slice.first, parts + i * slice.count,
               slice.count * sizeof(float));
    return true;
}

static bool read_records(struct worker_rank *rank, struct message *message, const struct worker *worker) {
    const struct answer *answer = worker->answer;
    if (worker->request.header.kind == REQUEST_TAKE &&
        answer->header.outcome > worker->request.header.wanted_count)
        return network_reject(rank->network, message);
    return network_read(rank->network, message, NULL, 0) &&
           network_read(rank->network, message, answer->records,
                        answer_bytes(answer, &worker->request, worker->job) - sizeof answer->header) &&
           network_read(rank->network, message, NULL, 0);
}

/* Only the leader knows a worker's allowance, so its header is the one that counts. */
static bool read_answer(struct worker_rank *rank, struct message *message) {
    struct run *run = rank->pool.run;
    const uint32_t index = message->header.number, local = index - run->role.first_worker;
    const struct worker *worker = local < run->role.workers ? &run->workers[index].worker : NULL;
    if (!worker || rank->answers_awaited[local] == 0 ||
        !request_reaches(&worker->request.header, run->job, (uint32_t)message->from))
        return network_reject(rank->network, message);
    struct answer first_span = {0};
    if (!network_read(rank->network, message, &first_span, answer_header_bytes(run->job)))
        return false;
    if (message->from == LEADER) {
        worker->answer->header = first_span.header;
        worker->answer->assignment = first_span.assignment;
    }
    if (!(is_for_server(&worker->request.header)
              ? read_weights(rank, message, worker, first_span.header.unchanged) &&
                    read_extras(rank, message, worker)
              : read_records(rank, message, worker)))
        return false;
    if (--rank->answers_awaited[local] == 0)
        pool_answered(&rank->pool, index, pool_time(&rank->pool));
    return true;
}

static void read_abandonment(struct worker_rank *rank, struct message *message) {
    const struct rank_role *role = &rank->pool.run->role;
    uint64_t requests = 0;
    if (message->header.number - role->first_worker >= role->workers)
        network_reject(rank->network, message);
    else if (network_read(rank->network, message, &requests, sizeof requests))
        pool_abandon(&rank->pool, message->header.number, requests, pool_time(&rank->pool));
}

/* The pool's `poll`. Once every serving rank has sent its marker, it halts the pool for the checkpoint. */
static bool poll_network(struct pool *pool) {
    struct worker_rank *rank = (struct worker_rank *)pool;
    const uint32_t serving = pool->run->job->serving_ranks;
    struct message message;
    const bool came = network_poll(rank->network, &message);
    if (came && message.header.kind == MESSAGE_ANSWER)
        read_answer(rank, &message);
    else if (came && message.header.kind == MESSAGE_ABANDON)
        read_abandonment(rank, &message);
    else if (came && message.header.kind == MESSAGE_STOP)
        pool->run->stopping = true;
    else if (came && message.header.kind == MESSAGE_MARKER)
        rank->markers++;
    else if (came)
        network_reject(rank->network, &message);
    pool->sending = network_is_sending(rank->network);
    if (!pool->halted && (rank->markers == serving || !network_ok(rank->network)))
        pool_halt(pool);
    return came;
}

/* The main thread also polls, because the pool's threads may all be in long steps, and a serving rank that
 * sends to this one waits until it is read. A lone worker's own thread polls whenever an answer is due. */
static void listen_until_halted(struct worker_rank *rank) {
    struct pool *pool = &rank->pool;
    const bool lone_worker =
        pool->run->role.workers <=
        (pool->run->job->main_server->overlap || pool->run->job->main_server->chooses ? 0 : 1);
    const double period = lone_worker ? 0.02 : 1e-3, while_sending = lone_worker ? period : 5e-5;
    for (bool sending = false; !pool_wait(pool, sending ? while_sending : period);) {
        lock_acquire(&pool->lock);
        bool came = false;
        while (poll_network(pool))
            came = true;
        if (came)
            pool_wake(pool);
        sending = pool->sending;
        lock_release(&pool->lock);
    }
}

/* Sends the requests to join. After a resume, it counts the answers that open requests still await. */
static bool join(struct worker_rank *rank, struct thread_context *context) {
    struct run *run = rank->pool.run;
    const uint32_t serving = run->job->serving_ranks;
    for (uint32_t local = 0; local < run->role.workers; local++) {
        const uint32_t index = run->role.first_worker + local;
        struct worker *worker = &run->workers[index].worker;
        rank->packed[local] = arena_alloc(&run->arena, serving, sizeof(struct packed_request));
        if (run->workers[index].answer_due)
            run_worker_receive(&run->workers[index], 0);
        for (uint32_t i = 0; worker->waiting && !worker->unsent && i < serving; i++)
            rank->answers_awaited[local] += request_reaches(&worker->request.header, run->job, i);
        if (!worker->joining)
            continue;
        if (!worker_join(worker, context, &run->error))
            return false;
        send_request(&rank->pool, index, 0);
    }
    return true;
}

static bool take_part_in_checkpoint(struct run *run, struct network *network) {
    struct checkpoint checkpoint = {0};
    struct message message;
    bool ok = state_save(run, network, &checkpoint);
    while (ok && (ok = network_wait(network, &message)) && message.header.kind != MESSAGE_RELEASE)
        ok = message.header.kind == MESSAGE_READ ? state_answer_read(network, &message, &checkpoint)
                                                 : network_reject(network, &message);
    if (ok)
        state_release(network, &checkpoint);
    checkpoint_free(&checkpoint);
    return ok;
}

void worker_rank_execute(struct run *run, struct network *network, struct thread_context *contexts) {
    struct worker_rank rank = {
        .pool = {.run = run, .submit = send_request, .poll = poll_network},
        .network = network,
        .packed = arena_alloc(&run->arena, run->role.workers, sizeof(struct packed_request *)),
        .answers_awaited = arena_alloc(&run->arena, run->role.workers, sizeof(uint32_t))};
    bool ok = join(&rank, contexts);
    if (ok)
        network_send(network, LEADER, MESSAGE_JOINED, 0, NULL, 0);
    pool_create(&rank.pool, contexts);
    while (ok) { /* once for each checkpoint, until the leader ends the job */
        pool_start(&rank.pool);
        listen_until_halted(&rank);
        pool_join(&rank.pool);
        rank.markers = 0;
        ok = run->error.status == STATUS_DONE && network_ok(network) && take_part_in_checkpoint(run, network);
    }
    error_propagate(&run->error, &network->error);
}
