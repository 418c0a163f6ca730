/* The dataset `csv`: the many ways in which one table is saved, and files that must be refused. */
#include "tests/unit/datasets/example.h"

#include <iconv.h>
#include <string.h>

#define RAW "train: train, standardize: false"
#define PLAIN "größe,price,city,label\n1.5,1234.5,Zürich,yes\n-2,20,New York,no\n0.25,3000000,Zürich,no\n"
#define ROWS "1.5 1234.5 0 1 > 1; -2 20 1 0 > 0; 0.25 3e+06 0 1 > 0"
#define BODY "1.5,1234.5,Zürich,yes\n-2,20,New York,no\n0.25,3000000,Zürich,no\n"
#define HEADER "größe,price,city,label\n"

static const char *const forms[] = {
    PLAIN,
    "\xef\xbb\xbf" PLAIN,
    "größe,price,city,label\r\n1.5,1234.5,Zürich,yes\r-2,20,New York,no\r\r\n0.25,3000000,Zürich,no",
    "größe;price;city;label\n1,5;1.234,5;Zürich;yes\n-2;20;New York;no\n0,25;3.000.000;Zürich;no\n",
    "größe;price;city;label\n1,5;1\u202f234,50 €;Zürich;yes\n\u22122;20 €;New York;no\n25 %;3 000 000 "
    "€;Zürich;no\n",
    "größe\tprice\tcity\tlabel\n1.5\t1'234.5\tZürich\tyes\n2-\t20\tNew York\tno\n.25\t3E+06\tZürich\tno\n",
    "größe|price|city|label\n+1.5|$1,234.50|Zürich|yes\n(2)|$20|New York|no\n2.5e-1|$30,00,000|Zürich|no\n",
    "# größe price city label\n 1.5  1234.5 Zürich yes\n-2\t20 \"New York\" no \n0.25 3000000 Zürich no\n",
    "\"größe\",\"price\",\"city\",\"label\"\n\"1,5\",\"1234,5\",\"Zürich\",\"yes\"\n\"-2\",=\"20\", \"New "
    "York\" ,\"no\"\n\"0,25\",\"3000000\",\"Zürich\",\"no\"\n",
    " GRÖßE , Price ,CITY, Label\n1.5 , 1234.5 ,\u00a0Zürich, yes\n-2, 20, New York , "
    "no\n0.25,3000000,Zürich,no\n",
    "größe,price,city,label,\n1.5,1234.5,Zürich,yes,\n-2,20,New York,no,\n0.25,3000000,Zürich,no,\n",
    HEADER "1.5,1234.5,Zürich,yes,\n-2,20,New York,no,\n0.25,3000000,Zürich,no,\n",
    "größe,price,city,label\n1.5,1234.5,Zürich,yes\n\n,,,\n" HEADER
    "-2,20,New York,no\n# checked\n0.25,3000000,Zürich,no\n",
    "sep=;\r\ngröße;price;city;label\r\n1.5;1234.5;Zürich;yes\r\n-2;20;New "
    "York;no\r\n0.25;3000000;Zürich;no\r\n",
    "gr\xf6\xdf"
    "e,price,city,label\n1.5,1234.5,Z\xfcrich,yes\n-2,20,New York,no\n0.25,3000000,Zürich,no\n",
    "\n\nSales, by city\n\n" PLAIN "\n  \n\x1a",
    "Report,,,\nRows:,3,,\n,,,\n" PLAIN "Source: a survey\n",
    HEADER "[m],(EUR),-,\n" BODY,
    BODY,
    "A title\n" BODY,
};

static void every_form_reads_the_same(void) {
    for (size_t index = 0; index < sizeof forms / sizeof *forms; index++) {
        example_check("csv", RAW, &(struct example){forms[index], .rows = ROWS, .classes = "no|yes"});
        example_check("csv", RAW, &(struct example){PLAIN, .test = forms[index], .rows = ROWS});
        example_check("csv", RAW,
                      &(struct example){forms[index], .input = PLAIN, .targets = true, .rows = ROWS});
    }
}

