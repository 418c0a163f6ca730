/* The dataset `csv`: a table of numbers and text, as people and spreadsheets save it. */
#include "plugins/datasets/common/number.h"
#include "plugins/datasets/csv/file.h"
#include "plugins/datasets/table/binding.h"
#include "plugins/datasets/table/dataset.h"

#include <string.h>

static const sspfw_option options[] = {
    TABLE_OPTIONS,
    {.name = "delimiter",
     .type = SSPFW_TEXT,
     .help = "one character, `tab` or `space`; detected if left out"},
    {.name = "decimal",
     .type = SSPFW_CHOICE,
     .choices = ".|,",
     .help = "the decimal mark; detected if left out"},
    {.name = "header",
     .type = SSPFW_BOOL,
     .help = "whether the first row of the table names the columns; detected if left out"},
    {.name = "skip", .type = SSPFW_INT, .max = 1000, .help = "lines above the table; detected if left out"},
    {.name = "ragged",
     .type = SSPFW_BOOL,
     .fallback = "false",
     .help = "take a short row to end in empty cells"},
    {.name = "encoding",
     .type = SSPFW_TEXT,
     .fallback = DEFAULT_ENCODING,
     .help = "of the whole file, by its name in iconv; the default applies only to lines that are not UTF-8"},
    {0}};

struct csv_state {
    struct csv_file file;
    struct buffer names; /* the memory of heading.names */
    bool is_later_part;  /* another file of the table came first */
};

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

/* The options describe the training files. The layout keeps those that apply to other files too. */
static bool hints_from_options(struct layout *layout, struct dialect_hints *hints) {
    const sspfw_host *host = layout->host;
    const sspfw_value *header = sspfw_get(host, "header"), *skip = sspfw_get(host, "skip");
    hints->from_user = true;
    hints->header = header->type == SSPFW_VALUE_NULL ? HEADER_UNKNOWN
                    : header->integer                ? HEADER_PRESENT
                                                     : HEADER_ABSENT;
    hints->skip_given = skip->type != SSPFW_VALUE_NULL;
    hints->skip = (uint64_t)skip->integer;
    layout->encoding.name = sspfw_text(host, "encoding");
    layout->encoding.whole_file =
        strcmp(layout->encoding.name, DEFAULT_ENCODING) != 0 && !reads_as_revision_1(host);
    layout->ragged = sspfw_integer(host, "ragged");
    /* A target given as a number may be a position, and would be found among the data. */
    const char *target = sspfw_text(host, "target");
    double number = 0;
    if (target && !number_parse(target, &number) && names_add(hints->names, target) == NO_WORD)
        return false;
    return delimiter_option(host, &hints->delimiter);
}

static bool hints_from_layout(const struct layout *layout, struct dialect_hints *hints) {
    hints->delimiter = layout->delimiter;
    hints->header = layout->has_header ? HEADER_PRESENT : HEADER_ABSENT;
    hints->width = layout->width;
    return add_column_names(hints->names, layout);
}

static bool hints_from_first_part(const struct heading *first, struct dialect_hints *hints) {
    hints->delimiter = first->delimiter;
    for (uint32_t position = 0; first->has_header && position < first->width; position++)
        if (names_add(hints->names, first->names[position]) == NO_WORD)
            return false;
    return true;
}

static bool describe_file(struct table_file *file) {
    struct csv_state *state = file->state;
    const struct csv_file *csv = &state->file;
    if (!buffer_reserve(&state->names, file->host, csv->width * sizeof(char *)))
        return false;
    const char **names = state->names.start, *mark = sspfw_text(file->host, "decimal");
    for (uint32_t position = 0; position < csv->width; position++)
        names[position] = header_name(&csv->header, position);
    file->heading = (struct heading){.path = csv->path,
                                     .width = csv->width,
                                     .names = names,
                                     .has_header = csv->has_header,
                                     .line = csv->header.line,
                                     .trailing_empty = csv->width - csv->extent,
                                     .delimiter = csv->reader.delimiter,
                                     .stated_mark = (char)(file->is_training && mark ? *mark : 0)};
    return true;
}

static bool open_file(struct table_file *file, struct layout *layout, bool several,
                      const struct heading *first) {
    struct csv_state *state = file->state;
    struct name_set names = {.host = file->host};
    struct dialect_hints hints = {
        .names = &names, .missing = &layout->missing, .may_be_empty = several, .streaming = file->streaming};
    const bool opened =
        (file->is_training ? hints_from_options(layout, &hints) : hints_from_layout(layout, &hints)) &&
        (!first || hints_from_first_part(first, &hints)) &&
        csv_open(&state->file, file->host, file->heading.path, layout->encoding, &hints);
    names_free(&names);
    state->file.ragged = layout->ragged;
    state->is_later_part = first != NULL;
    return opened && describe_file(file);
}

static bool sample_rows(struct table_file *file, row_visitor *visit, void *context) {
    struct csv_file *csv = &((struct csv_state *)file->state)->file;
    const struct text_position start = csv->reader.position;
    for (enum record_status status; (status = records_next(&csv->reader, &csv->row)) != RECORD_END;) {
        if (status == RECORD_FAILED)
            return false;
        if (status == RECORD_READ)
            visit(context, csv->row.cells, csv->row.width);
    }
    csv->reader.position = start;
    return true;
}

static void finish_file(struct table_file *file) {
    const struct csv_state *state = file->state;
    if (!state->is_later_part)
        csv_report_form(&state->file);
    csv_report_skipped(&state->file);
    file->ends_in_totals = csv_ends_in_totals(&state->file);
}

static bool next_row(struct table_file *file, bool *found) {
    struct csv_file *csv = &((struct csv_state *)file->state)->file;
    csv->reader.lines.timeout_ms = file->must_not_wait ? 0 : NO_TIMEOUT;
    if (!csv_next(csv, found))
        return false;
    file->cells = csv->row.cells;
    file->line = csv->row.line;
    file->timed_out = csv->reader.lines.timed_out;
    if (!*found && !file->timed_out)
        finish_file(file);
    return true;
}

static bool read_all(struct table_file *file, struct row_store *store) {
    if (!csv_read_all(&((struct csv_state *)file->state)->file, store))
        return false;
    finish_file(file);
    return true;
}

static void close_file(struct table_file *file) {
    struct csv_state *state = file->state;
    csv_close(&state->file);
    buffer_free(&state->names);
}

static const struct table_format format = {.name = "csv",
                                           .too_few_columns = "; if there are more, set `delimiter`",
                                           .size = sizeof(struct csv_state),
                                           .open = open_file,
                                           .next = next_row,
                                           .sample = sample_rows,
                                           .read_all = read_all,
                                           .close = close_file};

static int32_t create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup) {
    return table_dataset_create(instance, host, setup, &format);
}

static int32_t open_input(void *instance, const sspfw_host *host, const sspfw_input *input) {
    return table_dataset_open(instance, host, input, &format);
}

static const sspfw_dataset dataset = {
    .help = "a table of numbers and text, separated by commas, semicolons or tabs",
    .options = options,
    .size = sizeof(struct table_dataset),
    .create = create,
    .read = table_dataset_read,
    .open = open_input,
    .next = table_dataset_next,
    .destroy = table_dataset_destroy,
    .kept_cell = table_dataset_kept_cell,
    .prefetch = table_dataset_prefetch};
SSPFW_DATASET(dataset);
