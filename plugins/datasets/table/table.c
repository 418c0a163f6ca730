/* Reading files of one table into memory, and giving each row its split. */
#include "plugins/datasets/table/table.h"

#include "plugins/datasets/table/binding.h"

#include <string.h>
#include <sys/param.h>

/* Copies a heading, so that it outlives its file. */
static bool keep_heading(struct table *table, const struct heading *heading) {
    const sspfw_host *host = table->layout->host;
    size_t bytes = 0;
    for (uint32_t position = 0; position < heading->width; position++)
        bytes += strlen(heading->names[position]) + 1;
    const char **names = host->allocate(host, heading->width, sizeof *names);
    char *text = host->allocate(host, bytes, 1);
    if (!names || !text)
        return false;
    for (uint32_t position = 0; position < heading->width; position++) {
        names[position] = text;
        text = stpcpy(text, heading->names[position]) + 1;
    }
    table->heading = *heading;
    table->heading.names = names;
    if (heading->date_formats) {
        const char **formats = host->allocate(host, heading->width, sizeof *formats);
        if (!formats)
            return false;
        table->heading.date_formats =
            memcpy(formats, heading->date_formats, heading->width * sizeof *formats);
    }
    table->store = (struct row_store){.host = host, .builder.width = heading->width};
    return true;
}

#define SAME_COLUMNS "; all files of a table need the same columns, in the same order"

static bool check_columns(const sspfw_host *host, const struct heading *part, const struct heading *first) {
    if (part->has_header != first->has_header)
        return refuse(host, "%s: this file has %s header, and %s has %s; if that is not so, set `header`",
                      part->path, part->has_header ? "a" : "no", first->path,
                      first->has_header ? "one" : "none");
    if (part->width != first->width)
        return refuse(host, "%s: this file has %s, and %s has %u" SAME_COLUMNS, part->path,
                      counted(part->width, "column").text, first->path, first->width);
    for (uint32_t position = 0; position < part->width; position++)
        if (strcmp(part->names[position], first->names[position]) != 0)
            return refuse(host, "%s: column %u is `%s`, and in %s it is `%s`" SAME_COLUMNS, part->path,
                          position + 1, excerpt_of(part->names[position]).text, first->path,
                          excerpt_of(first->names[position]).text);
    return true;
}

static bool read_rows(struct table_file *file, struct row_store *store) {
    if (file->format->read_all)
        return file->format->read_all(file, store);
    for (bool found = false; file->format->next(file, &found);)
        if (!found || !store_add_row(store, file->cells, file->line))
            return !found;
    return false;
}

static void handle_totals(const struct table_file *file, struct row_store *store) {
    struct row_block *last = &store->blocks[store->block_count - 1];
    const uint64_t line = last->lines[last->rows - 1];
    if (!file->is_training) {
        table_file_report_totals(file, line);
        return;
    }
    log_warning(file->host, "%s:%" PRIu64 ": skipped the last row, which seems to hold totals",
                file->heading.path, line);
    last->rows--;
    store->rows--;
}

static bool read_file(struct table *table, struct table_file *file, const char *path, bool several) {
    const struct heading *first = table->heading.width ? &table->heading : NULL;
    if (!table_file_open(file, path, table->layout, several, first))
        return false;
    if (file->heading.width == 0)
        return true;
    if (!(first ? check_columns(file->host, &file->heading, first)
                : keep_heading(table, &file->heading) &&
                      (file->is_training || bind_file(&table->encoder, table->layout, file, true))))
        return false;
    table->store.path = path;
    if (!read_rows(file, &table->store) || !store_flush(&table->store))
        return false;
    if (file->ends_in_totals)
        handle_totals(file, &table->store);
    return true;
}

static bool read_files(struct table *table, const struct file_list *files, bool is_training) {
    const struct layout *layout = table->layout;
    table->name = files->name;
    bool ok = true;
    for (uint64_t index = 0; ok && index < files->count; index++) {
        struct table_file file = {.format = layout->format, .host = layout->host, .is_training = is_training};
        ok = read_file(table, &file, files->paths[index], files->count > 1);
        table_file_close(&file);
    }
    if (ok && files->count > 1)
        log_note(layout->host, "%s: read %s", table->name, counted(files->count, "file").text);
    return ok && (table->heading.width || refuse(layout->host, "%s: every file is empty", table->name));
}

