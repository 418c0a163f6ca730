/* Writing the rows of the two tables. */
#include "core/store/tables.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/store/digits.h"

enum {
    LONGEST_ROW = 512
};

const char *const verdict_names[VERDICT_KINDS] = {"accepted", "rejected", "invalid"};

static char *comma(char *at) {
    *at = ',';
    return at + 1;
}

bool trace_create(struct output_file *file, struct file_location location, struct error *error) {
    if (!output_open_at(file, location, false, error))
        return false;
    fputs("time,worker,base_version,version,steps,verdict,loss,transit,server,started,finished\n",
          file->stream);
    return output_flush(file, error);
}

static char *put_trace_row(char *at, const struct trace_row *row, const char *server) {
    at = comma(put_seconds(at, row->time));
    at = comma(put_integer(at, row->worker));
    at = comma(put_integer(at, row->base_version));
    at = comma(put_integer(at, row->version));
    at = comma(put_integer(at, row->steps));
    at = comma(stpcpy(at, verdict_names[row->verdict]));
    at = comma(put_number(at, row->loss));
    at = comma(put_seconds(at, row->transit));
    at = comma(stpcpy(at, server));
    at = comma(put_seconds(at, row->started));
    at = put_seconds(at, row->finished);
    *at = '\n';
    return at + 1;
}

bool trace_append(struct output_file *file, const struct trace_row *rows, size_t count,
                  const char *const *servers, struct error *error) {
    char text[65536];
    char *at = text;
    for (size_t i = 0; i < count; i++) {
        at = put_trace_row(at, &rows[i], servers[rows[i].server]);
        if (i + 1 == count || at + LONGEST_ROW > text + sizeof text) {
            fwrite(text, 1, (size_t)(at - text), file->stream);
            at = text;
        }
    }
    return output_flush(file, error);
}

static const char *const metrics_columns[] = {"time",        "steps",     "version",       "lr",
                                              "train_loss",  "test_loss", "test_accuracy", "validation_loss",
                                              "weight_norm", NULL};

bool metrics_have_column(const char *name) {
    const char *const *column = metrics_columns;
    while (*column && strcmp(*column, name) != 0)
        column++;
    return *column != NULL;
}

bool metrics_create(struct output_file *file, struct file_location location,
                    const struct extra_columns *extra, struct error *error) {
    if (!output_open_at(file, location, false, error))
        return false;
    for (const char *const *column = metrics_columns; *column; column++)
        fprintf(file->stream, "%s%s", column == metrics_columns ? "" : ",", *column);
    for (size_t i = 0; i < extra->count; i++)
        fprintf(file->stream, ",%s", extra->names[i]);
    fputc('\n', file->stream);
    return output_flush(file, error);
}

const char **metrics_read_names(struct arena *arena, struct file_location location, size_t skipped,
                                size_t *count, struct error *error) {
    const int descriptor = openat(location.folder, location.name, O_RDONLY | O_CLOEXEC);
    FILE *stream = descriptor >= 0 ? fdopen(descriptor, "r") : NULL;
    if (!stream) {
        fail(error, "cannot read %s: %s", location.path, strerror(errno));
        if (descriptor >= 0)
            close(descriptor);
        return NULL;
    }
    char *line = NULL;
    size_t capacity = 0;
    char *rest = arena_strdup(arena, getline(&line, &capacity, stream) > 0 ? line : "");
    free(line);
    fclose(stream);
    rest[strcspn(rest, "\r\n")] = 0;
    const char **names = arena_alloc(arena, strlen(rest) + 1, sizeof *names);
    skipped += sizeof metrics_columns / sizeof *metrics_columns - 1;
    *count = 0;
    for (size_t column = 0; rest; column++) {
        const char *name = strsep(&rest, ",");
        if (column >= skipped)
            names[(*count)++] = name;
    }
    return names;
}

bool metrics_append(struct output_file *file, const struct metrics_row *row,
                    const struct extra_columns *extra, struct error *error) {
    char text[LONGEST_ROW];
    char *at = comma(put_seconds(text, row->time));
    at = comma(put_integer(at, row->steps));
    at = put_integer(at, row->version);
    const double numbers[] = {row->rate,          row->train_loss,      row->test_loss,
                              row->test_accuracy, row->validation_loss, row->weight_norm};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        at = put_number(comma(at), numbers[i]);
    fwrite(text, 1, (size_t)(at - text), file->stream);
    for (size_t i = 0; i < extra->count; i++) {
        const double value = extra->values[i];
        const bool ok = value >= 0 && value < 1e15 && value == (double)(uint64_t)value;
        at = ok ? put_integer(comma(text), (uint64_t)value) : put_number(comma(text), value);
        fwrite(text, 1, (size_t)(at - text), file->stream);
    }
    fputc('\n', file->stream);
    return output_flush(file, error);
}
