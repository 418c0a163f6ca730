/* The one place that decides what a run may replace in its folder. Every command that writes a run folder
 * goes through it. It replaces no file that the run reads. Without --force it replaces only what it can show
 * to be an unfinished attempt of the same run, or goes on from that run's checkpoint. */
#pragma once

#include "core/engine/job/wire.h"
#include "core/store/checkpoint_file.h"

enum claim_mode {
    CLAIM_EMPTY,  /* the folder must have no results */
    CLAIM_RESUME, /* it may also have a checkpoint or an unfinished attempt of this run */
    CLAIM_FORCE
};

/* Zero-initialize it, and set the first three members. */
struct claim {
    const struct job *job;
    const char *config_path;
    enum claim_mode mode;
    const char **names; /* of every file that the run could replace, in the order of their removal */
    size_t name_count;
    bool resumes;
    const char *newest_fault; /* why the newest checkpoint is passed over for the one before, or NULL */
};

/* Locks the open folder, and checks that the run may take it. Changes nothing. Under CLAIM_RESUME it opens
 * the checkpoint, if there is one. */
bool claim_inspect(struct claim *claim, struct run_folder *folder, struct checkpoint *checkpoint,
                   struct error *error);

/* Refuses a resume that would replace finished results with earlier ones. `steps` is the checkpoint's. */
bool claim_check_progress(const struct claim *claim, struct run_folder *folder, uint64_t steps,
                          bool budget_changed, struct error *error);

/* Once nothing else can refuse the run: removes the old results or, for a resume, only half-written files. */
bool claim_clear(const struct claim *claim, struct run_folder *folder, struct error *error);
