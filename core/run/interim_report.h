/* The report of a run in progress. Now and then the run describes itself, and a thread of its own writes that
 * to summary.unfinished.json and renews report.html, while training goes on. */
#pragma once

#include "core/os/background.h"
#include "core/os/clock.h"
#include "core/store/folder.h"

/* Writes the page `path` from the files in `folder`. */
typedef bool report_writer(const char *folder, const char *path, struct error *error);

/* Zero-initialize it. */
struct interim_report {
    struct run_folder *folder; /* NULL until it has started */
    report_writer *write_report;
    double began, next_check;      /* in real time: when it started, and when a renewal may next be due */
    double renewed_at;             /* in real time: when the latest renewal began */
    struct background_task writer; /* while it runs, only it may use the members below */

    json_t *summary;
    struct file_location summary_file, report_file;
    const char *folder_path;
    double cpu_seconds; /* what the latest renewal took, on both threads */
    bool warned;        /* a renewal has failed, and the user has been told */
};

struct run;

void interim_report_start(struct interim_report *report, struct run_folder *folder,
                          report_writer *write_report);

/* Whether interim_report_poll may have work. It needs no lock. */
static inline bool interim_report_due(const struct interim_report *report) {
    return report->folder && clock_roughly() >= report->next_check;
}

/* Begins a renewal if one is due. `now` is on the training clock. False if the run's trace cannot be written;
 * a report that cannot be is only a warning. */
bool interim_report_poll(struct run *run, double now);

/* Waits for the renewal in progress, if there is one. */
void interim_report_wait(struct interim_report *report);
