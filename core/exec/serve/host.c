/* Running the workers that the server assigns. Answers are read while the pool runs. Any other message halts
 * the pool, and the main thread handles it. */
#include "core/exec/serve/host.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/engine/checkpoint/state.h"
#include "core/os/interrupt.h"

static const double supervise_period = 0.05; /* seconds */

static void send_copy(struct host *host, enum message_kind kind, uint32_t number, const struct span *spans,
                      uint64_t count) {
    connection_send(host->connection, &(struct outgoing_message){kind, number, spans, count, SPANS_COPIED});
}

/* The pool's `submit`. A request stays unchanged until its answer, or until MESSAGE_RELEASE. */
static void send_request(struct pool *pool, uint32_t index, double now) {
    (void)now;
    struct host *host = (struct host *)pool;
    struct run *run = pool->run;
    struct run_worker *run_worker = &run->workers[index];
    const struct request_times relative = times_export(&run_worker->times, run_worker->overlap);
    request_pack(&host->packed[index], &run->arena, &run_worker->worker.request, run->job, SINGLE_PROCESS);
    struct span spans[1 + REQUEST_SPANS] = {{&relative, sizeof relative}};
    memcpy(spans + 1, host->packed[index].spans, sizeof host->packed[index].spans);
    connection_send(host->connection, &(struct outgoing_message){MESSAGE_REQUEST, index, spans,
                                                                 1 + REQUEST_SPANS, SPANS_BORROWED});
}

/* NULL unless this process hosts that worker. */
static struct worker *find_worker(const struct host *host, uint32_t index) {
    const struct run *run = host->pool.run;
    return index < run->job->settings.workers && run->workers[index].worker.job ? &run->workers[index].worker
                                                                                : NULL;
}

/* Reads an answer into its worker's memory. answer_pack gives the address and the size of each part. */
static bool read_answer(struct host *host, struct received_message *message) {
    const struct job *job = host->pool.run->job;
    const struct worker *worker = find_worker(host, message->header.number);
    if (!worker || !received_read(message, worker->answer, answer_header_bytes(job)))
        return false;
    struct received_request own = {.request = worker->request, .answer = *worker->answer};
    if ((own.request.header.kind == REQUEST_TAKE &&
         own.answer.header.outcome > own.request.header.wanted_count) ||
        own.answer.assignment.participant >= job->settings.population)
        return false;
    own.answer.weights = own.answer.values.weights;
    struct span spans[ANSWER_SPANS];
    answer_pack(spans, &own, job, SINGLE_PROCESS);
    for (size_t i = 1; i < ANSWER_SPANS; i++)
        if (!received_read(message, (void *)spans[i].bytes, spans[i].size))
            return false;
    pool_answered(&host->pool, message->header.number, pool_time(&host->pool));
    return true;
}

static bool read_abandonment(struct host *host, struct received_message *message) {
    uint64_t requests = 0;
    if (!find_worker(host, message->header.number) || !received_read(message, &requests, sizeof requests))
        return false;
    pool_abandon(&host->pool, message->header.number, requests, pool_time(&host->pool));
    return true;
}

static void reject(struct host *host, const struct received_message *message) {
    fail(&host->pool.run->error, "the server sent a message of kind %u that makes no sense here",
         message->header.kind);
}

static void take_or_defer(struct host *host, struct received_message *message) {
    const uint32_t kind = message->header.kind;
    if (kind != MESSAGE_ANSWER && kind != MESSAGE_ABANDON && kind != MESSAGE_STOP) {
        host->deferred = *message;
        host->has_deferred = true;
        return;
    }
    if (kind == MESSAGE_STOP)
        host->pool.run->stopping = true;
    else if (!(kind == MESSAGE_ANSWER ? read_answer(host, message) : read_abandonment(host, message)))
        reject(host, message);
    received_free(message);
}

static bool can_go_on(const struct host *host) {
    return host->pool.run->error.status == STATUS_DONE && !connection_loss(host->connection);
}

/* The pool's `poll`. */
static bool poll_connection(struct pool *pool) {
    struct host *host = (struct host *)pool;
    struct received_message message = {0};
    const bool came = !pool->halted && connection_poll(host->connection, &message);
    if (came)
        take_or_defer(host, &message);
    if (!pool->halted && (host->has_deferred || !can_go_on(host)))
        pool_halt(pool);
    return came;
}

