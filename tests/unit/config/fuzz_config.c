/* A libFuzzer entry: whatever is accepted as a config must be the same after it is written and read again.
 *
 *   clang -g -O1 -fsanitize=fuzzer,address,undefined -D_GNU_SOURCE -I. -Iinclude -o fuzz_config \
 *       $(find core/base core/config -name '*.c') tests/unit/config/f*.c -lyaml -lxxhash -lutf8proc -lresolv
 *
 * A first line of the form `#KEY=VALUE` is applied as a `--set`.
 */
#include "tests/unit/config/fixture.h"

#include <stdlib.h>
#include <string.h>

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_tree(const sspfw_value *a, const sspfw_value *b) {
    if (a->type != b->type || a->integer != b->integer || a->number != b->number || a->count != b->count ||
        (a->type == SSPFW_VALUE_TEXT && !same_text(a->text, b->text)))
        return false;
    for (uint64_t i = 0; i < a->count; i++)
        if (!same_text(a->items[i]->name, b->items[i]->name) || !same_tree(a->items[i], b->items[i]))
            return false;
    return true;
}

static void require(bool holds, const char *what, const struct error *error) {
    if (holds)
        return;
    fprintf(stderr, "%s\n%s\n", what, error->message);
    abort();
}

static void require_round_trip(struct arena *arena, const sspfw_value *checked) {
    struct error error = {0};
    const sspfw_value *again = config_check(arena, checked, rich_table, &rich_plugins, &error);
    require(again && same_tree(checked, again), "a second check changes it", &error);
    const char *text = written(arena, checked);
    if (strlen(text) > 1 << 20)
        return;
    again = read_bytes(arena, text, strlen(text), &error);
    again = again ? config_check(arena, again, rich_table, &rich_plugins, &error) : NULL;
    require(again && same_tree(checked, again), text, &error);
}

static const char *assignment_in(struct arena *arena, const uint8_t *data, size_t size) {
    size_t end = 0;
    while (end < size && data[end] >= ' ' && data[end] <= '~')
        end++;
    if (end == 0 || data[0] != '#')
        return NULL;
    return memcpy(arena_alloc(arena, end, 1), data + 1, end - 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct arena arena = {0};
    struct error error = {0};
    const sspfw_value *root = read_bytes(&arena, data, size, &error);
    const char *assignment = assignment_in(&arena, data, size);
    if (root && assignment)
        root = config_assign(&arena, root, assignment, &error);
    root = root ? config_check(&arena, root, rich_table, &rich_plugins, &error) : NULL;
    require(error.status == (root ? STATUS_DONE : STATUS_BAD_INPUT), "result and status disagree", &error);
    if (root)
        require_round_trip(&arena, root);
    arena_free(&arena);
    return 0;
}
