/* The process's half of the protocol in core/exec/serve/serve.h. */
#include "tests/fuzz/served_process.h"

#include <stdlib.h>

#include "core/engine/checkpoint/state.h"

static void send_spans(struct mock_process *process, enum message_kind kind, uint32_t number,
                       const struct span *spans, uint64_t count) {
    process->send(process, &(struct outgoing_message){kind, number, spans, count, SPANS_COPIED});
}

/* The server must never name a worker that the process does not host. */
static struct worker *hosted(struct mock_process *process, uint32_t index) {
    if (index >= MOST_WORKERS || !process->workers[index].job)
        abort();
    return &process->workers[index];
}

static void send_hello(struct mock_process *process, struct arena *scratch) {
    json_t *hello = json_pack("{s:s, s:s, s:O}", "name", "a mock", "config",
                              config_inline(scratch, process->session->job.settings.config), "fingerprints",
                              process->session->fingerprints);
    char *text = json_dumps(hello, JSON_COMPACT);
    send_spans(process, MESSAGE_HELLO, 0, &(struct span){text, strlen(text)}, 1);
    free(text);
    json_decref(hello);
}

/* The server must never pass on a state that does not load. */
static void adopt(struct mock_process *process, struct received_message *message, struct arena *scratch) {
    const uint32_t index = message->header.number;
    uint64_t handled = 0;
    struct span state = {0};
    if (index >= MOST_WORKERS || process->workers[index].job ||
        !received_read(message, &handled, sizeof handled) ||
        !(state.bytes = received_read_any(message, scratch, &state.size)) ||
        !worker_create(&process->workers[index], &process->session->job, index, &(struct error){0}) ||
        !worker_decode(&process->workers[index], state, handled))
        abort();
}

/* An answer may not fit, if the request was altered on its way. */
static bool receive_answer(struct worker *worker, struct received_message *message) {
    if (!worker->waiting || worker->unsent ||
        !received_read(message, worker->answer, answer_header_bytes(worker->job)))
        return false;
    struct received_request own = {.request = worker->request, .answer = *worker->answer};
    if (own.request.header.kind == REQUEST_TAKE &&
        own.answer.header.outcome > own.request.header.wanted_count)
        return false;
    own.answer.weights = own.answer.values.weights;
    struct span spans[ANSWER_SPANS];
    answer_pack(spans, &own, worker->job, SINGLE_PROCESS);
    for (size_t i = 1; i < ANSWER_SPANS; i++)
        if (!received_read(message, (void *)spans[i].bytes, spans[i].size))
            return false;
    worker_receive(worker);
    return true;
}

static void save_or_release(struct mock_process *process, struct received_message *message,
                            struct arena *scratch) {
    uint64_t size = 0;
    const uint32_t *list = (const void *)received_read_any(message, scratch, &size);
    process->paused = message->header.kind == MESSAGE_SAVE;
    for (uint64_t i = 0; i < size / sizeof *list; i++) {
        struct worker *worker = hosted(process, list[i]);
        if (process->paused)
            send_spans(process, MESSAGE_STATE, list[i], (struct span[]){worker_encode(worker, scratch)}, 1);
        else
            worker_destroy(worker);
    }
}

bool mock_process_take(struct mock_process *process, struct received_message *message) {
    const uint32_t kind = message->header.kind;
    struct arena scratch = {0};
    uint64_t requests = 0;
    if (kind == MESSAGE_WELCOME)
        send_hello(process, &scratch);
    else if (kind == MESSAGE_START)
        send_spans(process, MESSAGE_READY, 1, NULL, 0);
    else if (kind == MESSAGE_ASSIGN)
        adopt(process, message, &scratch);
    else if (kind == MESSAGE_SAVE || kind == MESSAGE_RELEASE)
        save_or_release(process, message, &scratch);
    else if (kind == MESSAGE_ABANDON && received_read(message, &requests, sizeof requests))
        hosted(process, message->header.number)->abandoned_at = requests;
    process->stopping |= kind == MESSAGE_STOP;
    arena_free(&scratch);
    return kind != MESSAGE_ANSWER || receive_answer(hosted(process, message->header.number), message);
}

static void send_request(struct mock_process *process, struct worker *worker) {
    struct arena scratch = {0};
    struct packed_request packed = {0};
    request_pack(&packed, &scratch, &worker->request, worker->job, SINGLE_PROCESS);
    struct span spans[1 + REQUEST_SPANS] = {{&(struct request_times){0}, sizeof(struct request_times)}};
    memcpy(spans + 1, packed.spans, sizeof packed.spans);
    send_spans(process, MESSAGE_REQUEST, worker->index, spans, 1 + REQUEST_SPANS);
    arena_free(&scratch);
}

bool mock_process_advance(struct mock_process *process, uint32_t index, bool *acted) {
    struct worker *worker = &process->workers[index];
    struct error error = {0};
    if (process->paused || !worker->job || (worker->left && !worker->unsent))
        return true;
    const enum action next = worker_next(worker, process->stopping);
    if (next == ACTION_WAIT)
        return true;
    *acted = true;
    if (next == ACTION_STEP)
        return worker_step(worker, process->context, &error);
    worker->unsent = !worker->unsent;
    if (worker->unsent)
        return worker_make_request(worker, next, process->context, &error);
    send_request(process, worker);
    return true;
}

void mock_process_destroy(struct mock_process *process) {
    for (uint32_t index = 0; index < MOST_WORKERS; index++)
        worker_destroy(&process->workers[index]);
}
