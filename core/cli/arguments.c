/* Flags and operands. They may come in any order, a value may follow `=` or a space, and `--` ends the flags.
 */
#include "core/cli/cli.h"

#include "core/base/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct flag {
    unsigned bit;
    const char *name, *value, *help;
};

static const struct flag flags[] = {
    {FLAG_RANKS, "-n", "RANKS", "how many ranks to start: the shards, and those for the workers"},
    {FLAG_RESTARTS, "--restarts", "N", "how often to start again after a failure; by default 3"},
    {FLAG_SET, "--set", "KEY=VALUE", "change a key of the config, as in optimizer.lr=0.1; may be repeated"},
    {FLAG_OUT, "--out", "PATH", "where the results go"},
    {FLAG_UNTIL, "--until", "VERSION", "stop once the server has this version"},
    {FLAG_JOBS, "--jobs", "N", "how many runs go at once"},
    {FLAG_PROBABILITIES, "--probabilities", NULL, "add a column for each class"},
    {FLAG_MARKDOWN, "--markdown", NULL, "print a page on the keys and the bundled plugins' options instead"},
    {FLAG_RESUME, "--resume", NULL, "go on from the checkpoint in --out, or start if there is none"},
    {FLAG_FORCE, "--force", NULL, "replace results that are already there"},
    {FLAG_QUIET, "--quiet", NULL, "show only warnings and errors"},
    {0},
};

void command_describe(FILE *stream, const struct command *chosen, bool full) {
    fprintf(stream, "sspfw %s%s%s", chosen->name, *chosen->operands ? " " : "", chosen->operands);
    for (const struct flag *each = flags; each->name; each++)
        if (chosen->flags & each->bit && !strstr(chosen->operands, each->name))
            fprintf(stream, " [%s%s%s]", each->name, each->value ? " " : "", each->value ? each->value : "");
    fprintf(stream, "\n    %s\n%s", chosen->help, full && chosen->flags ? "\n" : "");
    for (const struct flag *each = flags; full && each->name; each++)
        if (chosen->flags & each->bit)
            fprintf(stream, "  %-16s %s\n", each->name, each->help);
}

static const struct flag *find_flag(const struct command *chosen, const char *name, struct error *error) {
    struct spelling search = {.word = name};
    for (const struct flag *each = flags; each->name; each++) {
        if (!(chosen->flags & each->bit))
            continue;
        if (strcmp(each->name, name) == 0)
            return each;
        spelling_offer(&search, each->name);
    }
    if (spelling_is_close(&search))
        refuse(error, "`sspfw %s` has no flag `%s`; did you mean `%s`?", chosen->name, name, search.nearest);
    else
        refuse(error, "`sspfw %s` has no flag `%s`; see `sspfw %s --help`", chosen->name, name, chosen->name);
    return NULL;
}

static bool read_count(const struct flag *which, const char *text, uint64_t least, uint64_t *count,
                       struct error *error) {
    char *end = NULL;
    errno = 0;
    *count = strtoull(text, &end, 10);
    return (isdigit((unsigned char)*text) && !*end && errno == 0 && *count >= least) ||
           refuse(error, "%s needs a whole number from %u up, not `%s`", which->name, (unsigned)least, text);
}

static bool take_value(struct arguments *given, const struct flag *which, const char *value,
                       struct error *error) {
    if (!which->value)
        return !value || refuse(error, "%s takes no value", which->name);
    if (!value || !*value)
        return refuse(error, "%s needs a value: %s %s", which->name, which->name, which->value);
    if (which->bit == FLAG_UNTIL)
        return read_count(which, value, 0, &given->until, error);
    if (which->bit == FLAG_RANKS)
        return read_count(which, value, 2, &given->ranks, error);
    if (which->bit == FLAG_RESTARTS)
        return read_count(which, value, 0, &given->restarts, error);
    if (which->bit == FLAG_JOBS)
        return read_count(which, value, 1, &given->jobs, error);
    if (which->bit == FLAG_OUT)
        given->out = value;
    else
        given->assignments[given->assignment_count++] = value;
    return true;
}

bool arguments_parse(struct arguments *given, const struct command *chosen, int count, char *const *words,
                     struct error *error) {
    given->operands = arena_alloc(&given->arena, (uint64_t)count + 1, sizeof(char *));
    given->assignments = arena_alloc(&given->arena, (uint64_t)count + 1, sizeof(char *));
    given->until = UINT64_MAX;
    bool only_operands = false;
    for (int i = 0; i < count; i++) {
        const char *word = words[i];
        if (only_operands || word[0] != '-' || !word[1]) {
            given->operands[given->operand_count++] = word;
            given->own_operands += !only_operands;
            continue;
        }
        only_operands = strcmp(word, "--") == 0;
        if (only_operands)
            continue;
        const int length = (int)strcspn(word, "=");
        const struct flag *which =
            find_flag(chosen, arena_printf(&given->arena, "%.*s", length, word), error);
        if (!which)
            return false;
        const char *value = word[length] ? word + length + 1 : NULL;
        if (!value && which->value && i + 1 < count && strncmp(words[i + 1], "--", 2) != 0)
            value = words[++i];
        if (!take_value(given, which, value, error))
            return false;
        given->given |= which->bit;
    }
    return (given->operand_count >= chosen->least && given->operand_count <= chosen->most) ||
           refuse(error, "usage: sspfw %s%s%s; see `sspfw %s --help`", chosen->name,
                  *chosen->operands ? " " : "", chosen->operands, chosen->name);
}

const sspfw_value *arguments_config(struct arguments *given, struct error *error) {
    const sspfw_value *config = config_read(&given->arena, given->operands[0], error);
    for (size_t i = 0; config && i < given->assignment_count; i++)
        config = config_assign(&given->arena, config, given->assignments[i], error);
    return config;
}
