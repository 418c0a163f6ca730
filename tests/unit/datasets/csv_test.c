/* The dataset `csv`: what it learns from a table, and how it applies that to other files. */
#include "tests/unit/datasets/example.h"

#include <math.h>
#include <string.h>

#define RAW "train: train, standardize: false"
#define PEOPLE "Age,home town,id,bought\n20,Oslo,a,no\n40,Bern,b,yes\n60,Oslo,c,no\n"

static void columns_of_numbers_and_text(void) {
    static const struct example examples[] = {
        {"a,c,y\n1,x,p\n,NA,q\n5,z,p\nnone,z,q\n", .rows = "1 1 0 > 0; 3 0 1 > 1; 5 0 1 > 0; 3 0 1 > 1",
         .log = "filled 3 missing cells"},
        {"c,y\nNone,p\nSome,q\n", .rows = "1 0 > 0; 0 1 > 1"},
        {"a,c,y\n1,NA,p\n-999,EU,q\n", "missing: -999", .rows = "1 0 1 > 0; 1 1 0 > 1"},
        {"age,y\n1,p\n4O,q\n3,p\n", .error = "train:3: column `age`: `4O` is not a number"},
        {"age,y\nunknown,p\nunknown,q\n3,p\n", .error = "train:2: column `age`: `unknown` is not a number"},
        {"id,y\nZX/1,p\n38,q\n41,p\n", .error = "in `ignore` if it is an ID"},
        {"k,y\n2,p\n5more,q\n2.0,p\n", "categorical: K", .rows = "1 0 > 0; 0 1 > 1; 1 0 > 0"},
        {"k,y\nA1,p\nB2,q\n7,p\n", .log = "warning: "},
        {"k,y\nRed,p\nred,q\n", .log = "`Red` and `red` count as different"},
        {"k,y\n3 kg,p\n4 kg,q\n", .log = "`3 kg` is not a number"},
        {"a,y\n1,p\ninf,q\n", .error = "train:3: column `a`: `inf` is infinite"},
        {"a,y\n1,p\n1e39,q\n", .error = "the limit is 1e+30"},
        {"a,b,y\n1,,p\n2,,q\n", .rows = "1 > 0; 2 > 1",
         .log = "column `b` is ignored, since it has no value"},
        {"a,a,y\n1,2,p\n3,4,q\n", .rows = "1 2 > 0; 3 4 > 1",
         .log = "more than one column is named like `a`"},
        {"a,a,y\n1,2,p\n3,4,q\n", "target: a", .error = "has 2 columns named `a`"},
        {PEOPLE, "target: ' AGE', ignore: [id, Home_Town]", .rows = "1 0 > 20; 0 1 > 40; 1 0 > 60"},
        {PEOPLE, "ignore: idd", .error = "no column `idd`; it has `Age`, `home town`, `id`, `bought`"},
        {PEOPLE, "ignore: bought", .error = "is the target"},
        {PEOPLE, "ignore: [1, 2, 3]", .error = "no column is left"},
        {PEOPLE, "test_fraction: 0.5", PEOPLE, .error = "either `test` or `test_fraction`"},
        {PEOPLE, "test_fraction: 0.9", .error = "leaves none for training"},
    };
    CHECK_EXAMPLES("csv", RAW, examples);
}

