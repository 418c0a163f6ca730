/* The requests that processes send to the server, and the answers. */
#include "core/engine/checkpoint/state.h"
#include "core/exec/serve/serving.h"
#include "core/run/exchange.h"

bool requests_prepare(struct serving *serving) {
    struct run *run = serving->run;
    for (uint32_t index = 0; index < run->job->settings.workers; index++) {
        struct received_request *received = &serving->workers[index].received;
        const struct dispatcher_worker *known = &run->dispatcher.workers[index];
        if (known->waiting &&
            !(request_round_trip(received, &run->arena, known->request, run->job, SINGLE_PROCESS) &&
              dispatcher_restore_request(&run->dispatcher, &received->request, &received->answer)))
            return fail(&run->error, "worker %u has an open request that does not decode", index);
    }
    return true;
}

/* A dense answer to a built-in worker is sent without a copy: its memory never moves, and is not written
 * again before that worker's next request. */
static void send_answer(struct serving *serving, uint32_t index) {
    struct run *run = serving->run;
    struct served_worker *served = &serving->workers[index];
    const bool stays = !run->dispatcher.workers[index].role->plugin && !run->job->main_server->sparse;
    struct span spans[ANSWER_SPANS];
    answer_pack(spans, &served->received, run->job, SINGLE_PROCESS);
    listener_send(serving->listener, served->host->peer,
                  &(struct outgoing_message){MESSAGE_ANSWER, index, spans, ANSWER_SPANS,
                                             stays ? SPANS_BORROWED : SPANS_COPIED});
    served->answer_held = false;
    times_note_answer(&run->workers[index].times, run->workers[index].overlap, run->seconds);
}

static void send_abandonment(struct serving *serving, uint32_t slot) {
    const struct process *host = serving->workers[slot].host;
    if (host)
        serving_send(serving, host, MESSAGE_ABANDON, slot,
                     &(struct span){&serving->run->dispatcher.workers[slot].requests, sizeof(uint64_t)}, 1);
}

void requests_answer_ready(struct serving *serving) {
    const struct dispatcher *dispatcher = &serving->run->dispatcher;
    for (uint32_t i = 0; i < dispatcher->ready.count; i++) {
        struct served_worker *served = &serving->workers[dispatcher->ready.workers[i]];
        served->answer_held = true;
        if (served->state == STATE_AT_HOST)
            send_answer(serving, dispatcher->ready.workers[i]);
    }
    for (uint32_t i = 0; i < dispatcher->abandoned.count; i++)
        send_abandonment(serving, dispatcher->abandoned.workers[i]);
}

void requests_catch_up(struct serving *serving, uint32_t index) {
    const struct dispatcher *dispatcher = &serving->run->dispatcher;
    const struct server *server = dispatcher->main_server;
    if (serving->workers[index].answer_held)
        send_answer(serving, index);
    if (server->population && !dispatcher->workers[index].waiting && !server->workers[index].participant)
        send_abandonment(serving, index);
}

static bool counts_fit(const struct job *job, const struct request *request, const struct server *server) {
    const struct request_header *header = &request->header;
    const uint64_t weights = server->spec->layout->weights;
    const uint64_t values = header->has_vector ? request->vector.count : 0;
    const bool is_topk = job->settings.compression == COMPRESSION_TOPK;
    return (is_topk ? header->value_count <= values : header->value_count == values) &&
           header->wanted_count == (server->spec->sparse ? request->wanted_count : weights) &&
           header->has_vector <= (header->kind == REQUEST_PUSH && header->finite_steps > 0) &&
           header->finite_steps <= header->steps && header->base_version <= server->abi.version;
}

static bool may_use_queue(const struct role_spec *role, const struct request_header *header) {
    const uint32_t uses = role->queue_uses[header->target];
    return header->kind == REQUEST_PUT
               ? uses & SSPFW_WILL_PUT
               : uses & SSPFW_WILL_TAKE && header->value_count <= header->wanted_count;
}

bool request_is_possible(const struct serving *serving, const struct request *request) {
    const struct request_header *header = &request->header;
    const struct dispatcher *dispatcher = &serving->run->dispatcher;
    const struct dispatcher_worker *known = &dispatcher->workers[header->worker];
    const struct served_worker *served = &serving->workers[header->worker];
    const struct server *server = dispatcher->main_server;
    if ((header->kind == REQUEST_JOIN) != served->must_rejoin ||
        (is_for_queue(header) && !may_use_queue(known->role, header)) ||
        (is_for_server(header) &&
         !counts_fit(dispatcher->job, request, &dispatcher->servers[header->target])))
        return false;
    if (header->kind == REQUEST_JOIN || header->kind == REQUEST_LEAVE)
        return header->worker_steps == 0 && (header->kind == REQUEST_JOIN || !server->population);
    if (!known->role->plugin && (header->kind != REQUEST_PUSH || header->steps != header->worker_steps))
        return false;
    if (server->population) {
        const struct participant *participant = server->workers[header->worker].participant;
        return !participant || (header->steps_per_push == participant->steps && header->steps > 0 &&
                                header->steps <= participant->steps);
    }
    return header->steps_per_push == served->steps_per_push &&
           header->worker_steps <= served->steps_per_push && (known->role->plugin || header->steps > 0) &&
           (dispatcher->job->settings.steps == NO_LIMIT ||
            known->steps + header->worker_steps <= known->allowance);
}

static bool unpack(struct run *run, struct received_request *received, struct received_message *message) {
    const struct message_header *header = &message->header;
    uint64_t size = 0;
    for (size_t i = 1; i <= REQUEST_SPANS; i++)
        size += header->sizes[i];
    char *at = buffer_reserve(&received->bytes, &run->arena, size);
    for (size_t i = 1; i <= REQUEST_SPANS; at += header->sizes[i++])
        received_read(message, at, header->sizes[i]);
    return request_unpack(received, &run->arena, size, run->job, SINGLE_PROCESS) &&
           received->request.header.worker == header->number;
}

/* Once the run is ending a request is ignored, and its worker's state then has it as unsent. */
const char *requests_take(struct serving *serving, struct process *process,
                          struct received_message *message) {
    struct run *run = serving->run;
    const uint32_t index = message->header.number;
    if (index >= run->job->settings.workers || serving->workers[index].host != process)
        return "it sent a request of a worker that it does not host";
    struct served_worker *served = &serving->workers[index];
    const struct dispatcher_worker *known = &run->dispatcher.workers[index];
    if (served->state == STATE_AT_BOTH || served->answer_held || known->waiting || known->left)
        return "it sent a request out of turn";
    if (serving->ending)
        return NULL;
    struct request_times relative;
    if (message->header.count != 1 + REQUEST_SPANS || !received_read(message, &relative, sizeof relative) ||
        !unpack(run, &served->received, message) || !request_is_possible(serving, &served->received.request))
        return "it sent a malformed request";
    served->heard = true;
    if (served->received.request.header.worker_steps > 0)
        served->losses = 0;
    if (served->must_rejoin)
        run->workers[index].times.finished = run->seconds;
    served->must_rejoin = false;
    times_import(&run->workers[index].times, &relative);
    if (run_exchange(run, &served->received.request, &served->received.answer, run->seconds))
        requests_answer_ready(serving);
    return NULL;
}
