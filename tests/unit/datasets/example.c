/* Running examples. */
#include "tests/unit/datasets/example.h"

#include <string.h>

static bool explain(bool holds, const char *found, const char *wanted) {
    if (!holds)
        printf("wanted: %s\nfound:  %.600s\n", wanted, found ? found : "nothing");
    return holds;
}

bool same_text(const char *found, const char *wanted) {
    return explain(found && strcmp(found, wanted) == 0, found, wanted);
}

bool holds_text(const char *found, const char *wanted) {
    return explain(found && strstr(found, wanted), found, wanted);
}

static bool outcome_matches(const struct example *wanted, struct rig *last, const char *rows) {
    if (wanted->error)
        return holds_text(last->error.message, wanted->error);
    return same_text(last->error.message, "") && (!wanted->rows || same_text(rows, wanted->rows)) &&
           (!wanted->classes || same_text(rig_classes(last), wanted->classes)) &&
           (!wanted->says || holds_text(last->log, wanted->says));
}

void example_check(const char *dataset, const char *common_options, const struct example *wanted) {
    const char *const names[] = {"train", "test", "input"}, *const texts[] = {wanted->train, wanted->test,
                                                                              wanted->input};
    for (size_t index = 0; index < 3; index++)
        if (texts[index])
            scratch_text(names[index], texts[index]);
    struct rig trained = {0}, predicting = {0}, *last = &trained;
    const char *rows = NULL;
    const char *options =
        arena_printf(&trained.arena, "%s%s, %s", common_options, wanted->test ? ", test: test" : "",
                     wanted->options ? wanted->options : "");
    if (rig_create(&trained, dataset, options, 1)) {
        last = wanted->input ? &predicting : &trained;
        if (!wanted->input)
            rows = rig_rows(&trained, wanted->test ? SSPFW_TEST : SSPFW_TRAIN);
        else if (rig_open(&predicting, &trained, "input", wanted->targets, NULL))
            rows = rig_predict(&predicting);
    }
    const bool matches = outcome_matches(wanted, last, rows);
    if (!matches)
        printf("with {%s} on:\n%.300s\n%.300s\n\n", options, wanted->train ? wanted->train : "",
               wanted->input ? wanted->input : "");
    CU_ASSERT(matches);
    rig_stop(&predicting);
    rig_stop(&trained);
}
