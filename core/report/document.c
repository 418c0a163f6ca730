/* Reading a JSON file that sspfw wrote. */
#include "core/report/document.h"

#include "core/base/files.h"
#include "core/report/rows.h"

#include <math.h>

enum {
    MAX_FILE_BYTES = 1 << 30
};

json_t *json_file_read(const char *path, struct error *error) {
    struct arena arena = {0};
    size_t size = 0;
    const char *text = require_regular_file(path, NULL, error)
                           ? file_read(&arena, path, MAX_FILE_BYTES, &size, error)
                           : NULL;
    json_error_t problem;
    json_t *root = text ? json_loadb(text, size, 0, &problem) : NULL;
    if (text && !root)
        refuse(error, "%s:%d: the file is damaged: %s", path, problem.line, problem.text);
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

const char *member_text(struct arena *arena, const json_t *object, const char *key, const char *otherwise) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? arena_strdup(arena, text) : otherwise;
}
