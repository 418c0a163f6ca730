/* Running an example and comparing its result with the expected one. */
#include "tests/unit/datasets/example.h"

#include <string.h>

static bool explain(bool passed, const char *found, const char *wanted) {
    if (!passed)
        printf("wanted: %s\nfound:  %.600s\n", wanted, found ? found : "nothing");
    return passed;
}

bool same_text(const char *found, const char *wanted) {
    return explain(found && strcmp(found, wanted) == 0, found, wanted);
}

bool holds_text(const char *found, const char *wanted) {
    return explain(found && strstr(found, wanted), found, wanted);
}

static bool outcome_matches(const struct example *expected, struct harness *last, const char *rows) {
    if (expected->error)
        return holds_text(last->error.message, expected->error);
    return same_text(last->error.message, "") && (!expected->rows || same_text(rows, expected->rows)) &&
           (!expected->classes || same_text(harness_classes(last), expected->classes)) &&
           (!expected->log || holds_text(last->log, expected->log));
}

void example_check(const char *dataset, const char *common_options, const struct example *expected) {

    struct harness first = {0}, trained = {.revision = expected->revision}, predicting = {0},
                   *last = &trained;
    if (expected->first) {
        scratch_text("train", expected->first);
        CU_ASSERT_FATAL(harness_create(&first, dataset, common_options, 1));
        trained.initial = &first;
    }
    const char *const names[] = {"train", "test", "input"}, *const texts[] = {expected->train, expected->test,
                                                                              expected->input};
    for (size_t index = 0; index < 3; index++)
        if (texts[index])
            scratch_text(names[index], texts[index]);
    const char *rows = NULL;
    const char *options =
        arena_printf(&trained.arena, "%s%s, %s", common_options, expected->test ? ", test: test" : "",
                     expected->options ? expected->options : "");
    if (harness_create(&trained, dataset, options, 1)) {
        last = expected->input ? &predicting : &trained;
        if (!expected->input)
            rows = harness_rows(&trained, expected->test ? SSPFW_TEST : SSPFW_TRAIN);
        else if (harness_open(&predicting, &trained, "input", expected->targets, NULL))
            rows = harness_predict(&predicting);
    }
    const bool matches = outcome_matches(expected, last, rows);
    if (!matches)
        printf("with {%s} on:\n%.300s\n%.300s\n\n", options, expected->train ? expected->train : "",
               expected->input ? expected->input : "");
    CU_ASSERT(matches);
    harness_stop(&predicting);
    harness_stop(&trained);
    harness_stop(&first);
}
