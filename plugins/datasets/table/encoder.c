/* Reading cells as their columns require, filling in missing ones and scaling. */
#include "plugins/datasets/table/encoder.h"

#include "plugins/datasets/common/number.h"
#include "plugins/datasets/table/dates.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* The limit on a number before it is scaled. Its square is still finite. */
#define MAX_CELL_VALUE 1e100

#define refuse_cell(encoder, index, cell, format, ...)                                                       \
    refuse_line((encoder)->host, (encoder)->path, (encoder)->line, "%s: `%s` " format,                       \
                column_label((encoder)->layout, index).text, excerpt_of(cell).text, ##__VA_ARGS__)

bool encoder_start(struct encoder *encoder, struct layout *layout, const struct heading *heading) {
    *encoder = (struct encoder){
        .layout = layout,
        .host = layout->host,
        .labels = &layout->labels,
        .path = heading->path,
        .delimiter = heading->delimiter,
        .mark_stated = heading->stated_mark != 0,
        .bindings = layout->host->allocate(layout->host, layout->width, sizeof(struct binding))};
    for (uint32_t index = 0; encoder->bindings && index < layout->width; index++)
        encoder->bindings[index].position = index;
    return encoder->bindings != NULL;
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
        if (is_read_as_number(layout, index)) {
            point = point || majority_mark(&encoder->bindings[index].counts) == '.';
            comma = comma || majority_mark(&encoder->bindings[index].counts) == ',';
        }
    }
    const char common = (char)(point && comma ? 0 : point ? '.' : comma ? ',' : fallback);
    for (struct binding *binding = encoder->bindings; binding < encoder->bindings + layout->width; binding++)
        binding->mark = (char)(majority_mark(&binding->counts) ? majority_mark(&binding->counts) : common);
    return common;
}

static void count_cell(const struct encoder *encoder, uint32_t index, const char *text,
                       struct occurrences *cells) {
    if (cells->count++ == 0)
        *cells = (struct occurrences){1, encoder->path, encoder->line, index, excerpt_of(text)};
}

static bool resolve_ambiguous(struct encoder *encoder, uint32_t index, const char *text,
                              struct cell_reading cell, double *value) {
    const struct binding *binding = &encoder->bindings[index];
    const bool has_comma = strchr(text, ',') != NULL;
    /* Where the comma is the decimal mark, tables are separated by semicolons, or else by tabs. */
    if (!binding->mark && (encoder->delimiter == ';' || (has_comma && encoder->delimiter != ',')))
        return refuse_cell(
            encoder, index, text, "may be %g or %g, and no other number shows which; %s", cell.with_point,
            cell.with_comma,
            encoder->is_training
                ? "set `decimal` to \".\" or \",\""
                : "write such numbers without a thousands separator, or with a fourth decimal");
    *value = binding->mark == ',' ? cell.with_comma : cell.with_point;
    if (has_comma != (binding->mark == ',') && !majority_mark(&binding->counts) && !encoder->mark_stated)
        count_cell(encoder, index, text, &encoder->reports.thousands);
    return true;
}

static const char *advice_for_word(const struct encoder *encoder, uint32_t index) {
    if (encoder->layout->columns[index].role == ROLE_WEIGHT)
        return "a weight is 0 or more";
    if (encoder->layout->schema || !encoder->is_training)
        return "correct it, or leave the cell empty";
    if (index == encoder->layout->target && encoder->layout->labels.task == SSPFW_REGRESSION)
        return "correct it, or list the word in `missing`";
    return index == encoder->layout->target
               ? "correct it, list the word in `missing`, or list the column in `categorical`"
               : "correct it, list the word in `missing`, or list the column in `categorical`, or in "
                 "`ignore` if it is an ID";
}

static bool read_date(const struct encoder *encoder, uint32_t index, const char *text, enum cell_kind kind,
                      double *value) {
    const char *format = encoder->layout->columns[index].date_format;
    *value = NAN;
    return kind == CELL_MISSING || kind == CELL_PLACEHOLDER || date_parse(text, format, value) ||
           refuse_cell(encoder, index, text, "is not a date of the form `%s`; %s", excerpt_of(format).text,
                       encoder->is_training && !encoder->layout->schema
                           ? "correct it, or correct the format in `dates`, which has strptime's codes, as "
                             "in %Y-%m-%d"
                           : "correct it, or leave the cell empty");
}

