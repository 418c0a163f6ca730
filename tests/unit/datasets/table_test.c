/* Tables: sparse rows, row weights, and tables in many files. */
#include "tests/unit/datasets/example.h"

#include <string.h>
#include <sys/stat.h>

#define RAW "train: train, standardize: false"
#define VISITS "n,user,site,y\n5,u2,b,p\n6,u1,,q\n7,u2,a,p\n8,u3,NA,q\n"

static void sparse_rows(void) {
    static const struct example examples[] = {
        /* The features are u2, u1, u3; b, missing, a; and n. */
        {VISITS, .rows = "0:1 3:1 6:5 > 0; 1:1 4:1 6:6 > 1; 0:1 5:1 6:7 > 0; 2:1 4:1 6:8 > 1"},
        {VISITS, "min_count: 2",
         .rows = "0:1 1:0 2:5 > 0; 0:0 1:1 2:6 > 1; 0:1 1:0 2:7 > 0; 0:0 1:1 2:8 > 1"},
        {VISITS, "min_count: 3", .rows = "0:5 > 0; 0:6 > 1; 0:7 > 0; 0:8 > 1",
         .log = "`user` is ignored, since each of its values is in fewer training rows than `min_count`"},
        {VISITS, "min_count: 3, ignore: n", .error = "no column is left"},
        {VISITS, .test = "site,user,n,y\nz,u3,,q\n?,u9,1,p\n", .rows = "2:1 3:0 6:6.5 > 1; 0:0 4:1 6:1 > 0",
         .log = "ignored 2 values unseen in training, the first `z` on line 2 in column `site`"},
        {VISITS, .input = "site,user,n\nz,u3,\n?,u9,1\na,u1,2\nb,u2,3\n",
         .rows = "2:1 3:0 6:6.5 > nan; 0:0 4:1 6:1 > nan; 1:1 5:1 6:2 > nan; 0:1 3:1 6:3 > nan"},
        {VISITS, "min_count: 2", .input = "site,user,n\n,u1,1\n", .rows = "0:0 1:1 2:1 > nan",
         .log = "1 value unseen or too rare in training"},
        {"k,y\na,p\nb,q\n", .input = "k,y\n,p\n", .rows = "0:0 > nan"},
        {"k,y\na,p\na,q\n", .input = "k\nb\na\n", .rows = "0:0 > nan; 0:1 > nan"},
        {"id,y\n9007199254740993,p\n9007199254740992,q\n7.0,p\n7,q\n", "categorical: id",
         .rows = "0:1 > 0; 1:1 > 1; 2:1 > 0; 2:1 > 1"},
        {"k,y\n\"a\nb\",p\na\\nb,q\na\\,p\nsixteen bytes long,q\nsixteen bytes longer,q\n",
         .input = "k\nsixteen bytes longer\na\\\na\\nb\n\"a\nb\"\n",
         .rows = "4:1 > nan; 2:1 > nan; 1:1 > nan; 0:1 > nan"},
        {"n,user,site,y\n1,u3,new,q\n2,u7,a,p\n", .first = VISITS, .rows = "2:1 3:0 6:1 > 1; 0:0 5:1 6:2 > 0",
         .log = "ignored 2 values unseen in training"},
        {VISITS, "max_categories: 2", .log = "`user` has 3 values, which are hashed into 2 features"},
    };
    CHECK_EXAMPLES("csv", RAW ", encode: sparse", examples);
    static const struct example dense[] = {
        {VISITS, "min_count: 2", .error = "`min_count` needs `encode: sparse`"},
        {VISITS, "max_categories: 1000001", .error = "at most 1000000; set `encode: sparse`"},
        {VISITS, "encode: sparse", .first = VISITS, .error = "were trained on dense rows"},
    };
    CHECK_EXAMPLES("csv", RAW, dense);
}

/* Writes `train`, in which `user` has `users` values, and `amount` as many that are not whole. */
static void write_users(const char *name, uint32_t rows, uint32_t users, const char *prefix) {
    FILE *file = fopen(scratch_path("train"), "w");
    fprintf(file, "%s,amount,y\n", name);
    for (uint32_t row = 0; row < rows; row++)
        fprintf(file, "%s%u,%u.5,%u\n", prefix, 900000 + row % users * 37, row % users, row % 2);
    fclose(file);
}

