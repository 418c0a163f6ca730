/* Writing processes.csv: which process hosted which worker, and when each came and went. */
#include <inttypes.h>

#include "core/base/csv.h"
#include "core/exec/serve/serving.h"

bool process_log_open(struct serving *serving, struct run_folder *folder, struct error *error) {
    const struct file_location location = folder_file(folder, PROCESSES_FILE);
    const uint64_t size = serving->run->processes.log_bytes;
    const bool continues = file_reaches(location, size);
    if (!(continues ? output_continue(&serving->log, location, size, error)
                    : output_open_at(&serving->log, location, false, error)))
        return false;
    if (continues)
        process_log_add(serving, "resumed", NULL, NONE, "");
    else
        fputs("time,event,process,worker,detail\n", serving->log.stream);
    return process_log_flush(serving, error);
}

void process_log_add(struct serving *serving, const char *event, const struct process *process,
                     uint32_t worker, const char *detail) {
    FILE *stream = serving->log.stream;
    fprintf(stream, "%.6f,%s,", serving->run->seconds, event);
    if (process)
        fprintf(stream, "%" PRIu64, process->number);
    fputc(',', stream);
    if (worker != NONE)
        fprintf(stream, "%u", worker);
    fputc(',', stream);
    if (*detail)
        csv_write_text(stream, detail);
    fputc('\n', stream);
}

bool process_log_flush(struct serving *serving, struct error *error) {
    serving->run->processes.log_bytes = (uint64_t)ftello(serving->log.stream);
    return output_flush(&serving->log, error);
}
