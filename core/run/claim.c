/* Listing the results in a run folder, and finding out whose they are. */
#include "core/run/claim.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/log.h"
#include "core/engine/checkpoint/config_changes.h"
#include "core/run/run.h"

/* In the order of their removal, so that a folder which is half cleared looks neither finished nor resumable.
 * The weights files go between the two lists. */
static const char *const removed_first[] = {SUMMARY_FILE,
                                            PREVIOUS_SUMMARY_FILE,
                                            UNFINISHED_SUMMARY_FILE,
                                            REPORT_FILE,
                                            PREVIOUS_CHECKPOINT_FILE,
                                            CHECKPOINT_FILE,
                                            WEIGHTS_FILE,
                                            NULL};
static const char *const removed_last[] = {PROCESSES_FILE, WORKER_ROWS_FILE, INITIAL_METRICS_FILE, TRACE_FILE,
                                           EVENTS_FILE,    METRICS_FILE,     CONFIG_FILE,          NULL};

static void add_name(struct claim *claim, struct run_folder *folder, uint64_t *capacity, const char *name) {
    claim->names =
        arena_grow(&folder->arena, claim->names, capacity, claim->name_count + 2, sizeof *claim->names);
    claim->names[claim->name_count++] = name;
    claim->names[claim->name_count++] = arena_printf(&folder->arena, "%s" PARTIAL_SUFFIX, name);
}

/* The weights of servers that only the old summary names go with the rest of the old results. */
static void list_names(struct claim *claim, struct run_folder *folder) {
    uint64_t capacity = 0;
    for (const char *const *name = removed_first; *name; name++)
        add_name(claim, folder, &capacity, *name);
    for (uint32_t i = 0; i < claim->job->server_count; i++)
        add_name(claim, folder, &capacity, folder_weights_name(folder, claim->job->servers[i].name));
    json_t *summary = claim->mode == CLAIM_FORCE ? folder_read_json(folder, SUMMARY_FILE) : NULL;
    json_t *servers = json_object_get(summary, "servers");
    for (void *entry = json_object_iter(servers); entry; entry = json_object_iter_next(servers, entry))
        if (config_is_name(json_object_iter_key(entry)))
            add_name(claim, folder, &capacity, folder_weights_name(folder, json_object_iter_key(entry)));
    json_decref(summary);
    for (const char *const *name = removed_last; *name; name++)
        add_name(claim, folder, &capacity, *name);
}

static bool spares_path(const struct claim *claim, const struct run_folder *folder, const char *path,
                        struct error *error) {
    struct stat input, result;
    if (stat(path, &input) != 0)
        return true;
    for (size_t i = 0; i < claim->name_count; i++)
        if (fstatat(folder->descriptor, claim->names[i], &result, 0) == 0 && result.st_dev == input.st_dev &&
            result.st_ino == input.st_ino)
            return refuse(error, "the results would replace %s, which this run reads; choose another --out",
                          path);
    return true;
}

/* Any text in the config may name a file that a plugin reads, whatever the type of its option. */
static bool spares_values(const struct claim *claim, const struct run_folder *folder,
                          const sspfw_value *value, struct error *error) {
    if (value->type == SSPFW_VALUE_TEXT)
        return spares_path(claim, folder, value->text, error);
    for (uint64_t i = 0;
         (value->type == SSPFW_VALUE_SECTION || value->type == SSPFW_VALUE_LIST) && i < value->count; i++)
        if (!spares_values(claim, folder, value->items[i], error))
            return false;
    return true;
}

static bool spares_inputs(const struct claim *claim, const struct run_folder *folder, struct error *error) {
    for (const struct plugin *plugin = claim->job->loader.plugins; plugin; plugin = plugin->next)
        if (!spares_path(claim, folder, plugin->path, error))
            return false;
    return spares_values(claim, folder, claim->job->settings.config, error);
}

/* The steps of the run that the folder's summary says has finished; NO_LIMIT if it has no summary that says
 * so. A summary that cannot be read counts as finished. */
static uint64_t finished_steps(struct run_folder *folder) {
    if (!folder_has(folder, SUMMARY_FILE))
        return NO_LIMIT;
    json_t *summary = folder_read_json(folder, SUMMARY_FILE);
    const char *status = json_string_value(json_object_get(summary, "status"));
    const bool unfinished = status && (strcmp(status, run_status_names[RUN_INTERRUPTED]) == 0 ||
                                       strcmp(status, run_status_names[RUN_FAILED]) == 0);
    const uint64_t steps = (uint64_t)json_integer_value(json_object_get(summary, "steps"));
    json_decref(summary);
    return unfinished ? NO_LIMIT : steps;
}

static bool is_partial(const char *name) {
    const char *suffix = strrchr(name, '.');
    return strcmp(suffix, PARTIAL_SUFFIX) == 0;
}

