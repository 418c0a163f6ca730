/* The dataset `libsvm`. */
#include "tests/unit/datasets/example.h"

#include <sspfw/random.h>
#include <stdlib.h>
#include <string.h>

#define PLAIN "+1 1:1 3:0.5\n-1\n-1 2:1 70:1\n"
#define ROWS "1:1 3:0.5 > 1; > 0; 2:1 70:1 > 0"

static void every_form_reads_the_same(void) {
    static const char *const forms[] = {
        PLAIN,
        "\ufeff1 1:1 3:0.5 \r\n-1 \r\n-1 2:1 70:1 \r\n\r\n",
        "1.0 1:1.0 3:5e-1\r-1.0\r-1.0 2:+1 70:1.",
        "# made by hand\n\n 1\tqid:7  1:1\t3:.5 # 4:1\n-1 qid:7#\n-1 qid:8 2: 1 0000000070 :1#\xe9\n\x1a",
    };
    for (size_t index = 0; index < sizeof forms / sizeof *forms; index++) {
        example_check("libsvm", "train: train", &(struct example){forms[index], .rows = ROWS});
        example_check("libsvm", "train: train", &(struct example){PLAIN, .test = forms[index], .rows = ROWS});
        example_check("libsvm", "train: train",
                      &(struct example){PLAIN, .input = forms[index], .targets = true, .rows = ROWS});
        scratch_gzip("train", forms[index], strlen(forms[index]));
        example_check("libsvm", "train: train", &(struct example){.rows = ROWS, .log = "71 features"});
    }
    static const uint16_t wide[] = u"\ufeff" PLAIN;
    scratch_write("train", wide, sizeof wide - 2);
    example_check("libsvm", "train: train", &(struct example){.rows = ROWS, .classes = "-1|+1"});
}

/* The samples were made from rows.svm by the usual programs. */
static void compressed_files_read_the_same_and_damage_is_noticed(void) {
    static const char *const samples[] = {"libsvm/rows.svm.gz", "libsvm/rows.svm.bz2", "libsvm/rows.svm.xz",
                                          "libsvm/rows.svm.zst"};
    struct harness plain = {0}, harness = {0};
    sample_copy("libsvm/rows.svm", "train");
    CU_ASSERT_FATAL(harness_create(&plain, "libsvm", "train: train", 1));
    const char *rows = harness_rows(&plain, SSPFW_TRAIN);
    for (size_t index = 0; index < sizeof samples / sizeof *samples; index++) {
        size_t size = 0;
        char *bytes = (char *)sample_read(&plain.arena, samples[index], &size);
        scratch_write("train", bytes, size);
        example_check("libsvm", "train: train", &(struct example){.rows = rows});
        char *joined = arena_alloc(&plain.arena, 2 * size + 1, 1);
        memcpy(mempcpy(joined, bytes, size), bytes, size);
        scratch_write("train", joined, 2 * size);
        example_check("libsvm", "train: train",
                      &(struct example){.rows = arena_printf(&plain.arena, "%s; %s", rows, rows)});
        scratch_write("train", joined, (size_t)(stpcpy(joined + size, "1 1:1\n") - joined));
        example_check("libsvm", "train: train", &(struct example){.error = "the compressed data"});
        for (size_t offset = 16; offset < size; offset++) {
            scratch_write("train", bytes, offset);
            example_check("libsvm", "train: train", &(struct example){.error = "cut short"});
            bytes[offset] ^= 4;
            scratch_write("train", bytes, size);
            bytes[offset] ^= 4;
            CU_ASSERT(!harness_create(&harness, "libsvm", "train: train", 1) ||
                      same_text(harness_rows(&harness, SSPFW_TRAIN), rows));
            harness_stop(&harness);
        }
    }
    harness_stop(&plain);
}

