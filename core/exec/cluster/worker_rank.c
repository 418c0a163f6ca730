/* A rank that runs workers. Its pool submits requests to the network, and whichever thread is free polls for
 * answers. */
#include "core/exec/cluster/cluster.h"
#include "core/exec/pool.h"
#include "core/run/exchange.h"

struct worker_rank {
    struct pool pool; /* first, so that the pool's callbacks can cast it to the worker rank */
    struct network *network;
    struct packed_request **packed; /* by local worker, then by serving rank */
    uint32_t *answers_awaited;      /* by local worker: the serving ranks that have yet to answer */
    uint32_t markers;
    struct buffer weights; /* one shard's answer to a sparse request */
};

static void send_request(struct pool *pool, uint32_t index, double now) {
    (void)now;
    struct worker_rank *rank = (struct worker_rank *)pool;
    struct run *run = pool->run;
    const struct run_worker *run_worker = &run->workers[index];
    const uint32_t local = index - run->role.first_worker;
    const struct request_times times = {run_worker->times.sent_started - run_worker->times.answered_at,
                                        run_worker->times.sent_finished - run_worker->times.answered_at,
                                        run_worker->times.sent - run_worker->times.answered_at};
    for (uint32_t to = 0; to < run->job->serving_ranks; to++) {
        if (!request_reaches(&run_worker->worker.request.header, run->job, to))
            continue;
        struct packed_request *packed = &rank->packed[local][to];
        rank->answers_awaited[local] += run_worker->worker.waiting;
        request_pack(packed, &run->arena, &run_worker->worker.request, run->job, to);
        struct span spans[1 + REQUEST_SPANS] = {{&times, sizeof times}};
        for (size_t i = 0; i < REQUEST_SPANS; i++)
            spans[1 + i] = packed->spans[i];
        network_send(rank->network, (int)to, MESSAGE_REQUEST, index, spans, 1 + REQUEST_SPANS);
    }
    if (run_worker->overlap)
        run->workers[index].times.started = run_worker->times.sent;
}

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
        answer_merge(answer, &worker->request, slice, into);
    return true;
}

static bool read_records(struct worker_rank *rank, struct message *message, const struct worker *worker) {
    const struct answer *answer = worker->answer;
    if (worker->request.header.kind == REQUEST_TAKE && answer->header.outcome > worker->request.header.wanted)
        return network_reject(rank->network, message);
    return network_read(rank->network, message, NULL, 0) &&
           network_read(rank->network, message, answer->records,
                        answer_bytes(answer, &worker->request, worker->job) - sizeof answer->header);
}

/* Only the leader knows a worker's allowance, so its header is the one that counts. */
static bool read_answer(struct worker_rank *rank, struct message *message) {
    struct run *run = rank->pool.run;
    const uint32_t index = message->header.number, local = index - run->role.first_worker;
    const struct worker *worker = local < run->role.workers ? &run->workers[index].worker : NULL;
    if (!worker || rank->answers_awaited[local] == 0 ||
        !request_reaches(&worker->request.header, run->job, (uint32_t)message->from))
        return network_reject(rank->network, message);
    struct answer_header header;
    if (!network_read(rank->network, message, &header, sizeof header))
        return false;
    if (message->from == LEADER)
        worker->answer->header = header;
    if (!(is_for_server(&worker->request.header) ? read_weights(rank, message, worker, header.unchanged)
                                                 : read_records(rank, message, worker)))
        return false;
    if (--rank->answers_awaited[local] == 0)
        pool_answered(&rank->pool, index, pool_time(&rank->pool));
    return true;
}

static bool poll_network(struct pool *pool) {
    struct worker_rank *rank = (struct worker_rank *)pool;
    const uint32_t serving = pool->run->job->serving_ranks;
    struct message message;
    const bool came = network_poll(rank->network, &message);
    if (came && message.header.kind == MESSAGE_ANSWER)
        read_answer(rank, &message);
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
 * sends to this one waits until it is read. */
static void listen_until_halted(struct worker_rank *rank) {
    struct pool *pool = &rank->pool;
    const bool reads_for_itself = pool->run->role.workers <= (pool->run->job->main_server->overlap ? 0 : 1);
    const double period = reads_for_itself ? 0.02 : 1e-3, while_sending = 5e-5;
    for (bool sending = false; !pool_wait(pool, sending && !reads_for_itself ? while_sending : period);) {
        lock_acquire(&pool->lock);
        bool came = false;
        while (poll_network(pool))
            came = true;
        if (came)
            condition_signal(&pool->work_ready, true);
        sending = pool->sending;
        lock_release(&pool->lock);
    }
}

static bool join(struct worker_rank *rank, struct thread_context *context) {
    struct run *run = rank->pool.run;
    for (uint32_t local = 0; local < run->role.workers; local++) {
        const uint32_t index = run->role.first_worker + local;
        struct run_worker *run_worker = &run->workers[index];
        rank->packed[local] =
            arena_alloc(&run->arena, run->job->serving_ranks, sizeof(struct packed_request));
        if (run_worker->answer_due)
            run_worker_receive(run_worker, 0);
        for (uint32_t to = 0;
             run_worker->worker.waiting && !run_worker->worker.unsent && to < run->job->serving_ranks; to++)
            rank->answers_awaited[local] += request_reaches(&run_worker->worker.request.header, run->job, to);
        if (!run_worker->worker.joining)
            continue;
        if (!worker_join(&run_worker->worker, context, &run->error))
            return false;
        send_request(&rank->pool, index, 0);
    }
    return true;
}

void worker_rank_execute(struct run *run, struct network *network, struct thread_context *contexts) {
    struct worker_rank rank = {
        .pool = {.run = run, .submit = send_request, .poll = poll_network},
        .network = network,
        .packed = arena_alloc(&run->arena, run->role.workers, sizeof(struct packed_request *)),
        .answers_awaited = arena_alloc(&run->arena, run->role.workers, sizeof(uint32_t))};
    bool ok = join(&rank, contexts);
    if (ok)
        network_send(network, LEADER, MESSAGE_START, 0, NULL, 0);
    pool_create(&rank.pool, contexts);
    while (ok) {
        pool_start(&rank.pool);
        listen_until_halted(&rank);
        pool_join(&rank.pool);
        rank.markers = 0;
        ok = run->error.status == STATUS_DONE && network_ok(network) && send_state(run, network);
    }
    error_propagate(&run->error, &network->error);
}
