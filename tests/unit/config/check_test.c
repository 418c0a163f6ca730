/* Checking against tables, and changing values. */
#include "tests/unit/config/suite.h"

void defaults_fill_in(void) {
    expect_value("", "train", "{batch_size: 32, shuffle: true}");
    expect_value("train:", "train", "{batch_size: 32, shuffle: true}");
    expect_value("train: {shuffle: no, batch_size: ~}", "train", "{batch_size: 32, shuffle: false}");
    expect_value("", "extra", "null");
    expect_value("extra: {}", "extra", "{warmup: 0}");

    struct arena arena = {0};
    struct error error = {0};
    const sspfw_value *root =
        checked(&arena, "activation: sigmoid\nevery: 5\ntrain:\n  shuffle: on", NULL, &error);
    CU_ASSERT_EQUAL(config_find(root, "activation")->integer, 2);
    CU_ASSERT_EQUAL(config_find(root, "every")->number, 5);
    CU_ASSERT_PTR_NULL(config_find(root, "every")->text);
    CU_ASSERT_PTR_NULL(config_find(root, "name")->text);
    config_error_at(&error, config_find(root, "train.batch_size"), "too %s", "small");
    expect_text(error.message, "c.yaml:3:1: too small");
    arena_free(&arena);
}

void unknown_keys_get_suggestions(void) {
    expect_refused("optimizer:\n  plugin: sgd\n  momentun: 0.9",
                   "c.yaml:3:3: optimizer `sgd` has no option `momentun`; did you mean `momentum`?");
    expect_refused("sede: 1", "c.yaml:1:1: the config has no option `sede`; did you mean `seed`?");
    expect_refused("train: {scuttled: 1}", "; the nearest is `shuffle`, out of batch_size, shuffle");
    expect_refused("batch_size: 1", "did you mean `batch_size` inside `train`?");
    expect_refused("optimizer: {lr:0.1}", "with a space after the colon");
    expect_refused("optimizer: {lr: 0,1}", "write a decimal point");
    expect_refused("model: {plugin: bare, size: 1}", "model `bare` has no option `size`; it takes none");
}

void wrong_values_are_explained(void) {
    expect_refused("train:\n  batch_size: 0",
                   "c.yaml:2:15: `train.batch_size` must be a whole number from 1 to 1000000, not `0`");
    expect_value("train: {batch_size: 1e6}", "train.batch_size", "1000000");
    expect_refused("train: {batch_size: 1000001}", "from 1 to 1000000");
    expect_refused("optimizer: {lr: 0}", "must be a number above 0, not `0`");
    expect_refused("optimizer: {momentum: 1}", "must be a number of at least 0 and below 1");
    expect_refused("seed: 1.5", "must be a whole number, not `1.5`");
    expect_refused("seed: 9223372036854775808", "too large");
    expect_refused("seed: true", "must be a whole number");
    expect_refused("seed: 1,000", "without commas");
    expect_refused("scale: '0.1'", "drop the quotes");
    expect_refused("flag: 'true'", "drop the quotes");
    expect_refused("flag: 1", "must be true or false");
    expect_refused("scale: 0,1", "write a decimal point, as in `0.1`");
    expect_refused("scale: .nan", "must be finite");
    expect_refused("scale: -.inf", "must be finite");
    expect_refused("scale: 1e999", "must be finite");
    expect_refused("name: [a]", "`name` must be text, not a list of 1");
    expect_refused("train: 5", "`train` must be a section");
    expect_refused("activation: tan", "must be one of relu, tanh, sigmoid, not `tan`; did you mean `tanh`?");
    expect_refused("activation: relu|tanh", "must be one of");
    expect_value("every: end", "every", "end");
    expect_refused("every: epochs", "at least 1, or one of epoch, end, not `epochs`; did you mean `epoch`?");
}

