/* Opening, flushing and closing a run's growing files. */
#include "core/exec/recorder.h"

#include "core/base/log.h"

#include <sys/stat.h>

static bool write_config(const struct job *work, const char *path, struct error *error) {
    struct output_file file;
    if (!output_open(&file, path, true, error))
        return false;
    config_write(file.stream, work->set.config);
    return output_close(&file, error);
}

static bool reaches(const char *path, uint64_t size) {
    struct stat status;
    return size > 0 && stat(path, &status) == 0 && (uint64_t)status.st_size >= size;
}

void recorder_create(struct recorder *files, const struct job *work, struct arena *arena) {
    static const char *const suffixes[SERVER_COLUMNS] = {"version", "lr", "loss"};
    const size_t count = work->metric_count + (work->named ? (size_t)work->server_count * SERVER_COLUMNS : 0);
    files->more = (struct more_columns){arena_alloc(arena, count, sizeof(char *)),
                                        arena_alloc(arena, count, sizeof(double)), count};
    files->servers = arena_alloc(arena, work->server_count, sizeof(char *));
    for (uint32_t i = 0; i < work->server_count; i++)
        files->servers[i] = work->servers[i].name;
    for (size_t i = 0; i < count; i++) {
        const size_t own = i - work->metric_count;
        files->more.names[i] = i < work->metric_count
                                   ? work->metrics[i].name
                                   : arena_printf(arena, "%s.%s", files->servers[own / SERVER_COLUMNS],
                                                  suffixes[own % SERVER_COLUMNS]);
    }
}

static bool open_table(struct recorder *files, struct output_file *file, const char *path,
                       const uint64_t *size, struct error *error) {
    if (size && reaches(path, *size))
        return output_continue(file, path, *size, error);
    if (size)
        log_warning("%s is shorter than at the checkpoint, so it starts again from here", path);
    return file == &files->trace ? trace_create(file, path, error)
                                 : metrics_create(file, path, &files->more, error);
}

static bool open_events(struct recorder *files, const char *path, const json_t *header,
                        const struct recorder_marks *marks, struct error *error) {
    if (!marks)
        return events_create(&files->events, path, header, error);
    if (reaches(path, marks->event_bytes))
        return events_resume(&files->events, path, marks->event_bytes, header, error);
    log_warning("%s is shorter than at the checkpoint, so this run cannot be replayed", path);
    remove(path);
    return true;
}

bool recorder_start(struct recorder *files, const struct job *work, struct run_folder *folder,
                    const json_t *header, const struct recorder_marks *marks, struct error *error) {
    const bool trace = setting(&work->set, "output.trace")->integer;
    const bool events = setting(&work->set, "output.events")->integer;
    const uint64_t limit = trace ? (uint64_t)setting(&work->set, "output.trace_limit")->integer : 0;
    const uint64_t written = marks ? marks->trace_rows : 0;
    files->trace_limit = limit > written ? limit : written;
    files->trace_room = files->trace_limit - written;
    return write_config(work, folder_file(folder, CONFIG_FILE), error) &&
           open_table(files, &files->metrics, folder_file(folder, METRICS_FILE),
                      marks ? &marks->metrics_bytes : NULL, error) &&
           (!trace || open_table(files, &files->trace, folder_file(folder, TRACE_FILE),
                                 marks ? &marks->trace_bytes : NULL, error)) &&
           (!events || open_events(files, folder_file(folder, EVENTS_FILE), header, marks, error));
}

static uint64_t size_of(const struct output_file *file) {
    return file->stream ? (uint64_t)ftello(file->stream) : 0;
}

/* The trace is not waited for. It can be large, and nothing else depends on it. */
bool recorder_mark(struct recorder *files, struct recorder_marks *marks, bool durably, struct error *error) {
    struct output_file *events = &files->events.file;
    if (!recorder_flush(files, error) || (events->stream && !events_flush(&files->events, error)))
        return false;
    *marks = (struct recorder_marks){size_of(&files->trace), files->trace_limit - files->trace_room,
                                     size_of(&files->metrics), size_of(events)};
    return !durably ||
           (output_sync(&files->metrics, error) && (!events->stream || output_sync(events, error)));
}

bool recorder_flush(struct recorder *files, struct error *error) {
    const size_t rows = files->buffered;
    files->buffered = 0;
    return rows == 0 || trace_append(&files->trace, files->rows, rows, files->servers, error);
}

bool recorder_finish(struct recorder *files, struct error *error) {
    bool whole = recorder_flush(files, error);
    whole = output_close(&files->trace, error) && whole;
    whole = output_close(&files->metrics, error) && whole;
    return events_finish(&files->events, error) && whole;
}
