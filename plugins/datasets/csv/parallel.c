/* Parsing a file on all cores. The text that has been read ahead is cut into pieces at line ends, and each is
 * parsed as if a row started there. A piece counts only if the rows before it do end there, and it has no
 * error. Any other is read again in order, so the rows and the first error are those of one core. */
#include "plugins/datasets/csv/file.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

enum {
    PIECES = 64, /* so many pieces of text are read ahead at a time */
    MAX_WINDOW_BYTES = 64 << 20,
    MAX_SEARCH_BYTES = 64 << 10 /* for a line end outside quotes */
};

struct piece {
    size_t start, end; /* in the window */
    bool parsed, converted;
    uint64_t lines;
    struct line_counts counts;
    uint64_t empty_rows;
    struct row_block block;
};

/* What a task reuses from piece to piece. */
struct workspace {
    _Alignas(64) struct csv_file file;
    struct block_builder builder;
};

struct window {
    struct csv_file *file;
    struct row_store *store;
    sspfw_host quiet_host; /* it drops errors, since their piece is read again */
    struct workspace *workspaces;
    const char *text;
    struct piece pieces[PIECES];
    uint32_t count;
    atomic_uint next_piece;
};

static int32_t drop_error(const sspfw_host *host, const char *format, ...) {
    (void)host, (void)format;
    return SSPFW_FAILED;
}

static bool add_row(struct block_builder *builder, const sspfw_host *host, const struct record *row) {
    const char *end = row->width > builder->width ? row->cells[builder->width] : buffer_end(&row->text);
    return builder_add_joined(builder, host, row->cells, end, row->line);
}

static bool parse_piece(const struct window *window, struct workspace *workspace, struct piece *piece) {
    struct csv_file *file = &workspace->file;
    struct line_reader *lines = &file->reader.lines;
    builder_clear(&workspace->builder);
    file->counts = (struct line_counts){0};
    file->reader.empty_rows = file->reader.position.line = 0;
    if (!lines_use_text(lines, window->text + piece->start, piece->end - piece->start))
        return false;
    for (bool found = true; found;)
        if (!csv_next(file, &found) || (found && !add_row(&workspace->builder, file->host, &file->row)))
            return false;
    piece->converted = lines->converter != NULL;
    piece->lines = lines->number;
    piece->counts = file->counts;
    piece->empty_rows = file->reader.empty_rows;
    return file->counts.rows > 0 && file->counts.footnotes == 0 &&
           builder_finish(&workspace->builder, file->host, window->store, &piece->block);
}

static void parse_pieces(void *context, uint64_t task) {
    struct window *window = context;
    for (uint32_t index; (index = atomic_fetch_add(&window->next_piece, 1)) < window->count;)
        window->pieces[index].parsed = parse_piece(window, &window->workspaces[task], &window->pieces[index]);
}

static bool has_odd_quotes(const char *text, const char *end) {
    uint8_t count = 0;
    for (text = memchr(text, '"', (size_t)(end - text)); text && text < end; text++)
        count = (uint8_t)(count + (*text == '"'));
    return count % 2;
}

/* Finds the end of a piece that has `size` bytes or a few more: after an even number of quotes if that is
 * near, and else after any line. Gives NULL if no line ends there. */
static const char *find_piece_end(const char *start, size_t size, const char *limit) {
    const char *first = size < (size_t)(limit - start)
                            ? memchr(start + size, '\n', (size_t)(limit - start) - size)
                            : memrchr(start, '\n', (size_t)(limit - start));
    if (!first)
        return NULL;
    bool quoted = false;
    for (const char *end = first; end && end - first < MAX_SEARCH_BYTES;
         start = end, end = memchr(end + 1, '\n', (size_t)(limit - end - 1))) {
        quoted ^= has_odd_quotes(start, end);
        if (!quoted)
            return end + 1;
    }
    return first + 1;
}

static void cut_window(struct window *window, size_t size) {
    const char *start = window->text, *limit = start + size, *end = NULL;
    for (window->count = 0;
         window->count < PIECES && (end = find_piece_end(start, block_bytes(window->file->width), limit));
         start = end)
        window->pieces[window->count++] =
            (struct piece){.start = (size_t)(start - window->text), .end = (size_t)(end - window->text)};
}

