/* Plain values in JSON and in JSON Schema. An editor's YAML may be 1.1 or 1.2, and each of those reads as
 * text some words that are numbers or switches to sspfw. */
#include "core/kit/json_values.h"

#include <math.h>
#include <string.h>

/* 1e-3, 1_000, -.5, 08 and 0o17. A plain 0.1 is text only in quotes, where sspfw refuses it too. */
static const char number_as_text[] = "^([-+]?([0-9][0-9_]*\\.?|\\.[0-9])[0-9_]*[eE][-+]?[0-9]+"
                                     "|[-+]?[0-9.]+(_[0-9.]+)+|[-+]\\.[0-9]+|[-+]?0[0-9]+|0o[0-7]+)$";
static const char switch_as_text[] = "^([Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff])$";

static json_t *json_from_number(double number) {
    return number == floor(number) && fabs(number) < 0x1p53 ? json_integer((json_int_t)number)
                                                            : json_real(number);
}

static json_t *json_from_value(const sspfw_value *value) {
    switch (value->type) {
    case SSPFW_VALUE_NULL:
        return json_null();
    case SSPFW_VALUE_BOOL:
        return json_boolean(value->integer);
    case SSPFW_VALUE_INT:
        return json_integer(value->integer);
    case SSPFW_VALUE_NUMBER:
        return json_from_number(value->number);
    case SSPFW_VALUE_TEXT:
        return json_string(value->text);
    default:
        break;
    }
    json_t *result = value->type == SSPFW_VALUE_LIST ? json_array() : json_object();
    for (uint64_t i = 0; i < value->count; i++)
        if (value->type == SSPFW_VALUE_LIST)
            json_array_append_new(result, json_from_value(value->items[i]));
        else
            json_object_set_new(result, value->items[i]->name, json_from_value(value->items[i]));
    return result;
}

json_t *json_from_yaml(struct arena *arena, const char *text) {
    struct error ignored = {0};
    const sspfw_value *value = config_parse(arena, text, "", &ignored);
    return value ? json_from_value(value) : NULL;
}

json_t *schema_types(const char *type, bool nullable) {
    return nullable ? json_pack("[ss]", type, "null") : json_string(type);
}

json_t *schema_described(json_t *schema, const char *help) {
    if (schema && help && *help)
        json_object_set_new(schema, "description", json_string(help));
    return schema;
}

json_t *schema_scalar_definitions(void) {
    return json_pack("{s{ss}s{ss}}", "number_as_text", "pattern", number_as_text, "switch_as_text", "pattern",
                     switch_as_text);
}

/* The words of "a|b", and what else a YAML loader may make of each. */
static json_t *choice_values(struct arena *arena, const char *choices) {
    json_t *values = json_array();
    for (char *rest = arena_strdup(arena, choices ? choices : ""); rest;) {
        const char *word = strsep(&rest, "|");
        json_array_append_new(values, json_string(word));
        json_t *other = json_from_yaml(arena, word);
        if (json_is_number(other) || json_is_boolean(other))
            json_array_append(values, other);
        json_decref(other);
        if (strcmp(word, "on") == 0 || strcmp(word, "yes") == 0)
            json_array_append_new(values, json_true());
        if (strcmp(word, "off") == 0 || strcmp(word, "no") == 0)
            json_array_append_new(values, json_false());
    }
    return values;
}

static json_t *number_schema(struct arena *arena, const sspfw_option *option) {
    json_t *schema = json_pack("{s[ss]}", "type", option->type == SSPFW_INT ? "integer" : "number", "string");
    const bool has_range = option->min != 0 || option->max != 0;
    if (has_range && option->min > -SSPFW_UNLIMITED)
        json_object_set_new(schema, option->flags & SSPFW_ABOVE_MIN ? "exclusiveMinimum" : "minimum",
                            json_from_number(option->min));
    if (has_range && option->max < SSPFW_UNLIMITED)
        json_object_set_new(schema, option->flags & SSPFW_BELOW_MAX ? "exclusiveMaximum" : "maximum",
                            json_from_number(option->max));
    json_t *forms = json_pack("[{ss}]", "$ref", "#/definitions/number_as_text");
    const bool has_words = option->type == SSPFW_INT && option->choices;
    if (has_words)
        json_array_append_new(forms, json_pack("{so}", "enum", choice_values(arena, option->choices)));
    json_object_set_new(schema, has_words ? "anyOf" : "allOf", forms);
    return schema;
}

json_t *schema_of_scalar(struct arena *arena, const sspfw_option *option, bool nullable) {
    json_t *schema = NULL;
    if (option->type == SSPFW_BOOL)
        schema = json_pack("{s[ss]s[{ss}]}", "type", "boolean", "string", "allOf", "$ref",
                           "#/definitions/switch_as_text");
    else if (option->type == SSPFW_INT || option->type == SSPFW_NUMBER)
        schema = number_schema(arena, option);
    else if (option->type == SSPFW_CHOICE)
        schema = json_pack("{so}", "enum", choice_values(arena, option->choices));
    else
        schema = json_pack("{s[sss]}", "type", "string", "number", "boolean");
    if (option->type == SSPFW_PATH)
        json_object_set_new(schema, "minLength", json_integer(1));
    if (nullable && option->type == SSPFW_CHOICE)
        json_array_append_new(json_object_get(schema, "enum"), json_null());
    else if (nullable)
        json_array_append_new(json_object_get(schema, "type"), json_string("null"));
    return schema;
}
