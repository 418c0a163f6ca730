/* Reading the training file as the options say. */
#include "plugins/datasets/csv/training.h"

#include "plugins/datasets/common/number.h"

#include <string.h>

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

static bool apply_options(struct layout *form, struct dialect_hints *hints) {
    const sspfw_host *host = form->host;
    const sspfw_value *header = sspfw_get(host, "header"), *skip = sspfw_get(host, "skip"),
                      *missing = sspfw_get(host, "missing");
    hints->header = header->type == SSPFW_VALUE_NULL ? HEADER_UNKNOWN
                    : header->integer                ? HEADER_PRESENT
                                                     : HEADER_ABSENT;
    hints->skip_given = skip->type != SSPFW_VALUE_NULL;
    hints->skip = (uint64_t)skip->integer;
    form->encoding = sspfw_text(host, "encoding");
    form->ragged = sspfw_integer(host, "ragged");
    form->missing.custom = missing->type != SSPFW_VALUE_NULL;
    for (uint64_t index = 0; index < missing->count; index++)
        if (vocabulary_add(&form->missing.words, host, missing->items[index]->text,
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
    struct layout *form = file->form;
    struct name_set names = {.host = form->host};
    struct dialect_hints hints = {.binding = true, .names = &names, .missing = &form->missing};
    const bool opened =
        apply_options(form, &hints) &&
        sheet_open(&file->table, form->host, sspfw_text(form->host, "train"), form->encoding, &hints);
    names_free(&names);
    file->table.ragged = form->ragged;
    file->table.reader.sampling = false;
    form->has_header = file->table.has_header;
    form->delimiter = file->table.reader.delimiter;
    return opened;
}

static bool name_columns(struct training_file *file) {
    struct layout *form = file->form;
    const sspfw_host *host = form->host;
    const struct record *header = &file->table.header;
    char *names = host->allocate(host, header->text.used, 1);
    file->cells = host->allocate(host, header->width, sizeof *file->cells);
    form->columns = host->allocate(host, header->width, sizeof *form->columns);
    if (!names || !file->cells || !form->columns)
        return false;
    memcpy(names, header->text.start, header->text.used);
    form->width = header->width;
    for (uint32_t index = 0; index < form->width; index++)
        form->columns[index].name = names + (header_name(header, index) - header->cells[0]);
    return encoder_start(&file->coder, form, file->table.path, form->delimiter);
}

/* Also drops the last columns if they have neither a name nor a value. */
static bool store_rows(struct training_file *file) {
    struct layout *form = file->form;
    struct sheet *table = &file->table;
    uint32_t extent = table->extent;
    for (;; file->count++) {
        bool found = false;
        if (!sheet_next(table, &found))
            return false;
        if (!found)
            break;
        const struct stored_row row = {.offset = file->text.used, .line = table->row.line};
        if (!buffer_append(&file->stored, form->host, &row, sizeof row) ||
            !buffer_append(&file->text, form->host, table->row.text.start, table->row.text.used))
            return false;
        extent = table->row.extent > extent ? table->row.extent : extent;
    }
    file->rows = file->stored.start;
    form->width = extent;
    if (sheet_ends_in_totals(table))
        form->host->log(form->host, SSPFW_WARNING,
                        "%s:%" PRIu64 ": skipped the last row, which seems to hold totals", table->path,
                        file->rows[--file->count].line);
    if (file->count == 0)
        return refuse(form->host, "%s: there are no rows below the header", table->path);
    return form->width >= 2 || refuse(form->host,
                                      "%s: there is only one column, and training needs a target and an "
                                      "input; if there are more, set `delimiter`",
                                      table->path);
}

void training_select(struct training_file *file, uint64_t row) {
    cells_locate((const char *)file->text.start + file->rows[row].offset, file->form->width, file->cells);
    file->coder.cells = file->cells;
    file->coder.line = file->rows[row].line;
}

static bool drop_untargeted(struct training_file *file) {
    const struct layout *form = file->form;
    uint64_t kept = 0;
    for (uint64_t row = 0; row < file->count; row++) {
        training_select(file, row);
        const enum cell_kind kind = cell_read(file->cells[form->target], &form->missing).kind;
        if (kind != CELL_MISSING && (kind != CELL_GAP || form->targets.textual))
            file->rows[kept++] = file->rows[row];
    }
    file->untargeted = file->count - kept;
    file->count = kept;
    return kept > 0 || refuse(form->host, "%s: the target, %s, has no values; `target` names another",
                              file->table.path, label_of(form, form->target).text);
}

bool training_read(struct training_file *file, struct layout *form) {
    *file = (struct training_file){.form = form};
    if (!open_table(file) || !name_columns(file) || !store_rows(file))
        return false;
    file->coder.learning = true;
    sheet_report(&file->table);
    return training_assign_roles(file) && drop_untargeted(file);
}

void training_free(struct training_file *file) {
    sheet_close(&file->table);
    buffer_free(&file->text);
    buffer_free(&file->stored);
}