static void check_encoded(const char *encoding, const char *text) {
    char bytes[1024], *input = (char *)text, *into = bytes;
    size_t left = strlen(text), room = sizeof bytes;
    iconv_t converter = iconv_open(encoding, "UTF-8");
    CU_ASSERT_EQUAL(iconv(converter, &input, &left, &into, &room), 0);
    iconv_close(converter);
    scratch_write("train", bytes, sizeof bytes - room);
    example_check("csv", RAW, &(struct example){.input = PLAIN, .targets = true, .rows = ROWS});
    scratch_gzip("train", bytes, sizeof bytes - room);
    example_check("csv", RAW, &(struct example){.rows = ROWS, .log = encoding});
}

static void encodings_and_gzip(void) {
    check_encoded("UTF-16LE", "\ufeff" PLAIN);
    check_encoded("UTF-16BE", "\ufeff" PLAIN);
    check_encoded("UTF-16LE", PLAIN);
    check_encoded("UTF-32LE", "\ufeff" PLAIN);
    check_encoded("Windows-1252", PLAIN);
    example_check(
        "csv", RAW,
        &(struct example){"x,y\n1,\xe4\xe0\n2,\xed\xe5\xf2\n", "encoding: CP1251", .classes = "да|нет"});
    scratch_write("train", "\xff\xfex\0,\0y\0\n\0001", 11);
    example_check("csv", RAW,
                  &(struct example){.error = "train:2: this line is cut short or is not UTF-16LE"});
    scratch_write("train", "x,y\n1,2\n3,\0004\n", 13);
    example_check("csv", RAW, &(struct example){.error = "train:3: there is a zero byte"});
}

static void a_stated_encoding_applies_to_every_line(void) {
    static const struct example examples[] = {
        /* In GBK the second label is also valid UTF-8. */
        {"a,y\n1,\xc4\xd0\n2,\xc5\xae\n", "encoding: GBK", .classes = "女|男"},
        {"a,y\n1,\xc4\xd0\n2,\xc5\xae\n", "encoding: GBK", .input = "a,y\n3,\xc5\xae\n", .targets = true,
         .rows = "3 > 0"},
        {"a,y\n1,\xc4\xd0\n2,\xc5\xae\n", "encoding: GBK", .revision = 1, .classes = "Ů|男"},
        {"a,y\n1,\x1b$BCK\x1b(B\n2,b\n", "encoding: ISO-2022-JP", .classes = "b|男"},
        {"a,y\n1,\xc3\xa9\n2,b\n", "encoding: CP1252", .classes = "b|Ã©"},
        {"\ufeffa,y\n1,男\n2,女\n", "encoding: GBK", .classes = "女|男"},
        {"a,y\n1,b\n2,\xff\n3,b\n", "encoding: UTF-8",
         .error = "train:3: this line is cut short or is not UTF-8"},
        {"a,y\n1,b\n2,c\n", "encoding: Klingon", .error = "cannot read the encoding `Klingon`"},
    };
    CHECK_EXAMPLES("csv", RAW, examples);
}

static void quotes(void) {
    static const struct example examples[] = {
        {"x,y\n1,\"a,b\"\n2,\"say \"\"hi\"\"\"\n3,\"two\r\nlines\"\n4,5\" nail\n5,\"Big\" Joe\n",
         .classes = "\"Big\" Joe|5\" nail|a,b|say \"hi\"|two\nlines"},
        {"x,y\n1,\"a\nb\"\noops,c\n2,c\n", .error = "train:4: column `x`: `oops` is not a number"},
        {"n,note,y\n0,plain,0\n1,\"a \\\"big\\\", red box\",1\n",
         .error = "train:3: this row has 4 cells, but the header has 3; a backslash"},
        {"n,note,y\n0,\"\\\"a\\\", b\",0\n1,\"\\\"c\\\", d\",1\n", .error = "a backslash does not escape"},
        {"n,note,y\n0,plain,0\n1,a\\, b,1\n2,plain,1\n", .error = "a backslash does not escape"},
        {"x,y\n1,a\n2,\"5\\\"\"\n", .error = "is never closed; a backslash"},
        {"x,y\n1,\"C:\\\"\n2,b\n", .classes = "C:\\|b"},
        {"x,y\n1,a\n2,\"b\n3,c\n", .error = "train:3: a quote opens in this row and is never closed"},
        {"x,y\n1,\"a\n2,b\n3,\"c\"\n", .error = "train:2: a quote opens in this row and is not closed"},
        {"1,\"a\n2,\"b\"\n3,c\n4,d\n5,c\n", .error = "train:1: a quote opens"},
    };
    CHECK_EXAMPLES("csv", RAW, examples);
}

