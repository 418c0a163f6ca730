/* Matching tensors' names to shell patterns, and explaining a pattern that matches none. */
#include "core/model/patterns.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "core/base/spelling.h"
#include "core/config/config.h"

static const uint64_t max_listed_names = 12;

bool patterns_match(const sspfw_value *patterns, const char *name) {
    for (uint64_t i = 0; patterns && i < patterns->count; i++)
        if (fnmatch(patterns->items[i]->text, name, 0) == 0)
            return true;
    return false;
}

bool patterns_match_tensor(const sspfw_value *patterns, const struct tensor *tensor) {
    EACH_NAME(entry, tensor) {
        if (patterns_match(patterns, entry->name))
            return true;
    }
    return false;
}

static bool check_pattern(const sspfw_value *pattern, const struct layout *layout, bool with_buffers,
                          struct arena *scratch, struct error *error) {
    struct spelling search = {.word = pattern->text};
    const char *layer = arena_printf(scratch, "%s.*", pattern->text), *meant = NULL, *names = "";
    uint64_t count = 0;
    for (const struct tensor *tensor = layout->tensors; tensor < layout->tensors + layout->tensor_count;
         tensor++) {
        if (tensor_is_buffer(tensor) && !with_buffers)
            continue;
        EACH_NAME(entry, tensor) {
            const char *name = entry->name;
            if (fnmatch(pattern->text, name, 0) == 0)
                return true;
            meant = fnmatch(layer, name, 0) == 0 ? layer : meant;
            spelling_offer(&search, name);
            if (count++ < max_listed_names)
                names = arena_printf(scratch, "%s%s`%s`", names, *names ? ", " : "", name);
        }
    }
    if (count > max_listed_names)
        names = arena_printf(scratch, "%s and %" PRIu64 " more", names, count - max_listed_names);
    meant = !meant && spelling_is_close(&search) ? search.nearest : meant;
    return refuse_at(error, pattern, "`%.200s` matches no %stensor of the model%s It has %s", pattern->text,
                     with_buffers ? "" : "trained ",
                     meant ? arena_printf(scratch, "; did you mean `%s`?", meant) : ".", names);
}

bool pattern_check(const sspfw_value *pattern, const struct layout *layout, bool with_buffers,
                   struct error *error) {
    struct arena scratch = {0};
    const bool ok = check_pattern(pattern, layout, with_buffers, &scratch, error);
    arena_free(&scratch);
    return ok;
}

bool patterns_check(const sspfw_value *patterns, const struct layout *layout, bool with_buffers,
                    struct error *error) {
    for (uint64_t i = 0; patterns && i < patterns->count; i++)
        if (!pattern_check(patterns->items[i], layout, with_buffers, error))
            return false;
    return true;
}
