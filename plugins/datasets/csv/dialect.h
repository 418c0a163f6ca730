/* Working out from the first lines of a file what separates its cells and where its table starts. */
#ifndef DATASETS_CSV_DIALECT_H
#define DATASETS_CSV_DIALECT_H

#include "plugins/datasets/csv/cells.h"
#include "plugins/datasets/csv/names.h"
#include "plugins/datasets/csv/records.h"

typedef enum {
    HEADER_UNKNOWN,
    HEADER_PRESENT,
    HEADER_ABSENT
} header_state;

/* What is known beforehand. For the training file it is what the user set, and is binding. For other files it
 * is how the training file was, and only settles doubts. */
typedef struct {
    bool binding;
    char delimiter; /* 0 if unknown */
    header_state header;
    bool skip_given;
    uint64_t skip;   /* lines above the table */
    uint32_t width;  /* 0 if unknown */
    name_set *names; /* some that the header should have */
    const missing_words *missing;
} dialect_hints;

enum {
    PREVIEW_RECORDS = 200
};

/* The first records, as one delimiter cuts them. */
typedef struct {
    record rows[PREVIEW_RECORDS];
    place starts[PREVIEW_RECORDS];
    uint32_t count, broken;
    uint32_t width;    /* the most common one */
    uint32_t agreeing; /* rows of that width */
    uint32_t named;    /* the row with the most of the expected names, if `matches` is not 0 */
    uint32_t matches, matching_rows;
} preview;

/* Sets the reader's delimiter, and fills in a zeroed preview with it. */
bool delimiter_detect(record_reader *reader, const dialect_hints *hints, preview *seen);
void preview_free(preview *seen);

/* Finds the first row of the table in a preview that is not empty, and whether it is a header. */
bool header_detect(const source *from, const dialect_hints *hints, const preview *seen, uint32_t *first,
                   bool *is_header);

/* A header's cell as a name: numpy.savetxt puts `# ` before the first. */
const char *header_name(const record *header, uint32_t index);

#endif
