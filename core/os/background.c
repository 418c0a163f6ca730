/* Starting and joining a background task's thread. */
#include "core/os/background.h"

#include "core/os/signal_stack.h"

static void *thread_main(void *argument) {
    struct signal_stack stack;
    signal_stack_install(&stack);
    struct background_task *task = argument;
    task->function(task->context);
    task->running = false;
    return NULL;
}

bool background_start(struct background_task *task, void (*function)(void *context), void *context) {
    background_wait(task);
    task->function = function;
    task->context = context;
    task->running = true;
    task->joinable = pthread_create(&task->thread, NULL, thread_main, task) == 0;
    if (!task->joinable)
        task->running = false;
    return task->joinable;
}

void background_wait(struct background_task *task) {
    if (task->joinable)
        pthread_join(task->thread, NULL);
    task->joinable = false;
}