static bool adopt_worker(struct host *host, struct received_message *message, struct arena *scratch) {
    struct run *run = host->pool.run;
    const uint32_t index = message->header.number;
    uint64_t handled = 0;
    struct span bytes = {0};
    if (index >= run->job->settings.workers || find_worker(host, index) ||
        !received_read(message, &handled, sizeof handled) ||
        !(bytes.bytes = received_read_any(message, scratch, &bytes.size)))
        return false;
    struct run_worker *run_worker = &run->workers[index];
    if (!worker_create(&run_worker->worker, run->job, index, &run->error) ||
        !worker_decode(&run_worker->worker, bytes, handled)) {
        worker_destroy(&run_worker->worker);
        return false;
    }
    const double now = pool_time(&host->pool);
    run_worker->times = (struct worker_times){now, now, now, now, now, now, 0, 0};
    pool_add(&host->pool, index);
    return true;
}

static void send_state(struct host *host, struct worker *worker) {
    struct arena scratch = {0};
    pool_receive_if_answered(&host->pool, worker->index, pool_time(&host->pool));
    const struct span state = worker_encode(worker, &scratch);
    send_copy(host, MESSAGE_STATE, worker->index, &state, 1);
    arena_free(&scratch);
}

static void drop_worker(struct host *host, struct worker *worker) {
    pool_remove(&host->pool, worker->index);
    worker_destroy(worker);
}

/* Handles MESSAGE_SAVE and MESSAGE_RELEASE. */
static bool act_on_list(struct host *host, struct received_message *message, struct arena *scratch) {
    uint64_t size = 0;
    const uint32_t *list = (const void *)received_read_any(message, scratch, &size);
    host->paused = message->header.kind == MESSAGE_SAVE;
    for (uint64_t i = 0; list && i < size / sizeof *list; i++) {
        struct worker *worker = find_worker(host, list[i]);
        if (!worker)
            return false;
        (host->paused ? send_state : drop_worker)(host, worker);
    }
    return list != NULL;
}

static void handle_deferred(struct host *host) {
    struct received_message *message = &host->deferred;
    const uint32_t kind = message->header.kind;
    struct arena scratch = {0};
    if (!(kind == MESSAGE_ASSIGN
              ? adopt_worker(host, message, &scratch)
              : (kind == MESSAGE_SAVE || kind == MESSAGE_RELEASE) && act_on_list(host, message, &scratch)))
        reject(host, message);
    arena_free(&scratch);
    received_free(message);
    host->has_deferred = false;
}

static void ask_to_leave_on_signal(struct host *host, bool *has_asked) {
    if (interrupt_signal() && !*has_asked) {
        send_copy(host, MESSAGE_LEAVING, 0, NULL, 0);
        *has_asked = true;
    }
}

/* The main thread polls too, because the pool's threads may all be in long pushes. */
static void run_pool(struct host *host, bool *has_asked) {
    struct pool *pool = &host->pool;
    pool->run->seconds = pool_time(pool);
    pool_start(pool);
    while (!pool_wait(pool, supervise_period)) {
        lock_acquire(&pool->lock);
        ask_to_leave_on_signal(host, has_asked);
        while (poll_connection(pool))
            pool_wake(pool);
        lock_release(&pool->lock);
    }
    pool_join(pool);
}

void host_execute(struct host *host, struct connection *connection) {
    host->connection = connection;
    host->descriptors[0] = connection_descriptor(connection);
    send_copy(host, MESSAGE_READY, host->pool.run->threads, NULL, 0);
    for (bool has_asked = false; can_go_on(host);) {
        ask_to_leave_on_signal(host, &has_asked);
        const bool is_idle = host->paused || host->pool.workers == 0;
        struct received_message message = {0};
        if (host->has_deferred && host->deferred.header.kind == MESSAGE_END)
            return;
        if (host->has_deferred)
            handle_deferred(host);
        else if (connection_wait(connection, is_idle ? 10 * supervise_period : 0, &message))
            take_or_defer(host, &message);
        else if (!is_idle && can_go_on(host))
            run_pool(host, &has_asked);
    }
}

bool host_create(struct host *host, struct run *run, struct thread_context *contexts, struct error *error) {
    host->descriptors[1] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (host->descriptors[1] < 0)
        return fail(error, "cannot make an eventfd: %s", strerror(errno));
    host->pool = (struct pool){.run = run,
                               .submit = send_request,
                               .poll = poll_connection,
                               .descriptors = host->descriptors,
                               .origin = clock_now()};
    host->packed = arena_alloc(&run->arena, run->job->settings.workers, sizeof *host->packed);
    pool_create(&host->pool, contexts);
    return true;
}

void host_clear(struct host *host) {
    for (uint32_t index = 0; host->pool.workers > 0; index++) {
        struct worker *worker = find_worker(host, index);
        if (worker)
            drop_worker(host, worker);
    }
    received_free(&host->deferred);
    host->has_deferred = host->paused = false;
    host->pool.run->stopping = false;
}

void host_destroy(struct host *host) {
    if (!host->pool.run)
        return;
    host_clear(host);
    close(host->descriptors[1]);
    *host = (struct host){0};
}
