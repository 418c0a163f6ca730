/* Reading cells as their columns require, filling in missing ones and scaling. */
#include "plugins/datasets/csv/encoder.h"

#include "plugins/datasets/common/number.h"
#include "plugins/datasets/csv/dates.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* The limit on a number before it is scaled. Its square is still finite. */
#define MAX_CELL_VALUE 1e100

#define refuse_cell(encoder, index, format, ...)                                                             \
    refuse_line((encoder)->layout->host, (encoder)->path, (encoder)->line, "%s: `%s` " format,               \
                column_label((encoder)->layout, index).text, excerpt_of(encoder_cell(encoder, index)).text,  \
                ##__VA_ARGS__)

bool encoder_start(struct encoder *encoder, struct layout *layout, const char *path, char delimiter) {
    *encoder = (struct encoder){
        .layout = layout,
        .path = path,
        .delimiter = delimiter,
        .bindings = layout->host->allocate(layout->host, layout->width, sizeof(struct binding))};
    for (uint32_t index = 0; encoder->bindings && index < layout->width; index++)
        encoder->bindings[index].position = index;
    return encoder->bindings != NULL;
}

enum cell_kind encoder_sample(struct encoder *encoder, uint32_t index, const char *text) {
    const struct layout *layout = encoder->layout;
    const enum cell_kind kind =
        layout->columns[index].date_format ? CELL_MISSING : cell_read(text, &layout->missing).kind;
    encoder->bindings[index].counts.by_kind[kind]++;
    return kind;
}

static char majority_mark(const struct cell_counts *counts) {
    if (counts->by_kind[CELL_POINT] + counts->by_kind[CELL_COMMA] == 0)
        return 0;
    return counts->by_kind[CELL_POINT] >= counts->by_kind[CELL_COMMA] ? '.' : ',';
}

char encoder_resolve_marks(struct encoder *encoder, char fallback) {
    const struct layout *layout = encoder->layout;
    bool point = false, comma = false;
    for (uint32_t index = 0; index < layout->width; index++) {
        const enum column_role role = layout->columns[index].role;
        if (role == ROLE_NUMBER || (role == ROLE_TARGET && !layout->labels.is_text)) {
            point = point || majority_mark(&encoder->bindings[index].counts) == '.';
            comma = comma || majority_mark(&encoder->bindings[index].counts) == ',';
        }
    }
    const char common = (char)(point && comma ? 0 : point ? '.' : comma ? ',' : fallback);
    for (struct binding *binding = encoder->bindings; binding < encoder->bindings + layout->width; binding++)
        binding->mark = (char)(majority_mark(&binding->counts) ? majority_mark(&binding->counts) : common);
    return common;
}

static void count_cell(const struct encoder *encoder, uint32_t index, struct occurrences *cells) {
    if (cells->count++ == 0)
        *cells = (struct occurrences){1, encoder->line, index, excerpt_of(encoder_cell(encoder, index))};
}

static bool resolve_ambiguous(struct encoder *encoder, uint32_t index, struct cell_reading cell,
                              double *value) {
    const struct binding *binding = &encoder->bindings[index];
    const bool has_comma = strchr(encoder_cell(encoder, index), ',') != NULL;
    /* Where the comma is the decimal mark, tables are separated by semicolons, or else by tabs. */
    if (!binding->mark && (encoder->delimiter == ';' || (has_comma && encoder->delimiter != ',')))
        return refuse_cell(
            encoder, index, "may be %g or %g, and no other number shows which; %s", cell.with_point,
            cell.with_comma,
            encoder->is_training
                ? "set `decimal` to \".\" or \",\""
                : "write such numbers without a thousands separator, or with a fourth decimal");
    *value = binding->mark == ',' ? cell.with_comma : cell.with_point;
    const bool set_by_user = encoder->is_training && sspfw_text(encoder->layout->host, "decimal");
    if (has_comma != (binding->mark == ',') && !majority_mark(&binding->counts) && !set_by_user)
        count_cell(encoder, index, &encoder->thousands);
    return true;
}

static const char *advice_for_word(const struct encoder *encoder, uint32_t index) {
    if (encoder->layout->schema || !encoder->is_training)
        return "correct it, or leave the cell empty";
    if (index == encoder->layout->target && encoder->layout->labels.task == SSPFW_REGRESSION)
        return "correct it, or list the word in `missing`";
    return index == encoder->layout->target
               ? "correct it, list the word in `missing`, or list the column in `categorical`"
               : "correct it, list the word in `missing`, or list the column in `categorical`, or in "
                 "`ignore` if it is an ID";
}

static bool read_date(const struct encoder *encoder, uint32_t index, enum cell_kind kind, double *value) {
    const char *format = encoder->layout->columns[index].date_format;
    *value = NAN;
    return kind == CELL_MISSING || kind == CELL_PLACEHOLDER ||
           date_parse(encoder_cell(encoder, index), format, value) ||
           refuse_cell(encoder, index, "is not a date of the form `%s`; %s", excerpt_of(format).text,
                       encoder->is_training && !encoder->layout->schema
                           ? "correct it, or correct the format in `dates`, which has strptime's codes, as "
                             "in %Y-%m-%d"
                           : "correct it, or leave the cell empty");
}

bool encoder_number(struct encoder *encoder, uint32_t index, double *value) {
    const struct layout *layout = encoder->layout;
    struct cell_reading cell = cell_read(encoder_cell(encoder, index), &layout->missing);
    /* `missing: []` makes `NA` a value among words. Among an input's numbers it can only mean missing. */
    if (cell.kind == CELL_WORD && layout->missing.words.size == 0 && index != layout->target)
        cell = cell_read(encoder_cell(encoder, index), &(struct missing_words){0});
    if (layout->columns[index].date_format)
        return read_date(encoder, index, cell.kind, value);
    const char mark = encoder->bindings[index].mark;
    *value = cell.kind == CELL_COMMA ? cell.with_comma : is_numeric(cell.kind) ? cell.with_point : NAN;
    if (cell.kind == CELL_WORD)
        return refuse_cell(encoder, index, "is not a number; %s", advice_for_word(encoder, index));
    if ((cell.kind == CELL_POINT && mark == ',') || (cell.kind == CELL_COMMA && mark == '.'))
        return refuse_cell(
            encoder, index,
            "is not a number if the decimal mark is `%c`, as it is for the others; write them all one way",
            mark);
    if (cell.kind == CELL_AMBIGUOUS && !resolve_ambiguous(encoder, index, cell, value))
        return false;
    return !(fabs(*value) > MAX_CELL_VALUE) ||
           refuse_cell(encoder, index, "is infinite or too large; correct it, or leave the cell empty");
}

static bool scale_to_float(const struct encoder *encoder, uint32_t index, double value, double mean,
                           double scale, float *scaled) {
    const double result = (value - mean) / scale;
    if (!(fabs(result) <= MAX_VALUE))
        return refuse_cell(encoder, index, "comes to %g, and the limit is %g", result, MAX_VALUE);
    *scaled = (float)result;
    return true;
}

static bool encode_number(struct encoder *encoder, uint32_t index, float *into) {
    const struct column *column = &encoder->layout->columns[index];
    double value = 0;
    if (!encoder_number(encoder, index, &value))
        return false;
    if (isnan(value))
        count_cell(encoder, index, &encoder->filled);
    else if (column->constant && value != column->fill)
        count_cell(encoder, index, &encoder->unseen);
    return scale_to_float(encoder, index, isnan(value) || column->constant ? column->fill : value,
                          column->mean, column->scale, into);
}

static bool is_ascii(const char *text) {
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return *text == '\0';
}

static uint32_t encode_text(struct encoder *encoder, uint32_t index) {
    const struct column *column = &encoder->layout->columns[index];
    if (cell_is_missing(encoder_cell(encoder, index), &encoder->layout->missing)) {
        count_cell(encoder, index, &encoder->filled);
        return column->fill_slot;
    }
    size_t length = 0;
    const char *key = category_key(encoder_cell(encoder, index), &length);
    if (column->categories.size == 0)
        return (uint32_t)(word_hash(key, length) % column->slots);
    uint32_t slot = vocabulary_find(&column->categories, key, length);
    if (slot == NO_WORD && !is_ascii(key) && !reads_as_revision_1(encoder->layout->host))
        slot = vocabulary_find_respelled(&column->categories, key, false);
    if (slot == NO_WORD)
        count_cell(encoder, index, &encoder->unseen);
    return column->constant ? column->fill_slot : slot;
}

bool encode_inputs(struct encoder *encoder, union packed_cell *into) {
    for (uint32_t index = 0; index < encoder->layout->width; index++) {
        const enum column_role role = encoder->layout->columns[index].role;
        if (role == ROLE_TEXT)
            into++->slot = encode_text(encoder, index);
        else if (role == ROLE_NUMBER && !encode_number(encoder, index, &into++->number))
            return false;
    }
    return true;
}

/* A spreadsheet that saves the file again turns `True` into `TRUE`. */
static float class_of_text(struct layout *layout, const char *text) {
    const float exact = labels_of_text(&layout->labels, text);
    if (!isnan(exact) || layout->data.outputs != 2 ||
        strcasecmp(layout->data.classes[0], layout->data.classes[1]) == 0)
        return exact;
    return strcasecmp(text, layout->data.classes[0]) == 0   ? 0.0F
           : strcasecmp(text, layout->data.classes[1]) == 0 ? 1.0F
                                                            : NAN;
}

bool encode_target(struct encoder *encoder, float *y, bool *present) {
    struct layout *layout = encoder->layout;
    *y = NAN;
    if (layout->labels.is_text) {
        *present = !cell_is_missing(encoder_cell(encoder, layout->target), &layout->missing);
        *y = *present ? class_of_text(layout, encoder_cell(encoder, layout->target)) : NAN;
        return true;
    }
    double value = 0;
    if (!encoder_number(encoder, layout->target, &value))
        return false;
    *present = !isnan(value);
    if (layout->data.task == SSPFW_CLASSIFICATION)
        *y = labels_of_number(&layout->labels, value);
    else if (*present)
        return scale_to_float(encoder, layout->target, value, layout->data.target_mean,
                              layout->data.target_scale != 0 ? layout->data.target_scale : 1, y);
    return true;
}

void encoder_report(const struct encoder *encoder) {
    const struct layout *layout = encoder->layout;
    const struct occurrences *cells = &encoder->filled;
    if (cells->count)
        log_note(layout->host, "%s: filled %s from the training rows, the first on line %" PRIu64 " in %s",
                 encoder->path, counted(cells->count, "missing cell").text, cells->line,
                 column_label(layout, cells->column).text);
    cells = &encoder->unseen;
    if (cells->count)
        log_warning(layout->host,
                    "%s: ignored %s unseen in training, the first `%s` on line %" PRIu64 " in %s",
                    encoder->path, counted(cells->count, "value").text, cells->text.text, cells->line,
                    column_label(layout, cells->column).text);
    labels_report_respelled(&encoder->layout->labels, encoder->path);
    cells = &encoder->thousands;
    if (cells->count)
        log_warning(layout->host, "%s:%" PRIu64 ": %s: took the mark in `%s` for a thousands separator%s",
                    encoder->path, cells->line, column_label(layout, cells->column).text, cells->text.text,
                    encoder->is_training ? " (`decimal` settles it)" : "");
}
