/* Holding back the errors of parallel tasks. */
#include "plugins/datasets/common/tasks.h"

#include "plugins/datasets/common/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct outcome {
    bool failed;
    uint64_t row;
    char *message;
};

struct task_set {
    const sspfw_host *host;
    bool (*run)(void *context, struct task *task);
    void *context;
    struct outcome *outcomes;
};

__attribute__((format(printf, 2, 3))) static int32_t keep_message(const sspfw_host *host, const char *format,
                                                                  ...) {
    struct task *task = (struct task *)host;
    va_list arguments;
    va_start(arguments, format);
    if (!task->message && vasprintf(&task->message, format, arguments) < 0)
        task->message = NULL;
    va_end(arguments);
    return SSPFW_FAILED;
}

static void run_one(void *context, uint64_t index) {
    const struct task_set *set = context;
    struct task task = {.host = *set->host, .index = index};
    task.host.fail = keep_message;
    const bool succeeded = set->run(set->context, &task);
    set->outcomes[index] = (struct outcome){!succeeded, task.row, task.message};
}

bool tasks_run(const sspfw_host *host, uint64_t count, bool (*run)(void *context, struct task *task),
               void *context) {
    struct buffer memory = {0};
    if (!buffer_reserve(&memory, host, count * sizeof(struct outcome)))
        return false;
    struct task_set set = {host, run, context, memory.start};
    host->parallel(host, count, run_one, &set);
    const struct outcome *first = NULL;
    for (const struct outcome *outcome = set.outcomes; outcome < set.outcomes + count; outcome++)
        if (outcome->failed && (!first || outcome->row < first->row))
            first = outcome;
    if (first)
        host->fail(host, "%s", first->message ? first->message : "the data does not fit in memory");
    for (uint64_t index = 0; index < count; index++)
        free(set.outcomes[index].message);
    buffer_free(&memory);
    return !first;
}