static void targets(void) {
    static const struct example examples[] = {
        {"x,y\n1,10\n2,9\n3,-1\n4,10.0\n5,9\n", .rows = "1 > 2; 2 > 1; 3 > 0; 4 > 2; 5 > 1",
         .classes = "-1|9|10", .log = "(a guess; `task` settles it)"},
        {"x,y\n1,10\n2,9\n3,9\n", "task: regression", .rows = "1 > 10; 2 > 9; 3 > 9"},
        {"x,y\n1,10\n2,25\n3,31\n", .classes = "regression"},
        {"x;y\n1;1,5\n2;0,5\n", "task: classification", .input = "x,y\n1,1.50\n2,7\n", .targets = true,
         .rows = "1 > 1; 2 > nan", .classes = "0,5|1,5"},
        {"x,y\n1,=A1\n2,\n3,NA\n4,None\n", .classes = "=A1|None", .log = "skipped 2 rows with no target"},
        {"x,y\n1,0\n2,l\n3,1\n", "task: classification", .error = "train:3: column `y`: `l` is not a number"},
        {"x,y\n1,a\n2,b\n", "task: regression", .error = "train:2: column `y`: `a` is not a number"},
        {"x,y\n1,a\n2,a\n", .error = "needs two classes"},
        {"x,y\n1,True\n2,False\n", .test = "x,y\n1,TRUE\n2,maybe\n3,\n", .rows = "1 > 1",
         .log = "left out 1 test row of classes"},
        {"x,y\n1,a\n2,b\n", .test = "x,y\n1,c\n",
         .error = "it has `c`, and the classes are `a`, `b`; spell the labels as in training"},
        {"x,y\n1,low\n2,high\n", .test = "x,y\n1,low.\n2,high.\n", .rows = "1 > 1; 2 > 0",
         .log = "matched 2 labels to classes that differ only by a dot or in Unicode form, the first `low.` "
                "to `low`"},
        {"x,y\n1,low.\n2,n\u00e9\n", .input = "x,y\n1,low\n2,ne\u0301\n", .targets = true,
         .rows = "1 > 0; 2 > 1"},
        {"x,y\n1,a\n2,b\n", .test = "x,y\n1,a.\n2,b\n", .revision = 1, .rows = "2 > 1"},
        {"x,y\n1,stay\n2,stay.\n3,go\n4,GO\n",
         .log = "`GO` and `go`, and `stay` and `stay.` count as different"},
        {"x,y\n1,n\u00e9\n2,ne\u0301\n", .log = "`ne\u0301` and `n\u00e9` count as different"},
        {"x,y\n1,\u00c9\n2,\u00e9\n", .log = "count as different"},
        {"x,y\n1,a\n2,b\n", .test = "x,y\n1,a\n", .log = "there is no test row of the class `b`"},
    };
    CHECK_EXAMPLES("csv", RAW, examples);
}

static void scaling_comes_from_training(void) {
    static const char table[] = "time,same,y\n1700000001,5,10.5\n1700000005,5,16.5\n";
    static const struct example examples[] = {
        {table, .rows = "-1 0 > -1; 1 0 > 1", .log = "column `same` has the same value"},
        {table, .test = "time,same,y\n1700000009,6,19.5\n,5,13.5\n", .rows = "3 0 > 2; 0 0 > 0",
         .log = "ignored 1 value unseen in training, the first `6`"},
        {table, .test = "time,same,y\n1700000009,6,19.5\n", .revision = 1, .rows = "3 1 > 2"},
        {table, "standardize: false", .input = "time,same\n1,6\n", .rows = "1 5 > nan"},
        {"town,x,y\nOslo,1,p\nOslo,3,q\n", .input = "town,x\nBern,3\n", .rows = "1 1 > nan"},
        {table, .input = "y,same,time\n19.5,6,1700000009\n,5,\n", .targets = true,
         .rows = "3 0 > 2; 0 0 > nan"},
    };
    CHECK_EXAMPLES("csv", "train: train", examples);
    struct harness harness = {0};
    CU_ASSERT_FATAL(harness_create(&harness, "csv", "train: train, test: test", 1));
    CU_ASSERT(harness.data.target_mean == 13.5 && harness.data.target_scale == 3);
    CU_ASSERT(same_text(harness.setup.test_path, scratch_path("test")));
    harness_stop(&harness);
}

