/* Loading a file. The parallel path parses parts of a plain file at once, and gives up at anything unusual.
 * The sequential path then goes line by line, so that an error has its line and is the file's first. */
#include "plugins/datasets/libsvm/load.h"

#include "plugins/datasets/libsvm/line.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

enum {
    BLOCK_BYTES = 128 << 10, /* read at a time; so much stays in the processor's cache until parsed */
    MIN_PART_BYTES = 64 << 10,
    MAX_PART_BYTES = 64 << 20,
    PARTS_PER_CORE = 4,
    SPILLED_PART_BYTES = 1 << 20,
    MIN_SLAB_WORDS = 4 << 10, /* the sequential path allocates entries in slabs that double in size */
    MAX_SLAB_WORDS = 8 << 20
};

static bool index_too_large(const struct loaded_file *file, const struct parsed_line *line) {
    return file->training && !file->hash_bits && line->highest >= MAX_FEATURES;
}

static void store_columns(const struct loaded_file *file, const struct parsed_line *line, uint64_t *seen,
                          uint32_t *columns) {
    const uint64_t *indices = line->indices;
    const uint32_t count = line->count, hash_bits = file->hash_bits;
    if (file->training && !hash_bits)
        for (size_t entry = 0; entry < count; entry++)
            columns[entry] = (uint32_t)indices[entry];
    else
        for (size_t entry = 0; entry < count; entry++)
            columns[entry] = column_of(indices[entry], hash_bits);
    for (size_t entry = 0; file->training && entry < count; entry++)
        columns_add(seen, columns[entry]);
}

static void widen_range(struct value_range *range, float value, uint64_t index) {
    if (fabsf(value) > range->largest) {
        range->largest = fabsf(value);
        range->largest_index = index;
    }
}

/* part->space must have room for two words an entry. */
static bool store_row(const struct loaded_file *file, const struct parsed_line *line, struct file_part *part,
                      struct column_set *seen) {
    const uint64_t limit = file->hash_bits ? UINT64_C(1) << file->hash_bits : line->highest + 1;
    if (!buffer_reserve(&part->rows, file->host, sizeof(struct loaded_row)) ||
        (line->has_weight &&
         !buffer_append(&part->weights, file->host, &line->weight, sizeof line->weight)) ||
        (file->training &&
         !(columns_cover(seen, file->host, limit) &&
           labels_add_number(&part->labels, line->target, line->label, line->label_length))))
        return false;
    struct loaded_row *row = (void *)buffer_end(&part->rows);
    part->rows.used += sizeof *row;
    *row = (struct loaded_row){
        .entries = {.columns = part->space, .length = line->count & INT32_MAX, .valued = !line->all_ones},
        .label = line->target};
    store_columns(file, line, seen->words.start, part->space);
    if (!line->all_ones)
        memcpy(row_values(&row->entries), line->values, line->count * sizeof *line->values);
    for (uint32_t entry = 0; file->training && !line->all_ones && entry < line->count; entry++) {
        widen_range(&part->range, line->values[entry], line->indices[entry]);
        part->range.has_zero |= line->values[entry] == 0;
    }
    part->space += line->all_ones ? line->count : 2 * line->count;
    part->longest = MAX(part->longest, line->count);
    return true;
}

static bool append_part(struct loaded_file *file, const struct file_part *part) {
    if (file->part_count == file->part_capacity) {
        struct file_part *parts = file->host->allocate(file->host, 2 * file->part_count + 1, sizeof *parts);
        if (!parts)
            return false;
        if (file->parts)
            memcpy(parts, file->parts, file->part_count * sizeof *parts);
        file->parts = parts;
        file->part_capacity = 2 * file->part_count + 1;
    }
    file->parts[file->part_count++] = *part;
    return true;
}

/* Leaves nothing of a finished part in memory. The first part gathers the labels of all. */
static bool spill_part(const struct loaded_file *file, struct file_part *part) {
    if (!spill_move(file->host, &part->rows) || !spill_move(file->host, &part->weights))
        return false;
    if (part == file->parts)
        return true;
    const bool merged = labels_merge(&file->parts->labels, &part->labels);
    labels_free(&part->labels);
    return merged;
}

