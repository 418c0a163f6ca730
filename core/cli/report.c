/* sspfw report */
#include "core/cli/cli.h"

#include "core/sweep/sweep.h"

int command_report(struct arguments *given, struct error *error) {
    report_on_folders(given->operands, given->operand_count, given->out, error);
    return error->status;
}
