/* Reads a JSON file that sspfw wrote. */
#include "core/report/json.h"

#include "core/report/rows.h"

#include <math.h>

json_t *json_file_read(const char *path, struct error *error) {
    struct arena arena = {0};
    size_t size = 0;
    const char *text = read_regular_file(&arena, path, &size, error);
    json_error_t syntax_error;
    json_t *root = text ? json_loadb(text, size, 0, &syntax_error) : NULL;
    if (text && !root)
        refuse(error, "%s:%d: the file is damaged: %s", path, syntax_error.line, syntax_error.text);
    arena_free(&arena);
    if (!root || member_number(root, "format") == 1)
        return root;
    refuse(error, "%s does not have `format` 1: a later sspfw wrote it, or another program", path);
    json_decref(root);
    return NULL;
}

double member_number(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *member_text(struct arena *arena, const json_t *object, const char *key, const char *fallback) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? arena_strdup(arena, text) : fallback;
}
