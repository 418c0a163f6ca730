/* Writing the rows of the two tables. */
#include "core/store/tables.h"

#include "core/store/digits.h"

#include <string.h>

enum {
    LONGEST_ROW = 512
};

const char *const verdict_names[VERDICT_KINDS] = {"accepted", "rejected", "invalid"};

static bool create(output *file, const char *path, const char *header, failure *error) {
    if (!output_open(file, path, false, error))
        return false;
    fputs(header, file->stream);
    return output_flush(file, error);
}

static char *comma(char *at) {
    *at = ',';
    return at + 1;
}

bool trace_create(output *file, const char *path, failure *error) {
    return create(file, path,
                  "time,worker,base_version,version,steps,verdict,loss,transit,server,started,finished\n",
                  error);
}

static char *put_trace_row(char *at, const trace_row *row) {
    at = comma(put_seconds(at, row->time));
    at = comma(put_integer(at, row->worker));
    at = comma(put_integer(at, row->base_version));
    at = comma(put_integer(at, row->version));
    at = comma(put_integer(at, row->steps));
    at = comma(stpcpy(at, verdict_names[row->verdict]));
    at = comma(put_number(at, row->loss));
    at = comma(put_seconds(at, row->transit));
    at = comma(stpcpy(at, "model"));
    at = comma(put_seconds(at, row->started));
    at = put_seconds(at, row->finished);
    *at = '\n';
    return at + 1;
}

bool trace_append(output *file, const trace_row *rows, size_t count, failure *error) {
    char text[65536];
    char *at = text;
    for (size_t i = 0; i < count; i++) {
        at = put_trace_row(at, &rows[i]);
        if (i + 1 == count || at + LONGEST_ROW > text + sizeof text) {
            fwrite(text, 1, (size_t)(at - text), file->stream);
            at = text;
        }
    }
    return output_flush(file, error);
}

bool metrics_create(output *file, const char *path, failure *error) {
    return create(file, path,
                  "time,steps,version,lr,train_loss,test_loss,test_accuracy,validation_loss,weight_norm\n",
                  error);
}

bool metrics_append(output *file, const metrics_row *row, failure *error) {
    char text[LONGEST_ROW];
    char *at = comma(put_seconds(text, row->time));
    at = comma(put_integer(at, row->steps));
    at = put_integer(at, row->version);
    const double numbers[] = {row->rate,          row->train_loss,      row->test_loss,
                              row->test_accuracy, row->validation_loss, row->weight_norm};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        at = put_number(comma(at), numbers[i]);
    *at++ = '\n';
    fwrite(text, 1, (size_t)(at - text), file->stream);
    return output_flush(file, error);
}
