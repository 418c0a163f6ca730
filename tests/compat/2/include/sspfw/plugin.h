/* What every plugin shares: its descriptor, its options and the host's services.
 *
 * A plugin is one shared object, built with `cc -shared -fPIC`. It links to nothing of sspfw's. Include the
 * header of your kind (model.h, dataset.h, policy.h, optimizer.h, worker.h), fill in its table, and export
 * that with the kind's macro.
 *
 * Rules for all kinds:
 *  - The host may make many instances. Each has `size` zeroed bytes of its own, passed as `self`.
 *  - Calls on one instance never overlap, though they may come from different threads.
 *  - Keep no mutable globals, never exit and never print.
 *  - To fail, call host->fail, and return its result if the function returns a status.
 *  - A pointer that a call receives is good until that call returns, unless its comment says otherwise.
 *  - Structs grow only at their end, and zero means the old behaviour. Fill them in by field name.
 */
#ifndef SSPFW_PLUGIN_H
#define SSPFW_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define SSPFW_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define SSPFW_EXPORT __attribute__((visibility("default")))
#endif

/* The revision of these headers. A host loads plugins of its own revision and of all earlier ones. */
#define SSPFW_REVISION 2

/* Marks a function whose loops are compiled for several instruction sets, of which the loader picks one. */
#if defined(__x86_64__) && defined(__GNUC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define SSPFW_VECTORIZED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define SSPFW_VECTORIZED
#endif

enum {
    SSPFW_OK = 0,
    SSPFW_FAILED = -1
};

/* A server's verdict on a push. */
enum {
    SSPFW_ACCEPTED,
    SSPFW_REJECTED
};

enum {
    SSPFW_KIND_MODEL = 1,
    SSPFW_KIND_DATASET,
    SSPFW_KIND_POLICY,
    SSPFW_KIND_OPTIMIZER,
    SSPFW_KIND_WORKER
};

/* ---- Options ---- */

/* sspfw_option.type, and the fields of sspfw_value that hold the result. */
enum {
    SSPFW_BOOL = 1, /* `integer` is 0 or 1 */
    SSPFW_INT,      /* `integer`, and `number` too */
    SSPFW_NUMBER,   /* `number`, always finite */
    SSPFW_TEXT,     /* `text` */
    SSPFW_PATH,     /* `text`, made absolute from the config's folder */
    SSPFW_CHOICE,   /* one of `choices`: `text`, and its position in `integer` */
    SSPFW_SECTION,  /* a mapping with the options in `fields` */
    SSPFW_VARIANT,  /* `{type: NAME, ...}` or just NAME. `fields` has one SSPFW_SECTION for each NAME. The
                       result is that section, with NAME in `text` and its position in `integer` */
    SSPFW_PLUGIN,   /* `{plugin: NAME, ...}` or just NAME, a plugin of `kind`. The result is a section of
                       that plugin's options, with NAME in `text` */
    SSPFW_ANY       /* anything, unchecked */
};

/* sspfw_option.flags */
enum {
    SSPFW_REQUIRED = 1,   /* must be given */
    SSPFW_LIST = 2,       /* a list of the type, in `items`; a lone value counts as a list of one */
    SSPFW_PAIR = 4,       /* exactly two of the type, in `items`; with SSPFW_LIST, a list of pairs */
    SSPFW_ABOVE_MIN = 8,  /* `min` itself is out of range */
    SSPFW_BELOW_MAX = 16, /* `max` itself is out of range */
    SSPFW_NAMED = 32, /* a section whose keys the user chooses, each with a value of the type, in `items` */

    /* Revision 2. An SSPFW_TEXT that counts as an SSPFW_PATH if it has a slash, or has `choices` within it. A
     * run may resume after the file has moved to another folder. */
    SSPFW_MAY_BE_PATH = 64,

    /* Revision 2. It says how to compute and not what, so a run may resume with another value. With this
     * flag or the one above, `predict --set` may change the option of a trained model too. */
    SSPFW_MAY_CHANGE = 128,

    /* Revision 2. As SSPFW_LIST, but a lone value stays as it is. */
    SSPFW_MAY_BE_LIST = 256
};

/* A `max` for numbers that have only a lower limit. */
#define SSPFW_UNLIMITED 1e308

/* One row of an option table. A row with no name ends the table. The host checks a config against the
 * table before it makes an instance, and prints help from it. */
typedef struct sspfw_option {
    const char *name;
    uint32_t type;
    uint32_t flags;
    const char *fallback; /* the default, as YAML. With none, an option left out is SSPFW_VALUE_NULL */
    double min, max;      /* the range of a number; none if both are 0 */
    const char *help;     /* a phrase, in lower case and with no full stop */
    const char *choices;  /* "relu|tanh". An SSPFW_INT may have them too, and is then text if one is given */
    const struct sspfw_option *fields;
    uint32_t kind;
} sspfw_option;

enum {
    SSPFW_VALUE_NULL,
    SSPFW_VALUE_BOOL,
    SSPFW_VALUE_INT,
    SSPFW_VALUE_NUMBER,
    SSPFW_VALUE_TEXT,
    SSPFW_VALUE_LIST,
    SSPFW_VALUE_SECTION
};

