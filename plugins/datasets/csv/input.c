/* Opening and reading a file by a known layout. */
#include "plugins/datasets/csv/input.h"

#include "plugins/datasets/csv/binding.h"

#include <math.h>

/* Looks through the sample for decimal marks, and goes back to the first row. */
static bool detect_decimal_marks(struct input_file *input) {
    const struct layout *layout = input->encoder.layout;
    struct record_reader *reader = &input->table.reader;
    const struct record *row = &input->table.row;
    const struct text_position start = reader->position;
    for (enum record_status status; (status = records_next(reader, &input->table.row)) != RECORD_END;) {
        if (status == RECORD_FAILED)
            return false;
        if (status == RECORD_READ)
            sample_row(&input->encoder, row->cells, row->width, input->wants_targets);
    }
    reader->position = start;
    reader->sampling = false;
    encoder_resolve_marks(&input->encoder, layout_mark_for(layout, reader->delimiter));
    return true;
}

static bool open_with_names(struct input_file *input, struct layout *layout, const char *path,
                            struct name_set *names) {

    const struct dialect_hints hints = {.delimiter = layout->delimiter,
                                        .header = layout->has_header ? HEADER_PRESENT : HEADER_ABSENT,
                                        .width = layout->width,
                                        .names = names,
                                        .missing = &layout->missing,
                                        .streaming = !input->wants_targets};
    if (!add_column_names(names, layout) ||
        !table_open(&input->table, layout->host, path, layout->encoding, &hints))
        return false;
    input->table.ragged = layout->ragged;
    return bind_table(&input->encoder, layout, &input->table, input->wants_targets);
}

bool input_open(struct input_file *input, struct layout *layout, const char *path, bool targets) {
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
    if (input->table.reader.lines.timed_out)
        return true;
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