bool encoder_any_number(struct encoder *encoder, uint32_t index, const char *text, double *value) {
    const struct layout *layout = encoder->layout;
    struct cell_reading cell = cell_read(text, &layout->missing);
    /* `missing: []` makes `NA` a value among words. Among an input's numbers it can only mean missing. */
    if (cell.kind == CELL_WORD && layout->missing.words.size == 0 && index != layout->target)
        cell = cell_read(text, &(struct missing_words){0});
    if (layout->columns[index].date_format)
        return read_date(encoder, index, text, cell.kind, value);
    const char mark = encoder->bindings[index].mark;
    *value = cell.kind == CELL_COMMA ? cell.with_comma : is_numeric(cell.kind) ? cell.with_point : NAN;
    if (cell.kind == CELL_WORD)
        return refuse_cell(encoder, index, text, "is not a number; %s", advice_for_word(encoder, index));
    if ((cell.kind == CELL_POINT && mark == ',') || (cell.kind == CELL_COMMA && mark == '.'))
        return refuse_cell(
            encoder, index, text,
            "is not a number if the decimal mark is `%c`, as it is for the others; write them all one way",
            mark);
    if (cell.kind == CELL_AMBIGUOUS && !resolve_ambiguous(encoder, index, text, cell, value))
        return false;
    return !(fabs(*value) > MAX_CELL_VALUE) ||
           refuse_cell(encoder, index, text, "is infinite or too large; correct it, or leave the cell empty");
}

static bool scale_to_float(const struct encoder *encoder, uint32_t index, const char *text, double result,
                           float *scaled) {
    if (!(fabs(result) <= MAX_VALUE))
        return refuse_cell(encoder, index, text, "comes to %g, and the limit is %g", result, MAX_VALUE);
    *scaled = (float)result;
    return true;
}

static const char *current_cell(const struct encoder *encoder, uint32_t index) {
    return encoder->cells[encoder->bindings[index].position];
}

static bool encode_number(struct encoder *encoder, uint32_t index, float *into) {
    const struct column *column = &encoder->layout->columns[index];
    const char *text = current_cell(encoder, index);
    double value = 0;
    if (!encoder_number(encoder, index, text, &value))
        return false;
    if (isnan(value))
        count_cell(encoder, index, text, &encoder->reports.filled);
    else if (column->constant && value != column->fill)
        count_cell(encoder, index, text, &encoder->reports.unseen);
    value = isnan(value) || column->constant ? column->fill : value;
    return scale_to_float(encoder, index, text, (value - column->mean) / column->scale, into);
}

static bool is_ascii(const char *text) {
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return *text == '\0';
}

/* Gives NO_WORD for a value that is no category. */
static uint32_t find_slot(struct encoder *encoder, uint32_t index) {
    const struct layout *layout = encoder->layout;
    const struct column *column = &layout->columns[index];
    const char *text = current_cell(encoder, index);
    const bool missing = cell_is_missing(text, &layout->missing);
    if (missing && !layout->data.sparse) {
        count_cell(encoder, index, text, &encoder->reports.filled);
        return column->fill_slot;
    }
    size_t length = missing ? 0 : strlen(text);
    const char *key = missing ? "" : category_key(text, &length);
    if (column->categories.size == 0)
        return (uint32_t)(word_hash(key, length) % column->slots);
    uint32_t slot = vocabulary_find(&column->categories, key, length);
    if (slot == NO_WORD && !is_ascii(key) && !reads_as_revision_1(encoder->host))
        slot = vocabulary_find_respelled(&column->categories, key, false);
    if (slot == NO_WORD)
        count_cell(encoder, index, text, &encoder->reports.unseen);
    return column->constant ? column->fill_slot : slot;
}

static bool encode_inputs(struct encoder *encoder, union packed_cell *inputs) {
    const struct layout *layout = encoder->layout;
    const bool sparse = layout->data.sparse;
    union packed_cell *values = sparse ? inputs + layout->inputs : inputs;
    for (uint32_t index = 0; index < layout->width; index++) {
        const struct column *column = &layout->columns[index];
        if (column->role == ROLE_NUMBER) {
            inputs[column->entry].feature = column->first_feature;
            if (!encode_number(encoder, index, &values[column->entry].number))
                return false;
        } else if (column->role == ROLE_TEXT) {
            const uint32_t *found = encoder->slots ? encoder->slots[index] : NULL;
            uint32_t slot = found ? found[encoder->row] : NO_WORD;
            if (!found || (slot == NO_WORD && !encoder->is_learnt))
                slot = find_slot(encoder, index);
            values[column->entry].number = slot != NO_WORD ? 1.0F : 0.0F;
            inputs[column->entry].feature = slot != NO_WORD ? column->first_feature + slot
                                            : sparse        ? column->first_feature
                                                            : NO_WORD;
        }
    }
    return true;
}