/* A run writes config.yaml, and then metrics.csv. So an attempt has both, or has at most that config. */
static bool has_attempt(const struct claim *claim, struct run_folder *folder) {
    const size_t max_config_bytes = (size_t)1 << 30;
    struct arena scratch = {0};
    struct error ignored = {0};
    const char *stored =
        file_read_at(&scratch, folder_file(folder, CONFIG_FILE), max_config_bytes, NULL, &ignored);
    const sspfw_value *config = stored ? config_parse(&scratch, stored, CONFIG_FILE, &ignored) : NULL;
    bool alone = true;
    for (size_t i = 0; i < claim->name_count; i++)
        alone = alone && (strncmp(claim->names[i], CONFIG_FILE, strlen(CONFIG_FILE)) == 0 ||
                          !folder_has(folder, claim->names[i]));
    const bool found = config ? (alone || folder_has(folder, METRICS_FILE)) && is_same_run(config, claim->job)
                              : alone && !stored;
    arena_free(&scratch);
    return found;
}

static bool require_empty(const struct claim *claim, const struct run_folder *folder, struct error *error) {
    for (size_t i = 0; i < claim->name_count; i++) {
        const char *name = claim->names[i];
        if (!folder_has(folder, name))
            continue;
        if (claim->mode == CLAIM_RESUME)
            return refuse(error,
                          "%s already has %s, and neither a checkpoint nor an unfinished attempt of this "
                          "run; choose another --out, or pass --force, without --resume, to replace it",
                          folder->path, name);
        return refuse(error, "%s already has %s; choose another --out, or pass --force to replace it%s",
                      folder->path, name,
                      folder_has(folder, CHECKPOINT_FILE)
                          ? ". `sspfw run` with --resume goes on from its checkpoint"
                          : "");
    }
    return true;
}

bool claim_inspect(struct claim *claim, struct run_folder *folder, struct checkpoint *checkpoint,
                   struct error *error) {
    if (!folder_lock(folder, error))
        return false;
    list_names(claim, folder);
    if (!spares_inputs(claim, folder, error) ||
        (claim->mode == CLAIM_RESUME && !checkpoint_read(checkpoint, folder, &claim->newest_fault, error)))
        return false;
    claim->resumes = checkpoint->loading;
    const bool restarts = claim->mode == CLAIM_RESUME && !claim->resumes &&
                          finished_steps(folder) == NO_LIMIT && has_attempt(claim, folder);
    /* A run may go on from its own config.yaml, which it writes again with the same meaning. */
    const bool own_config = (claim->resumes || restarts) && folder_has(folder, METRICS_FILE);
    if (!own_config && !spares_path(claim, folder, claim->config_path, error))
        return false;
    if (restarts && folder_has(folder, METRICS_FILE))
        log_note("%s has no checkpoint, so the run starts from the beginning", folder->path);
    return claim->resumes || restarts || claim->mode == CLAIM_FORCE || require_empty(claim, folder, error);
}

/* Whether each of the job's budgets reaches past the results in the folder, which took `steps`. */
static bool budget_goes_past(const struct job *job, struct run_folder *folder, uint64_t steps) {
    json_t *summary = folder_read_json(folder, SUMMARY_FILE);
    const json_t *server = job->has_named_servers
                               ? json_object_get(json_object_get(summary, "servers"), job->main_server->name)
                               : summary;
    const bool goes_past =
        job->budget.planned_steps > steps &&
        job->settings.rounds > (uint64_t)json_integer_value(json_object_get(server, "version")) &&
        job->settings.seconds > json_number_value(json_object_get(summary, "train_seconds"));
    json_decref(summary);
    return goes_past;
}

bool claim_check_progress(const struct claim *claim, struct run_folder *folder, uint64_t steps,
                          bool budget_changed, struct error *error) {
    const uint64_t finished = finished_steps(folder);
    if (finished == NO_LIMIT || finished <= steps ||
        (budget_changed && budget_goes_past(claim->job, folder, finished)))
        return true;
    return refuse(
        error,
        "%s has the results of a run that finished after %" PRIu64
        " steps, and its newest usable checkpoint is from step %" PRIu64
        ". To train further, give a larger budget. To go back to that checkpoint, remove " SUMMARY_FILE
        " first",
        folder->path, finished, steps);
}

bool claim_clear(const struct claim *claim, struct run_folder *folder, struct error *error) {
    if (claim->newest_fault) {
        log_warning("cannot use %s/" CHECKPOINT_FILE ", as %s; resuming from the checkpoint before it",
                    folder->path, claim->newest_fault);
        if (!folder_remove(folder, CHECKPOINT_FILE,
                           error)) /* or the next would rename it over the good one */
            return false;
    }
    for (size_t i = 0; i < claim->name_count; i++)
        if ((!claim->resumes || is_partial(claim->names[i])) &&
            !folder_remove(folder, claim->names[i], error))
            return false;
    return true;
}
