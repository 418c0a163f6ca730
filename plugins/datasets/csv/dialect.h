/* Working out from the first lines of a file what separates its cells and where its table starts. */
#pragma once

#include "plugins/datasets/csv/records.h"
#include "plugins/datasets/table/cells.h"
#include "plugins/datasets/table/names.h"

enum header_state {
    HEADER_UNKNOWN,
    HEADER_PRESENT,
    HEADER_ABSENT
};

/* What is known before the file is read. */
struct dialect_hints {
    bool from_user; /* true: these are the user's options, which must be obeyed. False: they describe the
                     * training file, and only decide doubtful cases */
    char delimiter; /* 0 if unknown */
    enum header_state header;
    bool skip_given;
    uint64_t skip;          /* lines above the table */
    uint32_t width;         /* 0 if unknown */
    struct name_set *names; /* column names that the header is expected to have */
    const struct missing_words *missing;
    bool may_be_empty; /* the file is one of several, and need not have a table in it */
    bool streaming;    /* the writer may be waiting for answers, so only its first lines can be sampled */
};

enum {
    PREVIEW_RECORDS = 200
};

/* The first records, as they are with one delimiter. */
struct preview {
    struct record rows[PREVIEW_RECORDS];
    struct text_position starts[PREVIEW_RECORDS];
    uint32_t count, malformed; /* the records in `rows`, and those that could not be read */
    uint32_t width;            /* the most common number of cells in a row */
    uint32_t rows_of_width;    /* how many rows have that many */
    uint32_t header_row;       /* the row with the most of the expected names, if any has one */
    uint32_t name_matches;     /* the expected names in that row */
    uint32_t matching_rows;    /* how many rows have an expected name */
};

/* Sets the reader's delimiter, and fills in a zeroed preview with it. */
bool delimiter_detect(struct record_reader *reader, const struct dialect_hints *hints,
                      struct preview *preview);
void preview_free(struct preview *preview);

/* Finds the first row of the table in a preview that is not empty, and whether it is a header. */
bool header_detect(const struct source *source, const struct dialect_hints *hints,
                   const struct preview *preview, uint32_t *first, bool *is_header);

/* Gives a header's cell as a name: numpy.savetxt puts `# ` before the first. */
const char *header_name(const struct record *header, uint32_t index);
