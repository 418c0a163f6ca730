/* A process from its first message to its end, as the server sees it. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/base/log.h"
#include "core/engine/checkpoint/config_changes.h"
#include "core/engine/checkpoint/fingerprints.h"
#include "core/exec/serve/serving.h"
#include "core/run/id_list.h"
#include "core/store/json.h"

/* The run fails once a worker loses `many_losses` hosts in a row, or `few_losses` if no process is left. */
static const uint32_t few_losses = 3, many_losses = 6;

void admission_prepare(struct serving *serving, bool resumed) {
    struct run *run = serving->run;
    serving->greeting = (struct greeting){PACKAGE_VERSION, run->job->settings.population, resumed};
    struct checkpoint plan = {0};
    resumption_save(&plan, run->job, run->fingerprints, 0, false);
    json_object_set(plan.metadata, "extent", json_object_get(run->fingerprints, "extent"));
    serving->plan.bytes = checkpoint_encode(&plan, &run->arena, &serving->plan.size);
    checkpoint_free(&plan);
}

void admission_welcome(struct serving *serving, uint64_t peer) {
    struct process *process = calloc(1, sizeof *process), **end = &serving->processes;
    if (!process)
        memory_exhausted();
    *process = (struct process){.peer = peer, .name = "a process"};
    while (*end)
        end = &(*end)->next;
    *end = process;
    const struct span spans[] = {{&serving->greeting, sizeof serving->greeting}, serving->plan};
    listener_send(serving->listener, peer,
                  &(struct outgoing_message){MESSAGE_WELCOME, 0, spans, 2, SPANS_BORROWED});
}

static void note_change(struct serving *serving) {
    serving->shares_stale = serving->unsettled = true;
}

static void forget(struct serving *serving, struct process *process) {
    struct process **link = &serving->processes;
    while (*link != process)
        link = &(*link)->next;
    *link = process->next;
    for (uint32_t index = 0; process->number > 0 && index < serving->run->job->settings.workers; index++)
        if (serving->workers[index].wanted_host == process)
            serving->workers[index].wanted_host = NULL;
    serving->ready -= process->stage == PROCESS_READY;
    listener_drop(serving->listener, process->peer);
    free(process);
}

void process_dismiss(struct serving *serving, struct process *process, int status, const char *reason) {
    if (reason)
        serving_send(serving, process, MESSAGE_END, (uint32_t)status, &(struct span){reason, strlen(reason)},
                     1);
    forget(serving, process);
}

/* After a process is lost: fails the run if some worker keeps losing its hosts, or if the last process has
 * reported a failure, since the next would most likely fail in the same way. */
static void decide_on_going_on(struct serving *serving, const char *last_loss, bool has_failed) {
    struct id_list suspects = {0};
    const uint32_t limit = serving->ready > 0 ? many_losses : few_losses;
    for (uint32_t index = 0; index < serving->run->job->settings.workers; index++)
        if (serving->workers[index].losses >= limit)
            id_list_add(&suspects, index);
    if (suspects.count > 0)
        fail(&serving->pending_failure,
             "%u processes in a row have ended while they hosted %s, before %s next push; see what they "
             "printed. The last was %s",
             limit, id_list_text(&suspects), suspects.count == 1 ? "its" : "their", last_loss);
    else if (has_failed && serving->ready == 0)
        fail(&serving->pending_failure, "no process is left. The last was %s", last_loss);
}

void process_lose(struct serving *serving, struct process *process, const char *reason, bool has_failed) {
    char loss[sizeof(struct error)];
    if (process->number == 0) {
        log_warning("a process did not join: %s", reason);
        forget(serving, process);
        return;
    }
    snprintf(loss, sizeof loss, "process %" PRIu64 " (%s): %s", process->number, process->name, reason);
    log_warning("lost %s", loss);
    process_log_add(serving, "lost", process, NONE, reason);
    serving->run->processes.lost++;
    hosting_recover(serving, process);
    forget(serving, process);
    note_change(serving);
    if (!serving->ending)
        decide_on_going_on(serving, loss, has_failed);
}