/* A checked value from the config. It outlives the instance. Fields that do not apply are zero. */
typedef struct sspfw_value {
    uint32_t type;    /* SSPFW_VALUE_* */
    const char *name; /* its key, if it is in a section */
    int64_t integer;
    double number;
    const char *text;
    uint64_t count; /* of `items`, in a list or a section */
    const struct sspfw_value *const *items;
} sspfw_value;

/* ---- Host services ---- */

enum {
    SSPFW_NOTE,
    SSPFW_WARNING
};

/* Flags of host->keep, for a policy's server half. */
enum {
    /* Rows of floats, each with one float for every weight of this server. They then fit any number of
     * shards. */
    SSPFW_PER_WEIGHT = 1,

    /* It describes the present workers. It starts again as zeros if a run resumes with new ones. */
    SSPFW_OF_WORKERS = 2
};

/* An instance's link to the host. Keep the pointer: it is good for the life of the instance. */
typedef struct sspfw_host sspfw_host;
struct sspfw_host {
    uint32_t revision;          /* the host's SSPFW_REVISION */
    uint32_t cores;             /* how many tasks `parallel` runs at once */
    uint64_t seed;              /* the run's `seed`; see random.h */
    const sspfw_value *options; /* this plugin's section, with every default filled in */

    /* Finds an option in a section. Never NULL: asking for a name that the table lacks fails the instance. */
    const sspfw_value *(*get)(const sspfw_host *host, const sspfw_value *section, const char *name);

    /* Both record why the instance failed, and return SSPFW_FAILED. The first message stands. `fail_at`
     * puts the file, line and column of a config value before it. */
    int32_t (*fail)(const sspfw_host *host, const char *format, ...) __attribute__((format(printf, 2, 3)));
    int32_t (*fail_at)(const sspfw_host *host, const sspfw_value *where, const char *format, ...)
        __attribute__((format(printf, 3, 4)));

    /* Shows the user one line, at level SSPFW_NOTE or SSPFW_WARNING. A line is shown once, however many
     * instances log it. */
    void (*log)(const sspfw_host *host, uint32_t level, const char *format, ...)
        __attribute__((format(printf, 3, 4)));

    /* Zeroed memory for `count` items, aligned to 64 bytes and freed with the instance. Pages that are never
     * touched cost nothing. NULL, with the instance failed, if there is not that much. */
    void *(*allocate)(const sspfw_host *host, uint64_t count, uint64_t size);

    /* As `allocate`, for the calls that create a policy or a worker. Checkpoints save this memory under
     * `name`, and put it back after those calls when a run resumes. All that changes during a run belongs
     * here, not in `self`. It must hold no pointers. */
    void *(*keep)(const sspfw_host *host, const char *name, uint64_t count, uint64_t size, uint32_t flags);

    /* Runs task(context, i) for each i below `count` on all cores, and returns when all are done. It is for
     * loading data: during training the cores are busy. Of the host's services, a task may call only `fail`.
     */
    void (*parallel)(const sspfw_host *host, uint64_t count, void (*task)(void *context, uint64_t index),
                     void *context);
};

/* The plugin's own options by name. */
static inline const sspfw_value *sspfw_get(const sspfw_host *host, const char *name) {
    return host->get(host, host->options, name);
}

static inline int64_t sspfw_integer(const sspfw_host *host, const char *name) {
    return sspfw_get(host, name)->integer;
}

static inline double sspfw_number(const sspfw_host *host, const char *name) {
    return sspfw_get(host, name)->number;
}

/* For an option whose default depends on the run, and so is not in the table. */
static inline double sspfw_number_or(const sspfw_host *host, const char *name, double otherwise) {
    const sspfw_value *value = sspfw_get(host, name);
    return value->type == SSPFW_VALUE_NULL ? otherwise : value->number;
}

/* NULL if the option is unset. */
static inline const char *sspfw_text(const sspfw_host *host, const char *name) {
    return sspfw_get(host, name)->text;
}

/* ---- The descriptor, which each kind's macro fills in ---- */

typedef struct sspfw_plugin {
    uint32_t revision;
    uint32_t kind;
    uint32_t option_size; /* the stride of option tables */
    uint32_t table_size;
    const void *table; /* sspfw_model, sspfw_dataset, ... */
} sspfw_plugin;

#define SSPFW_DEFINE_PLUGIN(kind, type, table)                                                               \
    SSPFW_EXPORT const sspfw_plugin *sspfw_plugin_entry(void);                                               \
    SSPFW_EXPORT const sspfw_plugin *sspfw_plugin_entry(void) {                                              \
        static const sspfw_plugin plugin = {SSPFW_REVISION, kind, sizeof(sspfw_option), sizeof(type),        \
                                            1 ? &(table) : (const type *)0};                                 \
        return &plugin;                                                                                      \
    }                                                                                                        \
    typedef int sspfw_takes_a_semicolon

#endif
