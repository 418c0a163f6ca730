/* The dataset `npz`, on archives that NumPy wrote through tests/data/make.py. */
#include "tests/unit/datasets/example.h"

#define QUARTERS "-0.25 -0.5 -0.75 > 1; -1 -1.25 -1.5 > 0; -1.75 -2 -2.25 > 0; -2.5 -2.75 -30 > 1"

static void use(const char *sample, const char *scratch_name) {
    char name[64];
    snprintf(name, sizeof name, "npz/%s.npz", sample);
    sample_copy(name, scratch_name);
}

static void check_prediction(const char *options, bool targets, const char *rows, const char *error) {
    struct harness harness = {0}, predicting = {0};
    CU_ASSERT_FATAL(harness_create(&harness, "npz", options, 1));
    const char *found =
        harness_open(&predicting, &harness, "input", targets, NULL) ? harness_predict(&predicting) : NULL;
    CU_ASSERT(rows ? same_text(found, rows) : holds_text(predicting.error.message, error));
    harness_stop(&predicting);
    harness_stop(&harness);
}

static void types_and_orders(void) {
    static const char *const samples[][3] = {
        {"f4", QUARTERS, "3|7"},
        {"f8-deflated", QUARTERS, "3|7"},
        {"f2-fortran", QUARTERS, "3|7"},
        {"f8-big-endian", QUARTERS, "3|7"},
        {"zip64", QUARTERS, "3|7"},
        {"i1-text", "-1 -2 -3 > 1; -4 -5 -6 > 2; -7 -8 -9 > 1; -10 -11 -120 > 0", "a|né|日本"},
        {"u2-bytes", "500 1000 1500 > 0; 2000 2500 3000 > 1; 3500 4000 4500 > 1; 5000 5500 60000 > 0",
         "cat|ox"},
        {"bool", "0 1 0 > 1; 1 0 1 > 0; 0 1 0 > 0; 1 0 1 > 1", "False|True"},
        {"images-fortran", "0 1 2 3 4 5 > 0.5 1; 6 7 8 9 10 11 > 2 3", "regression"},
        {"vector", "1.5 > 0.25; 2.5 > 8", "regression"}};
    for (size_t index = 0; index < sizeof samples / sizeof *samples; index++) {
        use(samples[index][0], "train");
        use(samples[index][0], "input");
        example_check("npz", "train: train",
                      &(struct example){.rows = samples[index][1], .classes = samples[index][2]});
        check_prediction("train: train", true, samples[index][1], NULL);
    }
}

static void shapes_and_splits(void) {
    struct harness harness = {0};
    use("images-fortran", "train");
    CU_ASSERT_FATAL(harness_create(&harness, "npz", "train: train, test_fraction: 0.5", 1));
    CU_ASSERT(harness.data.rank == 3 && harness.data.shape[0] == 1 && harness.data.shape[1] == 2 &&
              harness.data.shape[2] == 3);
    CU_ASSERT(harness.setup.train_rows == 1 && harness.setup.test_rows == 1);
    CU_ASSERT_STRING_NOT_EQUAL(harness_rows(&harness, SSPFW_TRAIN), harness_rows(&harness, SSPFW_TEST));
    harness_stop(&harness);
    use("f4", "train");
    use("f2-fortran", "test");
    CU_ASSERT_FATAL(harness_create(&harness, "npz", "train: train, test: test", 1));
    CU_ASSERT(same_text(harness_rows(&harness, SSPFW_TEST), QUARTERS));
    harness_stop(&harness);
}

static void other_files_must_be_like_training(void) {
    use("f4", "train");
    use("only-x", "input");
    check_prediction("train: train, scale: 2", false, "1 2 3 > nan; 4 5 6 > nan", NULL);
    check_prediction("train: train", true, NULL, "there is no array `y` in it, but `x.npy`");
    use("vector", "input");
    check_prediction("train: train", false, NULL, "in training it had 3");
    use("i1-text", "input");
    check_prediction("train: train", true, NULL, "`y` holds text, unlike in training");
}

