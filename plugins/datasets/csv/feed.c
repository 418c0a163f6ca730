/* Matching the columns of a new file with those of training. */
#include "plugins/datasets/csv/feed.h"

#include <math.h>
#include <string.h>

static bool is_needed(const struct feed *rows, uint32_t index) {
    const enum column_role role = rows->coder.form->columns[index].role;
    return role != ROLE_IGNORED && (role != ROLE_TARGET || rows->targets);
}

/* The file's columns that are still free, in a list for each name of the layout. */
struct free_columns {
    uint32_t *first; /* by the name's number */
    uint32_t *next;  /* by position */
};

/* Gives each column that has no position yet the first free one with its name. */
static void claim_columns(struct feed *rows, struct name_set *names, const struct free_columns *unclaimed,
                          bool exactly) {
    const struct layout *form = rows->coder.form;
    for (uint32_t index = 0; index < form->width; index++) {
        struct binding *bound = &rows->coder.bindings[index];
        const char *name = form->columns[index].name;
        const uint32_t number = names_find(names, name);
        if (bound->position != NO_POSITION || number == NO_WORD || (!exactly && !is_needed(rows, index)))
            continue;
        uint32_t *link = &unclaimed->first[number];
        while (exactly && *link != NO_POSITION && strcmp(header_name(&rows->table.header, *link), name) != 0)
            link = &unclaimed->next[*link];
        bound->position = *link;
        if (*link != NO_POSITION)
            *link = unclaimed->next[*link];
    }
}

static bool check_claims(const struct feed *rows, struct name_set *names,
                         const struct free_columns *unclaimed) {
    const struct layout *form = rows->coder.form;
    const struct sheet *table = &rows->table;
    for (uint32_t index = 0; index < form->width; index++) {
        if (!is_needed(rows, index))
            continue;
        const uint32_t position = rows->coder.bindings[index].position,
                       number = names_find(names, form->columns[index].name);
        if (position == NO_POSITION || number == NO_WORD)
            return refuse(form->host, "%s:%" PRIu64 ": the header lacks the %s, which is %s", table->path,
                          table->header.line, label_of(form, index).text,
                          index == form->target ? "the target" : "an input of the model");
        if (unclaimed->first[number] != NO_POSITION && *form->columns[index].name)
            return refuse(form->host,
                          "%s:%" PRIu64 ": columns %u and %u could both be the %s; rename or remove one",
                          table->path, table->header.line, position + 1, unclaimed->first[number] + 1,
                          label_of(form, index).text);
    }
    return true;
}

static bool bind_by_name(struct feed *rows, struct name_set *names) {
    const sspfw_host *host = names->host;
    const struct sheet *table = &rows->table;
    const struct free_columns unclaimed = {.first =
                                               host->allocate(host, names->folded.size, sizeof(uint32_t)),
                                           .next = host->allocate(host, table->width, sizeof(uint32_t))};
    if (!unclaimed.first || !unclaimed.next)
        return false;
    memset(unclaimed.first, 0xff, names->folded.size * sizeof *unclaimed.first);
    uint32_t others = 0, first_other = 0;
    for (uint32_t position = table->width; position-- > 0;) {
        const uint32_t number = names_find(names, header_name(&table->header, position));
        if (number != NO_WORD) {
            unclaimed.next[position] = unclaimed.first[number];
            unclaimed.first[number] = position;
        } else if (*table->header.cells[position]) {
            others++;
            first_other = position;
        }
    }
    for (uint32_t index = 0; index < rows->coder.form->width; index++)
        rows->coder.bindings[index].position = NO_POSITION;
    claim_columns(rows, names, &unclaimed, true);
    claim_columns(rows, names, &unclaimed, false);
    if (!check_claims(rows, names, &unclaimed))
        return false;
    if (others)
        host->log(host, SSPFW_NOTE, "%s: ignored %u column%s that training did not have, the first `%s`",
                  table->path, others, plural(others), excerpt_of(table->header.cells[first_other]).text);
    return true;
}

