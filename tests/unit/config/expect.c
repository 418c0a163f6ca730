/* Assertions that show the text on which they failed. */
#include "tests/unit/config/suite.h"

#include <string.h>

const sspfw_value *checked(struct arena *arena, const char *text, const char *assignment,
                           struct error *error) {
    const sspfw_value *root = config_parse(arena, text, "c.yaml", error);
    if (root && assignment)
        root = config_assign(arena, root, assignment, error);
    return root ? config_check(arena, root, rich_table, &rich_plugins, error) : NULL;
}

static void expect(bool holds, const char *found, const char *wanted) {
    if (!holds)
        fprintf(stderr, " found: %s\nwanted: %s\n", found, wanted);
    CU_ASSERT(holds);
}

void expect_text(const char *found, const char *wanted) {
    expect(strcmp(found, wanted) == 0, found, wanted);
}

void expect_assigned(const char *text, const char *assignment, const char *key, const char *wanted) {
    struct arena arena = {0};
    struct error error = {0};
    const sspfw_value *value = config_find(checked(&arena, text, assignment, &error), key);
    expect_text(value ? config_inline(&arena, value) : error.message, wanted);
    arena_free(&arena);
}

void expect_value(const char *text, const char *key, const char *wanted) {
    expect_assigned(text, NULL, key, wanted);
}

void expect_failure(const struct error *error, const char *fragment) {
    expect(error->status == STATUS_BAD_INPUT && strstr(error->message, fragment), error->message, fragment);
}

void expect_refused_assignment(const char *text, const char *assignment, const char *fragment) {
    struct arena arena = {0};
    struct error error = {0};
    CU_ASSERT_PTR_NULL(checked(&arena, text, assignment, &error));
    expect_failure(&error, fragment);
    arena_free(&arena);
}

void expect_refused(const char *text, const char *fragment) {
    expect_refused_assignment(text, NULL, fragment);
}
