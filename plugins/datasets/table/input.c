/* Opening and reading a file by a known layout. */
#include "plugins/datasets/table/input.h"

#include "plugins/datasets/table/binding.h"

bool input_open(struct input_file *input, struct layout *layout, const char *path, bool targets) {
    *input =
        (struct input_file){.file = {.format = layout->format, .host = layout->host, .streaming = !targets},
                            .wants_targets = targets};
    return table_file_open(&input->file, path, layout, false, NULL) &&
           bind_file(&input->encoder, layout, &input->file, targets);
}

bool input_next(struct input_file *input, union packed_cell *packed) {
    struct table_file *file = &input->file;
    bool found = false;
    if (!file->format->next(file, &found))
        return false;
    if (file->timed_out)
        return true;
    input->ended = !found;
    if (input->ended) {
        encoder_report(&input->encoder, file->heading.path);
        if (file->ends_in_totals)
            table_file_report_totals(file, input->encoder.line);
        return true;
    }
    input->encoder.cells = file->cells;
    input->encoder.line = file->line;
    return encode_row(&input->encoder, input->wants_targets, packed);
}

void input_close(struct input_file *input) {
    table_file_close(&input->file);
}
