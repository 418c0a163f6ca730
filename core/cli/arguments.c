/* Flags and operands. They come in any order, a value follows `=` or a space, and `--` ends the flags. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/spelling.h"
#include "core/cli/cli.h"
#include "core/settings/settings.h"

struct flag {
    unsigned bit;
    const char *name, *value, *help;
};

static const struct flag flags[] = {
    {FLAG_RANKS, "-n", "RANKS", "how many ranks to start: the shards, and those for the workers"},
    {FLAG_RESTARTS, "--restarts", "N", "how often to start again after a failure; by default 3"},
    {FLAG_SET, "--set", "KEY=VALUE",
     "change a key, as in optimizer.lr=0.1 or, once trained, model.device=cpu; may be repeated"},
    {FLAG_OUT, "--out", "PATH", "where the results go"},
    {FLAG_LISTEN, "--listen", "HOST:PORT", "where to listen; by default a free port of 127.0.0.1"},
    {FLAG_ADVERTISE, "--advertise", "HOST:PORT",
     "the address that processes reach this one by, if it is not that of --listen"},
    {FLAG_JOIN, "--join", "FILE", "the join.key that `sspfw serve` writes to its run folder, or a copy"},
    {FLAG_THREADS, "--threads", "N", "how many workers compute at once; by default, one for each core"},
    {FLAG_GIVE_UP, "--give-up", "SECONDS", "how long to wait for a server that is not there; by default 300"},
    {FLAG_UNTIL, "--until", "VERSION", "stop once the server has this version"},
    {FLAG_JOBS, "--jobs", "N", "how many runs go at once"},
    {FLAG_TIMEOUT, "--timeout", "SECONDS", "how long `check` waits for a call to a plugin; by default 20"},
    {FLAG_HAND_WRITTEN, "--hand-written", NULL,
     "`new model` starts from a forward and a backward pass, not from a graph"},
    {FLAG_PROBABILITIES, "--probabilities", NULL, "add a column for each class"},
    {FLAG_KEEP, "--keep", "COLUMN",
     "copy this column of the input to the start of each row; may be repeated"},
    {FLAG_PROMPT, "--prompt", "TEXT",
     "the text to continue; for tokens with no labels, numbers with spaces between"},
    {FLAG_LENGTH, "--length", "N", "how many tokens to add; by default 500"},
    {FLAG_TEMPERATURE, "--temperature", "T",
     "divides the logits; by default 1, and 0 takes the likeliest token"},
    {FLAG_SEED, "--seed", "N", "another number gives another text; by default 0"},
    {FLAG_MARKDOWN, "--markdown", NULL, "print a page on the keys and the bundled plugins' options instead"},
    {FLAG_RESUME, "--resume", NULL, "go on from the checkpoint in --out, or start if there is none"},
    {FLAG_FORCE, "--force", NULL, "replace results that are already there"},
    {FLAG_QUIET, "--quiet", NULL, "show only warnings and errors"},
    {0},
};

void command_describe(FILE *stream, const struct command *command, bool full) {
    fprintf(stream, "sspfw %s%s%s", command->name, *command->operands ? " " : "", command->operands);
    for (const struct flag *each = flags; each->name; each++)
        if (command->flags & each->bit && !strstr(command->operands, each->name))
            fprintf(stream, " [%s%s%s]", each->name, each->value ? " " : "", each->value ? each->value : "");
    fprintf(stream, "\n    %s\n%s", command->help, full && command->flags ? "\n" : "");
    for (const struct flag *each = flags; full && each->name; each++)
        if (command->flags & each->bit)
            fprintf(stream, "  %-16s %s\n", each->name, each->help);
}

static const struct flag *find_flag(const struct command *command, const char *name, struct error *error) {
    struct spelling search = {.word = name};
    for (const struct flag *each = flags; each->name; each++) {
        if (!(command->flags & each->bit))
            continue;
        if (strcmp(each->name, name) == 0)
            return each;
        spelling_offer(&search, each->name);
    }
    if (spelling_is_close(&search))
        refuse(error, "`sspfw %s` has no flag `%s`; did you mean `%s`?", command->name, name, search.nearest);
    else
        refuse(error, "`sspfw %s` has no flag `%s`; see `sspfw %s --help`", command->name, name,
               command->name);
    return NULL;
}

static bool read_count(const struct flag *flag, const char *text, uint64_t least, uint64_t *count,
                       struct error *error) {
    char *end = NULL;
    errno = 0;
    *count = strtoull(text, &end, 10);
    return (isdigit((unsigned char)*text) && !*end && errno == 0 && *count >= least) ||
           refuse(error, "%s needs a whole number from %u up, not `%s`", flag->name, (unsigned)least, text);
}

static bool read_number(const struct flag *flag, const char *text, double *number, struct error *error) {
    char *end = NULL;
    *number = strtod(text, &end);
    return (!*end && isfinite(*number) && *number >= 0) ||
           refuse(error, "%s needs a number from 0 up, not `%s`", flag->name, text);
}

static bool take_value(struct arguments *arguments, const struct flag *flag, const char *value,
                       struct error *error) {
    if (!flag->value)
        return !value || refuse(error, "%s takes no value", flag->name);
    if (!value || (!*value && flag->bit != FLAG_PROMPT))
        return refuse(error, "%s needs a value: %s %s", flag->name, flag->name, flag->value);
    if (flag->bit == FLAG_UNTIL)
        return read_count(flag, value, 0, &arguments->until, error);
    if (flag->bit == FLAG_RANKS)
        return read_count(flag, value, 2, &arguments->ranks, error);
    if (flag->bit == FLAG_RESTARTS)
        return read_count(flag, value, 0, &arguments->restarts, error);
    if (flag->bit == FLAG_JOBS)
        return read_count(flag, value, 1, &arguments->jobs, error);
    if (flag->bit == FLAG_TIMEOUT)
        return read_count(flag, value, 1, &arguments->timeout, error);
    if (flag->bit == FLAG_LENGTH)
        return read_count(flag, value, 0, &arguments->length, error);
    if (flag->bit == FLAG_SEED)
        return read_count(flag, value, 0, &arguments->seed, error);
    if (flag->bit == FLAG_TEMPERATURE)
        return read_number(flag, value, &arguments->temperature, error);
    if (flag->bit == FLAG_THREADS)
        return read_count(flag, value, 1, &arguments->threads, error);
    if (flag->bit == FLAG_GIVE_UP)
        return read_number(flag, value, &arguments->give_up, error);
    if (flag->bit == FLAG_OUT)
        arguments->out = value;
    else if (flag->bit == FLAG_LISTEN)
        arguments->listen = value;
    else if (flag->bit == FLAG_ADVERTISE)
        arguments->advertise = value;
    else if (flag->bit == FLAG_JOIN)
        arguments->join = value;
    else if (flag->bit == FLAG_PROMPT)
        arguments->prompt = value;
    else if (flag->bit == FLAG_KEEP)
        arguments->keep[arguments->keep_count++] = value;
    else
        arguments->assignments[arguments->assignment_count++] = value;
    return true;
}

bool arguments_parse(struct arguments *arguments, const struct command *command, int count,
                     char *const *words, struct error *error) {
    arguments->operands = arena_alloc(&arguments->arena, (uint64_t)count + 1, sizeof(char *));
    arguments->assignments = arena_alloc(&arguments->arena, (uint64_t)count + 1, sizeof(char *));
    arguments->keep = arena_alloc(&arguments->arena, (uint64_t)count + 1, sizeof(char *));
    arguments->until = UINT64_MAX;
    arguments->prompt = "";
    arguments->length = 500;
    arguments->temperature = 1;
    arguments->give_up = 300;
    bool only_operands = false;
    for (int i = 0; i < count; i++) {
        const char *word = words[i];
        if (only_operands || word[0] != '-' || !word[1]) {
            arguments->operands[arguments->operand_count++] = word;
            arguments->own_operands += !only_operands;
            continue;
        }
        only_operands = strcmp(word, "--") == 0;
        if (only_operands)
            continue;
        const int length = (int)strcspn(word, "=");
        const struct flag *flag =
            find_flag(command, arena_printf(&arguments->arena, "%.*s", length, word), error);
        if (!flag)
            return false;
        const char *value = word[length] ? word + length + 1 : NULL;
        if (!value && flag->value && i + 1 < count && strncmp(words[i + 1], "--", 2) != 0)
            value = words[++i];
        if (!value && flag->value && i + 1 < count)
            return refuse(error, "%s needs a value: %s %s, or %s=%s if that starts with `--`", flag->name,
                          flag->name, flag->value, flag->name, flag->value);
        if (!take_value(arguments, flag, value, error))
            return false;
        arguments->given |= flag->bit;
    }
    return (arguments->operand_count >= command->least && arguments->operand_count <= command->most) ||
           refuse(error, "usage: sspfw %s%s%s; see `sspfw %s --help`", command->name,
                  *command->operands ? " " : "", command->operands, command->name);
}

const sspfw_value *arguments_config(struct arguments *arguments, struct error *error) {
    return settings_load(&arguments->arena, arguments->operands[0], arguments->assignments,
                         arguments->assignment_count, error);
}
