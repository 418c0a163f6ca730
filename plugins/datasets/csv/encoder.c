/* Reading cells as their columns require, filling gaps and scaling. */
#include "plugins/datasets/csv/encoder.h"

#include "plugins/datasets/common/number.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* Before scaling. Its square is still finite. */
#define LARGEST_CELL 1e100

#define refuse_cell(coder, index, format, ...)                                                               \
    refuse((coder)->form->host, "%s:%" PRIu64 ": %s: `%s` " format, (coder)->path, (coder)->line,            \
           label_of((coder)->form, index).text, excerpt_of(encoder_cell(coder, index)).text, __VA_ARGS__)

bool encoder_start(struct encoder *coder, const struct layout *form, const char *path, char delimiter) {
    *coder =
        (struct encoder){.form = form,
                         .path = path,
                         .delimiter = delimiter,
                         .bindings = form->host->allocate(form->host, form->width, sizeof(struct binding))};
    for (uint32_t index = 0; coder->bindings && index < form->width; index++)
        coder->bindings[index].position = index;
    return coder->bindings != NULL;
}

static char mark_shown(const struct cell_counts *counts) {
    if (counts->of[CELL_POINT] + counts->of[CELL_COMMA] == 0)
        return 0;
    return counts->of[CELL_POINT] >= counts->of[CELL_COMMA] ? '.' : ',';
}

char encoder_settle_marks(struct encoder *coder, char otherwise) {
    const struct layout *form = coder->form;
    bool point = false, comma = false;
    for (uint32_t index = 0; index < form->width; index++) {
        const enum column_role role = form->columns[index].role;
        if (role == ROLE_NUMBER || (role == ROLE_TARGET && !form->targets.textual)) {
            point = point || mark_shown(&coder->bindings[index].counts) == '.';
            comma = comma || mark_shown(&coder->bindings[index].counts) == ',';
        }
    }
    const char common = (char)(point && comma ? 0 : point ? '.' : comma ? ',' : otherwise);
    for (struct binding *each = coder->bindings; each < coder->bindings + form->width; each++)
        each->mark = (char)(mark_shown(&each->counts) ? mark_shown(&each->counts) : common);
    return common;
}

static void note(const struct encoder *coder, uint32_t index, struct mention *sort) {
    if (sort->count++ == 0)
        *sort = (struct mention){1, coder->line, index, excerpt_of(encoder_cell(coder, index))};
}

static bool resolve_ambiguous(struct encoder *coder, uint32_t index, struct cell_reading cell,
                              double *value) {
    const struct binding *bound = &coder->bindings[index];
    const bool has_comma = strchr(encoder_cell(coder, index), ',') != NULL;
    /* Where the comma is the decimal mark, tables are separated by semicolons, or else by tabs. */
    if (!bound->mark && (coder->delimiter == ';' || (has_comma && coder->delimiter != ',')))
        return refuse_cell(
            coder, index, "may be %g or %g, and no other number shows which; %s", cell.with_point,
            cell.with_comma,
            coder->learning ? "set `decimal` to \".\" or \",\""
                            : "write such numbers without a thousands separator, or with a fourth decimal");
    *value = bound->mark == ',' ? cell.with_comma : cell.with_point;
    const bool set_by_user = coder->learning && sspfw_text(coder->form->host, "decimal");
    if (has_comma != (bound->mark == ',') && !mark_shown(&bound->counts) && !set_by_user)
        note(coder, index, &coder->grouped);
    return true;
}

static const char *advice_on_word(const struct encoder *coder, uint32_t index) {
    if (!coder->learning)
        return "correct it, or leave the cell empty";
    if (index == coder->form->target && coder->form->targets.task == SSPFW_REGRESSION)
        return "correct it, or list the word in `missing`";
    return "correct it, list the word in `missing`, or list the column in `categorical`";
}

bool encoder_number(struct encoder *coder, uint32_t index, double *value) {
    const struct cell_reading cell = cell_read(encoder_cell(coder, index), &coder->form->missing);
    const char mark = coder->bindings[index].mark;
    *value = cell.kind == CELL_COMMA ? cell.with_comma : is_numeric(cell.kind) ? cell.with_point : NAN;
    if (cell.kind == CELL_WORD)
        return refuse_cell(coder, index, "is not a number; %s", advice_on_word(coder, index));
    if ((cell.kind == CELL_POINT && mark == ',') || (cell.kind == CELL_COMMA && mark == '.'))
        return refuse_cell(
            coder, index,
            "is not a number if the decimal mark is `%c`, as it is for the others; write them all one way",
            mark);
    if (cell.kind == CELL_AMBIGUOUS && !resolve_ambiguous(coder, index, cell, value))
        return false;
    return !(fabs(*value) > LARGEST_CELL) ||
           refuse_cell(coder, index, "is infinite or too large; %s", "correct it, or leave the cell empty");
}

