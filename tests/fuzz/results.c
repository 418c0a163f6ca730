/* Fuzz targets for what a run leaves: its weights with their metadata, and its event log. */
#include "core/engine/checkpoint/trained.h"
#include "core/os/parallel.h"
#include "core/store/events.h"
#include "tests/fuzz/targets.h"
#include "tests/unit/datasets/harness.h"

#include <stdlib.h>
#include <string.h>

/* Whatever is not accepted must be refused as bad input, with a message. */
static bool check_refusal(bool accepted, const struct error *error) {
    if (accepted ? error->status != STATUS_DONE : error->status != STATUS_BAD_INPUT || !*error->message)
        abort();
    return accepted;
}

/* Once a header is accepted, every tensor of floats lies inside the file. */
static bool read_tensors(size_t size) {
    struct error error = {0};
    struct safetensors file;
    float *values = malloc((size + 1) * sizeof(float));
    const bool opened = check_refusal(safetensors_open(&file, scratch_path("input"), &error), &error);
    for (size_t i = 0; opened && i < file.count; i++) {
        struct error problem = {0};
        if (!safetensors_read(&file, &file.tensors[i], 0, file.tensors[i].count, values, &problem) &&
            !strstr(problem.message, "has type"))
            abort();
    }
    free(values);
    safetensors_close(&file);
    return opened;
}

/* No sample can hold the hashes of this build's plugins, so each one that opens would print a warning. */
static bool open_silently(struct trained_model *loaded, struct error *error) {
    const struct environment shared = environment_here();
    FILE *const real_stderr = stderr;
    stderr = fmemopen(NULL, 1, "w+");
    const bool opened =
        trained_open(loaded, scratch_path("input"), (struct trained_use){.max_rows = 1, .maps_tables = true},
                     &shared, error);
    fclose(stderr);
    stderr = real_stderr;
    return opened;
}

bool fuzz_weights(const uint8_t *bytes, size_t size) {
    scratch_write("input", bytes, size);
    /* With a slash, the metadata could name any file on this machine as its plugin. */
    if (!read_tensors(size) || memchr(bytes, '/', size))
        return false;
    struct error error = {0};
    struct trained_model loaded = {0};
    const bool opened = check_refusal(open_silently(&loaded, &error), &error);
    if (opened && !parameters_finite(&loaded.values, &loaded.model.layout))
        abort();
    trained_close(&loaded);
    return opened;
}

bool fuzz_events(const uint8_t *bytes, size_t size) {
    scratch_write("input", bytes, size);
    struct error error = {0};
    struct event_reader log;
    const bool opened = check_refusal(events_open(&log, scratch_path("input"), &error), &error);
    for (struct event happened; opened && events_next(&log, &happened);)
        if (log.count > size)
            abort();
    events_close(&log);
    return opened;
}
