/* Dividing the workers among the processes. */
#include "core/exec/serve/serving.h"

/* Whether the next worker is better off with `process` than with `other`. Of two that would be equally
 * loaded, one that has it already is better. */
static bool is_better(const struct process *process, const struct process *other) {
    const uint64_t load = (process->share + 1ULL) * other->threads,
                   other_load = (other->share + 1ULL) * process->threads;
    return load != other_load ? load < other_load
                              : process->share < process->given && other->share >= other->given;
}

static void add_to_shares(struct process *processes) {
    struct process *best = NULL;
    for (struct process *process = processes; process; process = process->next)
        if (process->stage == PROCESS_READY && (!best || is_better(process, best)))
            best = process;
    if (best)
        best->share++;
}

static void count_shares(struct serving *serving) {
    const struct run *run = serving->run;
    for (struct process *process = serving->processes; process; process = process->next)
        process->share = process->given = 0;
    for (uint32_t index = 0; index < run->job->settings.workers; index++) {
        struct served_worker *worker = &serving->workers[index];
        if (run->dispatcher.workers[index].left)
            worker->wanted_host = NULL;
        if (worker->wanted_host)
            worker->wanted_host->given++;
    }
    for (uint32_t i = 0; i < run->dispatcher.remaining; i++)
        add_to_shares(serving->processes);
}

/* The next process after `previous`, in a circle, that has less than its share; or NULL. */
static struct process *next_with_room(struct process *processes, struct process *previous) {
    for (struct process *process = previous ? previous->next : NULL; process; process = process->next)
        if (process->given < process->share)
            return process;
    for (struct process *process = processes; process; process = process->next)
        if (process->given < process->share)
            return process;
    return NULL;
}

/* Workers are dealt out in turn, so that each process gets some of every role. */
void shares_assign(struct serving *serving) {
    const struct run *run = serving->run;
    count_shares(serving);
    struct process *last_dealt = NULL;
    for (uint32_t index = 0; index < run->job->settings.workers; index++) {
        struct served_worker *worker = &serving->workers[index];
        struct process *present = worker->wanted_host;
        if (run->dispatcher.workers[index].left || (present && present->given <= present->share))
            continue;
        if (present)
            present->given--;
        worker->wanted_host = last_dealt = next_with_room(serving->processes, last_dealt);
        if (last_dealt)
            last_dealt->given++;
    }
}
