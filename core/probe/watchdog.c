/* Ends `sspfw plugin check` with a fault when a plugin's call does not return. Such a call cannot be
 * abandoned safely, so the signal handler prints the last line and exits. */
#include "core/loader/crash.h"
#include "core/probe/checks.h"

#include <limits.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* A dataset that is loading gets this many time limits. A bundled one gets any number. */
#define LOADING_PERIODS 5

static const struct findings *watched;
static int output;
static unsigned limit_seconds;
static char limit_text[64];
static volatile sig_atomic_t periods; /* the time limits that have passed while loading */

static void write_words(int file, const char *const *words) {
    while (*words && write(file, *words, strlen(*words)) >= 0)
        words++;
}

static void handle_alarm(int number) {
    (void)number;
    struct running_plugin plugin;
    const bool named = crash_find_running_plugin(&plugin);
    const bool loading = named && !watched->subject && strcmp(plugin.kind, "dataset") == 0;
    if (loading && (plugin.bundled || ++periods < LOADING_PERIODS)) {
        alarm(limit_seconds);
        return;
    }
    write_words(output, (const char *const[]){"FAULT   ", NULL});
    if (named) {
        const char *slash = strrchr(plugin.name, '/');
        write_words(output,
                    (const char *const[]){plugin.kind, " `", slash ? slash + 1 : plugin.name, "`", NULL});
    } else {
        write_words(output, (const char *const[]){watched->subject ? watched->subject : "some plugin", NULL});
    }
    write_words(output, (const char *const[]){": time limit: it is still running after ", limit_text, NULL});
    if (named && *plugin.function)
        write_words(output, (const char *const[]){", in `", plugin.function, "`", NULL});
    write_words(output,
                (const char *const[]){"; look for an endless loop or wait, or raise --timeout\n", NULL});
    write_words(STDERR_FILENO,
                (const char *const[]){
                    "error: a plugin ran out of time, so the remaining checks were not made\n", NULL});
    _exit(STATUS_FAILED);
}

void watchdog_start(const struct findings *findings, uint64_t seconds) {
    watched = findings;
    output = fileno(findings->stream);
    limit_seconds = seconds < INT_MAX ? (unsigned)seconds : INT_MAX;
    snprintf(limit_text, sizeof limit_text, "%u s or more", limit_seconds);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handle_alarm, .sa_flags = SA_RESTART}, NULL);
    watchdog_reset();
}

void watchdog_reset(void) {
    alarm(limit_seconds);
}

void watchdog_stop(void) {
    alarm(0);
}
