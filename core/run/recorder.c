/* Opening, flushing and closing a run's growing files. */
#include "core/run/recorder.h"

#include <math.h>
#include <unistd.h>

#include "core/base/log.h"

static bool write_config(const struct job *job, struct run_folder *folder, struct error *error) {
    struct output_file file;
    if (!output_open_at(&file, folder_file(folder, CONFIG_FILE), true, error))
        return false;
    config_write(file.stream, job->settings.config);
    return output_close(&file, error);
}

void recorder_create(struct recorder *recorder, const struct job *job, struct arena *arena) {
    static const char *const suffixes[SERVER_COLUMNS] = {"version", "lr", "loss"};
    const size_t count =
        job->metric_count + (job->has_named_servers ? (size_t)job->server_count * SERVER_COLUMNS : 0);
    const size_t capacity = count + MAX_SCORES + 2; /* with a validation score, and `bytes_sent` */
    recorder->arena = arena;
    recorder->first_score = count;
    recorder->extra = (struct extra_columns){arena_alloc(arena, capacity, sizeof(char *)),
                                             arena_alloc(arena, capacity, sizeof(double)), count};
    recorder->servers = arena_alloc(arena, job->server_count, sizeof(char *));
    for (uint32_t i = 0; i < job->server_count; i++)
        recorder->servers[i] = job->servers[i].name;
    for (size_t i = 0; i < count; i++) {
        const size_t own = i - job->metric_count;
        recorder->extra.names[i] = i < job->metric_count
                                       ? job->metrics[i].name
                                       : arena_printf(arena, "%s.%s", recorder->servers[own / SERVER_COLUMNS],
                                                      suffixes[own % SERVER_COLUMNS]);
    }
}

void recorder_add_score(struct recorder *recorder, const struct job *job, const char *prefix,
                        const char *name) {
    const char *column = arena_printf(recorder->arena, "%s_%s", prefix, name);
    if (!metrics_have_column(column) && job_metric(job, column) == NONE)
        recorder->extra.names[recorder->extra.count++] = column;
}

static const struct score *find_after(const char *prefix, const char *column,
                                      const struct score_list *scores) {
    return strncmp(column, prefix, strlen(prefix)) == 0 ? score_find(scores, column + strlen(prefix)) : NULL;
}

void recorder_set_scores(struct recorder *recorder, const struct score_list *test,
                         const struct score_list *validation, uint64_t bytes_sent) {
    for (size_t i = recorder->first_score; i < recorder->extra.count; i++) {
        const struct score *score = find_after("test_", recorder->extra.names[i], test);
        score = score ? score : find_after("validation_", recorder->extra.names[i], validation);
        recorder->extra.values[i] = score                                                 ? score->value
                                    : strcmp(recorder->extra.names[i], "bytes_sent") == 0 ? (double)bytes_sent
                                                                                          : (double)NAN;
    }
}

/* A resumed metrics.csv keeps the scores of its header, which are others if an earlier release or an earlier
 * version of the model began it. */
static bool adopt_score_columns(struct recorder *recorder, struct file_location location,
                                struct error *error) {
    const size_t first = recorder->first_score;
    size_t count = 0;
    const char **scores = metrics_read_names(recorder->arena, location, first, &count, error);
    if (!scores)
        return false;
    const char **names = arena_alloc(recorder->arena, first + count, sizeof *names);
    memcpy(names, recorder->extra.names, first * sizeof *names);
    memcpy(names + first, scores, count * sizeof *names);
    recorder->extra = (struct extra_columns){
        names, arena_alloc(recorder->arena, first + count, sizeof(double)), first + count};
    return true;
}

static bool open_table(struct recorder *recorder, struct output_file *file, struct file_location location,
                       const uint64_t *size, struct error *error) {
    if (size && file_reaches(location, *size))
        return output_continue(file, location, *size, error) &&
               (file == &recorder->trace || adopt_score_columns(recorder, location, error));
    if (size)
        log_warning("%s is shorter than at the checkpoint, so it starts again from here", location.path);
    return file == &recorder->trace ? trace_create(file, location, error)
                                    : metrics_create(file, location, &recorder->extra, error);
}

static bool open_events(struct recorder *recorder, struct file_location location, const json_t *header,
                        const struct recorder_positions *positions, struct error *error) {
    if (!positions)
        return events_create(&recorder->events, location, header, error);
    if (file_reaches(location, positions->event_bytes))
        return events_resume(&recorder->events, location, positions->event_bytes, header, error);
    log_warning("%s is shorter than at the checkpoint, so this run cannot be replayed", location.path);
    unlinkat(location.folder, location.name, 0);
    return true;
}

bool recorder_start(struct recorder *recorder, const struct job *job, struct run_folder *folder,
                    const json_t *header, const struct recorder_positions *positions, struct error *error) {
    const bool trace = setting(&job->settings, "output.trace")->integer;
    const bool events = setting(&job->settings, "output.events")->integer;
    const uint64_t limit = trace ? (uint64_t)setting(&job->settings, "output.trace_limit")->integer : 0;
    const uint64_t written = positions ? positions->trace_rows : 0;
    recorder->trace_limit = limit > written ? limit : written;
    recorder->trace_rows_left = recorder->trace_limit - written;
    return write_config(job, folder, error) &&
           open_table(recorder, &recorder->metrics, folder_file(folder, METRICS_FILE),
                      positions ? &positions->metrics_bytes : NULL, error) &&
           (!trace || open_table(recorder, &recorder->trace, folder_file(folder, TRACE_FILE),
                                 positions ? &positions->trace_bytes : NULL, error)) &&
           (!events || open_events(recorder, folder_file(folder, EVENTS_FILE), header, positions, error));
}

static uint64_t size_of(const struct output_file *file) {
    return file->stream ? (uint64_t)ftello(file->stream) : 0;
}

/* The trace is not synced: it can be large, and a resume does not need it. */
bool recorder_sync(struct recorder *recorder, struct recorder_positions *positions, bool durably,
                   struct error *error) {
    struct output_file *events = &recorder->events.file;
    if (!recorder_flush(recorder, error) || (events->stream && !events_flush(&recorder->events, error)))
        return false;
    *positions = (struct recorder_positions){size_of(&recorder->trace),
                                             recorder->trace_limit - recorder->trace_rows_left,
                                             size_of(&recorder->metrics), size_of(events)};
    return !durably ||
           (output_sync(&recorder->metrics, error) && (!events->stream || output_sync(events, error)));
}

bool recorder_flush(struct recorder *recorder, struct error *error) {
    const size_t rows = recorder->buffered;
    recorder->buffered = 0;
    return rows == 0 || trace_append(&recorder->trace, recorder->rows, rows, recorder->servers, error);
}

bool recorder_finish(struct recorder *recorder, struct error *error) {
    bool ok = recorder_flush(recorder, error);
    ok = output_close(&recorder->trace, error) && ok;
    ok = output_close(&recorder->metrics, error) && ok;
    return events_finish(&recorder->events, error) && ok;
}
