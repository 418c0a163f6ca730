/* How a run reads its data. Once a run has begun this must not change, so it is stored with the run's
 * checkpoints, event log and weights. */
#pragma once

#include <jansson.h>

#include "core/base/arena.h"

/* Zero-initialize it for a new run. */
struct data_reading {
    uint32_t revision; /* the SSPFW_REVISION of the release that began the run; 0 until that is known */
    bool restored;   /* `initial` comes from the run itself, and the config's `init` is not to be consulted */
    json_t *initial; /* the `data` and `schema` by which the rows are read; NULL if the dataset learns them */
    const char *initial_path; /* the file that had them */
};

/* Gives the member `data_revision` of a stored object. Files without it are from revision 1. */
uint32_t reading_revision(const json_t *stored);

/* Takes `initial` from a description that has `data` and `schema`, as a weights file's does. */
void reading_set_initial(struct data_reading *reading, const json_t *description, const char *path);

/* Takes `initial` from the weights in `path`, if sspfw trained them on the same dataset plugin. A file that
 * cannot be read is left for the loading of the weights to report. */
void reading_use_weights(struct data_reading *reading, const char *path, const char *dataset,
                         struct arena *arena);

/* These add the reading to a checkpoint's metadata, and restore it from there. */
void reading_save(const struct data_reading *reading, json_t *metadata);
void reading_restore(struct data_reading *reading, const json_t *metadata, const char *path);