void lists_and_pairs(void) {
    expect_value("hidden: 5", "hidden", "[5]");
    expect_value("hidden: []", "hidden", "[]");
    expect_value("betas: [0.9, 1]", "betas", "[0.9, 1.0]");
    expect_value("points: [[1, 2], [3, 4]]", "points", "[[1.0, 2.0], [3.0, 4.0]]");
    expect_value("points: [1, 2]", "points", "[[1.0, 2.0]]");
    expect_refused("hidden: [1, x]", "c.yaml:1:13: `hidden.1` must be a whole number");
    expect_refused("hidden: [1, null]", "`hidden.1` must be a whole number, not empty");
    expect_refused("hidden: 1, 2", "a list goes in brackets");
    expect_refused("betas: [1, 2, 3]", "must be a pair, as in `[a, b]`, not a list of 3");
    expect_refused("points: [[1, 2], 3]", "`points.1` must be a pair");
}

void variants(void) {
    expect_value("schedule: constant", "schedule", "{type: constant}");
    expect_value("schedule: {warmup: 5}", "schedule", "{type: cosine, warmup: 5}");
    expect_value("phases: [constant, {every: 2, type: step}]", "phases",
                 "[{type: constant}, {type: step, every: 2}]");
    expect_refused("schedule: cosin", "c.yaml:1:11: `schedule` has no type `cosin`; did you mean `cosine`?");
    expect_refused("schedule: step", "c.yaml:1:11: schedule `step` needs `every`: versions between cuts");
    expect_refused("phases: [{warmup: 1}]", "`phases.0` needs `type`: one of constant, cosine, step");
    expect_refused("schedule: {type: [a]}", "`schedule.type` must be one of");
    expect_refused("schedule: [cosine]", "`schedule` must be one of");

    struct arena arena = {0};
    struct error error = {0};
    const sspfw_value *schedule = config_find(checked(&arena, "", NULL, &error), "schedule");
    expect_text(schedule->text, "cosine");
    CU_ASSERT_EQUAL(schedule->integer, 1);
    arena_free(&arena);
}

void plugins(void) {
    expect_value("", "optimizer", "{plugin: sgd, lr: 0.01, momentum: 0.0}");
    expect_value("optimizer: {momentum: 0.5}", "optimizer", "{plugin: sgd, lr: 0.01, momentum: 0.5}");
    expect_value("optimizer: sgd", "optimizer", "{plugin: sgd, lr: 1.0, momentum: 0.0}");
    expect_value("optimizer: bare", "optimizer", "{plugin: bare}");
    expect_refused("optimizer:\n  plugin: nothing", "c.yaml:2:11: no plugin `nothing` of kind 4");
    expect_refused("model: {size: 1}", "c.yaml:1:1: `model` needs `plugin`");
}

static void expect_faulty(sspfw_option row, const char *fragment) {
    struct arena arena = {0};
    struct error error = {0};
    sspfw_option table[] = {row, {.name = "last", .type = SSPFW_ANY}, {0}};
    table[0].name = row.name ? row.name : "size";
    table[0].fields = row.type == SSPFW_SECTION ? table : NULL;
    CU_ASSERT_PTR_NULL(
        config_check(&arena, config_parse(&arena, "{}", "c.yaml", &error), table, NULL, &error));
    expect_failure(&error, "at fault");
    expect_failure(&error, fragment);
    arena_free(&arena);
}

void faulty_tables(void) {
    expect_faulty((sspfw_option){.type = 0}, "`size` has no type");
    expect_faulty((sspfw_option){.type = 99}, "`size` has no type");
    expect_faulty((sspfw_option){.type = SSPFW_INT, .fallback = "many"},
                  "default of `size` must be a whole number");
    expect_faulty((sspfw_option){.type = SSPFW_INT, .fallback = "[1"}, "default of `size` is not valid YAML");
    expect_faulty((sspfw_option){.type = SSPFW_INT, .min = 1}, "SSPFW_UNLIMITED");
    expect_faulty((sspfw_option){.type = SSPFW_INT, .name = "last"}, "`last` is in it twice");
    expect_faulty((sspfw_option){.type = SSPFW_CHOICE}, "`size` has no `choices`");
    expect_faulty((sspfw_option){.type = SSPFW_VARIANT}, "`size` has no `fields`");
    expect_faulty((sspfw_option){.type = SSPFW_PLUGIN}, "`size` is a plugin");
    expect_faulty((sspfw_option){.type = SSPFW_SECTION, .fallback = "{}"}, "`size` is nested deeper");
}

