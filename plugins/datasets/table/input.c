/* Opening and reading files by a known layout. */
#include "plugins/datasets/table/input.h"

#include "plugins/datasets/table/binding.h"

/* The counts of unusual cells go on from those of the earlier files. */
static bool bind_open_file(struct table_input *input) {
    const struct cell_reports earlier = input->encoder.reports;
    if (!bind_file(&input->encoder, input->layout, &input->file, input->request->targets))
        return false;
    input->encoder.reports = earlier;
    return kept_bind(&input->kept, input->request, &input->encoder, &input->file.heading);
}

/* Opens the next file that is not empty, or else sets `ended`. */
static bool open_next_file(struct table_input *input) {
    struct layout *layout = input->layout;
    while (input->opened_files < input->files.count) {
        table_file_close(&input->file);
        input->file = (struct table_file){
            .format = layout->format, .host = layout->host, .streaming = !input->request->targets};
        if (!table_file_open(&input->file, input->files.paths[input->opened_files++], layout,
                             input->files.count > 1, NULL))
            return false;
        if (input->file.heading.width > 0)
            return bind_open_file(input);
    }
    input->ended = true;
    return true;
}

bool input_open(struct table_input *input, struct layout *layout, const sspfw_input *request) {
    *input = (struct table_input){.request = request, .layout = layout};
    return files_expand(&input->files, layout->host, request->path) && open_next_file(input) &&
           (!input->ended || refuse(layout->host, "%s: every file is empty", request->path));
}

bool input_next(struct table_input *input, union packed_cell *packed) {
    struct table_file *file = &input->file;
    while (!input->ended) {
        bool found = false;
        if (!file->format->next(file, &found))
            return false;
        if (file->timed_out)
            return true;
        if (found) {
            input->encoder.cells = file->cells;
            input->encoder.line = file->line;
            return encode_row(&input->encoder, input->request->targets, packed) &&
                   kept_add_row(&input->kept, file->cells);
        }
        if (file->ends_in_totals)
            table_file_report_totals(file, input->encoder.line);
        if (!open_next_file(input))
            return false;
    }
    if (input->files.count > 1)
        log_note(input->layout->host, "%s: read %s", input->files.name,
                 counted(input->files.count, "file").text);
    encoder_report(&input->encoder, input->files.name);
    return true;
}

void input_close(struct table_input *input) {
    table_file_close(&input->file);
    kept_free(&input->kept);
}
