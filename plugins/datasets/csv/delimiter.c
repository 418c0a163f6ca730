/* Choosing the delimiter: the one that finds the expected names, or else gives the most rows one width. */
#include "plugins/datasets/csv/dialect.h"

#include <string.h>
#include <strings.h>

enum {
    MAX_TITLE_RECORDS = 100
};

/* The delimiters in order of preference: commas also occur in numbers, and spaces everywhere. */
static const char candidates[] = {'\t', ';', ',', '|', ' ', NO_DELIMITER};

const char *header_name(const struct record *header, uint32_t index) {
    const char *name = header->cells[index];
    return index == 0 && name[0] == '#' && name[1] == ' ' ? name + 2 : name;
}

/* In a tie the later row wins, since titles come first. */
static void find_common_width(struct preview *preview) {
    for (uint32_t row = 0, agreeing = 0; row < preview->count; row++) {
        const bool as_before = row > 0 && preview->rows[row].width == preview->rows[row - 1].width;
        agreeing = as_before ? agreeing : 0;
        for (uint32_t other = as_before ? row : 0; other <= row; other++)
            agreeing +=
                preview->rows[other].width == preview->rows[row].width && !preview->rows[other].misquoted;
        if (agreeing >= preview->rows_of_width) {
            preview->rows_of_width = agreeing;
            preview->width = preview->rows[row].width;
        }
    }
}

static void find_names(struct preview *preview, struct name_set *names) {
    for (uint32_t index = 0; names->folded.size && index < preview->count && index < MAX_TITLE_RECORDS;
         index++) {
        const struct record *row = &preview->rows[index];
        uint32_t matches = 0;
        for (uint32_t cell = 0; cell < row->extent; cell++)
            matches += *row->cells[cell] && names_find(names, header_name(row, cell)) != NO_WORD;
        preview->matching_rows += matches > 0;
        if (matches > preview->name_matches ||
            (matches && matches == preview->name_matches &&
             row->filled >= 2 * preview->rows[preview->header_row].filled)) {
            preview->name_matches = matches;
            preview->header_row = index;
        }
    }
}

static bool read_preview(struct record_reader *reader, struct text_position start, char delimiter,
                         struct name_set *names, struct preview *preview) {
    reader->position = start;
    reader->delimiter = delimiter;
    reader->too_wide = false;
    preview->count = preview->malformed = preview->width = preview->rows_of_width = preview->header_row =
        preview->name_matches = preview->matching_rows = 0;
    for (enum record_status status = RECORD_READ; preview->count < PREVIEW_RECORDS;) {
        /* A row starts before any malformed ones above it, so that reading from there reports them. */
        if (status != RECORD_MALFORMED)
            preview->starts[preview->count] = reader->position;
        status = records_next(reader, &preview->rows[preview->count]);
        if (status == RECORD_FAILED)
            return false;
        if (status == RECORD_END)
            break;
        preview->count += status == RECORD_READ;
        preview->malformed += status == RECORD_MALFORMED;
    }
    find_common_width(preview);
    find_names(preview, names);
    return true;
}

/* Whether most rows have a cell of numbers that are aligned with spaces, as when only the last column is
 * preceded by a tab. */
static bool has_aligned_numbers(const struct preview *preview) {
    uint32_t rows = 0;
    for (const struct record *row = preview->rows; row < preview->rows + preview->count; row++) {
        bool found = false;
        for (uint32_t cell = 0; !found && cell < row->extent; cell++)
            found = cell_has_spaced_numbers(row->cells[cell], 2);
        rows += found;
    }
    return 2 * rows > preview->count;
}

/* The delimiter with the highest score is chosen. An expected name in the header outweighs all else. */
static double delimiter_score(const struct preview *preview, char delimiter,
                              const struct dialect_hints *hints) {
    /* The training file has one name to go by at most, which a title may hold as one of its words. */
    const double names =
        hints->from_user && (delimiter == ' ' || delimiter == NO_DELIMITER) ? 0 : 4.0 * preview->name_matches;
    if (delimiter == NO_DELIMITER)
        return names + 0.01;
    if (preview->count == 0 ||
        (preview->name_matches ? preview->rows[preview->header_row].width : preview->width) < 2)
        return 0;
    /* A lone feature may hold a decimal comma or a space. */
    if (hints->width == 2 && hints->header == HEADER_ABSENT && delimiter != hints->delimiter &&
        preview->width == 2 && (delimiter == ' ' || (delimiter == ',' && hints->delimiter == ';')))
        return 0;
    const double share = (double)preview->rows_of_width / (preview->count + preview->malformed);
    const bool may_prefer_spaces =
        hints->from_user ? !reads_as_revision_1(hints->names->host) : hints->delimiter == ' ';
    if (delimiter == '\t' && may_prefer_spaces && has_aligned_numbers(preview))
        return 0.4 * share; /* Spaces win if they give nearly every row one width. */
    const bool as_in_training =
        hints->width && (preview->width == hints->width || preview->width + 1 == hints->width);
    return names + (delimiter == ' ' ? share / 2 : share) + (as_in_training ? 0.25 : 0) +
           (delimiter == hints->delimiter ? 0.001 : 0);
}

/* Excel takes the delimiter from a first line such as `sep=;`. */
static char declared_delimiter(struct record_reader *reader) {
    const struct text_position start = reader->position;
    const char *line = records_skip_line(reader);
    line = line && *line == '"' ? line + 1 : line;
    if (line && strncasecmp(line, "sep=", 4) == 0 && line[4] != '\0' && line[4] != '"' &&
        (unsigned char)line[4] < 0x80 && strspn(line + 5, "\" \t,;") == strlen(line + 5))
        return line[4];
    reader->position = start;
    return 0;
}

bool delimiter_detect(struct record_reader *reader, const struct dialect_hints *hints,
                      struct preview *preview) {
    char best = declared_delimiter(reader);
    while (reader->position.line < hints->skip)
        if (!records_skip_line(reader))
            return refuse_option(reader->lines.source.host, "skip",
                                 "%s: `skip` goes past the %" PRIu64 " lines in which the table can start",
                                 reader->lines.source.path, reader->position.line);
    if (hints->from_user && hints->delimiter)
        best = hints->delimiter;
    const struct text_position start = reader->position;
    double highest = 0;
    for (size_t index = 0, tries = best ? 0 : sizeof candidates + (hints->delimiter != 0); index < tries;
         index++) {
        const char delimiter = (char)(index < sizeof candidates ? candidates[index] : hints->delimiter);
        if (!read_preview(reader, start, delimiter, hints->names, preview))
            return false;
        /* A table with too many columns must get that error, and not pass for one of a single column. */
        if (reader->too_wide && preview->count == 0 && highest == 0) {
            best = delimiter;
            break;
        }
        if (delimiter_score(preview, delimiter, hints) > highest) {
            highest = delimiter_score(preview, delimiter, hints);
            best = delimiter;
        }
    }
    if (!read_preview(reader, start, best, hints->names, preview))
        return false;
    reader->position = start;
    return true;
}

void preview_free(struct preview *preview) {
    for (uint32_t index = 0; index < PREVIEW_RECORDS; index++)
        record_free(&preview->rows[index]);
}