static void every_category_has_its_own_feature(void) {
    enum {
        USERS = 30011
    };
    write_users("user", 2 * USERS, USERS, "");
    struct harness trained = {0};
    CU_ASSERT_FATAL(harness_create(&trained, "csv", RAW ", encode: sparse, categorical: user", 1));
    CU_ASSERT(trained.data.features == USERS + 1 && trained.data.categorical_fields == 1 &&
              trained.data.numeric_fields == 1);
    uint32_t right = 0;
    for (uint64_t row = 0; row < 2 * USERS; row++) {
        harness_read(&trained, SSPFW_TRAIN, &row, 1, 0);
        right += trained.batch.columns[0][0] == row % USERS && trained.batch.values[0][0] == 1;
    }
    CU_ASSERT_EQUAL(right, 2 * USERS);
    harness_stop(&trained);
}

static void held_out_rows_bring_no_categories(void) {
    write_users("user", 1000, 1000, "u");
    struct harness trained = {0};
    CU_ASSERT_FATAL(harness_create(&trained, "csv", RAW ", encode: sparse, test_fraction: 0.2", 1));
    CU_ASSERT_EQUAL(trained.data.features, 801);
    CU_ASSERT(holds_text(trained.log, "ignored 200 values unseen in training"));
    CU_ASSERT_PTR_NULL(strstr(harness_rows(&trained, SSPFW_TEST), "0:1 "));
    harness_stop(&trained);
}

static bool notes(const char *options, const char *note) {
    struct harness trained = {0};
    CU_ASSERT(harness_create(&trained, "csv", options, 1));
    const bool found = strstr(trained.log, note) != NULL;
    harness_stop(&trained);
    return found;
}

static void notes_name_the_option(void) {
    const char *ids = "if they are IDs, list it in `categorical` with `encode: sparse`",
               *zeros = "each row has 301 features, of which at most 2 are not zero; `encode: sparse`";
    write_users("movieId", 3000, 300, "");
    CU_ASSERT(notes(RAW, ids) && !notes(RAW, "`amount`") && !notes(RAW ", categorical: 1", ids));
    CU_ASSERT(notes(RAW ", categorical: 1", zeros) && !notes(RAW ", categorical: 1, encode: sparse", "zero"));
    write_users("paid", 3000, 300, "");
    CU_ASSERT(!notes(RAW, ids));
    write_users("account", 3000, 1500, "");
    CU_ASSERT(notes(RAW, ids));
    write_users("impression_id", 3000, 300, "7000000000000000000");
    CU_ASSERT(notes(RAW, ids));
    write_users("user", 3000, 10, "u");
    CU_ASSERT(!notes(RAW, "encode"));
}

#define WEIGHTED "w,k,x,y\n2,a,1,p\n0,b,2,q\n0.5,a,3,q\n"

