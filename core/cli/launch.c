/* sspfw launch: runs the job under mpirun until it has finished. A launcher's exit status cannot be trusted
 * once a rank or a host is lost, so an attempt is judged by the summary.json that it wrote. */
#include <inttypes.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/cli/cli.h"
#include "core/exec/cluster/launcher.h"
#include "core/os/clock.h"
#include "core/os/interrupt.h"

enum {
    DEFAULT_RESTARTS = 3,
    LONGEST_PAUSE = 30 /* seconds before a restart */
};

static const char **command_line(struct arguments *arguments, const char *folder, bool force) {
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
    *at++ = force ? "--force" : "--resume";
    for (size_t i = 0; i < arguments->assignment_count; i++)
        *at++ = arena_printf(arena, "--set=%s", arguments->assignments[i]);
    if (arguments->given & FLAG_QUIET)
        *at = "--quiet";
    return words;
}

/* The exit status if the attempt is the last, or -1 if another may do better. */
static int final_exit_status(const struct attempt *attempt, struct run_folder *folder) {
    json_t *summary = attempt->summarized ? folder_read_json(folder, SUMMARY_FILE) : NULL;
    const char *status = json_string_value(json_object_get(summary, "status"));
    int result = attempt->status == STATUS_BAD_INPUT ? STATUS_BAD_INPUT : -1;
    if (status && (strcmp(status, "completed") == 0 || strcmp(status, "converged") == 0))
        result = STATUS_DONE;
    else if (status && strcmp(status, "diverged") == 0)
        result = STATUS_FAILED;
    json_decref(summary);
    return result;
}

/* Rank 0 decides what may be replaced, as for `sspfw run`. --force is passed on until an attempt has taken
 * the folder, and after that the attempts resume. */
static int supervise(struct arguments *arguments, struct run_folder *folder, struct error *error) {
    const uint64_t restarts = arguments->given & FLAG_RESTARTS ? arguments->restarts : DEFAULT_RESTARTS;
    bool force = arguments->given & FLAG_FORCE;
    for (uint64_t restart = 1; !interrupt_signal(); restart++) {
        struct attempt attempt;
        if (!launcher_run(command_line(arguments, folder_current_path(folder), force), folder, &attempt,
                          error))
            return error->status;
        force = force && !attempt.started;
        const int status = final_exit_status(&attempt, folder);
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
    if (!config)
        return error->status;
    const sspfw_value *name = config_find(config, "name");
    const bool is_new = !arguments->out || !path_exists(arguments->out);
    struct run_folder folder;
    int status = STATUS_BAD_INPUT;
    interrupt_catch();
    if (folder_open(&folder, arguments->out,
                    name && name->text ? name->text : path_stem(&arguments->arena, arguments->operands[0]),
                    error))
        status = supervise(arguments, &folder, error);
    if (is_new && folder.descriptor >= 0)
        rmdir(folder_current_path(&folder)); /* succeeds only if the run wrote nothing */
    folder_close(&folder);
    return status;
}
