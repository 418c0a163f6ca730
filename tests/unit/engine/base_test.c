/* Arenas, spelling and CSV text. */
#include "core/base/arena.h"
#include "core/base/csv.h"
#include "core/base/spelling.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

static bool all_are(const unsigned char *bytes, size_t size, size_t value) {
    return size == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static void arena_blocks_are_zeroed_aligned_and_apart(void) {
    static const size_t sizes[] = {1, 0, 63, 64, 65, 4000, 7, 70000, 3 << 20, 9};
    enum {
        COUNT = sizeof sizes / sizeof *sizes
    };
    struct arena arena = {0};
    for (int use = 0; use < 2; use++) {
        unsigned char *blocks[COUNT];
        for (size_t i = 0; i < COUNT; i++) {
            blocks[i] = arena_alloc(&arena, sizes[i], 1);
            CU_ASSERT((uintptr_t)blocks[i] % 64 == 0 && all_are(blocks[i], sizes[i], 0));
            memset(blocks[i], (int)i + 1, sizes[i]);
        }
        for (size_t i = 0; i < COUNT; i++)
            CU_ASSERT(all_are(blocks[i], sizes[i], i + 1));
        arena_free(&arena);
    }
}

static void arena_refuses_sizes_that_overflow(void) {
    struct arena arena = {0};
    CU_ASSERT_PTR_NULL(arena_try_alloc(&arena, (uint64_t)1 << 62, 4));
    CU_ASSERT_PTR_NULL(arena_try_alloc(&arena, UINT64_MAX, 1));
    CU_ASSERT_PTR_NULL(arena_try_alloc(&arena, (uint64_t)1 << 60, 1));
    CU_ASSERT_EQUAL(strlen(arena_printf(&arena, "%9000d", 1)), 9000);
    arena_free(&arena);
}

static void a_grown_array_keeps_its_items(void) {
    struct arena arena = {0};
    uint64_t *items = NULL, capacity = 0, total = 0;
    for (uint64_t i = 0; i < 100000; i++) {
        items = arena_grow(&arena, items, &capacity, i + 1, sizeof *items);
        items[i] = i;
    }
    for (uint64_t i = 0; i < 100000; i++)
        total += items[i] == i;
    CU_ASSERT(total == 100000 && capacity >= 100000 && capacity < 400000);
    arena_free(&arena);
}

static void likely_slips_are_close_and_other_words_are_not(void) {
    static const char *const names[] = {"staleness", "batch_size", "epochs", "lr", "steps"};
    static const char *const cases[][2] = {
        {"stalenes", "staleness"}, {"EPOCHS", "epochs"},    {"rl", "lr"},
        {"setps", "steps"},        {"batch", "batch_size"}, {"colour", ""}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct spelling search = {.word = cases[i][0]};
        CU_ASSERT_FALSE(spelling_is_close(&search));
        for (size_t j = 0; j < sizeof names / sizeof *names; j++)
            spelling_offer(&search, names[j]);
        CU_ASSERT_STRING_EQUAL(spelling_is_close(&search) ? search.nearest : "", cases[i][1]);
    }
}

static void csv_text_is_quoted_and_never_a_formula(void) {
    static const char *const cases[][2] = {
        {"plain text", "plain text"}, {"", "\"\""},          {"a,b", "\"a,b\""},
        {"a\"b", "\"a\"\"b\""},       {"a\nb", "\"a\nb\""},  {"a;=1", "\"a;=1\""},
        {"=A1", "\"'=A1\""},          {" =A1", "\"' =A1\""}, {"@x", "\"'@x\""},
        {"-1+1", "\"'-1+1\""},        {"-inf", "\"'-inf\""}, {"\t1", "\"'\t1\""},
        {"-1.5e3", "-1.5e3"},         {"+1", "+1"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char written[32] = "";
        FILE *stream = fmemopen(written, sizeof written, "w");
        csv_write_text(stream, cases[i][0]);
        fclose(stream);
        CU_ASSERT_STRING_EQUAL(written, cases[i][1]);
    }
}

CU_TestInfo unit_tests[] = {UNIT_TEST(arena_blocks_are_zeroed_aligned_and_apart),
                            UNIT_TEST(arena_refuses_sizes_that_overflow),
                            UNIT_TEST(a_grown_array_keeps_its_items),
                            UNIT_TEST(likely_slips_are_close_and_other_words_are_not),
                            UNIT_TEST(csv_text_is_quoted_and_never_a_formula),
                            CU_TEST_INFO_NULL};