/* The expected days are those of `date -u -d DATE +%s`, divided by 86400. */
static void dates_become_numbers(void) {
    static const struct example examples[] = {
        {"day,y\n2023-01-01,p\n2024-03-01,q\nNA,q\n", "dates: {Day: '%Y-%m-%d'}",
         .rows = "19358 > 0; 19783 > 1; 19570.5 > 1"},
        {"day,y\n20230101,p\n19691231,q\n", "dates: {1: '%Y%m%d'}", .input = "day\n19700103\n",
         .rows = "2 > nan"},
        {"t,y\n1970-01-02T08:00:00.5+02:00,p\n1970-01-01T00:00:00.864Z,q\n",
         "dates: {t: '%Y-%m-%dT%H:%M:%S.%f%z'}", .rows = "1.25001 > 0; 1e-05 > 1"},
        {"t,y\n1970-01-02 06:00:00.864 AM,p\n1970-01-02 06:00:00.864 PM,q\n1970-01-02 12:00:00.0 AM,q\n",
         "dates: {t: '%Y-%m-%d %I:%M:%S.%f %p'}", .rows = "1.25001 > 0; 1.75001 > 1; 1 > 1"},
        {"day,y\n2024-366,p\n2023-365,q\n", "dates: {day: '%Y-%j'}", .rows = "20088 > 0; 19722 > 1"},
        {"day,y\n2024-366,p\n2023-366,q\n", "dates: {day: '%Y-%j'}", .error = "`2023-366` is not a date"},
        {"day,y\n2023-W01,p\n2024-W20,q\n", "dates: {day: '%Y-W%V'}", .log = "`%V` has no effect"},
        {"day,y\n2023-01,p\n2024-20,q\n", "dates: {day: '%Y-%W'}", .log = "`%W` has no effect"},
        {"t,y\n10:00 UTC,p\n11:00 PST,q\n", "dates: {t: '%H:%M %Z'}", .log = "`%Z` has no effect"},
        {"x,due\n1,02.01.1970\n2,04.01.1970\n", "dates: {due: '%d.%m.%Y'}", .rows = "1 > 1; 2 > 3",
         .classes = "regression"},
        {"day,y\n2023-01-01,p\n2023-02-30,q\n", "dates: {day: '%Y-%m-%d'}",
         .error = "train:3: column `day`: `2023-02-30` is not a date of the form `%Y-%m-%d`"},
        {"day,y\n2023-01-01 x,p\n2023-02-03,q\n", "dates: {day: '%Y-%m-%d'}", .error = "is not a date"},
        {"day,y\n1,p\n2,q\n", "dates: {when: '%d'}", .error = "has no column `when`"},
        {"day,y\n1,p\n2,q\n", "dates: {day: '%d'}, categorical: day", .error = "in both"},
        {"day,y\n1,p\n2,q\n", "dates: [day]", .error = "`dates` maps columns to formats"},
        {"Due (UTC),y\n2,p\n3,q\n", "dates: {Due (UTC): '%d'}", .rows = "1 > 0; 2 > 1"},
        {"day,y\n2023-01-01,p\n2023-01-02,q\n",
         .log = "`dates: {COLUMN: \"FORMAT\"}` with the format `%Y-%m-%d`\n"},
        {"day,y\n01/02/2024,p\n03/04/2024,q\n", .log = "the right one of `%d/%m/%Y`, `%m/%d/%Y`\n"},
        {"day,y\n01/02/24 10:30,p\n13/04/24 11:00,q\n", .log = "the format `%d/%m/%y %H:%M`\n"},
    };
    CHECK_EXAMPLES("csv", RAW, examples);
}

/* pandas writes a column of floats with `.0`. A missing cell gets the mean of the others. */
static void a_missing_number_may_end_in_a_zero_decimal(void) {
    static const struct example examples[] = {
        {"x,y\n1.5,p\n-999.0,q\n2.5,q\n", "missing: [-999]", .rows = "1.5 > 0; 2 > 1; 2.5 > 1"},
        {"x;y\n1,5;p\n-999,0;q\n2,5;q\n", "missing: [-999]", .rows = "1.5 > 0; 2 > 1; 2.5 > 1"},
        {"x,y\n1,p\n-999,q\n3,q\n", "missing: [-999.0]", .input = "x\n-999\n-999.0\n-999.5\n",
         .rows = "2 > nan; 2 > nan; -999.5 > nan"},
        {"x,y\n1,p\n-999.0,q\n", "missing: [-999]", .revision = 1, .rows = "1 > 0; -999 > 1"},
    };
    CHECK_EXAMPLES("csv", RAW, examples);
}

