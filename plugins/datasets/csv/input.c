/* Matching the columns of a new file with those of training. */
#include "plugins/datasets/csv/input.h"

#include <math.h>
#include <string.h>

static bool is_needed(const struct input_file *input, uint32_t index) {
    const enum column_role role = input->encoder.layout->columns[index].role;
    return role != ROLE_IGNORED && (role != ROLE_TARGET || input->wants_targets);
}

/* The file's columns that are not yet bound, in a linked list for each name of the layout. */
struct unbound_columns {
    uint32_t *first; /* by the name's number */
    uint32_t *next;  /* by position */
};

/* Gives each column that has no position yet the first unbound one with its name. */
static void bind_columns(struct input_file *input, struct name_set *names,
                         const struct unbound_columns *unbound, bool exactly) {
    const struct layout *layout = input->encoder.layout;
    for (uint32_t index = 0; index < layout->width; index++) {
        struct binding *binding = &input->encoder.bindings[index];
        const char *name = layout->columns[index].name;
        const uint32_t number = names_find(names, name);
        if (binding->position != NO_POSITION || number == NO_WORD || (!exactly && !is_needed(input, index)))
            continue;
        uint32_t *link = &unbound->first[number];
        while (exactly && *link != NO_POSITION && strcmp(header_name(&input->table.header, *link), name) != 0)
            link = &unbound->next[*link];
        binding->position = *link;
        if (*link != NO_POSITION)
            *link = unbound->next[*link];
    }
}

static bool check_bindings(const struct input_file *input, struct name_set *names,
                           const struct unbound_columns *unbound) {
    const struct layout *layout = input->encoder.layout;
    const struct table *table = &input->table;
    for (uint32_t index = 0; index < layout->width; index++) {
        if (!is_needed(input, index))
            continue;
        const uint32_t position = input->encoder.bindings[index].position,
                       number = names_find(names, layout->columns[index].name);
        if (position == NO_POSITION || number == NO_WORD)
            return refuse_line(layout->host, table->path, table->header.line,
                               "the header lacks the %s, which is %s", column_label(layout, index).text,
                               index == layout->target ? "the target" : "an input of the model");
        if (unbound->first[number] != NO_POSITION && *layout->columns[index].name)
            return refuse_line(layout->host, table->path, table->header.line,
                               "columns %u and %u could both be the %s; rename or remove one", position + 1,
                               unbound->first[number] + 1, column_label(layout, index).text);
    }
    return true;
}

static bool bind_by_name(struct input_file *input, struct name_set *names) {
    const sspfw_host *host = names->host;
    const struct table *table = &input->table;
    const struct unbound_columns unbound = {.first =
                                                host->allocate(host, names->folded.size, sizeof(uint32_t)),
                                            .next = host->allocate(host, table->width, sizeof(uint32_t))};
    if (!unbound.first || !unbound.next)
        return false;
    memset(unbound.first, 0xff, names->folded.size * sizeof *unbound.first);
    uint32_t others = 0, first_other = 0;
    for (uint32_t position = table->width; position-- > 0;) {
        const uint32_t number = names_find(names, header_name(&table->header, position));
        if (number != NO_WORD) {
            unbound.next[position] = unbound.first[number];
            unbound.first[number] = position;
        } else if (*table->header.cells[position]) {
            others++;
            first_other = position;
        }
    }
    for (uint32_t index = 0; index < input->encoder.layout->width; index++)
        input->encoder.bindings[index].position = NO_POSITION;
    bind_columns(input, names, &unbound, true);
    bind_columns(input, names, &unbound, false);
    if (!check_bindings(input, names, &unbound))
        return false;
    if (others)
        log_note(host, "%s: ignored %s that training did not have, the first `%s`", table->path,
                 counted(others, "column").text, excerpt_of(table->header.cells[first_other]).text);
    return true;
}

