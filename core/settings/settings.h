/* The config's own keys: their table, and their values once checked. */
#pragma once

#include "core/loader/loader.h"

#define NO_LIMIT UINT64_MAX

enum {
    MAX_WORKERS = 10000000,
    MAX_LISTED_WORKERS = 100000 /* with more, the run folder has percentiles in place of lists */
};

/* In the order of their choices in the table. */
enum partition_type {
    PARTITION_SPLIT,
    PARTITION_FULL,
    PARTITION_DIRICHLET,
    PARTITION_DATASET,
    PARTITION_RANDOM,
    PARTITION_CLASSES,
    PARTITION_FILE
};
enum delay_type {
    DELAY_CONSTANT,
    DELAY_EXPONENTIAL,
    DELAY_LOGNORMAL,
    DELAY_PARETO
};
enum evaluation_period {
    EVERY_AUTO,
    EVERY_UPDATE,
    EVERY_EPOCH,
    EVERY_END,
    EVERY_STEPS
};
enum executor_type {
    EXECUTOR_AUTO,
    EXECUTOR_THREADS,
    EXECUTOR_SIM,
    EXECUTOR_MPI,
    EXECUTOR_SERVE
};
enum compression_type {
    COMPRESSION_NONE,
    COMPRESSION_BF16,
    COMPRESSION_TOPK
};
enum schedule_type {
    SCHEDULE_CONSTANT,
    SCHEDULE_STEP,
    SCHEDULE_EXPONENTIAL,
    SCHEDULE_LINEAR,
    SCHEDULE_COSINE,
    SCHEDULE_TABLE
};

/* What a random stream is for; mixed into its key. The numbers decide results, so they never change. */
enum {
    STREAM_WEIGHTS = 1,
    STREAM_HOLDOUT,
    STREAM_PARTITION,
    STREAM_SHUFFLE,
    STREAM_STEPS,
    STREAM_DELAY,
    STREAM_MODEL,
    STREAM_WORKER,
    STREAM_UNSEEN,
    STREAM_CHURN,
    STREAM_DRAWS
};

struct settings {
    const char *name;
    uint64_t seed;
    uint32_t population;       /* the config's workers, of all roles */
    uint32_t built_in_workers; /* those of them whose role has no plugin */
    uint32_t workers;          /* the engine's: the population or, under a policy that chooses, its slots */
    uint64_t batch_size;
    uint64_t epochs, steps_per_worker, steps, rounds; /* NO_LIMIT if not set */
    double seconds;                                   /* infinite if not set */
    double tolerance;                                 /* minus infinity if not set */
    double clip_norm;                                 /* 0 if not set */
    bool shuffle, drop_last;
    enum compression_type compression;
    uint32_t shards;
    const sspfw_value *config;
};

/* Reads a config file and applies each KEY=VALUE assignment, checking no key. NULL with an error. */
const sspfw_value *settings_load(struct arena *arena, const char *path, const char *const *assignments,
                                 size_t count, struct error *error);

/* Checks a config and reads it. `name` and `workers` are the defaults of those keys. */
bool settings_read(struct settings *settings, struct arena *arena, const sspfw_value *unchecked,
                   struct loader *loader, const char *name, uint32_t workers, struct error *error);

/* The checked value at a dotted key, or NULL if it is unset. */
const sspfw_value *setting(const struct settings *settings, const char *key);

/* The number there, or `otherwise`. */
double setting_or(const struct settings *settings, const char *key, double otherwise);

/* As `setting` and `setting_or`, with a key relative to `section`, which may be NULL. */
const sspfw_value *section_value(const sspfw_value *section, const char *key);
double section_number(const sspfw_value *section, const char *key, double otherwise);

/* The table of all keys. */
extern const sspfw_option settings_table[];
