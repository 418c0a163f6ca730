/* The program: the table of commands, help, and what the whole process needs set up. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/log.h"
#include "core/base/spelling.h"
#include "core/cli/cli.h"
#include "core/loader/crash.h"
#include "core/os/parallel.h"

static const struct command commands[] = {
    {"run", "CONFIG", 1, 1, FLAG_SET | FLAG_OUT | FLAG_RESUME | FLAG_FORCE | FLAG_QUIET,
     "train; the results go to a new folder under runs/", command_run},
    {"check", "CONFIG", 1, 1, FLAG_SET | FLAG_QUIET,
     "check a config and its data, and print it with every default", command_check},
    {"prepare", "CONFIG", 1, 1, FLAG_SET | FLAG_QUIET,
     "encode the rows into the dataset's `cache`, so that runs start at once", command_prepare},
    {"eval", "RUN [INPUT]...", 1, SIZE_MAX, FLAG_SET | FLAG_QUIET,
     "score a trained model on files, or on its test rows, as JSON", command_eval},
    {"predict", "RUN INPUT...", 2, SIZE_MAX, FLAG_SET | FLAG_PROBABILITIES | FLAG_KEEP | FLAG_QUIET,
     "print a prediction for each row of the files, as CSV", command_predict},
    {"generate", "RUN", 1, 1,
     FLAG_SET | FLAG_PROMPT | FLAG_LENGTH | FLAG_TEMPERATURE | FLAG_SEED | FLAG_QUIET,
     "continue a text with a model that predicts the next token", command_generate},
    {"replay", "RUN", 1, 1, FLAG_OUT | FLAG_UNTIL | FLAG_FORCE | FLAG_QUIET,
     "repeat a recorded run, to the same weights bit for bit", command_replay},
    {"sweep", "CONFIG", 1, 1, FLAG_SET | FLAG_OUT | FLAG_JOBS | FLAG_FORCE | FLAG_QUIET,
     "run every combination in the config's `sweep` section, and rank them", command_sweep},
    {"report", "RUN...", 1, SIZE_MAX, FLAG_OUT | FLAG_QUIET,
     "write the report of a run or a sweep, or one that compares several", command_report},
    {"launch", "CONFIG -n RANKS [-- MPIRUN-FLAGS]", 1, SIZE_MAX,
     FLAG_RANKS | FLAG_RESTARTS | FLAG_SET | FLAG_OUT | FLAG_FORCE | FLAG_QUIET,
     "train on MPI, and start again from the last checkpoint after a failure", command_launch},
    {"serve", "CONFIG", 1, 1,
     FLAG_SET | FLAG_OUT | FLAG_LISTEN | FLAG_ADVERTISE | FLAG_RESUME | FLAG_FORCE | FLAG_QUIET,
     "be the server of a run whose processes may die and join at any time", command_serve},
    {"work", "CONFIG --join FILE", 1, 1, FLAG_SET | FLAG_JOIN | FLAG_THREADS | FLAG_GIVE_UP | FLAG_QUIET,
     "host workers of such a run until it ends", command_work},
    {"plugin", "list | show NAME | new KIND NAME | check CONFIG", 1, 3,
     FLAG_SET | FLAG_TIMEOUT | FLAG_HAND_WRITTEN,
     "list the plugins, show one's options, start a new one, or look for mistakes in those of a config",
     command_plugin},
    {"schema", "", 0, 0, FLAG_MARKDOWN, "print a JSON Schema of configs, for editors", command_schema},
    {0},
};

static void describe_all(FILE *stream) {
    fputs("sspfw trains a model on a parameter server, with the plugins that a YAML file names.\n\n", stream);
    for (const struct command *command = commands; command->name; command++)
        command_describe(stream, command, false);
    fputs("sspfw --version\n\n"
          "Exit status: 0 done, 1 the run failed or diverged, 2 bad usage, config or data,\n"
          "128 + the signal if interrupted. SSPFW_PLUGIN_PATH lists more folders of plugins.\n"
          "The manual starts at README.md, which is installed in PREFIX/share/doc/sspfw.\n",
          stream);
}

static bool is_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static const struct command *find_command(const char *name, struct error *error) {
    struct spelling search = {.word = name};
    for (const struct command *command = commands; command->name; command++) {
        if (strcmp(command->name, name) == 0)
            return command;
        spelling_offer(&search, command->name);
    }
    if (spelling_is_close(&search))
        refuse(error, "there is no command `%s`; did you mean `%s`?", name, search.nearest);
    else
        refuse(error, "there is no command `%s`; see `sspfw --help`", name);
    return NULL;
}

static int dispatch(int count, char *const *words, struct error *error) {
    if (is_help(words[0]) || strcmp(words[0], "help") == 0) {
        describe_all(stdout);
        return STATUS_DONE;
    }
    if (strcmp(words[0], "--version") == 0) {
        printf("sspfw %s (plugin revision %d)\n", PACKAGE_VERSION, SSPFW_REVISION);
        return STATUS_DONE;
    }
    const struct command *command = find_command(words[0], error);
    if (!command)
        return error->status;
    for (int i = 1; i < count && strcmp(words[i], "--") != 0; i++)
        if (is_help(words[i])) {
            command_describe(stdout, command, true);
            return STATUS_DONE;
        }
    struct arguments arguments = {0};
    int status = STATUS_BAD_INPUT;
    if (arguments_parse(&arguments, command, count - 1, words + 1, error)) {
        log_set_quiet(arguments.given & FLAG_QUIET);
        status = command->run(&arguments, error);
    }
    arena_free(&arguments.arena);
    return status;
}

/* Otherwise the first file opened would get the number of a closed stream, and with it that stream's text.
 * Each is opened in the wrong direction, so that using it still fails. */
static void reserve_standard_descriptors(void) {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 &&
            open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
            _exit(STATUS_FAILED);
}

int main(int argc, char **argv) {
    reserve_standard_descriptors();
    if (argc < 2) {
        describe_all(stderr);
        return STATUS_BAD_INPUT;
    }
    /* The workers use all cores. OpenBLAS reads these when a plugin loads it; its OpenMP build reads only the
     * second. */
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    setenv("OMP_NUM_THREADS", "1", 1);
    signal(SIGXFSZ, SIG_IGN); /* so that a write over the file size limit is an error, as on a full disk */
    crash_watch();
    flush_denormals();
    struct error error = {0};
    const int status = dispatch(argc - 1, argv + 1, &error);
    stdout_flush(&error);
    return error.status != STATUS_DONE ? log_error(&error) : status;
}
