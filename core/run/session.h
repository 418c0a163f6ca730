/* A session: one attempt at a run, from a config to a full run folder. `sspfw run` and `sspfw replay` both
 * use it, with any executor. */
#pragma once

#include "core/engine/checkpoint/resumption.h"
#include "core/run/claim.h"
#include "core/run/results.h"

/* What the user has asked for. */
struct session_request {
    const char *config_path;
    const char *const *assignments; /* KEY=VALUE, applied to the config */
    size_t assignment_count;
    const char *out; /* the run folder, or NULL for a new one under runs/ */
    bool force, resume;
    report_writer *write_report;
};

/* Zero-initialize all but `request`, and destroy it whatever happens. Must not move. */
struct session {
    const struct session_request *request;
    struct run_folder folder;
    struct claim claim;
    struct arena arena;
    struct job job;
    json_t *fingerprints;
    struct run *run;
    struct thread_context *contexts; /* run->threads of them */
    struct results results;

    /* These are set only if the session resumes, which is when `checkpoint` is open for loading. */
    struct checkpoint checkpoint;
    struct resumption resumption;
    struct recorder_positions positions;
};

/* The stages of a start follow, in their order. All that can be refused comes before session_open, which is
 * the first to write. */

/* The metadata of the checkpoint that the session is to resume from, or NULL. */
json_t *session_peek_checkpoint(const struct session *session);

/* Reads the request's config, and creates the job. `ranks` is 0 outside MPI. It frees `metadata`, which is
 * from session_peek_checkpoint on the process that writes the run folder. */
bool session_create_job(struct session *session, uint32_t rank, uint32_t ranks, json_t *metadata,
                        struct error *error);

/* Takes the job's fingerprints. */
bool session_fingerprint(struct session *session, struct error *error);

/* For the process that writes the run folder: if that exists, checks that the run may take it. With --resume
 * it also reads the checkpoint. */
bool session_inspect_folder(struct session *session, struct error *error);

/* Creates the run, and loads the checkpoint into it. */
bool session_build(struct session *session, struct rank_role role, struct error *error);

/* Opens the run folder, unless session_inspect_folder has. `name` is for a new folder under runs/. */
bool session_claim_folder(struct session *session, const char *name, struct error *error);

/* Calls session_claim_folder, removes the old results, and starts the files of the run folder. */
bool session_open(struct session *session, const char *name, struct error *error);

/* Evaluates the first weights, unless the run is resumed. A failure is the run's. */
void session_evaluate_first(struct session *session);

/* Says what is being trained. A replay leaves this out. */
void session_announce(struct session *session);

/* After the executor: writes the results, and shows them. Returns the exit status. */
int session_finish(struct session *session, struct error *error);

/* Destroys all but the request and the folder, so that the session can start again. */
void session_reset(struct session *session);

void session_destroy(struct session *session);
