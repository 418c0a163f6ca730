/* The parts of reports and sweeps that need no run: axes, text, tables, sampling and intervals. */
#include "core/base/files.h"
#include "core/report/axis.h"
#include "core/report/curves.h"
#include "core/report/table.h"
#include "core/report/text.h"
#include "core/sweep/ranking.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool ticks_are(double least, double most, unsigned flags, const char *expected) {
    struct extent extent = {0};
    extent_add(&extent, least);
    extent_add(&extent, most);
    const struct axis axis = axis_fit("", extent, flags);
    struct arena arena = {0};
    const char *found = "";
    for (size_t i = 0; i < axis.tick_count; i++)
        found = arena_printf(&arena, "%s%s%s", found, i ? " " : "", axis.ticks[i].label);
    const bool same = strcmp(found, expected) == 0;
    if (!same)
        printf("found the ticks %s\n", found);
    arena_free(&arena);
    return same;
}

static void ticks_are_round_numbers(void) {
    CU_ASSERT(ticks_are(0.31, 2.3, 0, "0 0.5 1 1.5 2 2.5"));
    CU_ASSERT(ticks_are(-0.3, 0.3, 0, "-0.3 -0.2 -0.1 0 0.1 0.2 0.3"));
    CU_ASSERT(ticks_are(5, 75000, AXIS_FROM_ZERO | AXIS_TIGHT, "0 20k 40k 60k"));
    CU_ASSERT(ticks_are(0, 2, AXIS_INTEGER, "0 1 2"));
    CU_ASSERT(ticks_are(0.62, 0.88, AXIS_PERCENT, "60% 65% 70% 75% 80% 85% 90%"));
    CU_ASSERT(ticks_are(0, 4e-5, 0, "0 1e-5 2e-5 3e-5 4e-5"));
}

static void a_wide_range_is_logarithmic(void) {
    CU_ASSERT(ticks_are(0.1, 10, AXIS_MAY_BE_LOG, "0.1 0.2 0.5 1 2 5 10"));
    CU_ASSERT(ticks_are(1e-4, 10, AXIS_MAY_BE_LOG, "1e-4 0.001 0.01 0.1 1 10"));
    CU_ASSERT(ticks_are(1, 1e30, AXIS_MAY_BE_LOG, "1 100k 1e10 1e15 1e20 1e25 1e30"));
    CU_ASSERT(ticks_are(1, 5, AXIS_MAY_BE_LOG, "1 2 3 4 5"));
    CU_ASSERT(ticks_are(-1, 500, AXIS_MAY_BE_LOG, "-100 0 100 200 300 400 500"));
}

static void every_range_has_ticks_and_holds_its_values(void) {
    static const double values[] = {0, 5e-324, 1e-200, 0.999999999, 1, 1.0002, 21, -1, 1e15, 1e299, -1e299};
    const size_t count = sizeof values / sizeof *values;
    for (size_t pair = 0; pair < count * count; pair++)
        for (unsigned flags = 0; flags <= (AXIS_MAY_BE_LOG | AXIS_FROM_ZERO); flags++) {
            struct extent range = {0};
            extent_add(&range, values[pair / count]);
            extent_add(&range, values[pair % count]);
            const struct axis axis = axis_fit("", range, flags);
            const double position = axis_position(&axis, values[pair % count]);
            CU_ASSERT(axis.low < axis.high && position > -1e-6 && position < 1 + 1e-6);
            CU_ASSERT(axis.tick_count >= 2 && strcmp(axis.ticks[0].label, axis.ticks[1].label) != 0);
        }
}

static bool markup_is(const char *text, size_t limit, const char *expected) {
    char found[256] = "";
    FILE *stream = fmemopen(found, sizeof found, "w");
    markup_text(stream, text, limit);
    fclose(stream);
    return strcmp(found, expected) == 0;
}

static void markup_is_escaped_and_always_valid(void) {
    CU_ASSERT(markup_is("<a b='c'>\"&", 100, "&lt;a b=&#39;c&#39;&gt;&#34;&amp;"));
    CU_ASSERT(markup_is("é世😀\n", 100, "é世😀\n"));
    CU_ASSERT(markup_is("\033x\xff", 100, "\ufffdx\ufffd"));
    CU_ASSERT(markup_is("\xc0\xbc", 100, "\ufffd\ufffd"));           /* an overlong `<` */
    CU_ASSERT(markup_is("\xed\xa0\x80", 100, "\ufffd\ufffd\ufffd")); /* a surrogate */
    CU_ASSERT(markup_is("\xe4\xb8", 100, "\ufffd\ufffd"));           /* cut short */
    CU_ASSERT(markup_is("a世界", 2, "a世…"));
}

static bool table_is(const struct table *table, void (*write_table)(FILE *, const struct table *),
                     const char *expected) {
    char found[512] = "";
    FILE *stream = fmemopen(found, sizeof found, "w");
    write_table(stream, table);
    fclose(stream);
    return strcmp(found, expected) == 0;
}

static void formulas_stay_text_in_csv(void) {
    static const char *const texts[] = {"=1+1", "-1+1", "-0.5", "-1.0e-05", "a,\"b\"", "a;=1"};
    struct arena arena = {0};
    struct table table = {.arena = &arena};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        table_text(&table, "=key", texts[i]);
        table_end_row(&table);
    }
    CU_ASSERT(table_is(&table, table_write_csv,
                       "\"'=key\"\n\"'=1+1\"\n\"'-1+1\"\n-0.5\n-1.0e-05\n\"a,\"\"b\"\"\"\n\"a;=1\"\n"));
    arena_free(&arena);
}

