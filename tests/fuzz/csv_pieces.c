/* A fuzz target for parsing CSV in pieces. The bytes are the last rows of two files. One is so short that it
 * is all read by the general tokenizer, in order. In the other, they are parsed by tasks. Both must agree. */
#include "tests/fuzz/targets.h"
#include "tests/unit/datasets/harness.h"

#include <stdlib.h>
#include <string.h>

/* These follow the dataset's own sizes. */
enum {
    PREVIEW_ROWS = 200,
    SAMPLE_LINES = 2000,
    PIECE_BYTES = (128 << 10) + 4 * 16
};

#define HEADER "first,second,w,y\n"
#define OPTIONS                                                                                              \
    "train: categories.csv, weight: w, task: regression, standardize: false, encode: sparse, "               \
    "max_categories: 97"

/* A row with no target, which the test rows leave out. Its weight shows the decimal mark. */
#define FILLER "a,b,0.5,\n"

static void write_file(const char *name, size_t empty_lines, size_t blanks, const uint8_t *bytes,
                       size_t size) {
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    fputs(HEADER "a,b,1,0.5\n", stream);
    for (size_t row = 0; row < PREVIEW_ROWS; row++)
        fputs(FILLER, stream);
    for (size_t line = 0; line < empty_lines; line++)
        fputc('\n', stream);
    fputs(FILLER, stream);
    if (blanks)
        fprintf(stream, "%*s\n", (int)blanks, "");
    fwrite(bytes, 1, size, stream);
    fclose(stream);
    scratch_write(name, text, length);
    free(text);
}

/* Removes the rows that have no target from what harness_predict gave. */
static char *with_targets(struct arena *arena, const char *rows) {
    char *result = arena_alloc(arena, strlen(rows) + 1, 1), *end = result;
    for (char *rest = arena_strdup(arena, rows), *row; (row = strsep(&rest, ";"));)
        if (!strstr(row, "nan"))
            end = stpcpy(stpcpy(end, end == result ? "" : ";"), row);
    return result;
}

static void start_training(struct harness *trained) {
    char text[4096] = HEADER;
    for (int row = 0; row < 100; row++)
        sprintf(text + strlen(text), "a%d,b%d,1,0.5\n", row, row);
    scratch_text("categories.csv", text);
    if (!harness_create(trained, "csv", OPTIONS, 1))
        abort();
}

bool fuzz_csv_pieces(const uint8_t *bytes, size_t size) {
    static struct harness trained;
    if (!trained.options)
        start_training(&trained);
    /* For some sizes, a long blank line puts the end of the first piece among the bytes. */
    write_file("short.csv", 0, 0, bytes, size);
    write_file("long.csv", SAMPLE_LINES, size % 8 == 0 ? PIECE_BYTES - size / 2 % PIECE_BYTES : 0, bytes,
               size);
    struct harness in_order = {0}, in_pieces = {0};
    const char *expected =
        harness_open(&in_order, &trained, "short.csv", true, NULL) ? harness_predict(&in_order) : NULL;
    const bool accepted = harness_create(&in_pieces, "csv", OPTIONS ", test: long.csv", 1);
    if (accepted != (expected != NULL) || (accepted && strcmp(harness_rows(&in_pieces, SSPFW_TEST),
                                                              with_targets(&in_order.arena, expected)) != 0))
        abort();
    harness_stop(&in_order);
    harness_stop(&in_pieces);
    return accepted;
}