static bool bind_by_position(struct input_file *input) {
    const struct layout *layout = input->encoder.layout;
    const struct table *table = &input->table;
    /* One cell too many is a row that ends with a delimiter, if that cell is always empty. */
    const bool has_all_columns =
        table->width == layout->width || (table->width == layout->width + 1 && table->extent < table->width);
    if (!has_all_columns && (table->width + 1 != layout->width || input->wants_targets))
        return refuse(layout->host,
                      "%s: its columns cannot be matched by name, and by position it needs %u with the "
                      "target%s, not %u",
                      table->path, layout->width, input->wants_targets ? "" : " or one fewer without",
                      table->width);
    if (has_all_columns && table->extent + 1 == layout->width && table->width == layout->width &&
        layout->target + 1 != layout->width && !input->wants_targets)
        return refuse(layout->host,
                      "%s: every row ends with a delimiter, so either the target or the last input is left "
                      "out; remove that delimiter, or add a header",
                      table->path);
    for (uint32_t index = layout->target; !has_all_columns && index < layout->width; index++)
        input->encoder.bindings[index].position = index == layout->target ? NO_POSITION : index - 1;
    if (layout->has_header != table->has_header)
        log_warning(layout->host,
                    "%s: %s has no header, so the columns are taken to be in the same order as in training",
                    table->path, layout->has_header ? "this file" : "the training file");
    return true;
}

/* Looks through the sample for decimal marks, and goes back to the first row. */
static bool detect_decimal_marks(struct input_file *input) {
    const struct layout *layout = input->encoder.layout;
    struct record_reader *reader = &input->table.reader;
    const struct record *row = &input->table.row;
    const struct text_position start = reader->position;
    for (enum record_status status; (status = records_next(reader, &input->table.row)) != RECORD_END;) {
        if (status == RECORD_FAILED)
            return false;
        for (uint32_t index = 0; status == RECORD_READ && index < layout->width; index++) {
            struct binding *binding = &input->encoder.bindings[index];
            if (is_needed(input, index) && binding->position < row->width)
                binding->counts.by_kind[cell_read(row->cells[binding->position], &layout->missing).kind]++;
        }
    }
    reader->position = start;
    reader->sampling = false;
    encoder_resolve_marks(&input->encoder,
                          (char)(reader->delimiter == layout->delimiter || reader->delimiter == NO_DELIMITER
                                     ? layout->mark
                                     : 0));
    return true;
}

static bool open_with_names(struct input_file *input, const struct layout *layout, const char *path,
                            struct name_set *names) {
    for (uint32_t index = 0; layout->has_header && index < layout->width; index++)
        if (names_add(names, layout->columns[index].name) == NO_WORD)
            return false;
    const struct dialect_hints hints = {.delimiter = layout->delimiter,
                                        .header = layout->has_header ? HEADER_PRESENT : HEADER_ABSENT,
                                        .width = layout->width,
                                        .names = names,
                                        .missing = &layout->missing};
    if (!table_open(&input->table, layout->host, path, layout->encoding, &hints) ||
        !encoder_start(&input->encoder, layout, path, input->table.reader.delimiter))
        return false;
    input->table.ragged = layout->ragged;
    return layout->has_header && input->table.has_header ? bind_by_name(input, names)
                                                         : bind_by_position(input);
}

bool input_open(struct input_file *input, const struct layout *layout, const char *path, bool targets) {
    *input = (struct input_file){
        .wants_targets = targets,
        .inputs = layout->host->allocate(layout->host, layout->inputs, sizeof(union packed_cell))};
    struct name_set names = {.host = layout->host};
    const bool opened =
        input->inputs && open_with_names(input, layout, path, &names) && detect_decimal_marks(input);
    names_free(&names);
    return opened;
}

bool input_next(struct input_file *input) {
    bool found = false;
    if (!table_next(&input->table, &found))
        return false;
    input->ended = !found;
    if (input->ended) {
        table_report(&input->table);
        encoder_report(&input->encoder);
        if (table_ends_in_totals(&input->table))
            log_warning(input->table.host,
                        "%s:%" PRIu64
                        ": the last row seems to hold totals, and was read as data; remove it if so",
                        input->table.path, input->encoder.line);
        return true;
    }
    input->encoder.cells = input->table.row.cells;
    input->encoder.line = input->table.row.line;
    input->y = NAN;
    return (!input->wants_targets || encode_target(&input->encoder, &input->y, &input->has_target)) &&
           encode_inputs(&input->encoder, input->inputs);
}

void input_close(struct input_file *input) {
    table_close(&input->table);
}