static void text_tables_align_and_drop_empty_columns(void) {
    struct arena arena = {0};
    struct table table = {.arena = &arena};
    for (int row = 0; row < 2; row++) {
        table_text(&table, "name", row ? "\033[2Jx" : "a");
        table_number(&table, "empty", NULL);
        table_number(&table, "n", row ? NULL : "1 ± 2");
        table_text(&table, "note", row ? "b" : NULL);
        table_end_row(&table);
    }
    CU_ASSERT(table_is(&table, table_write_text, "name       n  note\na      1 ± 2\n?[2Jx      -  b\n"));
    arena_free(&arena);
}

static void a_long_file_is_sampled_from_end_to_end(void) {
    enum {
        ROWS = 60000
    };
    struct arena arena = {0};
    struct error error = {0};
    char folder[] = "/tmp/sspfw-test-XXXXXX";
    CU_ASSERT_PTR_NOT_NULL_FATAL(mkdtemp(folder));
    const char *path = arena_printf(&arena, "%s/metrics.csv", folder);
    struct output_file file;
    CU_ASSERT_FATAL(output_open(&file, path, false, &error));
    fputs("time,steps,train_loss,rare\n", file.stream);
    for (int row = 0; row < ROWS; row++)
        fprintf(file.stream, "%d,%d,%d,%s\n", row, 2 * row, 3 * row, row % 6000 == 2999 ? "7" : "");
    CU_ASSERT(output_close(&file, &error));

    struct run_curves curves;
    CU_ASSERT(curves_read(&arena, folder, &(struct name_list){.names = {"rare"}, .count = 1}, 50, 100000,
                          &curves, &error));
    CU_ASSERT_EQUAL(curves.columns[CURVE_KINDS].count, ROWS / 6000);
    const struct curve loss = curves.columns[CURVE_TRAIN_LOSS];
    CU_ASSERT(curves.share_read > 0.05 && curves.share_read < 0.15);
    CU_ASSERT(loss.count > 20 && loss.count <= 50);
    for (size_t i = 0; i < loss.count; i++) {
        CU_ASSERT(loss.points[i].value == 3 * loss.points[i].x[X_TIME]);
        CU_ASSERT(i ? loss.points[i].x[X_TIME] > loss.points[i - 1].x[X_TIME]
                    : loss.points[i].x[X_TIME] == 0);
        CU_ASSERT(i + 1 < loss.count || loss.points[i].x[X_TIME] == ROWS - 1);
    }
    CU_ASSERT(unlink(path) == 0 && rmdir(folder) == 0);
    arena_free(&arena);
}

static void t_quantiles_match_scipy(void) {
    /* scipy.stats.t.ppf(0.975, degrees) */
    static const double expected[][2] = {{1, 12.7062047}, {2, 4.3026527},  {3, 3.1824463},  {4, 2.7764451},
                                         {9, 2.2621572},  {30, 2.0422725}, {999, 1.9623415}};
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++)
        CU_ASSERT_DOUBLE_EQUAL(student_95((size_t)expected[i][0]), expected[i][1], 1e-6);
}

static void tails_match_scipy(void) {
    /* t, degrees, and 2 * scipy.stats.t.sf(t, degrees) */
    static const double expected[][3] = {{0, 3, 1},
                                         {0.5, 1, 0.704832764699},
                                         {1e+06, 1, 6.36619772367e-07},
                                         {2, 2, 0.183503419072},
                                         {10000, 2, 9.99999985e-09},
                                         {-5.6, 4, 0.00499214317921},
                                         {3, 9, 0.0149563639104},
                                         {30, 9, 2.48370470416e-10},
                                         {12, 30, 5.5801854152e-13},
                                         {3.5, 999, 0.000485795164975},
                                         {10, 998, 1.67458899639e-22}};
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++)
        CU_ASSERT_DOUBLE_EQUAL(student_tail(expected[i][0], (size_t)expected[i][1]) / expected[i][2], 1,
                               1e-8);
    CU_ASSERT(interval_of((const double[]){2, 2, 2}, 3).p == 0 &&
              interval_of((const double[]){2, 2}, 2).p == 0);
    CU_ASSERT(isnan(interval_of((const double[]){0, 0}, 2).p));
}

static void intervals_leave_out_missing_values(void) {
    /* The standard deviation of 2, 4, 6 is 2, so the margin is 4.302653 * 2 / sqrt(3). */
    const double values[] = {NAN, 2, 4, INFINITY, 6};
    CU_ASSERT_DOUBLE_EQUAL(interval_of(values, 5).mean, 4, 1e-12);
    CU_ASSERT_DOUBLE_EQUAL(interval_of(values, 5).margin, 4.968275, 1e-6);
    CU_ASSERT(interval_of(values, 2).mean == 2 && isnan(interval_of(values, 2).margin));
    CU_ASSERT(isnan(interval_of(values, 1).mean));
}

CU_TestInfo unit_tests[] = {UNIT_TEST(ticks_are_round_numbers),
                            UNIT_TEST(a_wide_range_is_logarithmic),
                            UNIT_TEST(every_range_has_ticks_and_holds_its_values),
                            UNIT_TEST(markup_is_escaped_and_always_valid),
                            UNIT_TEST(formulas_stay_text_in_csv),
                            UNIT_TEST(text_tables_align_and_drop_empty_columns),
                            UNIT_TEST(a_long_file_is_sampled_from_end_to_end),
                            UNIT_TEST(t_quantiles_match_scipy),
                            UNIT_TEST(tails_match_scipy),
                            UNIT_TEST(intervals_leave_out_missing_values),
                            CU_TEST_INFO_NULL};