static void one_archive_may_hold_both_splits(void) {
    struct harness harness = {0};
    use("both-splits", "train");
    use("both-splits", "input");
    CU_ASSERT_FATAL(harness_create(&harness, "npz", "train: train", 1));
    CU_ASSERT(same_text(harness_rows(&harness, SSPFW_TRAIN), QUARTERS));
    CU_ASSERT(same_text(harness_rows(&harness, SSPFW_TEST), "1 2 3 > 1; 4 5 6 > 0"));
    CU_ASSERT(same_text(harness.setup.test_path, scratch_path("train")));
    harness_stop(&harness);
    check_prediction("train: train", true, "1 2 3 > 1; 4 5 6 > 0", NULL);
    example_check("npz", "train: train, test_fraction: 0.25",
                  &(struct example){.log = "`x_test` is not used"});
}

static void constant_columns_keep_their_value(void) {
    use("constant", "train");
    use("only-x", "input");
    check_prediction("train: train", false, "0 1 5 > nan; 0 2.5 5 > nan", NULL);
    example_check(
        "npz", "train: train",
        &(struct example){.log = "as large as 300, which can make the loss explode; set `scale: 0.00333`"});
}

static void rows_may_stay_as_given(void) {
    struct harness harness = {0};
    use("images-fortran", "train");
    use("images-fortran", "input");
    CU_ASSERT_FATAL(harness_create(&harness, "npz", "train: train, as_given: true", 1));
    CU_ASSERT(harness.data.rank == 2 && harness.data.shape[0] == 2 && harness.data.shape[1] == 3);
    harness_stop(&harness);
    check_prediction("train: train, as_given: true", true, "0 1 2 3 4 5 > 0.5 1; 6 7 8 9 10 11 > 2 3", NULL);
    use("constant", "train");
    use("only-x", "input");
    check_prediction("train: train, as_given: true", false, "0.5 1 1.5 > nan; 2 2.5 3 > nan", NULL);
}

static void labels_may_be_class_numbers(void) {
    static const char rows[] =
        "-0.25 -0.5 -0.75 > 7; -1 -1.25 -1.5 > 3; -1.75 -2 -2.25 > 3; -2.5 -2.75 -30 > 7";
    use("f4", "train");
    use("f4", "input");
    example_check("npz", "train: train, classes: 10",
                  &(struct example){.rows = rows, .log = "classification into 10 classes"});
    check_prediction("train: train, classes: 10", true, rows, NULL);
    example_check("npz", "train: train, classes: 7",
                  &(struct example){.error = "has 7 in row 0, column 0 (counting from 0), but the classes "
                                             "are the whole numbers from 0 to 6"});
    example_check("npz", "train: train, classes: 10, task: regression",
                  &(struct example){.error = "regression has no `classes`"});
    struct harness first = {0}, harness = {.initial = &first};
    CU_ASSERT_FATAL(harness_create(&first, "npz", "train: train, classes: 10", 1));
    CU_ASSERT_FATAL(harness_create(&harness, "npz", "train: train", 1));
    CU_ASSERT(same_text(harness_rows(&harness, SSPFW_TRAIN), rows));
    harness_stop(&harness);
    harness.initial = &first;
    CU_ASSERT(!harness_create(&harness, "npz", "train: train, classes: 8", 1) &&
              holds_text(harness.error.message, "`init_schema: false`"));
    harness_stop(&harness);
    harness_stop(&first);
    use("u2-bytes", "train");
    example_check("npz", "train: train, classes: 10", &(struct example){.error = "`y` holds text"});
}

static void tokens_and_positions(void) {
    static const char rows[] = "1 2 3 > 0 1 2; 4 5 6 > -1 4 0; 7 8 9 > 1 1 -1; 10 11 120 > 2 0 0";
    use("positions", "train");
    use("positions", "input");
    example_check("npz", "train: train, vocabulary: 121, classes: 5", &(struct example){.rows = rows});
    check_prediction("train: train, vocabulary: 121, classes: 5", true, rows, NULL);
    check_prediction("train: train, classes: 5", true, rows, NULL);
    example_check("npz", "train: train, vocabulary: 120, classes: 5",
                  &(struct example){.error = "has 120 in row 3, column 2"});
    example_check("npz", "train: train, vocabulary: 121, scale: 2",
                  &(struct example){.error = "tokens cannot be scaled"});
    example_check("npz", "train: train, classes: 5, stratify: true",
                  &(struct example){.error = "one class for each row"});
    use("only-x", "input");
    check_prediction("train: train, vocabulary: 121, classes: 5", false, NULL, "has 0.5 in row 0, column 0");
}