static void doubtful_columns_get_one_warning_of_each_kind(void) {
    static const char pools[] = "pool,size,y\nGood,1,p\nNA,NA,q\nNA,3,q\n";
    static const struct example examples[] = {
        {pools, .log = "column `pool` is missing in 2 of 3 rows, which are read as `Good`; if `NA` is a "
                       "value of its own, set `missing: []`"},
        {pools, "missing: []", .rows = "1 0 1 > 0; 0 1 2 > 1; 0 1 3 > 1"},
        {"pool,y\nGood,p\n,q\n,q\n", .log = "write a word such as `none`"},
        {"a,b,c,y\nA1,A1,A1,p\nB2,B2,B2,q\n7,7,7,p\n",
         .log = "settles it). Likewise 2 more columns: `b`, `c`\n"},
        {"a,b,y\nRed,x.,p\nred,x,q\n", .log = "Likewise 1 more column: `b`\n"},
        {"1.5  2   3\t\"a b\"\n2.5  4   6\t\"c\"\n3.5  4   6\t\"c\"\n", "target: 1",
         .rows = "2 3 1 0 > 1.5; 4 6 0 1 > 2.5; 4 6 0 1 > 3.5"},
        {"1.5  2\ta\n2.5  4\tb\n", .input = "7  8\ta\n", .targets = true, .rows = "7 8 > 0"},
        {"1.5 2\ta\n2.5 4\tb\n1.5 2\ta\n", .log = "set `delimiter: space`"},
        {"1 234\ta\n2 345\tb\n", .rows = "1234 > 0; 2345 > 1"},
    };
    CHECK_EXAMPLES("csv", RAW, examples);
}

static void stratify_takes_a_share_of_each_class(void) {
    struct arena arena = {0};
    const char *table = "x,y\n", *lines = "";
    for (uint32_t row = 0; row < 50; row++) {
        table = arena_printf(&arena, "%s%u,%s\n", table, row, row < 5 ? "rare" : "common");
        lines = arena_printf(&arena, "%s%d 1:%u\n", lines, row < 5, row);
    }
    uint32_t warnings = 0;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct harness stratified = {0}, plain = {0};
        const char *dataset = seed % 2 ? "csv" : "libsvm";
        scratch_text("train", seed % 2 ? table : lines);
        CU_ASSERT_FATAL(
            harness_create(&stratified, dataset, "train: train, test_fraction: 0.2, stratify: true", seed) &&
            harness_create(&plain, dataset, "train: train, test_fraction: 0.2", seed));
        const char *rare = strstr(harness_rows(&stratified, SSPFW_TEST), "> 1");
        CU_ASSERT(stratified.setup.test_rows == 10 && rare && !strstr(rare + 1, "> 1") &&
                  !strstr(stratified.log, "warning"));
        const bool warned = strstr(plain.log, "`stratify: true`") != NULL;
        CU_ASSERT_EQUAL(warned, !strstr(harness_rows(&plain, SSPFW_TEST), "> 1"));
        warnings += warned;
        harness_stop(&stratified);
        harness_stop(&plain);
    }
    CU_ASSERT(warnings > 0);
    example_check("csv", RAW,
                  &(struct example){"x,y\n1,0.5\n2,1.5\n", "test_fraction: 0.5, stratify: true",
                                    .error = "`stratify` needs classes"});
    example_check("csv", RAW,
                  &(struct example){"x,y\n1,a\n2,a\n3,b\n", "test_fraction: 0.1, stratify: true",
                                    .log = "2 training rows, 1 test row"});
    arena_free(&arena);
}

static void first_weights_bring_their_schema(void) {
    static const char first[] = "city,age,y\nBern,10,yes\nCork,30,no\n";
    static const struct example examples[] = {
        {"y;Age;note;city\nno;40,5;x;Cork\nyes;;x;Graz\n", "target: y", .first = first,
         .rows = "0 1 2.05 > 0; 0 0 0 > 1", .log = "ignored 1 value unseen in training, the first `Graz`"},
        {"city,age,y\nCork,20,yes\nCork,20,maybe\n", .first = first, .rows = "0 1 0 > 1", .classes = "no|yes",
         .log = "left out 1 training row of classes that the first weights lack, the first `maybe`"},
        {"city,age,y\nCork,20,yes\n", .first = first, .input = "city,age\nBern,0\n", .rows = "1 0 -2 > nan"},
        {"x,y\n5,9\n5,9\n", .first = "x,y\n1,0.5\n3,2.5\n", .rows = "3 > 7.5; 3 > 7.5",
         .classes = "regression"},
        {"city,age,y\nCork,20,a\n", .first = first, .error = "it has `a`, and they have `no`, `yes`"},
        {"city,y\nCork,no\nBern,yes\n", .first = first, .error = "the header lacks the column `age`"},
        {first, "target: age", .first = first, .error = "trained to predict column `y`"},
        {first, "task: regression", .first = first, .error = "trained for classification"},
    };
    CHECK_EXAMPLES("csv", "train: train", examples);
}

