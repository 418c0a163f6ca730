/* sspfw launch: runs the job under mpirun until it has finished. A launcher's exit status cannot be trusted
 * once a rank or a host is lost, so an attempt is judged by the summary.json that it wrote. */
#include <inttypes.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/log.h"
#include "core/cli/cli.h"
#include "core/exec/cluster/launcher.h"
#include "core/os/clock.h"
#include "core/os/interrupt.h"
#include "core/store/folder.h"

enum {
    DEFAULT_RESTARTS = 3,
    LONGEST_PAUSE = 30
};

/* Under --force it is the run that replaces them, once it knows that it does not read them. */
static bool has_no_weights(struct run_folder *folder, const sspfw_value *config, struct error *error) {
    const sspfw_value *servers = config_find(config, "servers");
    for (uint64_t i = 0; servers && servers->type == SSPFW_VALUE_SECTION && i < servers->count; i++)
        if (config_is_name(servers->items[i]->name) &&
            !folder_clear_weights(folder, servers->items[i]->name, false, error))
            return false;
    return true;
}

/* A folder with a checkpoint is gone on with. Any other results need --force, as for `sspfw run`. */
static const char *claim_folder(struct arguments *arguments, const sspfw_value *config, struct error *error) {
    const sspfw_value *name = config_find(config, "name");
    const bool force = arguments->given & FLAG_FORCE;
    struct run_folder folder;
    const char *path = NULL;
    if (folder_lock(&folder, arguments->out,
                    name && name->text ? name->text : path_stem(&arguments->arena, arguments->operands[0]),
                    error)) {
        const bool resumable = path_exists(folder_file(&folder, CHECKPOINT_FILE)) ||
                               path_exists(folder_file(&folder, PREVIOUS_CHECKPOINT_FILE));
        if (force && path_same(arguments->operands[0], folder_file(&folder, CONFIG_FILE)))
            refuse(error, "the results would replace %s, which this run reads; choose another --out",
                   arguments->operands[0]);
        else if ((resumable && !force) ||
                 (folder_clear(&folder, force, error) && (force || has_no_weights(&folder, config, error))))
            path = arena_strdup(&arguments->arena, folder.path);
    }
    folder_close(&folder);
    return path;
}

static const char **command_line(struct arguments *arguments, const char *folder) {
    struct arena *arena = &arguments->arena;
    const char **words =
        arena_alloc(arena, 16 + arguments->operand_count + 2 * arguments->assignment_count, sizeof *words);
    const char **at = words;
    *at++ = launcher_program();
    for (size_t i = 1; i < arguments->operand_count; i++)
        *at++ = arguments->operands[i];
    *at++ = "-n";
    *at++ = arena_printf(arena, "%" PRIu64, arguments->ranks);
    *at++ = program_path(arena);
    *at++ = "run";
    *at++ = path_absolute(arena, NULL, arguments->operands[0]);
    *at++ = arena_printf(arena, "--out=%s", folder);
    *at++ = "--resume";
    for (size_t i = 0; i < arguments->assignment_count; i++)
        *at++ = arena_printf(arena, "--set=%s", arguments->assignments[i]);
    if (arguments->given & FLAG_QUIET)
        *at = "--quiet";
    return words;
}

/* The exit status if the attempt is the last, or -1 if another may do better. */
static int final_exit_status(const struct attempt *attempt, const char *summary_path) {
    json_t *summary = attempt->wrote ? json_load_file(summary_path, 0, NULL) : NULL;
    const char *status = json_string_value(json_object_get(summary, "status"));
    int result = attempt->status == STATUS_BAD_INPUT ? STATUS_BAD_INPUT : -1;
    if (status && (strcmp(status, "completed") == 0 || strcmp(status, "converged") == 0))
        result = STATUS_DONE;
    else if (status && strcmp(status, "diverged") == 0)
        result = STATUS_FAILED;
    json_decref(summary);
    return result;
}

static int supervise(const char *const *words, const char *summary, uint64_t restarts, struct error *error) {
    for (uint64_t restart = 1; !interrupt_signal(); restart++) {
        struct attempt attempt;
        if (!launcher_run(words, summary, &attempt, error))
            return error->status;
        const int status = final_exit_status(&attempt, summary);
        if (status >= 0)
            return status;
        if (interrupt_signal())
            break;
        if (restart > restarts) {
            fail(error, "the job did not finish, after %" PRIu64 " restart%s", restarts,
                 restarts == 1 ? "" : "s");
            return error->status;
        }
        /* A link or a host may need a while to come back. */
        const unsigned pause = restart > 5 ? LONGEST_PAUSE : 1U << (restart - 1);
        log_warning("the job did not finish; restart %" PRIu64 " of %" PRIu64
                    ", from the last checkpoint, in %u s",
                    restart, restarts, pause);
        clock_sleep(pause);
    }
    return 128 + interrupt_signal();
}

int command_launch(struct arguments *arguments, struct error *error) {
    if (!(arguments->given & FLAG_RANKS) || arguments->own_operands != 1) {
        refuse(error, "usage: sspfw launch CONFIG -n RANKS [-- MPIRUN-FLAGS]; see `sspfw launch --help`");
        return error->status;
    }
    const sspfw_value *config = arguments_config(arguments, error);
    const char *folder = config ? claim_folder(arguments, config, error) : NULL;
    if (!folder)
        return error->status;
    interrupt_catch();
    return supervise(command_line(arguments, folder),
                     arena_printf(&arguments->arena, "%s/%s", folder, SUMMARY_FILE),
                     arguments->given & FLAG_RESTARTS ? arguments->restarts : DEFAULT_RESTARTS, error);
}