static bool bind_by_position(struct feed *rows) {
    const struct layout *form = rows->coder.form;
    const struct sheet *table = &rows->table;
    /* One cell too many is a row that ends with a delimiter, if that cell is always empty. */
    const bool all =
        table->width == form->width || (table->width == form->width + 1 && table->extent < table->width);
    if (!all && (table->width + 1 != form->width || rows->targets))
        return refuse(form->host,
                      "%s: its columns cannot be matched by name, and by position it needs %u with the "
                      "target%s, not %u",
                      table->path, form->width, rows->targets ? "" : " or one fewer without", table->width);
    if (all && table->extent + 1 == form->width && table->width == form->width &&
        form->target + 1 != form->width && !rows->targets)
        return refuse(form->host,
                      "%s: every row ends with a delimiter, so either the target or the last input is left "
                      "out; remove that delimiter, or add a header",
                      table->path);
    for (uint32_t index = form->target; !all && index < form->width; index++)
        rows->coder.bindings[index].position = index == form->target ? NO_POSITION : index - 1;
    if (form->has_header != table->has_header)
        form->host->log(
            form->host, SSPFW_WARNING,
            "%s: %s has no header, so the columns are taken to be in the same order as in training",
            table->path, form->has_header ? "this file" : "the training file");
    return true;
}

/* Looks through the sample for decimal marks, and goes back to the first row. */
static bool survey_sample(struct feed *rows) {
    const struct layout *form = rows->coder.form;
    struct record_reader *reader = &rows->table.reader;
    const struct record *row = &rows->table.row;
    const struct place start = reader->at;
    for (enum record_status status; (status = records_next(reader, &rows->table.row)) != RECORD_END;) {
        if (status == RECORD_FAILED)
            return false;
        for (uint32_t index = 0; status == RECORD_READ && index < form->width; index++) {
            struct binding *bound = &rows->coder.bindings[index];
            if (is_needed(rows, index) && bound->position < row->width)
                bound->counts.of[cell_read(row->cells[bound->position], &form->missing).kind]++;
        }
    }
    reader->at = start;
    reader->sampling = false;
    encoder_settle_marks(
        &rows->coder,
        (char)(reader->delimiter == form->delimiter || reader->delimiter == NO_DELIMITER ? form->mark : 0));
    return true;
}

static bool open_with_names(struct feed *rows, const struct layout *form, const char *path,
                            struct name_set *names) {
    for (uint32_t index = 0; form->has_header && index < form->width; index++)
        if (names_add(names, form->columns[index].name) == NO_WORD)
            return false;
    const struct dialect_hints hints = {.delimiter = form->delimiter,
                                        .header = form->has_header ? HEADER_PRESENT : HEADER_ABSENT,
                                        .width = form->width,
                                        .names = names,
                                        .missing = &form->missing};
    if (!sheet_open(&rows->table, form->host, path, form->encoding, &hints) ||
        !encoder_start(&rows->coder, form, path, rows->table.reader.delimiter))
        return false;
    rows->table.ragged = form->ragged;
    return form->has_header && rows->table.has_header ? bind_by_name(rows, names) : bind_by_position(rows);
}

bool feed_open(struct feed *rows, const struct layout *form, const char *path, bool targets) {
    *rows =
        (struct feed){.targets = targets,
                      .inputs = form->host->allocate(form->host, form->inputs, sizeof(union packed_cell))};
    struct name_set names = {.host = form->host};
    const bool opened = rows->inputs && open_with_names(rows, form, path, &names) && survey_sample(rows);
    names_free(&names);
    return opened;
}

bool feed_next(struct feed *rows) {
    bool found = false;
    if (!sheet_next(&rows->table, &found))
        return false;
    rows->ended = !found;
    if (rows->ended) {
        sheet_report(&rows->table);
        encoder_report(&rows->coder);
        if (sheet_ends_in_totals(&rows->table))
            rows->table.host->log(
                rows->table.host, SSPFW_WARNING,
                "%s:%" PRIu64 ": the last row seems to hold totals, and was read as data; remove it if so",
                rows->table.path, rows->coder.line);
        return true;
    }
    rows->coder.cells = rows->table.row.cells;
    rows->coder.line = rows->table.row.line;
    rows->y = NAN;
    return (!rows->targets || encode_target(&rows->coder, &rows->y, &rows->has_target)) &&
           encode_inputs(&rows->coder, rows->inputs);
}

void feed_close(struct feed *rows) {
    sheet_close(&rows->table);
}