static void labels_and_features(void) {
    static const struct example examples[] = {
        {"10 1:1\n2 1:1\n-0 1:1\n0 1:1\n2 1:1\n", .rows = "1:1 > 2; 1:1 > 1; 1:1 > 0; 1:1 > 0; 1:1 > 1",
         .classes = "-0|2|10"},
        {"1 1:1\n0.5 1:1\n", .rows = "1:1 > 1; 1:1 > 0.5", .classes = "regression"},
        {"1 3:2 0:1 1:4\n0 0:1\n", .rows = "3:2 0:1 1:4 > 1; 0:1 > 0"},
        {"1 0:4:0.5 1:1:1 2:3:1\n0 1:2:1 0:2:2\n", "dense: true", .rows = "0 1 0 1 0.5 > 1; 0 0 3 0 0 > 0"},
        {"1 0:4:0.5\n0 1:2:1\n", .input = "0:2:7 1:4:1\n", .rows = "2:7 4:1 > nan"},
        {"1 12345:1 5:1 6:1 7:1\n0 4095:1 4096:1\n", .input = "4095:1 4096:1 4097:1 12345:1 12346:1\n",
         .rows = "4095:1 4096:1 12345:1 > nan"},
        {"1 3:2 0:1\n0 1:1\n", "dense: true", .rows = "1 0 0 2 > 1; 0 1 0 0 > 0"},
        {"1 3:2 0:1\n0 1:1\n", "dense: true", .input = "3:5 2:1\n", .rows = "0 0 0 5 > nan"},
        {PLAIN, .test = "1 0:9 1:2 5:9 3:4 71:9 99999999999:9\n7 1:1\n", .rows = "1:2 3:4 > 1",
         .log = "ignored 4 values of features unseen in training"},
        {PLAIN, .input = "? 0:9 1:2 5:9 70:4 99999999999:9\n3:1\n0\n1 4:1\n",
         .rows = "1:2 70:4 > nan; 3:1 > nan; > nan; > nan", .log = "ignored 4 values"},
        {"1 1:1 2:0 3:0\n0 1:2 2:0\n", "dense: true", .input = "1:1 2:50 3:50\n", .rows = "0 1 0 0 > nan"},
        {"1 1:1 2:0\n0 1:2\n", .test = "1 2:50\n", .revision = 1, .rows = "2:50 > 1"},
        {"1 1:0.5 2:3924\n0 1:2\n", .log = "feature 2 has values as large as 3924"},
        {PLAIN, .input = "7 1:1\n2:1\n", .targets = true, .rows = "1:1 > nan; 2:1 > nan"},
        {PLAIN, .input = "a,b\n1,2\n", .error = "input:1: `a,b` is not a label"},
    };
    CHECK_EXAMPLES("libsvm", "train: train", examples);
}

static void first_weights_bring_their_features(void) {
    static const char first[] = "1 1:1\n0 2:1 8:1\n2 1:1\n1 1:1\n0 1:1\n";
    static const struct example examples[] = {
        {"2 1:1 4:2\n", .first = first, .rows = "1:1 4:2 > 2", .classes = "0|1|2", .log = "9 features"},
        {"2 1:1 4:2\n", .first = first, .input = "8:1 5:1 4:1\n", .rows = "8:1 4:1 > nan"},
        {"2 1:1 4:2\n", .first = first, .log = "training on 1 new feature that"},
        {"1 9:3 2:5 99999999999:1\n", .first = first, .rows = "2:5 > 1",
         .log = "ignored 2 training values of new features"},
        {"1 2:5\n7 3:1\n", .first = first, .rows = "2:5 > 1", .log = "the first weights lack, the first `7`"},
        {first, "hash_bits: 4", .first = first, .error = "not trained with this `hash_bits`"},
    };
    CHECK_EXAMPLES("libsvm", "train: train", examples);
}

static void errors_name_the_line(void) {
    static const struct example examples[] = {
        {"1 1:1\n\n0 2:1 2:3\n", .error = "train:3: `2:3` has a duplicate index"},
        {"1 1:1\n0 qid:1 5: 1 0:1 9:1 5:7 1:1\n", .error = "train:2: `5:7` has a duplicate index"},
        {"1 11:1 12:1 13:1 14:1 15:1 15:1 16:1 \n", .error = "train:1: `15:1` has a duplicate index"},
        {"1 11:1 1x:1 13:1 \n", .error = "train:1: `1x:1` is not `index:value`"},
        {"1 0:1 0:1 \n", .error = "train:1: `0:1` has a duplicate index"},
        {"1 1:1\n0 268435456:1 3:1\n", .error = "train:2: the index 268435456 is beyond the limit"},
        {"1 18446744073709551616:1\n", "hash_bits: 8", .error = "does not fit in 64 bits"},
        {"1 0:18446744073709551616:1\n", "hash_bits: 8", .error = "does not fit in 64 bits"},
        {"1 0:18446744073709551615:1\n", .error = "the index 18446744073709551615 is beyond the limit"},
        {"1e35 1:1\n", .error = "train:1: `1e35` is a label beyond the limit of 1e30"},
        {"1 -3:1\n", .error = "train:1: `-3:1` is not `index:value`"},
        {"1 3\n", .error = "train:1: `3` is not `index:value`"},
        {"1 3: 4:1\n", .error = "train:1: `3:` has a value that is not a number"},
        {"1 3:0,5\n", .error = "`3:0,5` has a value that is not a number"},
        {"1 3:nan\n", .error = "`3:nan` has a value that is not a number"},
        {"1 3:1e999\n", .error = "beyond the limit of 1e30"},
        {"1 1:1\n1,2 3:1\n",
         .error = "train:2: `1,2` is a list of labels, and multi-label data is not supported"},
        {"1, 2 3:1\n", .error = "multi-label"},
        {"1,2,3\n", .error = "use the dataset `csv`"},
        {"1 1:12:1 3:1\n", .error = "train:1: `1:12:1` starts a mix of"},
        {"1 1:0.52:1\n", .error = "`1:0.52:1` has a value that is not a number"},
        {"1:1:1 2:2:1\n",
         .error = "train:1: `1:1:1` starts the line, where a number or `label:weight` is needed"},
        {"# nothing\n", .error = "there are no rows"},
        {"1\n0\n", .error = "no training row has a feature"},
        {"BZh91AY&SY and no more", .error = "cut short or corrupt"},
    };
    CHECK_EXAMPLES("libsvm", "train: train", examples);
}

