/* The checks of each kind of plugin, and the lines that they print. A check is a function that fills in an
 * error:
 *
 *     findings_record(findings, "bounds", check_bounds(subject, &findings->fault));
 */
#pragma once

#include "core/engine/job/job.h"

/* Start it with only its stream. */
struct findings {
    FILE *stream;
    struct arena arena;
    const char *subject; /* the plugin that the next lines are about, in words */
    struct error fault;  /* what the current check has found */
    uint32_t checks, faults;
};

/* Sets the subject. `key` says where in the config the plugin is, and may be NULL. */
void findings_begin(struct findings *findings, const struct plugin *plugin, const char *key);

/* Prints the line of a check, and clears its fault. Returns `ok`. */
bool findings_record(struct findings *findings, const char *check, bool ok);

void findings_skip(struct findings *findings, const char *check, const char *reason);

/* For a check that ran, and could show neither that the plugin is right nor that it is wrong. */
void findings_inconclusive(struct findings *findings, const char *check, const char *reason);

/* Once started, the watchdog prints a fault and ends the process if `seconds` pass without a reset. While
 * `findings` has no subject, the plugins are still loading. */
void watchdog_start(const struct findings *findings, uint64_t seconds);
void watchdog_reset(void);
void watchdog_stop(void);

/* The job's environment must have redzones. The first two return whether the plugin passed, since other
 * checks rely on it. Worker plugins are checked together, since none can run without the others. */
bool probe_dataset(struct findings *findings, const struct dataset *dataset);
bool probe_optimizer(struct findings *findings, const struct plugin *plugin, const sspfw_value *section,
                     const struct environment *environment);
void probe_model(struct findings *findings, const struct server_spec *spec);
void probe_policy(struct findings *findings, const struct server_spec *spec);
void probe_workers(struct findings *findings, const struct job *job);

/* The checks of models and of datasets share these: batches with redzones, and hashes of their rows. */
bool batch_allocate_with_redzones(sspfw_batch *batch, struct arena *arena, struct redzone **redzones,
                                  const sspfw_data *format, uint64_t rows, struct error *error);
uint64_t row_hash(const sspfw_batch *batch, const sspfw_data *format, uint64_t row);
uint64_t batch_hash(const sspfw_batch *batch, const sspfw_data *format);