static bool name_columns(struct table *table, uint32_t width) {
    struct layout *layout = table->layout;
    layout->columns = layout->host->allocate(layout->host, width, sizeof *layout->columns);
    if (!layout->columns)
        return false;
    layout->width = width;
    layout->has_header = table->heading.has_header;
    layout->delimiter = table->heading.delimiter;
    for (uint32_t index = 0; index < width; index++)
        layout->columns[index].name = table->heading.names[index];
    return encoder_start(&table->encoder, layout, &table->heading);
}

bool table_read_training(struct table *table, const struct file_list *files) {
    const sspfw_host *host = table->layout->host;
    if (!read_files(table, files, true))
        return false;
    uint32_t extent = table->heading.width - table->heading.trailing_empty;
    for (uint64_t index = 0; index < table->store.block_count; index++)
        extent = MAX(extent, table->store.blocks[index].extent);
    if (table->store.rows == 0)
        return refuse(host, "%s: there are no rows below the header", table->name);
    if (extent < 2)
        return refuse(host, "%s: there is only one column, and training needs a target and an input%s",
                      table->name,
                      table->layout->format->too_few_columns ? table->layout->format->too_few_columns : "");
    if (extent > MAX_COLUMNS)
        return refuse(host, "%s: there are more than 1,000,000 columns, which is the limit", table->name);
    return table->layout->schema || name_columns(table, extent);
}

bool table_read_test(struct table *table, const struct file_list *files) {
    return read_files(table, files, false) && table_find_targets(table, SSPFW_TEST, true);
}

bool table_find_targets(struct table *table, uint8_t split, bool may_lack) {
    const struct layout *layout = table->layout;
    const struct row_store *store = &table->store;
    table->splits = layout->host->allocate(layout->host, store->rows + 1, 1);
    if (!table->splits)
        return false;
    for (uint64_t index = 0; index < store->block_count; index++) {
        const struct row_block *block = store_visit(store, index);
        memset(table->splits + block->first_row, split, block->rows);
        if (!may_lack)
            continue;
        const char *cell = block_column(block, table->encoder.bindings[layout->target].position);
        for (uint32_t row = 0; row < block->rows; row++, cell += block_cell_length(cell) + 1) {
            const enum cell_kind kind = cell_read(cell, &layout->missing).kind;
            if (kind == CELL_MISSING || (kind == CELL_PLACEHOLDER && !layout->labels.is_text)) {
                table->splits[block->first_row + row] = SPLIT_NONE;
                table->missing_targets++;
            }
        }
    }
    return true;
}

static bool read_class_keys(void *context, uint64_t *keys) {
    const struct table *table = context;
    const struct layout *layout = table->layout;
    struct encoder encoder = table->encoder;
    for (uint64_t index = 0; index < table->store.block_count; index++) {
        const struct row_block *block = store_visit(&table->store, index);
        const char *cell = block_column(block, encoder.bindings[layout->target].position);
        for (uint32_t row = 0; row < block->rows; row++, cell += block_cell_length(cell) + 1) {
            if (table->splits[block->first_row + row] == SPLIT_NONE)
                continue;
            double value = 0;
            encoder_move(&encoder, block, row);
            if (!layout->labels.is_text && !encoder_number(&encoder, layout->target, cell, &value))
                return false;
            *keys++ = layout->labels.is_text ? word_hash(cell, strlen(cell)) : class_key_of_number(value);
        }
    }
    return true;
}

bool table_hold_out(struct table *table) {
    uint64_t held_out = 0;
    const uint8_t *drawn = split_draw(table->layout->host, table->store.rows - table->missing_targets,
                                      read_class_keys, table, &held_out);
    for (uint64_t row = 0, next = 0; drawn && held_out && row < table->store.rows; row++) {
        if (table->splits[row] != SPLIT_NONE)
            table->splits[row] = drawn[next++];
        spill_touch(table->layout->host, sizeof *drawn + sizeof *table->splits);
    }
    return drawn != NULL;
}

bool table_allocate_slots(struct table *table, uint32_t index) {
    table->slots[index] = spill_allocate(table->layout->host, table->store.rows * sizeof(uint32_t));
    return table->slots[index] != NULL;
}

void table_free(struct table *table) {
    for (uint32_t index = 0; table->slots && index < table->layout->width; index++)
        spill_free(table->layout->host, table->slots[index]);
    store_free(&table->store);
}