static void labels_may_have_weights(void) {
    static const char weighted[] = "+1:2.5 1:0.4 4:1\n-1:0 qid:3 2:1\n1:1e-3\n";
    static const struct example examples[] = {
        {weighted, .rows = "1:0.4 4:1 > 1 * 2.5; 2:1 > 0 * 0; > 1 * 0.001", .classes = "-1|+1"},
        {weighted, "dense: true", .test = "1 2:1\n", .rows = "0 0 1 0 0 > 1 * 1"},
        {"1 1:1\n0 2:1\n", .test = "7:2 1:1\n1:3 2:1\n", .rows = "2:1 > 1 * 3"},
        {"1 1:1\n-1 2:1\n", .first = weighted, .rows = "1:1 > 1; 2:1 > 0"},
        {weighted, .input = "-1:4 1:1\n", .targets = true, .rows = "1:1 > 0 * 4"},
        {weighted, .input = "2:x 1:1\n0 2:1\n", .rows = "1:1 > nan * 1; 2:1 > nan * 1"},
        {weighted, .input = "1:-4 1:1\n", .targets = true, .error = "input:1: `1:-4` is not `label:weight`"},
        {"1:1 1:1\n\n0:-2 1:1\n",
         .error = "train:3: `0:-2` is not `label:weight` with a weight from 0 to 1e30"},
        {"1: 1:1\n", .error = "train:1: `1:` is not `label:weight`"},
        {"1:nan 1:1\n", .error = "train:1: `1:nan` is not `label:weight`"},
        {"1:1e31 1:1\n", .error = "train:1: `1:1e31` is not `label:weight`"},
        {"1:0,5 1:1\n", .error = "train:1: `1:0,5` is not `label:weight`"},
        {"1:2 1:1\n0 1:1\n", .error = "train:2: `0` has no weight"},
        {"1 1:1\n3:1 4:1\n",
         .error = "train:2: `3:1` starts the line, and the rows above have a label with no weight"},
    };
    CHECK_EXAMPLES("libsvm", "train: train", examples);
}

static void hashing_is_the_same_in_every_file(void) {
    struct harness harness = {0}, predicting = {0};
    scratch_text("train", "1 18446744073709551615:1 7:2\n0 4294967303:3\n");
    CU_ASSERT_FATAL(harness_create(&harness, "libsvm", "train: train, test: train, hash_bits: 12", 1) &&
                    harness_open(&predicting, &harness, "train", true, NULL));
    CU_ASSERT_EQUAL(harness.data.features, 4096);
    CU_ASSERT(same_text(harness_rows(&harness, SSPFW_TEST), harness_rows(&harness, SSPFW_TRAIN)));
    CU_ASSERT(same_text(harness_predict(&predicting), harness_rows(&harness, SSPFW_TRAIN)));
    harness_read(&harness, SSPFW_TRAIN, (const uint64_t[]){0, 1}, 2, 0);
    CU_ASSERT_NOT_EQUAL(harness.batch.columns[0][1],
                        harness.batch.columns[1][0]); /* equal in their low 32 bits */
    harness_stop(&predicting);
    harness_stop(&harness);
}

static void libffm_indices_have_64_bits_too(void) {
    struct harness harness = {0};
    scratch_text("train", "1 18446744073709551615:1 10000000000000000000:2\n0 7:3\n");
    scratch_text("test", "1 0:18446744073709551615:1 1:10000000000000000000:2\n0 0:7:3\n");
    CU_ASSERT_FATAL(harness_create(&harness, "libsvm", "train: train, test: test, hash_bits: 12", 1));
    CU_ASSERT(same_text(harness_rows(&harness, SSPFW_TEST), harness_rows(&harness, SSPFW_TRAIN)));
    harness_stop(&harness);
}

