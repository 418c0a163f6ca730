/* Reading the training file as the options say. */
#include "plugins/datasets/csv/training.h"

#include "plugins/datasets/common/number.h"

#include <string.h>
#include <sys/param.h>

static bool delimiter_option(const sspfw_host *host, char *delimiter) {
    const char *text = sspfw_text(host, "delimiter");
    if (!text)
        return true;
    *delimiter = (char)(strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0 ? '\t'
                        : strcmp(text, "space") == 0                         ? ' '
                        : strlen(text) == 1                                  ? *text
                                                                             : '"');
    return !strchr("\"\r\n", *delimiter) ||
           refuse_option(host, "delimiter",
                         "`delimiter` is `tab`, `space`, or one ASCII character other than a quote");
}

static bool apply_options(struct layout *layout, struct dialect_hints *hints) {
    const sspfw_host *host = layout->host;
    const sspfw_value *header = sspfw_get(host, "header"), *skip = sspfw_get(host, "skip"),
                      *missing = sspfw_get(host, "missing");
    hints->header = header->type == SSPFW_VALUE_NULL ? HEADER_UNKNOWN
                    : header->integer                ? HEADER_PRESENT
                                                     : HEADER_ABSENT;
    hints->skip_given = skip->type != SSPFW_VALUE_NULL;
    hints->skip = (uint64_t)skip->integer;
    layout->encoding.name = sspfw_text(host, "encoding");
    layout->encoding.whole_file =
        strcmp(layout->encoding.name, DEFAULT_ENCODING) != 0 && !reads_as_revision_1(host);
    layout->ragged = sspfw_integer(host, "ragged");
    layout->missing.custom |= !layout->schema && missing->type != SSPFW_VALUE_NULL;
    for (uint64_t index = 0; !layout->schema && index < missing->count; index++)
        if (vocabulary_add(&layout->missing.words, host, missing->items[index]->text,
                           strlen(missing->items[index]->text)) == NO_WORD)
            return false;
    /* A target given as a number may be a position, and would be found among the data. */
    const char *target = sspfw_text(host, "target");
    double number = 0;
    if (target && !number_parse(target, &number) && names_add(hints->names, target) == NO_WORD)
        return false;
    return delimiter_option(host, &hints->delimiter);
}

static bool open_table(struct training_file *file) {
    struct layout *layout = file->layout;
    struct name_set names = {.host = layout->host};
    struct dialect_hints hints = {.from_user = true, .names = &names, .missing = &layout->missing};
    const bool opened =
        apply_options(layout, &hints) &&
        table_open(&file->table, layout->host, sspfw_text(layout->host, "train"), layout->encoding, &hints);
    names_free(&names);
    file->table.ragged = layout->ragged;
    file->table.reader.sampling = false;

    return opened;
}

static bool name_columns(struct training_file *file, uint32_t width) {
    struct layout *layout = file->layout;
    const sspfw_host *host = layout->host;
    const struct record *header = &file->table.header;
    char *names = host->allocate(host, header->text.used, 1);

    layout->columns = host->allocate(host, width, sizeof *layout->columns);
    if (!names || !layout->columns)
        return false;
    memcpy(names, header->text.start, header->text.used);
    layout->width = width;
    layout->has_header = file->table.has_header;
    layout->delimiter = file->table.reader.delimiter;
    for (uint32_t index = 0; index < layout->width; index++)
        layout->columns[index].name = names + (header_name(header, index) - header->cells[0]);
    return encoder_start(&file->encoder, layout, file->table.path, layout->delimiter);
}

/* Stores every row as text. Sets *extent to the width without any last columns that have no name or value. */
static bool store_rows(struct training_file *file, uint32_t *extent) {
    struct layout *layout = file->layout;
    struct table *table = &file->table;
    *extent = table->extent;
    for (;; file->row_count++) {
        bool found = false;
        if (!table_next(table, &found))
            return false;
        if (!found)
            break;
        const struct stored_row row = {.offset = file->text.used, .line = table->row.line};
        if (!buffer_append(&file->row_memory, layout->host, &row, sizeof row) ||
            !buffer_append(&file->text, layout->host, table->row.text.start, table->row.text.used))
            return false;
        *extent = MAX(*extent, table->row.extent);
    }
    file->rows = file->row_memory.start;

    if (table_ends_in_totals(table))
        log_warning(layout->host, "%s:%" PRIu64 ": skipped the last row, which seems to hold totals",
                    table->path, file->rows[--file->row_count].line);
    if (file->row_count == 0)
        return refuse(layout->host, "%s: there are no rows below the header", table->path);
    return *extent >= 2 || refuse(layout->host,
                                  "%s: there is only one column, and training needs a target and an "
                                  "input; if there are more, set `delimiter`",
                                  table->path);
}

void training_select(struct training_file *file, uint64_t row) {
    cells_locate((const char *)file->text.start + file->rows[row].offset, file->table.width, file->cells);
    file->encoder.cells = file->cells;
    file->encoder.line = file->rows[row].line;
}

bool training_read(struct training_file *file, struct layout *layout) {
    file->layout = layout;
    uint32_t extent = 0;
    if (!open_table(file) || !store_rows(file, &extent))
        return false;
    table_report(&file->table);
    file->cells = layout->host->allocate(layout->host, file->table.width, sizeof *file->cells);
    return file->cells && (layout->schema || name_columns(file, extent));
}

void training_free(struct training_file *file) {
    table_close(&file->table);
    buffer_free(&file->text);
    buffer_free(&file->row_memory);
}
