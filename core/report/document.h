/* The JSON files of runs and sweeps, and their members. */
#ifndef CORE_REPORT_DOCUMENT_H
#define CORE_REPORT_DOCUMENT_H

#include "core/base/arena.h"
#include "core/base/error.h"

#include <jansson.h>

/* A JSON object whose `format` is 1, or NULL. Release it with json_decref. */
json_t *json_file_read(const char *path, struct error *error);

/* A member of `object`, which may be NULL; NaN or `otherwise` if it is missing or of another type. */
double member_number(const json_t *object, const char *key);
const char *member_text(struct arena *arena, const json_t *object, const char *key, const char *otherwise);

#endif