static bool scale_to_float(const struct encoder *coder, uint32_t index, double value, double mean,
                           double scale, float *scaled) {
    const double result = (value - mean) / scale;
    if (!(fabs(result) <= LARGEST_VALUE))
        return refuse_cell(coder, index, "comes to %g, and the limit is %g", result, LARGEST_VALUE);
    *scaled = (float)result;
    return true;
}

static bool encode_number(struct encoder *coder, uint32_t index, float *into) {
    const struct column *each = &coder->form->columns[index];
    double value = 0;
    if (!encoder_number(coder, index, &value))
        return false;
    if (isnan(value))
        note(coder, index, &coder->filled);
    return scale_to_float(coder, index, isnan(value) ? each->fill : value, each->mean, each->scale, into);
}

static uint32_t encode_text(struct encoder *coder, uint32_t index) {
    const struct column *each = &coder->form->columns[index];
    if (cell_is_missing(encoder_cell(coder, index), &coder->form->missing)) {
        note(coder, index, &coder->filled);
        return each->fill_slot;
    }
    size_t length = 0;
    const char *key = category_key(encoder_cell(coder, index), &length);
    if (each->categories.size == 0)
        return (uint32_t)(word_hash(key, length) % each->slots);
    const uint32_t slot = vocabulary_find(&each->categories, key, length);
    if (slot == NO_WORD)
        note(coder, index, &coder->unseen);
    return slot;
}

bool encode_inputs(struct encoder *coder, union packed_cell *into) {
    for (uint32_t index = 0; index < coder->form->width; index++) {
        const enum column_role role = coder->form->columns[index].role;
        if (role == ROLE_TEXT)
            into++->slot = encode_text(coder, index);
        else if (role == ROLE_NUMBER && !encode_number(coder, index, &into++->number))
            return false;
    }
    return true;
}

/* A spreadsheet that saves the file again turns `True` into `TRUE`. */
static float class_of_text(const struct layout *form, const char *text) {
    const float exact = labels_of_text(&form->targets, text);
    if (!isnan(exact) || form->data.outputs != 2 ||
        strcasecmp(form->data.classes[0], form->data.classes[1]) == 0)
        return exact;
    return strcasecmp(text, form->data.classes[0]) == 0   ? 0.0F
           : strcasecmp(text, form->data.classes[1]) == 0 ? 1.0F
                                                          : NAN;
}

bool encode_target(struct encoder *coder, float *y, bool *present) {
    const struct layout *form = coder->form;
    *y = NAN;
    if (form->targets.textual) {
        *present = !cell_is_missing(encoder_cell(coder, form->target), &form->missing);
        *y = *present ? class_of_text(form, encoder_cell(coder, form->target)) : NAN;
        return true;
    }
    double value = 0;
    if (!encoder_number(coder, form->target, &value))
        return false;
    *present = !isnan(value);
    if (form->data.task == SSPFW_CLASSIFICATION)
        *y = labels_of_number(&form->targets, value);
    else if (*present)
        return scale_to_float(coder, form->target, value, form->data.target_mean,
                              form->data.target_scale != 0 ? form->data.target_scale : 1, y);
    return true;
}

void encoder_report(const struct encoder *coder) {
    const sspfw_host *host = coder->form->host;
    const struct mention *filled = &coder->filled, *unseen = &coder->unseen, *grouped = &coder->grouped;
    if (filled->count)
        host->log(host, SSPFW_NOTE,
                  "%s: filled %" PRIu64 " missing cell%s from the training rows, the first on line %" PRIu64
                  " in %s",
                  coder->path, filled->count, plural(filled->count), filled->line,
                  label_of(coder->form, filled->column).text);
    if (unseen->count)
        host->log(host, SSPFW_WARNING,
                  "%s: ignored %" PRIu64 " value%s unseen in training, the first `%s` on line %" PRIu64
                  " in %s",
                  coder->path, unseen->count, plural(unseen->count), unseen->text.text, unseen->line,
                  label_of(coder->form, unseen->column).text);
    if (grouped->count)
        host->log(host, SSPFW_WARNING,
                  "%s:%" PRIu64 ": %s: took the mark in `%s` for a thousands separator%s", coder->path,
                  grouped->line, label_of(coder->form, grouped->column).text, grouped->text.text,
                  coder->learning ? " (`decimal` settles it)" : "");
}