static void stratify_and_first_weights(void) {
    struct harness first = {0}, harness = {0};
    use("u2-bytes", "train");
    for (uint64_t seed = 1; seed <= 8; seed++) {
        CU_ASSERT_FATAL(
            harness_create(&harness, "npz", "train: train, test_fraction: 0.5, stratify: true", seed));
        CU_ASSERT(holds_text(harness_rows(&harness, SSPFW_TEST), "> 0") &&
                  holds_text(harness_rows(&harness, SSPFW_TEST), "> 1"));
        harness_stop(&harness);
    }
    use("f4", "train");
    CU_ASSERT_FATAL(harness_create(&first, "npz", "train: train, scale: 2", 1));
    use("both-splits", "train");
    harness.initial = &first;
    CU_ASSERT_FATAL(harness_create(&harness, "npz", "train: train", 1));
    CU_ASSERT(same_text(harness_rows(&harness, SSPFW_TEST), "2 4 6 > 1; 8 10 12 > 0"));
    CU_ASSERT(holds_text(harness.log, "`scale` is ignored") &&
              same_text(harness.setup.schema, first.setup.schema));
    harness_stop(&harness);
    harness_stop(&first);
}

static void unusable_arrays(void) {
    static const char *const samples[][2] = {{"nan", "array `x` has nan in row 1, column 1"},
                                             {"objects", "array `y` holds Python objects"},
                                             {"sparse", "a sparse matrix from scipy.sparse.save_npz"},
                                             {"complex", "has the type '<c16'"},
                                             {"short-y", "`x` has 4 rows, but `y` has 3"},
                                             {"absurd", "its shape does not match its 0 bytes"}};
    for (size_t index = 0; index < sizeof samples / sizeof *samples; index++) {
        use(samples[index][0], "train");
        example_check("npz", "train: train", &(struct example){.error = samples[index][1]});
    }
    use("images-fortran", "train");
    example_check("npz", "train: train, task: classification", &(struct example){.error = "y.argmax(1)"});
    example_check("npz", "train: train", &(struct example){"\x93NUMPY\1", .error = "a single array"});
    example_check("npz", "train: train", &(struct example){"x,y\n", .error = "not an .npz archive"});
}

/* No cut passes, and no flipped bit changes the data unnoticed. */
static void damage_is_noticed(void) {
    static const char *const samples[] = {"npz/f4.npz", "npz/f8-deflated.npz"};
    for (size_t index = 0; index < 2; index++) {
        struct arena arena = {0};
        size_t size = 0;
        char *bytes = (char *)sample_read(&arena, samples[index], &size);
        for (size_t offset = 2; offset < size; offset += 3) {
            scratch_write("train", bytes, offset);
            example_check("npz", "train: train", &(struct example){.error = "cut short or corrupt"});
            struct harness harness = {0};
            bytes[offset] ^= 4;
            scratch_write("train", bytes, size);
            bytes[offset] ^= 4;
            CU_ASSERT(!harness_create(&harness, "npz", "train: train", 1) ||
                      same_text(harness_rows(&harness, SSPFW_TRAIN), QUARTERS));
            harness_stop(&harness);
        }
        scratch_gzip("train", bytes, size);
        example_check("npz", "train: train", &(struct example){.rows = QUARTERS});
        arena_free(&arena);
    }
}

CU_TestInfo unit_tests[] = {UNIT_TEST(types_and_orders),
                            UNIT_TEST(shapes_and_splits),
                            UNIT_TEST(other_files_must_be_like_training),
                            UNIT_TEST(one_archive_may_hold_both_splits),
                            UNIT_TEST(constant_columns_keep_their_value),
                            UNIT_TEST(rows_may_stay_as_given),
                            UNIT_TEST(labels_may_be_class_numbers),
                            UNIT_TEST(tokens_and_positions),
                            UNIT_TEST(stratify_and_first_weights),
                            UNIT_TEST(unusable_arrays),
                            UNIT_TEST(damage_is_noticed),
                            CU_TEST_INFO_NULL};
