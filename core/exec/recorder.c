/* Opening, flushing and closing a run's growing files. */
#include "core/exec/recorder.h"

#include "core/base/hash.h"
#include "core/engine/trained.h"

#include <string.h>

json_t *job_fingerprints(const job *work, failure *error) {
    uint64_t data = 0;
    if (!dataset_fingerprint(&work->data, &work->shared, &data, error))
        return NULL;
    arena scratch = {0};
    json_t *plugins = json_object();
    for (const plugin *source = work->plugins.opened; source; source = source->next)
        json_object_set_new(plugins, path_stem(&scratch, source->path), json_hash(source->hash));
    const char *config = config_inline(&scratch, work->set.config);
    json_t *prints =
        json_pack("{s:o, s:o, s:o, s:o}", "config", json_hash(hash_bytes(config, strlen(config), 0)), "data",
                  json_hash(data), "first_weights", json_hash(parameters_hash(&work->first, work->plan)),
                  "plugins", plugins);
    arena_free(&scratch);
    return prints;
}

static bool write_config(const job *work, const char *path, failure *error) {
    output file;
    if (!output_open(&file, path, true, error))
        return false;
    config_write(file.stream, work->set.config);
    return output_close(&file, error);
}

static bool start_events(recorder *files, const job *work, const char *path, failure *error) {
    json_t *header = job_fingerprints(work, error);
    const bool started = header && events_create(&files->events, path, header, error);
    json_decref(header);
    return started;
}

bool recorder_start(recorder *files, const job *work, run_folder *folder, failure *error) {
    const bool trace = setting(&work->set, "output.trace")->integer;
    const bool events = setting(&work->set, "output.events")->integer;
    files->trace_room = trace ? (uint64_t)setting(&work->set, "output.trace_limit")->integer : 0;
    return write_config(work, folder_file(folder, CONFIG_FILE), error) &&
           metrics_create(&files->metrics, folder_file(folder, METRICS_FILE), error) &&
           (!trace || trace_create(&files->trace, folder_file(folder, TRACE_FILE), error)) &&
           (!events || start_events(files, work, folder_file(folder, EVENTS_FILE), error));
}

bool recorder_flush(recorder *files, failure *error) {
    const size_t rows = files->buffered;
    files->buffered = 0;
    return rows == 0 || trace_append(&files->trace, files->rows, rows, error);
}

bool recorder_finish(recorder *files, failure *error) {
    bool whole = recorder_flush(files, error);
    whole = output_close(&files->trace, error) && whole;
    whole = output_close(&files->metrics, error) && whole;
    return events_finish(&files->events, error) && whole;
}