/* A spreadsheet that saves the file again turns `True` into `TRUE`. */
static float class_of_text(const struct encoder *encoder, const char *text) {
    const sspfw_data *data = &encoder->layout->data;
    const float exact = labels_of_text(encoder->labels, text);
    if (!isnan(exact) || data->outputs != 2 || strcasecmp(data->classes[0], data->classes[1]) == 0)
        return exact;
    return strcasecmp(text, data->classes[0]) == 0   ? 0.0F
           : strcasecmp(text, data->classes[1]) == 0 ? 1.0F
                                                     : NAN;
}

static bool encode_target(struct encoder *encoder, float *y, bool *present) {
    const struct layout *layout = encoder->layout;
    const char *text = current_cell(encoder, layout->target);
    if (layout->labels.is_text) {
        *present = !cell_is_missing(text, &layout->missing);
        *y = *present ? class_of_text(encoder, text) : NAN;
        return true;
    }
    double value = 0;
    if (!encoder_number(encoder, layout->target, text, &value))
        return false;
    *present = !isnan(value);
    const double scale = layout->data.target_scale != 0 ? layout->data.target_scale : 1;
    if (layout->data.task == SSPFW_CLASSIFICATION)
        *y = labels_of_number(encoder->labels, value);
    else if (*present)
        return scale_to_float(encoder, layout->target, text, (value - layout->data.target_mean) / scale, y);
    return true;
}

static bool encode_weight(struct encoder *encoder, float *weight) {
    const uint32_t index = encoder->layout->weight;
    const char *text = current_cell(encoder, index);
    double value = 0;
    if (!encoder_number(encoder, index, text, &value))
        return false;
    if (isnan(value))
        return refuse_line(
            encoder->host, encoder->path, encoder->line,
            "%s: the weight is missing; write 1 for an ordinary row, or 0 for one that is not to count",
            column_label(encoder->layout, index).text);
    if (value < 0)
        return refuse_cell(encoder, index, text, "is negative; a weight is 0 or more");
    return scale_to_float(encoder, index, text, fabs(value), weight);
}

bool encode_row(struct encoder *encoder, bool wants_target, union packed_cell *packed) {
    const struct layout *layout = encoder->layout;
    bool has_target = false;
    packed[PACKED_TARGET].number = NAN;
    if (wants_target && !encode_target(encoder, &packed[PACKED_TARGET].number, &has_target))
        return false;
    if (layout->data.weighted) {
        packed[PACKED_WEIGHT].number = 1;
        if (has_target && encoder->bindings[layout->weight].position != NO_POSITION &&
            !encode_weight(encoder, &packed[PACKED_WEIGHT].number))
            return false;
    }
    return encode_inputs(encoder, packed + packed_inputs_start(layout));
}

static void merge_occurrences(struct occurrences *into, const struct occurrences *later) {
    const uint64_t count = into->count + later->count;
    *into = into->count ? *into : *later;
    into->count = count;
}

void cell_reports_merge(struct cell_reports *into, const struct cell_reports *later) {
    merge_occurrences(&into->filled, &later->filled);
    merge_occurrences(&into->unseen, &later->unseen);
    merge_occurrences(&into->thousands, &later->thousands);
}

/* Ends "on line N" if the table has other files than that of the first cell. */
static const char *file_of(const struct encoder *encoder, const struct occurrences *cells, const char *name) {
    const char *text =
        strcmp(cells->path, name) != 0 ? format_path(encoder->host, " of %s", cells->path) : NULL;
    return text ? text : "";
}

void encoder_report(const struct encoder *encoder, const char *name) {
    const struct layout *layout = encoder->layout;
    const struct occurrences *cells = &encoder->reports.filled;
    if (cells->count)
        log_note(layout->host, "%s: filled %s from the training rows, the first on line %" PRIu64 "%s in %s",
                 name, counted(cells->count, "missing cell").text, cells->line, file_of(encoder, cells, name),
                 column_label(layout, cells->column).text);
    cells = &encoder->reports.unseen;
    if (cells->count)
        log_warning(layout->host, "%s: ignored %s %s in training, the first `%s` on line %" PRIu64 "%s in %s",
                    name, counted(cells->count, "value").text,
                    layout->min_count > 1 ? "unseen or too rare" : "unseen", cells->text.text, cells->line,
                    file_of(encoder, cells, name), column_label(layout, cells->column).text);
    labels_report_respelled(encoder->labels, name);
    cells = &encoder->reports.thousands;
    if (cells->count)
        log_warning(layout->host, "%s:%" PRIu64 ": %s: took the mark in `%s` for a thousands separator%s",
                    cells->path, cells->line, column_label(layout, cells->column).text, cells->text.text,
                    encoder->is_training ? " (`decimal` settles it)" : "");
}
