/* Working out from the first lines of a file what separates its cells and where its table starts. */
#ifndef DATASETS_CSV_DIALECT_H
#define DATASETS_CSV_DIALECT_H

#include "plugins/datasets/csv/cells.h"
#include "plugins/datasets/csv/names.h"
#include "plugins/datasets/csv/records.h"

enum header_state {
    HEADER_UNKNOWN,
    HEADER_PRESENT,
    HEADER_ABSENT
};

/* What is known beforehand. For the training file it is what the user set, and is binding. For other files it
 * is how the training file was, and only settles doubts. */
struct dialect_hints {
    bool from_user;
    char delimiter; /* 0 if unknown */
    enum header_state header;
    bool skip_given;
    uint64_t skip;          /* lines above the table */
    uint32_t width;         /* 0 if unknown */
    struct name_set *names; /* some that the header should have */
    const struct missing_words *missing;
};

enum {
    PREVIEW_RECORDS = 200
};

/* The first records, as one delimiter cuts them. */
struct preview {
    struct record rows[PREVIEW_RECORDS];
    struct text_position starts[PREVIEW_RECORDS];
    uint32_t count, malformed;
    uint32_t width;         /* the most common one */
    uint32_t rows_of_width; /* rows of that width */
    uint32_t header_row;    /* the row with the most of the expected names, if `matches` is not 0 */
    uint32_t name_matches, matching_rows;
};

/* Sets the reader's delimiter, and fills in a zeroed preview with it. */
bool delimiter_detect(struct record_reader *reader, const struct dialect_hints *hints,
                      struct preview *preview);
void preview_free(struct preview *preview);

/* Finds the first row of the table in a preview that is not empty, and whether it is a header. */
bool header_detect(const struct source *source, const struct dialect_hints *hints,
                   const struct preview *preview, uint32_t *first, bool *is_header);

/* A header's cell as a name: numpy.savetxt puts `# ` before the first. */
const char *header_name(const struct record *header, uint32_t index);

#endif