/* ---- The parallel path ---- */

struct parallel_load {
    struct loaded_file *file;
    const struct source *source;
    struct column_set *seen; /* one for each task */
    atomic_uint_fast64_t next_part;
    uint64_t end_part; /* the tasks stop before this one */
};

/* What a task reuses from part to part. */
struct workspace {
    struct buffer text;
    struct parsed_line line;
    struct column_set seen;
    uint32_t *space, *space_end; /* what the entries of its earlier parts have left unused */
};

/* Parses the lines up to `end`, which must follow an LF. */
static bool parse_lines(const struct loaded_file *file, const char *cursor, const char *end,
                        struct file_part *part, struct workspace *workspace) {
    struct parsed_line *line = &workspace->line;
    while (cursor < end) {
        if (memcmp(cursor, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
            cursor += strlen(BYTE_ORDER_MARK);
        cursor = line_parse(line, cursor);
        if (!cursor || *cursor++ == '\0')
            return false;
        if (line->is_row && !(line->label_is_number && line_weight_fits(line, &part->row_kinds) &&
                              !index_too_large(file, line) && store_row(file, line, part, &workspace->seen)))
            return false;
    }
    return true;
}

/* The most words that the entries in a part's text could take. */
static uint64_t space_for(const struct file_part *part) {
    return (part->end - part->start) / 2 + 2;
}

/* Most text needs far less than its part's space. A task puts its next parts in the rest, so that it fills
 * whole huge pages. */
static void choose_space(const sspfw_host *host, struct file_part *part, struct workspace *workspace) {
    if (is_spilling(host))
        return;
    if (workspace->space_end && (uint64_t)(workspace->space_end - workspace->space) >= space_for(part)) {
        part->space = workspace->space;
        return;
    }
    workspace->space_end = part->space + space_for(part);
    prefer_huge_pages(part->space, space_for(part) * sizeof *part->space);
}

/* Makes room for a few more rows than the part will have, if its text goes on like its first block. */
static bool reserve_rows(const sspfw_host *host, struct file_part *part) {
    const uint64_t bytes = part->rows.used * ((part->end - part->start) / BLOCK_BYTES);
    return buffer_reserve(&part->rows, host, bytes + bytes / 8);
}

static bool parse_part(const struct parallel_load *load, struct file_part *part,
                       struct workspace *workspace) {
    const sspfw_host *host = load->file->host;
    struct buffer *text = &workspace->text;
    choose_space(host, part, workspace);
    text->used = 0;
    for (uint64_t offset = part->start; offset < part->end;) {
        const size_t wanted = MIN(part->end - offset, BLOCK_BYTES);
        if (text->used > MAX_LINE_BYTES || !buffer_reserve(text, host, wanted + 1 + LINE_PADDING) ||
            !source_read_at(load->source, offset, buffer_end(text), wanted))
            return false;
        offset += wanted;
        char *block = buffer_end(text);
        text->used += wanted;
        memset(buffer_end(text), '\n', 1 + LINE_PADDING);
        text->used += offset == part->end;
        const char *last = memrchr(block, '\n', (size_t)(buffer_end(text) - block));
        if (!last)
            continue;
        if (!line_reserve(&workspace->line, host, text->used) ||
            !parse_lines(load->file, text->start, last + 1, part, workspace))
            return false;
        if (offset == part->start + BLOCK_BYTES && !reserve_rows(host, part))
            return false;
        text->used = (size_t)(buffer_end(text) - (last + 1));
        memmove(text->start, last + 1, text->used);
    }
    workspace->space = part->space;
    return true;
}

static void parse_parts(void *context, uint64_t task) {
    struct parallel_load *load = context;
    struct loaded_file *file = load->file;
    struct workspace workspace = {.line.starts_with_label = true, .seen = load->seen[task]};
    for (uint64_t index; (index = atomic_fetch_add(&load->next_part, 1)) < load->end_part;) {
        /* The task works on a copy, since neighbours in the array share cache lines. */
        struct file_part part = file->parts[index];
        part.parsed = parse_part(load, &part, &workspace);
        file->parts[index] = part;
        if (!part.parsed)
            atomic_store(&load->next_part, file->part_count);
    }
    load->seen[task] = workspace.seen;
    buffer_free(&workspace.text);
    line_free(&workspace.line);
}

/* Moves *offset past the next LF, or to the end of the file. */
static bool find_line_start(const struct source *source, uint64_t *offset) {
    char text[4096];
    while (*offset < source->size) {
        const size_t count = MIN(source->size - *offset, sizeof text);
        if (!source_read_at(source, *offset, text, count))
            return false;
        const char *found = memchr(text, '\n', count);
        *offset += found ? (size_t)(found - text) + 1 : count;
        if (found)
            return true;
    }
    *offset = source->size;
    return true;
}

/* The parts shrink towards the end of the file, so that all cores finish together. Each gets room for the
 * most entries that its text could hold. Only what is used costs memory. */
static bool divide_into_parts(struct loaded_file *file, const struct source *source) {
    const sspfw_host *host = file->host;
    const uint64_t largest = is_spilling(host) ? SPILLED_PART_BYTES : MAX_PART_BYTES;
    for (uint64_t start = 0; start < source->size;) {
        const uint64_t size = MAX(MIN_PART_BYTES, MIN((source->size - start) / host->cores / 2, largest));
        struct file_part part = {.start = start, .end = start + size, .labels = labels_create(host)};
        if (!find_line_start(source, &part.end))
            return false;
        part.space = host->allocate(host, space_for(&part), sizeof *part.space);
        if (!part.space || !append_part(file, &part))
            return false;
        start = part.end;
    }
    return true;
}

/* With a spill, a few parts are parsed at a time and then moved there. */
static bool parse_in_rounds(struct parallel_load *load) {
    struct loaded_file *file = load->file;
    const sspfw_host *host = file->host;
    const uint64_t round = is_spilling(host) ? PARTS_PER_CORE * (uint64_t)host->cores : file->part_count;
    for (uint64_t first = 0; first < file->part_count; first = load->end_part) {
        load->end_part = MIN(first + round, file->part_count);
        atomic_store(&load->next_part, first);
        host->parallel(host, MIN(load->end_part - first, host->cores), parse_parts, load);
        for (uint64_t index = first; is_spilling(host) && index < load->end_part; index++) {
            if (!file->parts[index].parsed)
                return true;
            if (!spill_part(file, &file->parts[index]))
                return false;
        }
        spill_touch(host, round * SPILLED_PART_BYTES);
    }
    return true;
}

/* Sets *parsed to false if the sequential path is needed. */
static bool load_in_parallel(struct loaded_file *file, const struct source *source, bool *parsed) {
    const sspfw_host *host = file->host;
    struct parallel_load load = {
        .file = file, .source = source, .seen = host->allocate(host, host->cores, sizeof(struct column_set))};
    if (!load.seen || !divide_into_parts(file, source))
        return false;
    bool merged = parse_in_rounds(&load);
    for (uint64_t task = 0; task < host->cores; task++) {
        merged = merged && columns_merge(&file->seen, host, &load.seen[task]);
        columns_free(&load.seen[task]);
    }
    *parsed = true;
    uint32_t row_kinds = file->row_kinds;
    for (uint64_t index = 0; index < file->part_count; index++) {
        row_kinds |= file->parts[index].row_kinds;
        *parsed =
            *parsed && file->parts[index].parsed && row_kinds != (ROWS_WITH_WEIGHT | ROWS_WITHOUT_WEIGHT);
    }
    return merged;
}

/* ---- The sequential path ---- */

/* With a spill, the last part is moved there once it is large, and a new one takes over. */
static bool start_part_if_large(struct loaded_file *file) {
    struct file_part *last = &file->parts[file->part_count - 1];
    if (last->rows.used < SPILLED_PART_BYTES || !is_spilling(file->host))
        return true;
    const struct file_part next = {
        .labels = labels_create(file->host), .row_kinds = last->row_kinds, .space = last->space};
    return spill_part(file, last) && append_part(file, &next);
}

static bool read_rows(struct loaded_file *file, struct line_reader *reader, struct parsed_line *line) {
    const sspfw_host *host = file->host;
    const uint32_t *slab_end = NULL;
    for (size_t slab = MIN_SLAB_WORDS; line_read_row(line, reader, true);) {
        struct file_part *part = &file->parts[file->part_count - 1];
        if (!line->is_row)
            return !is_spilling(host) || spill_part(file, part);
        if (!line_check_weight(line, reader, &part->row_kinds))
            return false;
        if (index_too_large(file, line))
            return refuse_line(host, file->path, reader->number,
                               "the index %" PRIu64
                               " is beyond the limit of %u; set `hash_bits` (22, say) to fold indices into a "
                               "table of fixed size",
                               line->highest, MAX_FEATURES - 1);
        const size_t needed = 2 * (size_t)line->count;
        if (!slab_end || (size_t)(slab_end - part->space) < needed) {
            part->space = host->allocate(host, slab + needed, sizeof *part->space);
            if (!part->space)
                return false;
            slab_end = part->space + slab + needed;
            slab *= slab < MAX_SLAB_WORDS ? 2 : 1;
        }
        if (!store_row(file, line, part, &file->seen) || !start_part_if_large(file))
            return false;
        row_touch(host, line->count);
    }
    return false;
}

static bool load_sequentially(struct loaded_file *file, struct line_reader *reader) {
    file_free(file);
    if (!append_part(file,
                     &(struct file_part){.labels = labels_create(file->host), .row_kinds = file->row_kinds}))
        return false;
    struct parsed_line line = {.starts_with_label = true};
    const bool loaded = read_rows(file, reader, &line);
    line_free(&line);
    return loaded;
}

static bool load_file(struct loaded_file *file) {
    struct line_reader reader;
    bool parsed = false;
    const bool loaded =
        lines_open(&reader, file->host, file->path, (struct encoding){0}) &&
        (!reader.source.plain || reader.converter || load_in_parallel(file, &reader.source, &parsed)) &&
        (parsed || load_sequentially(file, &reader));
    lines_close(&reader);
    return loaded;
}

/* Moves the file's parts to the end of `joined`. */
static bool join_file(struct loaded_file *joined, struct loaded_file *file) {
    for (uint64_t index = 0; index < file->part_count; index++) {
        struct file_part *part = &file->parts[index];
        if (!append_part(joined, part))
            return false;
        joined->rows += part->rows.used / sizeof(struct loaded_row);
        joined->longest = MAX(joined->longest, part->longest);
        joined->row_kinds |= part->row_kinds;
        widen_range(&joined->range, part->range.largest, part->range.largest_index);
        joined->range.has_zero |= part->range.has_zero;
        *part = (struct file_part){0};
    }
    return columns_merge(&joined->seen, joined->host, &file->seen);
}

bool files_load(struct loaded_file *joined, const struct file_list *files) {
    bool loaded = true;
    for (uint64_t index = 0; loaded && index < files->count; index++) {
        struct loaded_file file = {.host = joined->host,
                                   .path = files->paths[index],
                                   .hash_bits = joined->hash_bits,
                                   .training = joined->training,
                                   .row_kinds = joined->row_kinds};
        loaded = load_file(&file) && join_file(joined, &file);
        file_free(&file);
    }
    return loaded && (joined->rows > 0 || refuse(joined->host, "%s: there are no rows in it", joined->path));
}

void part_free_rows(const sspfw_host *host, struct file_part *part) {
    spill_free(host, part->rows.start);
    spill_free(host, part->weights.start);
    part->rows = part->weights = (struct buffer){0};
}

void file_free(struct loaded_file *file) {
    for (uint64_t index = 0; index < file->part_count; index++) {
        part_free_rows(file->host, &file->parts[index]);
        labels_free(&file->parts[index].labels);
    }
    file->part_count = 0;
    columns_free(&file->seen);
}
