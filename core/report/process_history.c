/* Reads processes.csv. */
#include "core/report/process_history.h"

#include "core/report/rows.h"
#include "core/report/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    COLUMN_TIME,
    COLUMN_EVENT,
    COLUMN_PROCESS,
    COLUMN_WORKER,
    COLUMN_DETAIL,
    COLUMN_COUNT
};

static const char *const columns[] = {"time", "event", "process", "worker", "detail", NULL};

static bool is_whole(double number) {
    return number >= 0 && number < 1e15 && number == floor(number);
}

/* It keeps a little more than a page shows, so that the page marks the cut. */
static const char *copy_detail(struct arena *arena, const struct row_reader *reader) {
    return arena_printf(arena, "%.*s", LABEL_BYTES + 8, rows_text(reader, COLUMN_DETAIL));
}

static int compare_with_process(const void *key, const void *element) {
    const double number = *(const double *)key, other = ((const struct process_record *)element)->number;
    return (number > other) - (number < other);
}

/* The row's process. NULL after an error. */
static struct process_record *present_process(const struct process_history *history,
                                              struct row_reader *reader) {
    const double number = rows_number(reader, COLUMN_PROCESS);
    struct process_record *process =
        is_whole(number) && history->count > 0
            ? bsearch(&number, history->processes, history->count, sizeof *process, compare_with_process)
            : NULL;
    if (process && process->departure == DEPARTURE_NONE)
        return process;
    rows_refuse(reader, "process `%.40s` has not joined, or is gone", rows_text(reader, COLUMN_PROCESS));
    return NULL;
}

static bool add_process(struct process_history *history, struct arena *arena, struct row_reader *reader,
                        double time) {
    const double number = rows_number(reader, COLUMN_PROCESS);
    if (!is_whole(number) || (history->count > 0 && number <= history->processes[history->count - 1].number))
        return rows_refuse(reader, "`%.40s` is not the number of a new process",
                           rows_text(reader, COLUMN_PROCESS));
    history->processes = arena_grow(arena, history->processes, &history->capacity, history->count + 1,
                                    sizeof *history->processes);
    history->processes[history->count++] = (struct process_record){
        .number = number, .joined = time, .ended = INFINITY, .name = copy_detail(arena, reader)};
    return true;
}

static bool add_assignment(struct process_history *history, struct arena *arena, struct row_reader *reader,
                           double time) {
    const struct process_record *process = present_process(history, reader);
    if (!process)
        return false;
    const double worker = rows_number(reader, COLUMN_WORKER);
    if (!is_whole(worker))
        return rows_refuse(reader, "`%.40s` is not the number of a worker", rows_text(reader, COLUMN_WORKER));
    if (worker >= TIMELINE_WORKERS)
        return true;
    struct host_assignments *list = &history->workers[(size_t)worker];
    list->items = arena_grow(arena, list->items, &list->capacity, list->count + 1, sizeof *list->items);
    list->items[list->count++] = (struct host_assignment){time, (uint64_t)(process - history->processes)};
    return true;
}

static bool end_process(struct process_record *process, double time, enum departure departure,
                        const char *reason) {
    if (process && process->departure == DEPARTURE_NONE) {
        process->ended = time;
        process->departure = departure;
        process->reason = reason;
    }
    return process != NULL;
}

/* An event that only a later release knows is skipped. */
static bool take_event(struct process_history *history, struct arena *arena, struct row_reader *reader,
                       double time) {
    const char *event = rows_text(reader, COLUMN_EVENT);
    if (strcmp(event, "joined") == 0)
        return add_process(history, arena, reader, time);
    if (strcmp(event, "hosts") == 0)
        return add_assignment(history, arena, reader, time);
    if (strcmp(event, "left") == 0)
        return end_process(present_process(history, reader), time, DEPARTURE_LEFT, NULL);
    if (strcmp(event, "lost") == 0)
        return end_process(present_process(history, reader), time, DEPARTURE_LOST,
                           copy_detail(arena, reader));
    while (strcmp(event, "resumed") == 0 && history->before_resume < history->count)
        end_process(&history->processes[history->before_resume++], time, DEPARTURE_SERVER_STOPPED, NULL);
    return true;
}

bool process_history_read(struct process_history *history, struct arena *arena, const char *path,
                          struct error *error) {
    struct row_reader reader;
    rows_open(&reader, path, columns, COLUMN_COUNT, error);
    reader.has_quotes = true;
    while (rows_next(&reader)) {
        const double time = rows_number(&reader, COLUMN_TIME);
        if (!(time >= 0 && time < 1e15))
            rows_refuse(&reader, "`%.40s` is not a time", rows_text(&reader, COLUMN_TIME));
        else if (take_event(history, arena, &reader, fmax(time, history->last_time)))
            history->last_time = fmax(time, history->last_time);
    }
    return rows_close(&reader);
}
