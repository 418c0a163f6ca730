/* Sweeps: running a config for many settings and seeds, and ranking the results. See docs/sweeps.md. */
#pragma once

#include "core/loader/instance.h"

struct sweep_request {
    const sspfw_value *config; /* not yet checked */
    const char *config_path;   /* its stem names the sweep if the config has no `name` */
    const char *folder;        /* NULL for runs/NAME-sweep */
    uint64_t jobs;             /* how many runs go at once; 0 chooses by their executors */
    bool force;                /* repeat finished runs too, and replace another sweep's results */
    struct environment environment;
};

/* Starts each unfinished run as an `sspfw run` process, and then prints and writes the results. If a run
 * failed, it fails after writing them. */
bool sweep_run(const struct sweep_request *request, struct error *error);

/* Checks the config's `sweep` section, if it has one, and the settings of every combination. It loads no
 * data. */
bool sweep_check(const struct sweep_request *request, struct error *error);

/* Writes one folder's own report, or a comparison of several, to which a sweep adds the median run of each
 * combination that it shows. A NULL `path` means report.html in the one folder, or else in the working
 * directory. */
bool report_on_folders(const char *const *folders, size_t count, const char *path, struct error *error);