static void row_weights(void) {
    static const struct example examples[] = {
        {WEIGHTED, .rows = "1 0 1 > 0 * 2; 0 1 2 > 1 * 0; 1 0 3 > 1 * 0.5",
         .log = "and the weight column `w`"},
        {WEIGHTED, "encode: sparse", .rows = "0:1 2:1 > 0 * 2; 1:1 2:2 > 1 * 0; 0:1 2:3 > 1 * 0.5"},
        {"w;x;y\n1,5;1;p\n2;2;q\n", .rows = "1 > 0 * 1.5; 2 > 1 * 2"},
        {WEIGHTED "-1,a,1,p\n", .error = "train:5: column `w`: `-1` is negative"},
        {WEIGHTED ",a,1,p\n", .error = "train:5: column `w`: the weight is missing"},
        {WEIGHTED "NA,a,1,p\n", "encode: sparse", .error = "train:5: column `w`: the weight is missing"},
        {WEIGHTED "heavy,a,1,p\n", .error = "train:5: column `w`: `heavy` is not a number; a weight is"},
        {WEIGHTED "1e31,a,1,p\n", .error = "train:5: column `w`: `1e31` comes to"},
        {WEIGHTED ",a,1,\n", .log = "skipped 1 row with no target"},
        {"w,x,y\n0,1,p\n0,2,q\n", .error = "column `w` is 0 in every training row"},
        {"x,y,w\n1,p,1\n2,q,1\n", .error = "is the target, and cannot be the weight"},
        {"x,y\n1,p\n2,q\n", .error = "has no column `w`"},
        {WEIGHTED, .test = "y,x,k,w\np,1,a,3\n", .rows = "1 0 1 > 0 * 3"},
        {WEIGHTED, .test = "y,x,k,w\np,1,a,3\nq,1,a,-3\n", .error = "test:3: column `w`: `-3` is negative"},
        {WEIGHTED, .test = "y,x,k\np,1,a\n", .rows = "1 0 1 > 0 * 1", .log = "every row has the weight 1"},
        {WEIGHTED, .input = "y,x,k,w\np,1,a,3\n", .targets = true, .rows = "1 0 1 > 0 * 3"},
        {WEIGHTED, .input = "y,x,k,w\np,1,a,\n", .targets = true,
         .error = "input:2: column `w`: the weight is"},
        {WEIGHTED, .input = "y,x,k\np,1,a\n", .targets = true, .rows = "1 0 1 > 0 * 1"},
        {WEIGHTED, .input = "x,k,w\n1,a,\n", .rows = "1 0 1 > nan * 1"},
        {WEIGHTED, .input = "a,1\nb,2\n", .rows = "1 0 1 > nan * 1; 0 1 2 > nan * 1"},
        {WEIGHTED, .input = "a,1,q\n", .targets = true, .rows = "1 0 1 > 1 * 1"},
        {WEIGHTED, .input = "a,1,q\n", .error = "may be the target or the weight"},
        {"k,x,y,w\nb,4,p,7\n", "target: y", .first = WEIGHTED, .rows = "0 1 4 > 0 * 7"},
        {"k,x,y\nb,4,p\n", .first = WEIGHTED, .error = "does not have one column `w`"},
    };
    CHECK_EXAMPLES("csv", RAW ", weight: w", examples);
    static const struct example from_unweighted[] = {
        {"x,w,y\n4,7,p\n", "weight: w", .first = "x,y\n1,p\n2,q\n", .rows = "4 > 0 * 7"},
        {"x,w,y\n4,7,p\n", "weight: w", .first = "x,y\n1,p\n2,q\n", .input = "x,y,w\n1,q,3\n",
         .targets = true, .rows = "1 > 1 * 3"},
        {"x,y\n4,p\n", "weight: x", .first = "x,y\n1,p\n2,q\n", .error = "is an input of the first weights"},
    };
    CHECK_EXAMPLES("csv", RAW, from_unweighted);
}

#define FOLDER "job[1]"
#define ALL_PARTS "1 > 0; 2 > 1; 3 > 0"

static void check_files(const char *files, const struct example expected) {
    example_check("csv", "standardize: false",
                  &(struct example){
                      .options = files, .rows = expected.rows, .log = expected.log, .error = expected.error});
}

