/* Writing configs and describing tables. */
#include "tests/unit/config/suite.h"

#include <stdlib.h>
#include <string.h>

void numbers_are_written_short(void) {
    expect_value("any: [0.10, 1e5, 1e-4, 1e-5, 1.25e-8, 1e16, -0., 123456.789]", "any",
                 "[0.1, 100000.0, 0.0001, 1.0e-05, 1.25e-08, 1.0e+16, -0.0, 123456.789]");
    expect_value("any: [0.30000000000000004, 5e-324, 1.7976931348623157e308]", "any",
                 "[0.30000000000000004, 5.0e-324, 1.7976931348623157e+308]");
}

void text_is_quoted_where_needed(void) {
    expect_value(
        "any: [a-b_c, '/x/y.z', 'on', on, 'y', '', 2024-01-02, '1:30', 'a, b', '#', '*', ' a']", "any",
        "[a-b_c, /x/y.z, \"on\", on, \"y\", \"\", \"2024-01-02\", \"1:30\", \"a, b\", \"#\", \"*\", \" a\"]");
    expect_value("name: \"\\\"\\\\\\t\\e\\N\\L\\ufeff日\\U0001F600\"", "name",
                 "\"\\\"\\\\\\t\\x1b\\u0085\\u2028\\ufeff日😀\"");
}

void bytes_that_are_not_utf8_read_back(void) {
    expect_assigned("", "name=caf\xe9", "name", "!!binary \"Y2Fm6Q==\"");
    expect_value("name: !!binary |\n  Y2Fm\n  w6k=\n", "name", "\"café\"");
    expect_refused("name: !!binary a", "c.yaml:1:7: the text after `!!binary` is not base64");
    expect_refused("name: !!binary YQBi", "NUL");
    static const char *const texts[] = {"\xff", "a\xc3", "\xed\xa0\x80", "\xc0\xaf", "é\xe9\t\""};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        struct arena arena = {0};
        struct error error = {0};
        const char *text =
            written(&arena, checked(&arena, "", arena_printf(&arena, "name=%s", texts[i]), &error));
        const sspfw_value *name = config_find(read_bytes(&arena, text, strlen(text), &error), "name");
        expect_text(name ? name->text : error.message, texts[i]);
        arena_free(&arena);
    }
}

void blocks_and_flow(void) {
    static const char text[] = "name: a\n"
                               "unset: null\n"
                               "empty: {}\n"
                               "model:\n"
                               "  hidden: [256, 128]\n"
                               "  short: [{type: relu}]\n"
                               "  layers:\n"
                               "    - {type: conv2d, out: 32, kernel: 3}\n"
                               "    - {type: conv2d, out: 64, kernel: 3, stride: [1, 2]}\n";
    struct arena arena = {0};
    struct error error = {0};
    expect_text(written(&arena, config_parse(&arena, text, "c.yaml", &error)), text);
    const char *long_keys = arena_printf(&arena, "any:\n  ? k%02000d\n  : [{? k%02000d : 1}]\n", 0, 1);
    CU_ASSERT_PTR_NOT_NULL(checked(&arena, long_keys, NULL, &error));
    LLVMFuzzerTestOneInput((const uint8_t *)long_keys, strlen(long_keys));
    arena_free(&arena);
}

void tables_are_described(void) {
    static const char *const wanted[] = {
        "  activation            one of relu, tanh, sigmoid; default relu\n",
        "  points                a list of pairs, each part a number\n",
        "    batch_size          rows a step\n",
        "(a whole number from 1 to 1000000; default 32)\n",
        "    type: cosine        half a wave\n",
        "(a whole number; required)\n",
        "  no options\n",
    };
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    config_describe(stream, rich_table);
    config_describe(stream, NULL);
    fclose(stream);
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
        expect_text(strstr(text, wanted[i]) ? wanted[i] : text, wanted[i]);
    free(text);
}

static size_t random_below(unsigned short state[3], size_t limit) {
    return (size_t)nrand48(state) % limit;
}

/* The fuzz entry aborts on a finding. */
void mutated_configs_round_trip(void) {
    static const char seed[] = "#phases.0.warmup=3\n"
                               "x-base: &b {batch_size: 1e3, shuffle: off}\n"
                               "train: {<<: [*b]}\n"
                               "name: \"caf\\xe9 \\\" 007\"\n"
                               "file: ../data/x.csv\n"
                               "points: [[1, 2.5e-7], [-3, 4]]\n"
                               "phases:\n  - cosine\n  - {type: step, every: 0x10}\n"
                               "any:\n  a.b: [yes, 'no', ~, 1_000, *b]\n  text: |\n    two é\n    lines\n";
    static const char marks[] = "[]{}:,&*!|>'\"%@#-?<=~\\ \n\t.019e";
    unsigned short state[3] = {1, 2, 3};
    int accepted = 0;
    for (int round = 0; round < 2000; round++) {
        char text[sizeof seed];
        memcpy(text, seed, sizeof seed);
        for (size_t edits = 1 + random_below(state, 3); edits > 0; edits--) {
            char *target = &text[random_below(state, sizeof seed - 1)];
            *target = marks[random_below(state, sizeof marks - 1)];
            if (random_below(state, 8) == 0)
                *target = (char)random_below(state, 256);
        }
        LLVMFuzzerTestOneInput((const uint8_t *)text, sizeof seed - 1);
        struct arena arena = {0};
        struct error error = {0};
        accepted += checked(&arena, text, NULL, &error) != NULL;
        arena_free(&arena);
    }
    CU_ASSERT(accepted > 100 && accepted < 1900);
}