void admission_let_leave(struct serving *serving) {
    for (struct process *process = serving->processes, *next = NULL; process; process = next) {
        next = process->next;
        if (process->stage != PROCESS_LEAVING || process->hosted > 0)
            continue;
        log_note("process %" PRIu64 " has left", process->number);
        process_log_add(serving, "left", process, NONE, "");
        serving->run->processes.left++;
        process_dismiss(serving, process, STATUS_DONE, "the server has taken back the workers");
    }
}

static bool compare_jobs(const struct run *run, const json_t *hello, struct arena *arena,
                         struct error *error) {
    const json_t *theirs = json_object_get(hello, "fingerprints");
    const char *text = json_string_value(json_object_get(hello, "config"));
    if (json_same_member(run->fingerprints, theirs, "release")) {
        const sspfw_value *config = config_parse(arena, text ? text : "", "the process's config", error);
        if (!config || !refuse_other_config(config, run->job, error))
            return false;
    }
    const char *other = fingerprints_difference(run->fingerprints, theirs, arena);
    return !other || refuse(error, "the process has %s than the server", other);
}

static const char *take_hello(struct serving *serving, struct process *process,
                              struct received_message *message, struct arena *arena) {
    uint64_t size = 0;
    const char *text = received_read_any(message, arena, &size);
    json_t *hello = text ? json_loadb(text, size, 0, NULL) : NULL;
    const char *name = json_string_value(json_object_get(hello, "name"));
    struct error refusal = {0};
    if (name)
        snprintf(process->name, sizeof process->name, "%s", name);
    if (name && compare_jobs(serving->run, hello, arena, &refusal)) {
        process->stage = PROCESS_STARTED;
        serving_send(serving, process, MESSAGE_START, 0, NULL, 0);
    } else if (name) {
        log_warning("refused %s: %s", process->name, refusal.message);
        process_dismiss(serving, process, STATUS_BAD_INPUT,
                        arena_printf(arena, "the server refuses this process: %s", refusal.message));
    }
    json_decref(hello);
    return name ? NULL : "its first message is malformed";
}

static void join(struct serving *serving, struct process *process, uint32_t threads, struct arena *arena) {
    process->stage = PROCESS_READY;
    process->threads = threads;
    process->number = ++serving->run->processes.joined;
    serving->ready++;
    serving->started = serving->started || serving->ready >= serving->needed;
    const char *detail =
        arena_printf(arena, "%s, with %u thread%s", process->name, threads, threads == 1 ? "" : "s");
    log_note("process %" PRIu64 " has joined: %s", process->number, detail);
    process_log_add(serving, "joined", process, NONE, detail);
    if (serving->ready == serving->run->job->settings.workers + 1)
        log_once(false, "there are now more processes than `workers`, so some are spares");
    if (serving->run->stopping)
        serving_send(serving, process, MESSAGE_STOP, 0, NULL, 0);
    note_change(serving);
}

const char *admission_take(struct serving *serving, struct process *process,
                           struct received_message *message) {
    const struct message_header *header = &message->header;
    struct arena arena = {0};
    const char *fault = NULL;
    if (header->kind == MESSAGE_HELLO && process->stage == PROCESS_WELCOMED) {
        fault = take_hello(serving, process, message, &arena);
    } else if (header->kind == MESSAGE_READY && process->stage == PROCESS_STARTED && header->number > 0) {
        join(serving, process, header->number, &arena);
    } else if (header->kind == MESSAGE_LEAVING && process->stage == PROCESS_READY) {
        process->stage = PROCESS_LEAVING;
        serving->ready--;
        note_change(serving);
    } else if (header->kind == MESSAGE_FAILED) {
        const char *text = received_read_any(message, &arena, &(uint64_t){0});
        process_lose(serving, process, arena_printf(&arena, "it failed: %.1500s", text ? text : ""), true);
    } else {
        fault = "it sent a message out of turn";
    }
    arena_free(&arena);
    return fault;
}
