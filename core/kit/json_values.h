/* A config's plain values in JSON and in JSON Schema. Each function returns a new reference. */
#ifndef CORE_KIT_JSON_VALUES_H
#define CORE_KIT_JSON_VALUES_H

#include "core/config/config.h"

#include <jansson.h>

/* NULL if the text is no YAML. */
json_t *json_from_yaml(struct arena *arena, const char *text);

/* For an option of a type from SSPFW_BOOL to SSPFW_CHOICE. */
json_t *schema_of_scalar(struct arena *arena, const sspfw_option *option, bool nullable);

/* The `definitions` that those refer to. */
json_t *schema_scalar_definitions(void);

/* The value of a `type` keyword. */
json_t *schema_types(const char *type, bool nullable);

/* Gives `schema` a description, if there is `help`, and returns it. */
json_t *schema_described(json_t *schema, const char *help);

#endif
