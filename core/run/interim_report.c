/* Scheduling the renewals of an unfinished run's report, and the thread that writes them. */
#include "core/run/interim_report.h"

#include "core/base/log.h"
#include "core/run/results.h"

static const double shortest_period = 1, longest_period = 15; /* seconds */
static const double period_share = 0.1;                       /* of the time since the start */
static const double max_core_share = 0.005;                   /* of one core, for all renewals */

void interim_report_start(struct interim_report *report, struct run_folder *folder,
                          report_writer *write_report) {
    report->folder = folder;
    report->write_report = write_report;
    report->began = report->renewed_at = clock_roughly();
    report->next_check = report->began + shortest_period;
}

static void write_files(void *argument) {
    struct interim_report *report = argument;
    struct error error = {0};
    if (!(summary_write(report->summary, report->summary_file, &error) &&
          report->write_report(report->folder_path, report->report_file.path, &error)) &&
        !report->warned) {
        log_warning("the report is not being renewed: %s", error.message);
        report->warned = true;
    }
    report->cpu_seconds += clock_thread_cpu();
}

void interim_report_wait(struct interim_report *report) {
    background_wait(&report->writer);
}

/* The seconds between renewals. Those that are costly, as with thousands of workers, are rarer. */
static double period(const struct interim_report *report) {
    const double usual = fmin(period_share * (report->renewed_at - report->began), longest_period);
    return fmax(fmax(shortest_period, usual), report->cpu_seconds / max_core_share);
}

static void begin_renewal(struct interim_report *report, struct run *run, double now) {
    const double cpu_before = clock_thread_cpu();
    report->renewed_at = clock_roughly();
    report->summary = results_so_far(run, now);
    report->folder_path = folder_current_path(report->folder);
    report->summary_file = folder_file(report->folder, UNFINISHED_SUMMARY_FILE);
    report->report_file = folder_file(report->folder, REPORT_FILE);
    report->cpu_seconds = clock_thread_cpu() - cpu_before;
    if (!background_start(&report->writer, write_files, report))
        json_decref(report->summary);
}

bool interim_report_poll(struct run *run, double now) {
    struct interim_report *report = &run->interim_report;
    if (!interim_report_due(report))
        return true;
    const double real_time = clock_roughly();
    report->next_check = real_time + shortest_period;
    if (report->writer.running || real_time < report->renewed_at + period(report))
        return true;
    if (!recorder_flush(&run->recorder, &run->error))
        return false;
    begin_renewal(report, run, now);
    report->next_check = report->renewed_at + shortest_period;
    return true;
}
