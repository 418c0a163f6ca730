/* A sweep's folder: its lock, and sweep.json, from which the sweep's report can be made again. */
#pragma once

#include "core/sweep/plan.h"

#define SWEEP_RECORD "sweep.json"
#define SWEEP_RESULTS "results.csv"
#define SWEEP_RUNS "runs.csv"
#define SWEEP_PLOT "plot.svg"

/* Makes the folder if need be, and locks it until the descriptor *lock is closed. Unless `force` is set, it
 * refuses a folder with results of anything but a sweep of this name. */
bool sweep_folder_claim(struct arena *arena, const char *folder, const char *name, bool force, int *lock,
                        struct error *error);

/* Refuses an input of the sweep that is one of the files that it writes at the top of its folder. */
bool sweep_folder_spares(struct arena *arena, const char *folder, const char *input, struct error *error);

/* Updates *folder if the locked folder has been renamed, since another sweep may have taken its old name. */
bool sweep_folder_follow(struct arena *arena, int lock, const char **folder, struct error *error);

/* Records the plan, and removes the tables and plots of any earlier one. */
bool sweep_folder_begin(struct arena *arena, const char *folder, const struct sweep_plan *plan,
                        struct error *error);

/* Reads the plan that was last recorded in the folder. */
bool sweep_folder_read(struct arena *arena, const char *folder, struct sweep_plan *plan, struct error *error);

/* Turns text into a file name that cannot lead out of its folder. */
const char *name_for_file(struct arena *arena, const char *text);

/* Returns what config_write would write. */
const char *config_as_text(struct arena *arena, const sspfw_value *config);

/* Succeeds too if there is no such file. */
bool file_remove(const char *path, struct error *error);
