/* The JSON files of runs and sweeps. */
#pragma once

#include "core/base/arena.h"
#include "core/base/error.h"

#include <jansson.h>

/* Returns an object whose `format` is 1, or NULL after an error. Release it with json_decref. */
json_t *json_file_read(const char *path, struct error *error);

/* These return NaN or `fallback` if `object` is NULL, or if the member is missing or of another type. */
double member_number(const json_t *object, const char *key);
const char *member_text(struct arena *arena, const json_t *object, const char *key, const char *fallback);
