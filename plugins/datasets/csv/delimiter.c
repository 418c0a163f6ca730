/* Choosing the delimiter: the one that finds the expected names, or else gives the most rows one width. */
#include "plugins/datasets/csv/dialect.h"

#include <string.h>
#include <strings.h>

enum {
    MOST_TITLE_RECORDS = 100
};

/* In order of preference: commas also occur in numbers, and spaces everywhere. */
static const char candidates[] = {'\t', ';', ',', '|', ' ', NO_DELIMITER};

const char *header_name(const struct record *header, uint32_t index) {
    const char *name = header->cells[index];
    return index == 0 && name[0] == '#' && name[1] == ' ' ? name + 2 : name;
}

/* In a tie the later row wins, since titles come first. */
static void find_common_width(struct preview *seen) {
    for (uint32_t row = 0; row < seen->count; row++) {
        uint32_t agreeing = 0;
        for (uint32_t other = 0; other <= row; other++)
            agreeing += seen->rows[other].width == seen->rows[row].width && !seen->rows[other].misquoted;
        if (agreeing >= seen->agreeing) {
            seen->agreeing = agreeing;
            seen->width = seen->rows[row].width;
        }
    }
}

static void find_names(struct preview *seen, struct name_set *names) {
    for (uint32_t index = 0; names->folded.size && index < seen->count && index < MOST_TITLE_RECORDS;
         index++) {
        const struct record *row = &seen->rows[index];
        uint32_t matches = 0;
        for (uint32_t cell = 0; cell < row->extent; cell++)
            matches += *row->cells[cell] && names_find(names, header_name(row, cell)) != NO_WORD;
        seen->matching_rows += matches > 0;
        if (matches > seen->matches ||
            (matches && matches == seen->matches && row->filled >= 2 * seen->rows[seen->named].filled)) {
            seen->matches = matches;
            seen->named = index;
        }
    }
}

static bool take_preview(struct record_reader *reader, struct place start, char delimiter,
                         struct name_set *names, struct preview *seen) {
    reader->at = start;
    reader->delimiter = delimiter;
    seen->count = seen->broken = seen->width = seen->agreeing = seen->named = seen->matches =
        seen->matching_rows = 0;
    for (enum record_status status = RECORD_READ; seen->count < PREVIEW_RECORDS;) {
        /* A row starts before any broken ones above it, so that reading from there reports them. */
        if (status != RECORD_BROKEN)
            seen->starts[seen->count] = reader->at;
        status = records_next(reader, &seen->rows[seen->count]);
        if (status == RECORD_FAILED)
            return false;
        if (status == RECORD_END)
            break;
        seen->count += status == RECORD_READ;
        seen->broken += status == RECORD_BROKEN;
    }
    find_common_width(seen);
    find_names(seen, names);
    return true;
}

/* Higher is better. */
static double merit(const struct preview *seen, char delimiter, const struct dialect_hints *hints) {
    /* The training file has one name to go by at most, which a title may hold as one of its words. */
    const double names =
        hints->binding && (delimiter == ' ' || delimiter == NO_DELIMITER) ? 0 : 4.0 * seen->matches;
    if (delimiter == NO_DELIMITER)
        return names + 0.01;
    if (seen->count == 0 || (seen->matches ? seen->rows[seen->named].width : seen->width) < 2)
        return 0;
    /* A lone feature may hold a decimal comma or a space. */
    if (hints->width == 2 && hints->header == HEADER_ABSENT && delimiter != hints->delimiter &&
        seen->width == 2 && (delimiter == ' ' || (delimiter == ',' && hints->delimiter == ';')))
        return 0;
    const double share = (double)seen->agreeing / (seen->count + seen->broken);
    const bool as_in_training =
        hints->width && (seen->width == hints->width || seen->width + 1 == hints->width);
    return names + (delimiter == ' ' ? share / 2 : share) + (as_in_training ? 0.25 : 0) +
           (delimiter == hints->delimiter ? 0.001 : 0);
}

/* Excel takes the delimiter from a first line such as `sep=;`. */
static char declared_delimiter(struct record_reader *reader) {
    const struct place start = reader->at;
    const char *line = records_skip_line(reader);
    line = line && *line == '"' ? line + 1 : line;
    if (line && strncasecmp(line, "sep=", 4) == 0 && line[4] != '\0' && line[4] != '"' &&
        (unsigned char)line[4] < 0x80 && strspn(line + 5, "\" \t,;") == strlen(line + 5))
        return line[4];
    reader->at = start;
    return 0;
}

bool delimiter_detect(struct record_reader *reader, const struct dialect_hints *hints, struct preview *seen) {
    char best = declared_delimiter(reader);
    while (reader->at.line < hints->skip)
        if (!records_skip_line(reader))
            return refuse_option(reader->text.from.host, "skip",
                                 "%s: `skip` goes past the %" PRIu64 " lines in which the table can start",
                                 reader->text.from.path, reader->at.line);
    if (hints->binding && hints->delimiter)
        best = hints->delimiter;
    const struct place start = reader->at;
    double highest = 0;
    for (size_t index = 0, tries = best ? 0 : sizeof candidates + (hints->delimiter != 0); index < tries;
         index++) {
        const char delimiter = (char)(index < sizeof candidates ? candidates[index] : hints->delimiter);
        if (!take_preview(reader, start, delimiter, hints->names, seen))
            return false;
        if (merit(seen, delimiter, hints) > highest) {
            highest = merit(seen, delimiter, hints);
            best = delimiter;
        }
    }
    if (!take_preview(reader, start, best, hints->names, seen))
        return false;
    reader->at = start;
    return true;
}

void preview_free(struct preview *seen) {
    for (uint32_t index = 0; index < PREVIEW_RECORDS; index++)
        record_free(&seen->rows[index]);
}
