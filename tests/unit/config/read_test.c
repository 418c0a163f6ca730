/* Reading YAML: scalars, anchors, encodings and limits. */
#include "tests/unit/config/suite.h"

#include "core/base/files.h"

#include <stdlib.h>
#include <string.h>

void scalars_resolve(void) {
    expect_value("scale: 1e-3", "scale", "0.001");
    expect_value("scale: -.5", "scale", "-0.5");
    expect_value("scale: 2", "scale", "2.0");
    expect_value("hidden: [1e3, 1_000, +7, 010, 0x1f, 0o17, 2.0]", "hidden",
                 "[1000, 1000, 7, 10, 31, 15, 2]");
    expect_value("seed: 9223372036854775807", "seed", "9223372036854775807");
    expect_value("flag: True", "flag", "true");
    expect_value("flag: yes", "flag", "true");
    expect_value("flag: OFF", "flag", "false");
    expect_value("name: 1.10", "name", "\"1.10\"");
    expect_value("name: no", "name", "\"no\"");
    expect_value("any: {NULL: 1, Null: 2}", "any", "{\"NULL\": 1, \"Null\": 2}");
    expect_value("name: 'null'", "name", "\"null\"");
    expect_value("name: >\n  two\n  lines\n", "name", "\"two lines\\n\"");
    expect_value("any: [~, 1_, 1e, 0x1p3, !!str 5, !!float 5]", "any",
                 "[null, \"1_\", \"1e\", \"0x1p3\", \"5\", 5]");
}

void anchors_and_merges(void) {
    expect_value("seed: &n 5\nhidden: [*n, *n]", "hidden", "[5, 5]");
    expect_value("x-base: &b {batch_size: 8, shuffle: no}\ntrain: {batch_size: 9, <<: *b}", "train",
                 "{batch_size: 9, shuffle: false}");
    expect_value(".a: &a {p: 1}\n.b: &b {p: 2, q: 3}\nany: {<<: [*a, *b], r: 4}", "any",
                 "{r: 4, p: 1, q: 3}");
    expect_value(".all: &all {seed: 3}\n<<: *all", "seed", "3");
    expect_value("any: [&a 1, *a, &a 2, *a]", "any", "[1, 1, 2, 2]");
    expect_value("any: {'<<': 1}", "any", "{\"<<\": 1}");
    expect_refused("seed: *n", "c.yaml:1:7: the alias `*n` has no anchor");
    expect_refused("any: &a [1, *a]", "c.yaml:1:13: the alias `*a` is inside its own anchor");
    expect_refused("any: &a {<<: *a}", "inside its own anchor");
    expect_refused("train:\n  <<: 5", "c.yaml:2:3: `<<` merges a section");
    expect_refused("train: {x-note: 1}", "`train` has no option `x-note`");
}

void bad_yaml_is_located(void) {
    expect_refused("seed: 1\nname: a\nseed: 2", "c.yaml:3:1: duplicate key `seed`: it is also on line 1");
    expect_refused("train: {shuffle: no, \"shuffle\": no}", "c.yaml:1:22: duplicate key `shuffle`");
    expect_refused("train:\n\tshuffle: no", "c.yaml:2:1: this line is indented with a tab");
    expect_refused("train:\n  shuffle: no\n\tbatch_size: 1", "c.yaml:3:1: this line is indented with a tab");
    expect_refused("seed: 1\nname:\u00a0a\nflag: no", "a no-break space");
    expect_refused("train:\n\u00a0\u00a0shuffle: no", "a no-break space");
    expect_refused("```yaml\nseed: 1\n```", "c.yaml:1:1: this line is Markdown's");
    expect_refused("hidden: [1, 2\nseed: 3", "flow sequence that starts on line 1");
    expect_refused("seed: 1\n---\nseed: 2", "c.yaml:2:1: a second YAML document");
    expect_value("---\nseed: 1\n---\n", "seed", "1");
    expect_refused("name: \"a\\0b\"", "c.yaml:1:7: text cannot hold a NUL");
    expect_refused("seed: 1\nname: a\001", "c.yaml:2:8: this is not valid YAML");
    expect_refused("name: !env HOME", "c.yaml:1:7: the tag `!env`");
    expect_refused("any: !!python/object {}", "the tag `!!python/object`");
    expect_refused("seed: !!int five", "the tag `!!int`");
    expect_refused("[a]: 1", "a key must be a name");
}

static void expect_file(const char *bytes, size_t size, const char *wanted) {
    struct arena arena = {0};
    struct error error = {0};
    const sspfw_value *root = read_bytes(&arena, bytes, size, &error);
    if (root)
        expect_text(config_inline(&arena, root), wanted);
    else
        expect_failure(&error, wanted);
    arena_free(&arena);
}

#define EXPECT_FILE(bytes, wanted) expect_file(bytes, sizeof(bytes) - 1, wanted)