static void headers(void) {
    static const struct example examples[] = {
        {"1,2,3\n4,5,6.5\n", .rows = "1 2 > 3; 4 5 > 6.5", .log = "there is no header"},
        {"1,,,\n4,5,6,0.5\n1,5,6,1.5\n", .log = "skipped 1 row with no target"},
        {"0,1,price\n4,5,6.5\n7,8,9\n", .rows = "4 5 > 6.5; 7 8 > 9"},
        {"0,1,2\n4,5,6.5\n7,8,9\n", .error = "train:1: cannot tell whether this row"},
        {"0,1,2\n4,5,6.5\n7,8,9\n", "header: true, target: 0, task: regression",
         .rows = "5 6.5 > 4; 8 9 > 7"},
        {"0,1,2\n4,5,6.5\n", "header: false, target: 2, task: regression", .rows = "0 2 > 1; 4 6.5 > 5"},
        {"2019,2020,kind\n1,2,a\n3,4,b\n", .error = "set `header: true` or `header: false`"},
        {"2019,2020,kind\n1,2,a\n3,4,b\n", "target: kind", .rows = "1 2 > 0; 3 4 > 1"},
        {"1,x,3\n4,5,6.5\n7,8,9\n", .error = "set `header: true` or `header: false`"},
        {"colour,ripe\nred,yes\ngreen,no\n", .rows = "0 1 > 1; 1 0 > 0"},
        {"red,yes\ngreen,no\nred,yes\n", .rows = "0 1 > 1; 1 0 > 0; 0 1 > 1"},
        {"1,n\n2,y\n3,y\n4,n\n", "target: y", .error = "has no column `y`; it has no header"},
        {"Made,today\nx,y\n1,2.5\n", "skip: 1", .rows = "1 > 2.5"},
        {",x,y\n0,5,1.5\n1,6,2.5\n", .rows = "5 > 1.5; 6 > 2.5", .log = "taken for row labels"},
        {"x,y\nr1,5,1.5\nr2,6,2.5\nr1,7,3\n",
         .error = "train:1: this row has 2 cells, but those below have 3"},
    };
    CHECK_EXAMPLES("csv", RAW, examples);
}

static void decimal_marks(void) {
    static const struct example examples[] = {
        {"x;y\n1,234;a\n7;b\n", .error = "train:2: column `x`: `1,234` may be 1234 or 1.234"},
        {"x;y\n1.234;a\n7;b\n", .error = "set `decimal`"},
        {"x;y\n1,234;a\n7;b\n", "decimal: ','", .rows = "1.234 > 0; 7 > 1"},
        {"x;y\n1,234;a\n7;b\n", "decimal: '.'", .rows = "1234 > 0; 7 > 1"},
        {"x;y\n1,234;a\n0,125;b\n", .rows = "1.234 > 0; 0.125 > 1"},
        {"x;z;y\n1.234;0,5;a\n7;1;b\n", .rows = "1234 0.5 > 0; 7 1 > 1", .log = "for a thousands separator"},
        {"x,y\n1.234,a\n7,b\n", .rows = "1.234 > 0; 7 > 1"},
        {"x,y\n\"1,234\",a\n7,b\n", .rows = "1234 > 0; 7 > 1", .log = "(`decimal` settles it)"},
        {"x;y\n1.5;a\n2.5;a\n3,5;b\n",
         .error = "train:4: column `x`: `3,5` is not a number if the decimal mark"},
        {"1,5;2,5\n3,5;4\n", .rows = "1.5 > 2.5; 3.5 > 4"},
        {"x;y\n1,5;a\n7;b\n", .input = "x;y\n1,234;a\n", .rows = "1.234 > nan"},
        {"x;y\n1,5;a\n7;b\n", .input = "x,y\n1.234,a\n", .rows = "1.234 > nan"},
        {"1,5;a\n7;b\n", .input = "2,5\n3,5\n", .rows = "2.5 > nan; 3.5 > nan"},
        {"x,y\n1.5,a\n7,b\n", .input = "x;y\n1,234;a\n", .error = "input:2: column `x`: `1,234` may be"},
    };
    CHECK_EXAMPLES("csv", RAW, examples);
}