static void prediction_matches_columns(void) {
    static const struct example examples[] = {
        {PEOPLE, .input = "HOME_TOWN;notes;age\nBern;x;1\nRome;y;\n;z;3\n",
         .rows = "1 1 0 > nan; 40 0 0 > nan; 3 0 1 > nan",
         .log = "ignored 1 value unseen in training, the first `Rome` on line 3"},
        {PEOPLE, .input = "bought,age,home town\n???,1,Bern\n", .rows = "1 1 0 > nan"},
        {PEOPLE, .input = "bought,age,home town\nyes,1,Bern\n,2,Bern\nmaybe,3,Bern\n", .targets = true,
         .rows = "1 1 0 > 1; 2 1 0 > nan; 3 1 0 > nan"},
        {"town,id,y\nBern,a,p\nZ\u00fcrich,b,q\n", .input = "town\nZu\u0308rich\nZu\u0308rich.\n",
         .rows = "0 1 > nan; 0 0 > nan"},
        {PEOPLE, .input = "age,home town\n", .rows = ""},
        {PEOPLE, .input = "1,Bern,z\n", .rows = "1 1 0 > nan", .log = "this file has no header"},
        {PEOPLE, .input = "1,Bern\n", .error = "needs 4 with the target or one fewer without, not 2"},
        {PEOPLE, .input = "age,id\n1,a\n", .error = "input:1: the header lacks the column `home town`"},
        {PEOPLE, .input = "age,home town\n1,Bern\n", .targets = true, .error = "lacks the column `bought`"},
        {PEOPLE, .input = "Age,home town,Age\n1,Bern,2\n", .error = "columns 1 and 3 could both be"},
        {PEOPLE, .input = "age,home town\n1,Bern\nold,Bern\n",
         .error = "input:3: column `Age`: `old` is not"},
        {"a,A,id,y\n1,2,x,p\n3,4,x,q\n", .input = "A,a\n5,6\n", .rows = "6 5 > nan"},
        {"town,id,y\nNew York,a,p\nOslo,b,q\n", .input = "town\nNew York\n\"\"\n\nOslo\n",
         .rows = "1 0 > nan; 1 0 > nan; 0 1 > nan"},
    };
    CHECK_EXAMPLES("csv", RAW ", ignore: id", examples);
    static const struct example headerless[] = {
        {"p,1,2\nq,3,4\np,3,4\n", .input = "5;6\n7;8\n", .rows = "5 6 > nan; 7 8 > nan"},
        {"p,1,2\nq,3,4\np,3,4\n", .input = "q,5,6\n", .targets = true, .rows = "5 6 > 1"},
        {"p,a,c\nq,b,d\np,a,c\n", .input = "b,c\na,d\n", .rows = "0 1 1 0 > nan; 1 0 0 1 > nan"},
    };
    CHECK_EXAMPLES("csv", RAW ", target: 1", headerless);
}

/* Row i is `i, name-i, i + 0.5`. */
static void write_numbered(struct harness *harness, uint32_t rows) {
    char *text = arena_alloc(&harness->arena, rows + 1, 32), *end = stpcpy(text, "x,name,y\n");
    for (uint32_t row = 0; row < rows; row++)
        end += sprintf(end, "%u,name-%u,%u.5\n", row, row, row);
    scratch_text("train", text);
}

static void held_out_rows_leave_no_trace(void) {
    struct harness harness = {0}, again = {0}, other = {0};
    write_numbered(&harness, 40);
    CU_ASSERT_FATAL(harness_create(&harness, "csv", "train: train, test_fraction: 0.25", 1) &&
                    harness_create(&again, "csv", "train: train, test_fraction: 0.25", 1) &&
                    harness_create(&other, "csv", "train: train, test_fraction: 0.25", 2));
    CU_ASSERT(harness.setup.train_rows == 30 && harness.setup.test_rows == 10 &&
              harness.data.features == 31 && !harness.setup.test_path);
    CU_ASSERT(same_text(harness_rows(&harness, SSPFW_TEST), harness_rows(&again, SSPFW_TEST)));
    CU_ASSERT_STRING_NOT_EQUAL(harness_rows(&harness, SSPFW_TEST), harness_rows(&other, SSPFW_TEST));
    CU_ASSERT(holds_text(harness.log, "if it is an ID"));
    double sum = 0, squares = 0, previous = -INFINITY;
    for (uint64_t row = 0; row < 30; row++) {
        harness_read(&harness, SSPFW_TRAIN, &row, 1, 0);
        const double x = harness.batch.x[0];
        CU_ASSERT(x > previous);
        sum += previous = x;
        squares += x * x;
    }
    CU_ASSERT_DOUBLE_EQUAL(sum, 0, 1e-4);
    CU_ASSERT_DOUBLE_EQUAL(squares, 30, 1e-4);
    harness_stop(&harness);
    harness_stop(&again);
    harness_stop(&other);
}

