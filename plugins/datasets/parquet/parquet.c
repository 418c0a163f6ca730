/* The dataset `parquet`. Each value becomes the text that a CSV file would have, so a table gives the same
 * rows in both formats. */
#include "plugins/datasets/parquet/reader.h"
#include "plugins/datasets/table/dataset.h"
#include "plugins/datasets/table/names.h"

#include <string.h>

/* pandas stores row labels that have no name in last columns, whose names start so. */
#define PANDAS_INDEX "__index_level_"

static const sspfw_option options[] = {TABLE_OPTIONS, {0}};

struct parquet_state {
    struct parquet_reader *reader;
    struct parquet_column *columns;
    struct buffer names, date_formats; /* the memory of the heading's arrays */
    struct buffer text, cells;         /* the current row: its cells, and a pointer to each */
};

static bool describe_file(struct table_file *file, uint32_t width, bool is_first) {
    struct parquet_state *state = file->state;
    const sspfw_host *host = file->host;
    /* `predict` may be asked to keep the row labels. */
    while (!file->streaming && width > 1 &&
           strncmp(state->columns[width - 1].name, PANDAS_INDEX, strlen(PANDAS_INDEX)) == 0) {
        width--;
        if (is_first && file->is_training)
            log_note(host, "%s: left out `%s`, which holds pandas's row labels", file->heading.path,
                     excerpt_of(state->columns[width].name).text);
    }
    if (!buffer_reserve(&state->names, host, width * sizeof(char *)) ||
        !buffer_reserve(&state->date_formats, host, width * sizeof(char *)) ||
        !buffer_reserve(&state->cells, host, width * sizeof(char *)))
        return false;
    const char **names = state->names.start, **date_formats = state->date_formats.start;
    for (uint32_t position = 0; position < width; position++) {
        names[position] = state->columns[position].name;
        date_formats[position] = state->columns[position].date_format;
        state->columns[position].wanted = !state->columns[position].nested || !file->is_training;
    }
    file->heading.width = width;
    file->heading.names = names;
    file->heading.date_formats = date_formats;
    file->heading.has_header = true;
    file->heading.stated_mark = '.';
    return true;
}

/* Whether a column is left out: by a known layout, or else by the option `ignore`. */
static bool is_ignored(const struct table_file *file, const struct layout *layout, uint32_t position) {
    const struct heading *heading = &file->heading;
    if (layout->columns) {
        struct name_set name = {.host = file->host};
        bool ignored = names_add(&name, heading->names[position]) != NO_WORD;
        for (const struct column *column = layout->columns; column < layout->columns + layout->width;
             column++)
            ignored = ignored && (column->role == ROLE_IGNORED || names_find(&name, column->name) == NO_WORD);
        names_free(&name);
        return ignored;
    }
    const sspfw_value *list = sspfw_get(file->host, "ignore");
    for (uint64_t item = 0; item < list->count; item++) {
        uint32_t found = 0, matches = 0;
        if (names_select(file->host, heading->names, heading->width, list->items[item]->text, &found,
                         &matches) &&
            matches > 0 && found == position)
            return true;
    }
    return false;
}

static bool check_nested(const struct table_file *file, const struct layout *layout) {
    const struct parquet_state *state = file->state;
    for (uint32_t position = 0; position < file->heading.width; position++)
        if (state->columns[position].nested && !is_ignored(file, layout, position))
            return refuse(file->host, "%s: column `%s` is nested: a list, a struct or a map; %s",
                          file->heading.path, excerpt_of(file->heading.names[position]).text,
                          layout->columns ? "it needs one plain value in each row, as it had in training"
                                          : "list it in `ignore`, or save its parts as columns of their own");
    return true;
}

static bool open_file(struct table_file *file, struct layout *layout, bool several,
                      const struct heading *first) {
    (void)several;
    struct parquet_state *state = file->state;
    layout->encoding.name = "UTF-8";
    uint32_t width = 0;
    return parquet_open(&state->reader, file->host, file->heading.path, &state->columns, &width) &&
           describe_file(file, width, !first) && check_nested(file, layout) && parquet_start(state->reader);
}

static bool copy_cell(struct table_file *file, uint32_t position) {
    struct parquet_state *state = file->state;
    size_t size = 0;
    const char *bytes = parquet_cell(state->reader, position, &size);
    if (memchr(bytes, '\0', size))
        return refuse_line(file->host, file->heading.path, file->line,
                           "column `%s` has a zero byte in this row, which text may not have; remove it",
                           excerpt_of(file->heading.names[position]).text);
    if (!buffer_reserve(&state->text, file->host, size + 1))
        return false;
    char *cell = buffer_end(&state->text);
    *(char *)mempcpy(cell, bytes, size) = '\0';
    state->text.used += cell_trim(cell, size) + 1;
    return true;
}

static bool next_row(struct table_file *file, bool *found) {
    struct parquet_state *state = file->state;
    if (!parquet_next(state->reader, found))
        return false;
    if (!*found)
        return true;
    file->line++;
    state->text.used = 0;
    for (uint32_t position = 0; position < file->heading.width; position++)
        if (!copy_cell(file, position))
            return false;
    /* The cells can be pointed to only now that the text has stopped growing. */
    const char **cells = state->cells.start, *cell = state->text.start;
    for (uint32_t position = 0; position < file->heading.width; position++, cell += strlen(cell) + 1)
        cells[position] = cell;
    file->cells = cells;
    return true;
}

static void close_file(struct table_file *file) {
    struct parquet_state *state = file->state;
    parquet_close(state->reader);
    buffer_free(&state->names);
    buffer_free(&state->date_formats);
    buffer_free(&state->text);
    buffer_free(&state->cells);
}

static const struct table_format format = {.name = "parquet",
                                           .size = sizeof(struct parquet_state),
                                           .open = open_file,
                                           .next = next_row,
                                           .close = close_file};

static int32_t create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup) {
    return table_dataset_create(instance, host, setup, &format);
}

static int32_t open_input(void *instance, const sspfw_host *host, const sspfw_input *input) {
    return table_dataset_open(instance, host, input, &format);
}

static const sspfw_dataset dataset = {.help = "a table in Parquet files; it needs a build with DuckDB",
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
