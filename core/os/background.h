/* A task that runs on a thread of its own, while its owner goes on. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Zero-initialize it. */
struct background_task {
    void (*function)(void *context);
    void *context;
    pthread_t thread;
    bool joinable;       /* `thread` has yet to be joined */
    atomic_bool running; /* `function` has yet to return */
};

/* Waits for the task before, and starts this one. False if no thread can be made. */
bool background_start(struct background_task *task, void (*function)(void *context), void *context);

/* Waits until the task has ended, if one was started. */
void background_wait(struct background_task *task);