void encodings(void) {
    EXPECT_FILE("\357\273\277k: é\r\nm: 1\r\n", "{k: \"é\", m: 1}");
    EXPECT_FILE("k: 1\rm: 2\r\032", "{k: 1, m: 2}");
    EXPECT_FILE("\377\376k\0:\0 \0\351\0", "{k: \"é\"}");
    EXPECT_FILE("\376\377\0k\0:\0 \0\351", "{k: \"é\"}");
    EXPECT_FILE("k\0:\0 \0\351\0", "{k: \"é\"}");
    EXPECT_FILE("\377\376\0\0k\0\0\0:\0\0\0", "{k: null}");
    EXPECT_FILE("k: \351\200", "{k: \"é€\"}");
    EXPECT_FILE("k: 1\n\t\n\t# note\nm: 2", "{k: 1, m: 2}");
    EXPECT_FILE("k: 1\nm: \0 2", ":2:4: there is a NUL here");
    EXPECT_FILE("\357\273\277k: 1\nm: \351", ":2:4: the bytes here are no character");
    EXPECT_FILE("", "the file is empty");
    EXPECT_FILE("# only this\n", "the file is empty");
    EXPECT_FILE("a,b\n1,2\n", ":1:1: this is not a config");
}

/* `start`, then `line` for each number below `count`. It is given that number, and then the one before twice.
 */
static char *repeated(struct arena *arena, const char *start, const char *line, int count) {
    char *text = arena_alloc(arena, strlen(start) + (strlen(line) + 24) * (size_t)count + 1, 1);
    char *end = stpcpy(text, start);
    for (int i = 0; i < count; i++)
        end += sprintf(end, line, i, i - 1, i - 1);
    return text;
}

static const char *nested(struct arena *arena, int depth) {
    return repeated(arena, repeated(arena, "", "[", depth), "]", depth);
}

void depth_is_limited(void) {
    struct arena arena = {0};
    expect_value(arena_printf(&arena, "any: %s", nested(&arena, 63)), "any", nested(&arena, 63));
    expect_refused(arena_printf(&arena, "any: %s", nested(&arena, 64)), "c.yaml:1:69: this is nested deeper");
    expect_refused(repeated(&arena, "", "[", 1000000), "nested deeper than the limit of 64");
    expect_refused(repeated(&arena, "", "- ", 500000), "nested deeper");
    expect_refused(repeated(&arena, ".first: &a-1 1\n", ".%1$d: &a%1$d [*a%2$d]\n", 64),
                   "c.yaml:65:12: this is nested");
    expect_refused_assignment("", repeated(&arena, repeated(&arena, "", "any.", 64), "a=1", 1),
                              "nested deeper");
    arena_free(&arena);
}

void expansion_is_limited(void) {
    static const char reason[] = "with its aliases written out";
    struct arena arena = {0};
    expect_refused(repeated(&arena, ".first: &a-1 1\n", ".%1$d: &a%1$d [*a%2$d, *a%3$d]\n", 40), reason);
    expect_refused(repeated(&arena, ".first: &a-1 {}\n", ".%1$d: &a%1$d {k%1$d: 1, <<: *a%2$d}\n", 9000),
                   reason);
    const char *long_text = repeated(&arena, repeated(&arena, ".text: &t ", "a", 100000), "\nany:\n", 1);
    expect_refused(repeated(&arena, long_text, "- *t\n", 1000), reason);
    expect_refused(repeated(&arena, "", "%%TAG !%d! x\n", 50000), "%TAG lines");
    arena_free(&arena);
}

void large_files(void) {
    struct arena arena = {0};
    struct error error = {0};
    const char *text = repeated(&arena, "", "k%1$d: &a%1$d\n", 60000);
    const sspfw_value *root = read_bytes(&arena, text, strlen(text), &error);
    CU_ASSERT(root && root->count == 60000);
    text = repeated(&arena, "seed: 1\n", "#", (1 << 20) - 8);
    CU_ASSERT_PTR_NOT_NULL(read_bytes(&arena, text, 1 << 20, &error));
    CU_ASSERT_PTR_NULL(read_bytes(&arena, text, (1 << 20) + 1, &error));
    expect_failure(&error, "larger than the limit");
    arena_free(&arena);
}

void paths_start_from_their_source(void) {
    static const char text[] = "file: data/x.csv\nmodel: ./mine.so";
    struct arena arena = {0};
    struct error error = {0};
    const sspfw_value *root = read_bytes(&arena, text, sizeof text - 1, &error);
    const sspfw_value *plain = config_check(&arena, root, rich_table, &rich_plugins, &error);
    expect_text(config_find(plain, "file")->text, "/proc/self/fd/data/x.csv");
    expect_text(config_find(plain, "model")->text, "/proc/self/fd/mine.so");
    root = config_check(&arena, config_assign(&arena, root, "file=y", &error), rich_table, &rich_plugins,
                        &error);
    expect_text(config_find(root, "file")->text, path_absolute(&arena, NULL, "y"));
    arena_free(&arena);

    setenv("HOME", "/home/someone", 1);
    expect_value("file: ~/x", "file", "/home/someone/x");
    unsetenv("HOME");
    expect_refused("file: ~/x", "c.yaml:1:7: HOME is not set");
    expect_refused("file: ''", "`file` must be a path, not empty");
}
