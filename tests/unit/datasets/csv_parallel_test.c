/* Files that are large enough to be parsed in pieces give the rows, the messages and the first error that
 * reading in order would. */
#include "tests/unit/datasets/example.h"

#include <stdlib.h>
#include <string.h>

enum {
    ROWS = 40000,
    KINDS = 7
};

#define OPTIONS "train: train, standardize: false, encode: sparse, task: regression"

/* A way to write row N, whose cells are N, the category number N % KINDS, and N. */
struct style {
    const char *formats[3]; /* taken in turn */
    const char *log;
};

/* Lines that come before a row. */
struct insertion {
    uint32_t row;
    const char *text;
};

static void write_rows(const struct style *style, const struct insertion *insertions, bool compressed) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    fputs("x,k,y\n", stream);
    for (uint32_t row = 0; row <= ROWS; row++) {
        for (; insertions && insertions->text && insertions->row == row; insertions++)
            fputs(insertions->text, stream);
        const char *format = style->formats[row % 3] ? style->formats[row % 3] : style->formats[0];
        if (row < ROWS)
            fprintf(stream, format, row, row % KINDS, row);
    }
    fclose(stream);
    (compressed ? scratch_gzip : scratch_write)("train", text, size);
    free(text);
}

static void check_rows(const char *log) {
    for (int one_core = 0; one_core < 2; one_core++) {
        struct harness trained = {.check_only = one_core};
        harness_create(&trained, "csv", OPTIONS, 1);
        CU_ASSERT_FATAL(same_text(trained.error.message, "") && trained.setup.train_rows == ROWS);
        uint32_t right = 0;
        for (uint64_t row = 0; row < ROWS; row++) {
            harness_read(&trained, SSPFW_TRAIN, &row, 1, 0);
            const sspfw_batch *batch = &trained.batch;
            right += batch->columns[0][0] == row % KINDS && batch->values[0][1] == (float)row &&
                     batch->y[0] == (float)row;
        }
        CU_ASSERT_EQUAL(right, ROWS);
        CU_ASSERT(!log || holds_text(trained.log, log));
        harness_stop(&trained);
    }
}

static const struct style plain = {{"%u,k%u,%u\n"}, NULL}, two_lines = {{"%u,\"k%u\n1,k0,1\",%u\n"}, NULL};

static void rows_keep_their_order_however_they_are_written(void) {
    static const struct style styles[] = {
        {{"%u,k%u,%u\r\n", "%u,k%u,%u\r", "%u,k%u,%u,,\r\r\n"}, NULL},
        {{"%u,k%u,%u\r"}, NULL},
        {{"%u,k %u,%u\n", " %u ,\"k %u\",\t%u\n", "%u,\u00a0k %u\u3000,%u\n\n"}, NULL},
        {{"%u,a cell of more than sixty-four bytes that spans two of the chunks of a line %u,%u\n"}, NULL},
        {{"%u,caf\u00e9%u,%u\n", "%u,caf\xe9%u,%u\n"}, NULL},
        /* The stray quote makes the count of quotes odd between rows, and even within them. */
        {{"%u,\"k%u\n1,k0,1\",%u\n# 5\" disks\n"}, "skipped 40000 comments"},
    };
    for (size_t index = 0; index < sizeof styles / sizeof *styles; index++) {
        write_rows(&styles[index], NULL, false);
        check_rows(styles[index].log);
    }
    write_rows(&two_lines, NULL, true);
    check_rows(NULL);
}

static void lines_that_are_no_rows_are_counted(void) {
    write_rows(&plain,
               (struct insertion[]){
                   {9000, "x,k,y\n,,\n"}, {30000, "x,k,y\n# note\n"}, {ROWS, "Total,,9\nSource: us\n"}, {0}},
               false);
    check_rows("skipped 1 row of empty cells");
    check_rows("skipped 2 repeats of the header");
    check_rows("skipped 1 line of text below the table");
    check_rows("train:40006: skipped the last row");
    write_rows(&plain, (struct insertion[]){{30000, "# caf\xe9\n"}, {0}}, false);
    check_rows("read as Windows-1252");
}

static void the_first_error_is_reported(void) {
    static const struct {
        const struct style *style;
        struct insertion insertions[3];
        const char *error;
    } cases[] = {
        {&plain, {{15000, "1,k\n"}, {35000, "1,k,2,3\n"}}, "train:15002: this row has 2 cells"},
        {&two_lines, {{15000, "1,k\n"}, {35000, "1,k,2,3\n"}}, "train:30002: this row has 2 cells"},
        {&plain, {{15000, "prose\n"}, {35000, "1,k\n"}}, "train:15002: this row has 1 cell"},
        {&plain,
         {{15000, "1,\"k,2\n"}, {35000, "1,k\n"}},
         "train:15002: a quote opens in this row and is never"},
        {&plain, {{15000, "1,k,2O\n"}, {35000, "1O,k,2\n"}}, "train:15002: column `y`: `2O` is not a number"},
        {&plain, {{15000, "1O,k,2O\n"}}, "train:15002: column `x`: `1O` is not a number"},
        {&plain, {{15000, "1,k,1e31\n"}, {35000, "1e31,k,2\n"}}, "train:15002: column `y`: `1e31` comes to"},
    };
    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
        write_rows(cases[index].style, cases[index].insertions, false);
        for (int one_core = 0; one_core < 2; one_core++) {
            struct harness trained = {.check_only = one_core};
            CU_ASSERT(!harness_create(&trained, "csv", OPTIONS, 1) &&
                      holds_text(trained.error.message, cases[index].error));
            harness_stop(&trained);
        }
    }
}

/* These 10 MB are more than is read ahead at a time. */
static void rows_span_what_is_read_ahead(void) {
    char format[300];
    snprintf(format, sizeof format, "%%u,\"k%%u\n%0240d\",%%u\n", 0);
    write_rows(&(struct style){{format}, NULL}, NULL, false);
    check_rows(NULL);
}

CU_TestInfo unit_tests[] = {
    UNIT_TEST(rows_keep_their_order_however_they_are_written), UNIT_TEST(lines_that_are_no_rows_are_counted),
    UNIT_TEST(the_first_error_is_reported), UNIT_TEST(rows_span_what_is_read_ahead), CU_TEST_INFO_NULL};