/* Reads rows until the reader is at `offset` or past it. */
static bool read_in_order(struct csv_file *file, struct row_store *store, uint64_t offset, bool *ended) {
    while (!*ended && (records_in_sample(&file->reader) || lines_offset(&file->reader.lines) < offset)) {
        bool found = false;
        if (!csv_next(file, &found) || (found && !store_add_row(store, file->row.cells, file->row.line)))
            return false;
        *ended = !found;
    }
    return true;
}

static bool accept_piece(struct csv_file *file, struct row_store *store, struct piece *piece) {
    struct line_counts *counts = &file->counts;
    const uint64_t lines_before = file->reader.lines.number;
    counts->comments += piece->counts.comments;
    counts->repeated_headers += piece->counts.repeated_headers;
    counts->total_rows += piece->counts.total_rows;
    counts->last_total =
        piece->counts.total_rows ? counts->rows + piece->counts.last_total : counts->last_total;
    counts->rows += piece->counts.rows;
    file->reader.empty_rows += piece->empty_rows;
    lines_skip(&file->reader.lines, piece->end - piece->start, piece->lines);
    file->reader.position.line = file->reader.lines.number;
    return store_add_block(store, &piece->block, lines_before);
}

static bool read_window(struct window *window, bool *ended) {
    struct csv_file *file = window->file;
    struct line_reader *lines = &file->reader.lines;
    struct row_store *store = window->store;
    size_t size = 0;
    window->text = lines_read_ahead(lines, MIN(PIECES * block_bytes(file->width), MAX_WINDOW_BYTES), &size);
    if (!window->text)
        return false;
    const uint64_t offset = lines_offset(lines);
    cut_window(window, size);
    if (window->count == 0)
        return read_in_order(file, store, offset + size + 1, ended);
    atomic_store(&window->next_piece, 0);
    file->host->parallel(file->host, MIN(window->count, file->host->cores), parse_pieces, window);
    bool ok = true;
    for (struct piece *piece = window->pieces; piece < window->pieces + window->count; piece++) {
        /* The file's own reader must convert a line once, so that it reports the encoding. */
        const bool usable = piece->parsed && lines_offset(lines) == offset + piece->start &&
                            (!piece->converted || lines->converter);
        ok = ok && (usable ? accept_piece(file, store, piece)
                           : read_in_order(file, store, offset + piece->end, ended));
    }
    return ok;
}

/* A workspace shares the file's header, but no row of a piece is right below that. */
static void start_workspace(struct workspace *workspace, const struct window *window) {
    const struct csv_file *file = window->file;
    *workspace = (struct workspace){.file = *file, .builder.width = file->width};
    workspace->file.host = &window->quiet_host;
    workspace->file.row = (struct record){0};
    workspace->file.header.line = UINT64_MAX;
    workspace->file.reader = (struct record_reader){
        .delimiter = file->reader.delimiter,
        .lines = {.source = {.host = &window->quiet_host, .path = file->path, .descriptor = -1},
                  .encoding = file->reader.lines.encoding}};
}

bool csv_read_all(struct csv_file *file, struct row_store *store) {
    bool ended = false;
    if (!read_in_order(file, store, lines_offset(&file->reader.lines) + 1, &ended) || ended)
        return ended;
    struct workspace workspaces[PIECES];
    struct window window = {
        .file = file, .store = store, .quiet_host = *file->host, .workspaces = workspaces};
    window.quiet_host.fail = drop_error;
    for (uint32_t task = 0; task < PIECES; task++)
        start_workspace(&workspaces[task], &window);
    bool ok = true;
    while (ok && !ended)
        ok = read_window(&window, &ended);
    for (uint32_t task = 0; task < PIECES; task++) {
        records_close(&workspaces[task].file.reader);
        record_free(&workspaces[task].file.row);
        builder_free(&workspaces[task].builder);
    }
    return ok;
}