static void held_out_rows_leave_no_trace(void) {
    struct harness harness = {0};
    scratch_text("train", "1 0:5 1:1\n0 0:5 2:1\n1 0:5 3:1\n0 0:5 4:1\n1 0:5 5:1\n0 0:5 6:1\n");
    CU_ASSERT_FATAL(harness_create(&harness, "libsvm", "train: train, test_fraction: 0.33", 1));
    CU_ASSERT(harness.setup.train_rows == 4 && harness.setup.test_rows == 2);
    harness_read(&harness, SSPFW_TEST, (const uint64_t[]){0, 1}, 2, 0);
    for (size_t row = 0; row < 2; row++)
        CU_ASSERT(harness.batch.lengths[row] == 1 && harness.batch.columns[row][0] == 0 &&
                  harness.batch.values[row][0] == 5);
    CU_ASSERT(holds_text(harness.log, "ignored 2 values"));
    harness_stop(&harness);
}

enum {
    LONG_FILE_ROWS = 4000,
    LONG_ROW = 30000 /* entries: more than one block and one part */
};

/* Indices of 1 to 8 digits, and values in every notation. None, half or all of a row's values are 1. */
static char *write_random_row(char *end, uint32_t entries, uint64_t *stream) {
    end += sprintf(end, "%d", (int)sspfw_random_below(stream, 3));
    const uint64_t halves_of_ones = sspfw_random_below(stream, 3);
    for (uint32_t entry = 0, index = 0; entry < entries; entry++) {
        index += 1 + (uint32_t)sspfw_random_below(
                         stream, entries == LONG_ROW ? 9 : UINT64_C(1) << sspfw_random_below(stream, 24));
        const double value =
            sspfw_random_normal(stream) * pow(10, (double)sspfw_random_below(stream, 55) - 30);
        const int digits = (int)sspfw_random_below(stream, 25);
        end += sspfw_random_below(stream, 2) < halves_of_ones
                   ? sprintf(end, " %u:1", index)
                   : sprintf(end, digits % 2 ? " %u:%.*e" : " %u:%.*f", index, digits, value);
    }
    return stpcpy(end, "\n");
}

/* The expected values come from the C library's parsers. */
static bool matches_the_text(struct harness *harness, const char *text) {
    char *cursor = (char *)text;
    bool same = harness->setup.train_rows == LONG_FILE_ROWS;
    for (uint64_t row = 0; same && row < LONG_FILE_ROWS; row++) {
        harness_read(harness, SSPFW_TRAIN, &row, 1, 0);
        same = harness->batch.y[0] == strtof(cursor, &cursor);
        for (uint32_t entry = 0; same && entry < harness->batch.lengths[0]; entry++)
            same = harness->batch.columns[0][entry] == strtoul(cursor, &cursor, 10) &&
                   harness->batch.values[0][entry] == (float)strtod(cursor + 1, &cursor);
        same = same && *cursor == '\n';
    }
    return same;
}

static void a_long_file_is_read_in_parts(void) {
    struct arena arena = {0};
    char *text = arena_alloc(&arena, 8 << 20, 1), *end = text, *starts[LONG_FILE_ROWS];
    uint64_t stream = 5;
    for (uint32_t row = 0; row < LONG_FILE_ROWS; row++)
        end = write_random_row(starts[row] = end, row == 1500 ? LONG_ROW : row % 12, &stream);
    for (uint32_t packed = 0; packed < 2; packed++) {
        struct harness harness = {0};
        (packed ? scratch_gzip : scratch_write)("train", text, (size_t)(end - text) - 1);
        CU_ASSERT(harness_create(&harness, "libsvm", "train: train", 1) && matches_the_text(&harness, text));
        harness_stop(&harness);
    }
    *starts[3900] = 'y';
    *starts[1499] = 'x';
    example_check("libsvm", "train: train",
                  &(struct example){text, .error = "train:1500: `x` is not a label"});
    arena_free(&arena);
}

CU_TestInfo unit_tests[] = {UNIT_TEST(every_form_reads_the_same),
                            UNIT_TEST(compressed_files_read_the_same_and_damage_is_noticed),
                            UNIT_TEST(labels_and_features),
                            UNIT_TEST(first_weights_bring_their_features),
                            UNIT_TEST(errors_name_the_line),
                            UNIT_TEST(labels_may_have_weights),
                            UNIT_TEST(hashing_is_the_same_in_every_file),
                            UNIT_TEST(libffm_indices_have_64_bits_too),
                            UNIT_TEST(held_out_rows_leave_no_trace),
                            UNIT_TEST(a_long_file_is_read_in_parts),
                            CU_TEST_INFO_NULL};
