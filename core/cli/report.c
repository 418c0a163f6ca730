/* sspfw report */
#include "core/cli/cli.h"
#include "core/sweep/sweep.h"

int command_report(struct arguments *arguments, struct error *error) {
    report_on_folders(arguments->operands, arguments->operand_count, arguments->out, error);
    return error->status;
}
