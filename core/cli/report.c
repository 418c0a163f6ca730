/* sspfw report */
#include "core/cli/cli.h"

#include "core/sweep/review.h"

int command_report(arguments *given, failure *error) {
    review_folders(given->operands, given->operand_count, given->out, error);
    return error->status;
}