static void many_values_are_hashed(void) {
    struct harness harness = {0}, predicting = {0};
    write_numbered(&harness, 200);
    CU_ASSERT_FATAL(harness_create(&harness, "csv", RAW ", max_categories: 8", 1) &&
                    harness.data.features == 9);
    float totals[9] = {0}, sum = 0;
    for (uint64_t row = 0; row < 200; row++) {
        harness_read(&harness, SSPFW_TRAIN, &row, 1, 0);
        for (size_t slot = 1; slot < 9; slot++) {
            totals[slot] += harness.batch.x[slot];
            sum += harness.batch.x[slot];
        }
    }
    for (size_t slot = 1; slot < 9; slot++)
        CU_ASSERT(totals[slot] > 8);
    CU_ASSERT_EQUAL(sum, 200);
    CU_ASSERT_FATAL(harness_open(&predicting, &harness, "train", true, NULL));
    CU_ASSERT(same_text(harness_predict(&predicting), harness_rows(&harness, SSPFW_TRAIN)));
    harness_stop(&predicting);
    harness_stop(&harness);
}

static void a_stored_schema_is_checked(void) {
    static const char *const changes[][3] = {{"\"format\":1", "\"format\":2", "needs a newer sspfw"},
                                             {"\"csv\"", "\"npz\"", "trained on the dataset `npz`"},
                                             {"\"slots\":3", "\"slots\":4", "do not match the model's"},
                                             {"\"fill\":2,", "\"fill\":3,", "no valid `slots`"},
                                             {"\"scale\":12", "\"scale\":-1", "no valid `mean`"},
                                             {"\"Oslo\"", "123456", "a list of words"},
                                             {"{", " ", "is damaged"},
                                             {"{", "{", ""}};
    struct harness harness = {0};
    sample_copy("csv/people.csv", "train");
    CU_ASSERT_FATAL(harness_create(&harness, "csv", "train: train", 1));
    for (size_t index = 0; index < sizeof changes / sizeof *changes; index++) {
        struct harness predicting = {0};
        size_t size = 0;
        char *schema = (char *)sample_read(&harness.arena, "csv/schema.json", &size),
             *place = strstr(schema, changes[index][0]);
        if (place)
            memcpy(place, changes[index][1], strlen(changes[index][0]));
        if (harness_open(&predicting, &harness, "train", true, schema))
            CU_ASSERT(same_text(harness_predict(&predicting), harness_rows(&harness, SSPFW_TRAIN)));
        CU_ASSERT((*changes[index][2] ? holds_text : same_text)(predicting.error.message, changes[index][2]));
        harness_stop(&predicting);
    }
    harness_stop(&harness);
}

CU_TestInfo unit_tests[] = {UNIT_TEST(columns_of_numbers_and_text),
                            UNIT_TEST(targets),
                            UNIT_TEST(dates_become_numbers),
                            UNIT_TEST(a_missing_number_may_end_in_a_zero_decimal),
                            UNIT_TEST(doubtful_columns_get_one_warning_of_each_kind),
                            UNIT_TEST(stratify_takes_a_share_of_each_class),
                            UNIT_TEST(first_weights_bring_their_schema),
                            UNIT_TEST(scaling_comes_from_training),
                            UNIT_TEST(prediction_matches_columns),
                            UNIT_TEST(held_out_rows_leave_no_trace),
                            UNIT_TEST(many_values_are_hashed),
                            UNIT_TEST(a_stored_schema_is_checked),
                            CU_TEST_INFO_NULL};
