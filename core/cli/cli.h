/* The commands, and how each reads its arguments. */
#pragma once

#include "core/loader/loader.h"

/* Flags that a command may accept. */
enum {
    FLAG_SET = 1,
    FLAG_OUT = 2,
    FLAG_FORCE = 4,
    FLAG_QUIET = 8,
    FLAG_UNTIL = 16,
    FLAG_PROBABILITIES = 32,
    FLAG_JOBS = 64,
    FLAG_RESUME = 128,
    FLAG_RANKS = 256,
    FLAG_RESTARTS = 512,
    FLAG_MARKDOWN = 1024,
    FLAG_TIMEOUT = 2048,
    FLAG_PROMPT = 1 << 12,
    FLAG_LENGTH = 1 << 13,
    FLAG_TEMPERATURE = 1 << 14,
    FLAG_SEED = 1 << 15,
    FLAG_HAND_WRITTEN = 1 << 16,
    FLAG_KEEP = 1 << 20,
    FLAG_LISTEN = 1 << 21,
    FLAG_ADVERTISE = 1 << 22,
    FLAG_JOIN = 1 << 23,
    FLAG_THREADS = 1 << 24,
    FLAG_GIVE_UP = 1 << 25
};

/* A command line, taken apart. */
struct arguments {
    const char **operands;
    size_t operand_count;
    const char **assignments; /* of each --set */
    size_t assignment_count;
    const char **keep; /* the column of each --keep */
    uint32_t keep_count;
    const char *out;
    uint64_t until; /* UINT64_MAX if not given */
    uint64_t jobs;  /* 0 if not given */
    uint64_t ranks, restarts, timeout;
    const char *listen, *advertise, *join;
    uint64_t threads; /* 0 if not given */
    double give_up;
    const char *prompt;
    uint64_t length, seed;
    double temperature;
    size_t own_operands; /* those before `--` */
    unsigned given;      /* FLAG_* */
    struct arena arena;  /* for the command too */
};

struct command {
    const char *name;
    const char *operands; /* for the usage line */
    size_t least, most;   /* operands */
    unsigned flags;
    const char *help;

    /* Returns the exit status. An error is shown by the caller, and its status then stands. */
    int (*run)(struct arguments *arguments, struct error *error);
};

bool arguments_parse(struct arguments *arguments, const struct command *command, int count,
                     char *const *words, struct error *error);

/* Writes the command's usage line and what it does, and if `full` what each of its flags does. */
void command_describe(FILE *stream, const struct command *command, bool full);

/* Reads the config that the first operand names, and applies each --set. */
const sspfw_value *arguments_config(struct arguments *arguments, struct error *error);

/* Opens every plugin that can be found by name, with a warning for each file that is no plugin. */
void plugins_open_all(struct loader *loader, struct arena *arena);

int command_run(struct arguments *arguments, struct error *error);
int command_serve(struct arguments *arguments, struct error *error);
int command_work(struct arguments *arguments, struct error *error);
int command_launch(struct arguments *arguments, struct error *error);
int command_check(struct arguments *arguments, struct error *error);
int command_prepare(struct arguments *arguments, struct error *error);
int command_eval(struct arguments *arguments, struct error *error);
int command_predict(struct arguments *arguments, struct error *error);
int command_generate(struct arguments *arguments, struct error *error);
int command_replay(struct arguments *arguments, struct error *error);
int command_sweep(struct arguments *arguments, struct error *error);
int command_report(struct arguments *arguments, struct error *error);
int command_plugin(struct arguments *arguments, struct error *error);
int command_schema(struct arguments *arguments, struct error *error);