static void rows_that_do_not_fit(void) {
    static const struct example examples[] = {
        {"a,b,y\n1,2,3\n4,5\n6,7,8\n", .error = "train:3: this row has 2 cells, but the header has 3"},
        {"a,b,y\n1,2,3\n4,5,6,7\n6,7,8\n", "ragged: true", .error = "train:3: this row has 4 cells"},
        {"y,a,b\n0.5,2,3\n4,5\n6,7\n", "ragged: true, target: 1", .rows = "2 3 > 0.5; 5 3 > 4; 7 3 > 6"},
        {"a,b,y\n1,2,3\nsome words\n6,7,8\n", .error = "train:3: this row has 1 cell"},
        {"2,3\n1,2,3\n4,5,6\n", .error = "if it is a title, set `skip`"},
        {"a,b,y\n1,2,3\n4,5,6\n7", .error = "train:4: this row has 1 cell"},
        {"k,x,y\na,1,0.5\na,2,1\nTotal,3,1.5\n", .rows = "1 1 > 0.5; 1 2 > 1",
         .log = "train:4: skipped the last"},
        {"", .error = "the file is empty"},
        {"a,y\n", .error = "no rows below the header"},
        {"y\n1\n2\n", .error = "only one column"},
        {"a:y\n1:0.5\n", "delimiter: ':'", .rows = "1 > 0.5"},
        {"a,y\n1,2\n", "delimiter: comma", .error = "`delimiter` is `tab`, `space`, or one"},
        {"PK\3\4 and so on", .error = "a zip archive or a workbook"},
        {"x,y\n1,\x81\n", .error = "train:2: this line is neither UTF-8 nor Windows-1252"},
    };
    CHECK_EXAMPLES("csv", RAW, examples);
}

static void too_many_columns_are_named_as_the_cause(void) {
    enum {
        COLUMNS = 1000001
    };
    struct arena arena = {0};
    char *text = arena_alloc(&arena, 4 * COLUMNS + 1, 1), *end = text;
    for (size_t cell = 1; cell <= 2 * (size_t)COLUMNS; cell++)
        end = stpcpy(end, cell % COLUMNS ? "1," : "0\n");
    example_check("csv", RAW,
                  &(struct example){text, .error = "train:1: this row has more than 1,000,000 columns"});
    arena_free(&arena);
}

/* Rows run past the sample and across the reader's blocks, and a CR LF or a character is cut somewhere. */
static void a_long_file_in_utf16(void) {
    enum {
        COUNT = 9000
    };
    struct harness harness = {0};
    static const uint16_t row[] = u"7,\"é\r\n\U0001F600\"\r\n8,b\r\n", last[] = u"4O,b";
    const size_t row_bytes = sizeof row - 2;
    char *bytes = arena_alloc(&harness.arena, COUNT * row_bytes + sizeof last, 1);
    for (size_t index = 0; index < COUNT; index++)
        memcpy(bytes + index * row_bytes, row, row_bytes);
    memcpy(bytes + COUNT * row_bytes, last, sizeof last);
    scratch_write("train", bytes, COUNT * row_bytes);
    example_check("csv", RAW, &(struct example){.classes = "b|é\n\U0001F600", .log = "18000 training rows"});
    scratch_write("train", bytes, COUNT * row_bytes + sizeof last - 2);
    example_check("csv", RAW, &(struct example){.error = "train:27001: column 1: `4O` is not a number"});
    harness_stop(&harness);
}

CU_TestInfo unit_tests[] = {UNIT_TEST(every_form_reads_the_same),
                            UNIT_TEST(encodings_and_gzip),
                            UNIT_TEST(a_stated_encoding_applies_to_every_line),
                            UNIT_TEST(quotes),
                            UNIT_TEST(too_many_columns_are_named_as_the_cause),
                            UNIT_TEST(headers),
                            UNIT_TEST(decimal_marks),
                            UNIT_TEST(rows_that_do_not_fit),
                            UNIT_TEST(a_long_file_in_utf16),
                            CU_TEST_INFO_NULL};