void assignments(void) {
    expect_assigned("seed: 1", "seed=2", "seed", "2");
    expect_assigned("seed: 1", "seed=", "seed", "null");
    expect_assigned("", "name=a=b", "name", "\"a=b\"");
    expect_assigned("", "optimizer.lr=1e-1", "optimizer", "{plugin: sgd, lr: 0.1, momentum: 0.0}");
    expect_assigned("optimizer: {lr: 2}", "optimizer=bare", "optimizer", "{plugin: bare}");
    expect_assigned("model: sgd", "model.lr=2", "model", "{plugin: sgd, lr: 2.0, momentum: 0.0}");
    expect_assigned("model: sgd", "model.plugin=bare", "model", "{plugin: bare}");
    expect_assigned("phases: [constant, step]", "phases.1.every=3", "phases",
                    "[{type: constant}, {type: step, every: 3}]");
    expect_assigned("any: {a.b: 1}", "any.a.b=[2]", "any", "{a.b: [2]}");
    expect_refused_assignment("", "train.shufle=no", "--set train.shufle=no: `train` has no option `shufle`");
    expect_refused_assignment("seed: 1", "seed=x", "--set seed=x: `seed` must be a whole number");
    expect_refused_assignment("train: 5", "train.shuffle=no", "c.yaml:1:8: `train` must be a section");
    expect_refused_assignment("hidden: [1]", "hidden.1=2", "`hidden` is a list of 1, numbered from 0");
    expect_refused_assignment("", "seed", "--set seed: write KEY=VALUE");
    expect_refused_assignment("", "train..shuffle=no", "is not a key");
    expect_refused_assignment("", "hidden=[1", "--set hidden=[1: this is not valid YAML");
}

void assigned_text_is_taken_as_typed(void) {
    static const char *const texts[] = {"Score #2", "#2",  "2 #x", "null #x", "&a b", "&a",  "*a",
                                        "!a",       "! a", "|",    ">",       ">-",   "---", "--- a",
                                        "...",      "%d",  "@a",   "`a",      ",",    "-",   "?",
                                        ":",        "a:",  " ",    "\t",      "007",  "1e3", "caf\xe9"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        struct arena arena = {0};
        struct error error = {0};
        const sspfw_value *name =
            config_find(checked(&arena, "", arena_printf(&arena, "name=%s", texts[i]), &error), "name");
        expect_text(name && name->text ? name->text : error.message, texts[i]);
        arena_free(&arena);
    }
    expect_assigned("", "name= a ", "name", "a");
    expect_assigned("", "name=' a #'", "name", "\" a #\"");
    expect_assigned("", "name=!!str null", "name", "\"null\"");
    expect_assigned("", "scale=0.5 # fast", "scale", "0.5");
    expect_assigned("", "hidden=[1, 2] # wide", "hidden", "[1, 2]");
    expect_assigned("", "any=a: 'b #2'", "any", "{a: \"b #2\"}");
    expect_assigned("", "any=a: 1 # first\nb: 2\n", "any", "{a: 1, b: 2}");
    expect_refused_assignment("", "name='Score' #2", "put quotes around all of the text");
    expect_refused_assignment("", "any=target: Score #2", "put quotes around all of the text");
    expect_refused_assignment("", "any={target: Score #2}", "not valid YAML");
}

void finding(void) {
    struct arena arena = {0};
    struct error error = {0};
    const sspfw_value *root = config_parse(&arena, "{a: [{b: 7}], c: 1}", "c.yaml", &error);
    const sspfw_value *changed = config_with(&arena, root, "a.0.b", config_find(root, "c"), &error);
    CU_ASSERT_EQUAL(config_find(changed, "a.0.b")->integer, 1);
    CU_ASSERT_EQUAL(config_find(root, "a.0.b")->integer, 7);
    static const char *const absent[] = {"", "b", "a.1", "a.x", "a.", "c.d", "a.99999999999999999999"};
    for (size_t i = 0; i < sizeof absent / sizeof *absent; i++)
        CU_ASSERT_PTR_NULL(config_find(root, absent[i]));
    CU_ASSERT_PTR_NULL(config_find(NULL, "a"));
    arena_free(&arena);
}
