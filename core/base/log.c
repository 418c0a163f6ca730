/* Writing messages and the progress line. The lock of `stderr` guards the state here. */
#include "core/base/log.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/base/hash.h"

enum {
    LINE_BYTES = 2400,
    REMEMBERED = 256 /* texts of log_once, by their hashes */
};

static bool quiet_mode, muted, progress_shown;
static uint64_t shown[REMEMBERED];
static size_t shown_count;

void log_set_quiet(bool quiet) {
    quiet_mode = quiet;
}

void log_mute(void) {
    quiet_mode = muted = true;
}

bool log_is_terminal(void) {
    return isatty(STDERR_FILENO);
}

static void write_line(const char *prefix, const char *text) {
    char line[LINE_BYTES];
    snprintf(line, sizeof line, "%s%s", prefix, text);
    for (char *c = line; *c; c++)
        if (((unsigned char)*c < ' ' && *c != '\n') || *c == 0x7f)
            *c = '?';
    flockfile(stderr);
    fprintf(stderr, "%s%s\n", progress_shown ? "\r\033[K" : "", line);
    progress_shown = false;
    funlockfile(stderr);
}

void log_note(const char *format, ...) {
    char text[LINE_BYTES - 16];
    FORMAT_ARGUMENTS(text, format);
    if (!quiet_mode)
        write_line("", text);
}

void log_warning(const char *format, ...) {
    char text[LINE_BYTES - 16];
    FORMAT_ARGUMENTS(text, format);
    if (!muted)
        write_line("warning: ", text);
}

void log_once(bool warning, const char *text) {
    if (warning ? muted : quiet_mode)
        return;
    const uint64_t hash = hash_bytes(text, strlen(text), 0);
    flockfile(stderr);
    bool fresh = true;
    for (size_t i = 0; i < shown_count && i < REMEMBERED; i++)
        fresh = fresh && shown[i] != hash;
    if (fresh) {
        shown[shown_count++ % REMEMBERED] = hash;
        write_line(warning ? "warning: " : "", text);
    }
    funlockfile(stderr);
}

int log_error(const struct error *error) {
    write_line("error: ", error->message);
    return error->status;
}

void log_progress(const char *line) {
    if (quiet_mode || !log_is_terminal())
        return;
    struct winsize window = {0};
    const int width = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : 80;
    flockfile(stderr);
    if (line || progress_shown)
        fprintf(stderr, "\r%.*s\033[K", width - 1, line ? line : "");
    progress_shown = line != NULL;
    funlockfile(stderr);
}
