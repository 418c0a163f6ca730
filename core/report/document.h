/* The JSON files of runs and sweeps, and their members. */
#ifndef CORE_REPORT_DOCUMENT_H
#define CORE_REPORT_DOCUMENT_H

#include "core/base/arena.h"
#include "core/base/failure.h"

#include <jansson.h>

/* A JSON object whose `format` is 1, or NULL. Release it with json_decref. */
json_t *document_read(const char *path, failure *error);

/* A member of `object`, which may be NULL; NaN or `otherwise` if it is missing or of another type. */
double document_number(const json_t *object, const char *key);
const char *document_text(arena *memory, const json_t *object, const char *key, const char *otherwise);

#endif