static void many_files(void) {
    static const char *const folders[] = {FOLDER, FOLDER "/_temporary", FOLDER "/x=2", "void"};
    for (size_t index = 0; index < sizeof folders / sizeof *folders; index++)
        CU_ASSERT_FATAL(mkdir(scratch_path(folders[index]), 0700) == 0);
    scratch_gzip(FOLDER "/part-1.csv.gz", "x,y\n2,q\n", 8);
    scratch_text(FOLDER "/part-0.csv", "x,y\n1,p");
    scratch_text(FOLDER "/x=2/part-0.csv", "x,y\n3,p\n");
    scratch_text(FOLDER "/part-2.csv", "x,y\n");
    scratch_text(FOLDER "/part-3.csv", "");
    scratch_gzip(FOLDER "/empty.csv.gz", "", 0);
    scratch_text(FOLDER "/_SUCCESS", "{}");
    scratch_text(FOLDER "/.part-0.csv.crc", "crc");
    scratch_text(FOLDER "/_temporary/part-9.csv", "x,y\n9,p\n");
    check_files("train: '" FOLDER "'", (struct example){.rows = ALL_PARTS, .log = "read 5 files"});
    check_files("train: '" FOLDER "/*'", (struct example){.rows = ALL_PARTS});
    check_files("train: '" FOLDER "/part-[01]*'", (struct example){.rows = "1 > 0; 2 > 1"});
    check_files("train: ['" FOLDER "/x=2', '" FOLDER "/part-?.*']",
                (struct example){.rows = "3 > 0; 1 > 0; 2 > 1"});
    check_files("train: '" FOLDER "', test: '" FOLDER "/part*'",
                (struct example){.log = "3 training rows, 2 test rows"});
    check_files("train: '" FOLDER "', test: [void], test_fraction: 0.5",
                (struct example){.error = "not both"});
    check_files("train: void", (struct example){.error = "this folder has no files"});
    check_files("train: 'void/*.csv'", (struct example){.error = "no file matches this pattern"});
    check_files("train: []", (struct example){.error = "`train` is an empty list"});

    scratch_text("a*[1].csv", "x,y\n7,p\n8,q\n");
    scratch_text("ab1.csv", "x,y\n1,p\n");
    check_files("train: 'a*[1].csv'", (struct example){.rows = "7 > 0; 8 > 1"});

    static const char *const faults[][2] = {
        {"z,y\n1,p\n", "part-4.csv: column 1 is `z`, and in "},
        {"y,x\np,1\n", "part-4.csv: column 1 is `y`, and in "},
        {"x,y,z\n1,p,2\n", "part-4.csv: this file has 3 columns, and "},
        {"4,p\n5,q\n", "part-4.csv: this file has no header, and "},
        {"x,y\n4,p\n4O,q\n", "part-4.csv:3: column `x`: `4O` is not a number"}};
    for (size_t index = 0; index < sizeof faults / sizeof *faults; index++) {
        scratch_text(FOLDER "/part-4.csv", faults[index][0]);
        check_files("train: '" FOLDER "'", (struct example){.error = faults[index][1]});
        check_files("train: 'a*[1].csv', test: '" FOLDER "'", (struct example){.error = faults[index][1]});
    }
    scratch_text(FOLDER "/part-4.csv", "x,y\n,p\n");
    check_files("train: '" FOLDER "'", (struct example){.log = "/part-4.csv in column `x`"});
}

static uint64_t fingerprint_of(const char *text, uint32_t revision) {
    struct harness trained = {.revision = revision};
    scratch_text("train", text);
    CU_ASSERT(harness_create(&trained, "csv", RAW, 1));
    const uint64_t fingerprint = trained.setup.fingerprint;
    harness_stop(&trained);
    return fingerprint;
}

static void one_hot_rows_have_a_fingerprint_of_their_own(void) {
    const uint64_t fingerprint = fingerprint_of("k,x,y\na,1,p\nb,2,q\n", 0);
    CU_ASSERT_NOT_EQUAL(fingerprint, 0);
    CU_ASSERT_EQUAL(fingerprint_of("k;x;y\r\na;1.0;p\r\nb;2;q\r\n", 0), fingerprint);
    CU_ASSERT_NOT_EQUAL(fingerprint_of("k,x,y\nb,1,p\na,2,q\n", 0), fingerprint);
    CU_ASSERT_NOT_EQUAL(fingerprint_of("k,x,y\na,1,p\nb,3,q\n", 0), fingerprint);
    CU_ASSERT_NOT_EQUAL(fingerprint_of("k,x,y\na,1,q\nb,2,p\n", 0), fingerprint);
    CU_ASSERT_EQUAL(fingerprint_of("k,x,y\na,1,p\nb,2,q\n", 1), 0);
}

CU_TestInfo unit_tests[] = {UNIT_TEST(sparse_rows),
                            UNIT_TEST(every_category_has_its_own_feature),
                            UNIT_TEST(held_out_rows_bring_no_categories),
                            UNIT_TEST(notes_name_the_option),
                            UNIT_TEST(row_weights),
                            UNIT_TEST(many_files),
                            UNIT_TEST(one_hot_rows_have_a_fingerprint_of_their_own),
                            CU_TEST_INFO_NULL};
