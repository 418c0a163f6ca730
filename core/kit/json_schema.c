/* Option tables as a JSON Schema. It follows config/check.c, and where a schema cannot tell, it accepts. */
#include "core/kit/reference.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

/* An option whose schema is being made. If it contains itself, the schema goes to `definitions`. */
struct open_option {
    const sspfw_option *option;
    const char *definition; /* NULL until it is met again */
    struct open_option *outer;
};

struct builder {
    struct arena arena;
    const struct plugin *plugins;
    json_t *definitions;
    struct open_option *open;
    size_t recursive_count;
};

/* A plugin of some kind, or a type of a variant. */
struct alternative {
    const char *name, *help;
    const sspfw_option *options;
    const char *definition; /* set for a plugin, whose options may refer to its own kind */
    struct alternative *next;
};

static json_t *option_schema(struct builder *builder, const sspfw_option *option);

/* ---- Scalars ---- */

/* Numbers and booleans that an editor's YAML 1.1 or 1.2 reads as text: 1e-3, 1_000, -.5, 08, 0o17, yes. */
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

/* Returns NULL if the text is not YAML. */
static json_t *json_from_yaml(struct arena *arena, const char *text) {
    struct error ignored = {0};
    const sspfw_value *value = config_parse(arena, text, "", &ignored);
    return value ? json_from_value(value) : NULL;
}

/* Returns the value of a `type` keyword. */
static json_t *schema_types(const char *type, bool nullable) {
    return nullable ? json_pack("[ss]", type, "null") : json_string(type);
}

static json_t *schema_described(json_t *schema, const char *help) {
    if (schema && help && *help)
        json_object_set_new(schema, "description", json_string(help));
    return schema;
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

static json_t *scalar_schema(struct arena *arena, const sspfw_option *option, bool nullable) {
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

/* ---- Sections ---- */

static json_t *reference_to(struct builder *builder, const char *definition) {
    return json_pack("{ss}", "$ref", arena_printf(&builder->arena, "#/definitions/%s", definition));
}

static json_t *required_names(const sspfw_option *table) {
    json_t *names = json_array();
    for (; table && table->name; table++)
        if (table->flags & SSPFW_REQUIRED)
            json_array_append_new(names, json_string(table->name));
    return names;
}

static bool requires_any(const sspfw_option *table) {
    while (table && table->name && !(table->flags & SSPFW_REQUIRED))
        table++;
    return table && table->name;
}

/* The keys that a section may have. `selector` is "type", "plugin" or NULL. */
static json_t *keys_schema(struct builder *builder, const sspfw_option *table, const char *selector) {
    json_t *properties = json_object();
    if (selector)
        json_object_set_new(properties, selector, json_true());
    for (; table && table->name; table++)
        json_object_set_new(properties, table->name, option_schema(builder, table));
    return json_pack("{sosb}", "properties", properties, "additionalProperties", false);
}

static json_t *section_schema(struct builder *builder, const sspfw_option *table, bool nullable) {
    json_t *schema = keys_schema(builder, table, NULL);
    json_object_set_new(schema, "type", schema_types("object", nullable));
    if (requires_any(table))
        json_object_set_new(schema, "required", required_names(table));
    return schema;
}

/* ---- Plugins and variants ---- */

/* Returns a plugin's key in `definitions`. A file name that is unsafe in a $ref gives way to a number. */
static const char *plugin_definition(struct builder *builder, const struct plugin *plugin) {
    size_t position = 0;
    for (const struct plugin *other = builder->plugins; other != plugin; other = other->next)
        position++;
    const char *name =
        config_is_name(plugin->name) ? plugin->name : arena_printf(&builder->arena, "%zu", position);
    return arena_printf(&builder->arena, "%s.%s", plugin_kind_name(plugin->kind), name);
}

static const struct alternative *list_alternatives(struct builder *builder, const sspfw_option *option) {
    struct alternative first = {0}, *last = &first;
    for (const sspfw_option *row = option->fields; option->type == SSPFW_VARIANT && row && row->name; row++) {
        last = last->next = arena_alloc(&builder->arena, 1, sizeof *last);
        *last = (struct alternative){.name = row->name, .help = row->help, .options = row->fields};
    }
    for (const struct plugin *plugin = builder->plugins; option->type == SSPFW_PLUGIN && plugin;
         plugin = plugin->next) {
        if (plugin->kind != option->kind && option->kind != ANY_KIND)
            continue;
        last = last->next = arena_alloc(&builder->arena, 1, sizeof *last);
        *last = (struct alternative){plugin->name, plugin->help, plugin->options,
                                     plugin_definition(builder, plugin), NULL};
    }
    return first.next;
}

static const char *selector_of(const sspfw_option *option) {
    return option->type == SSPFW_PLUGIN ? "plugin" : "type";
}

static json_t *alternative_keys(struct builder *builder, const struct alternative *alternative) {
    return alternative->definition ? reference_to(builder, alternative->definition)
                                   : keys_schema(builder, alternative->options, "type");
}

static json_t *any_of(json_t *schemas) {
    if (json_array_size(schemas) > 0)
        return json_pack("{so}", "anyOf", schemas);
    json_decref(schemas);
    return json_false();
}

/* The word that picks an alternative. A `bare` one stands alone, so cannot pick one that needs options. */
static json_t *word_schema(const sspfw_option *option, const struct alternative *alternatives, bool bare,
                           bool nullable) {
    json_t *words = json_array();
    for (; alternatives; alternatives = alternatives->next)
        if (!bare || !requires_any(alternatives->options))
            json_array_append_new(
                words, schema_described(json_pack("{ss}", "const", alternatives->name), alternatives->help));
    if (option->type == SSPFW_PLUGIN)
        json_array_append_new(words, json_pack("{ssssss}", "type", "string", "pattern", "/", "description",
                                               "the path of a plugin, whose options are not checked here"));
    if (nullable)
        json_array_append_new(words, json_pack("{ss}", "type", "null"));
    return any_of(words);
}

/* Whether `fallback`, which is YAML or NULL, picks this alternative. */
static bool default_selects(struct builder *builder, const char *fallback, const char *selector,
                            const struct alternative *alternative) {
    struct error ignored = {0};
    const sspfw_value *word = fallback ? config_parse(&builder->arena, fallback, "", &ignored) : NULL;
    if (word && word->type == SSPFW_VALUE_SECTION)
        word = config_find(word, selector);
    return word && word->text && strcmp(word->text, alternative->name) == 0;
}

/* A section with no `type` or `plugin` has the default's keys. A policy may set the default `optimizer`. */
static json_t *unselected_schema(struct builder *builder, const sspfw_option *option,
                                 const struct alternative *alternatives) {
    json_t *defaults = json_array();
    for (; alternatives; alternatives = alternatives->next) {
        bool is_default = default_selects(builder, option->fallback, selector_of(option), alternatives);
        for (const struct plugin *plugin = builder->plugins; plugin && strcmp(option->name, "optimizer") == 0;
             plugin = plugin->next)
            is_default |= plugin->kind == SSPFW_KIND_POLICY &&
                          default_selects(builder, plugin->as.policy.optimizer, "plugin", alternatives);
        if (is_default)
            json_array_append_new(defaults, alternative_keys(builder, alternatives));
    }
    if (json_array_size(defaults) > 0)
        return any_of(defaults);
    json_decref(defaults);
    return json_pack("{s[s]s{s{ss}}}", "required", selector_of(option), "properties", selector_of(option),
                     "type", "string");
}

/* A bare word, or a section whose `type` or `plugin` decides what other keys it has. */
static json_t *selection_schema(struct builder *builder, const sspfw_option *option, bool nullable) {
    const struct alternative *alternatives = list_alternatives(builder, option);
    const char *key = selector_of(option);
    json_t *rules = json_pack("[{s{s{s{ss}}}so}]", "if", "properties", key, "type", "null", "then",
                              unselected_schema(builder, option, alternatives));
    for (const struct alternative *alternative = alternatives; alternative; alternative = alternative->next)
        json_array_append_new(rules, json_pack("{s{s[s]s{s{ss}}}s{s[o]so}}", "if", "required", key,
                                               "properties", key, "const", alternative->name, "then", "allOf",
                                               alternative_keys(builder, alternative), "required",
                                               required_names(alternative->options)));
    return json_pack("{s{ss}s{s{so}so}so}", "if", "type", "object", "then", "properties", key,
                     word_schema(option, alternatives, false, true), "allOf", rules, "else",
                     word_schema(option, alternatives, true, nullable));
}

/* ---- Lists, pairs and named sections of any type ---- */

static json_t *single_schema(struct builder *builder, const sspfw_option *option, bool nullable) {
    switch (option->type) {
    case SSPFW_SECTION:
        return section_schema(builder, option->fields, nullable);
    case SSPFW_VARIANT:
    case SSPFW_PLUGIN:
        return selection_schema(builder, option, nullable);
    case SSPFW_ANY:
        return json_object();
    default:
        return scalar_schema(&builder->arena, option, nullable);
    }
}

static json_t *item_schema(struct builder *builder, const sspfw_option *option, bool nullable) {
    if (!(option->flags & SSPFW_PAIR))
        return single_schema(builder, option, nullable);
    return json_pack("{sosisiso}", "type", schema_types("array", nullable), "minItems", 2, "maxItems", 2,
                     "items", single_schema(builder, option, false));
}

static json_t *shape_schema(struct builder *builder, const sspfw_option *option, bool nullable) {
    json_t *lone = item_schema(builder, option, nullable);
    if (!(option->flags & (SSPFW_LIST | SSPFW_MAY_BE_LIST)))
        return lone;
    json_t *is_list = json_pack("{ss}", "type", "array");
    if (option->flags & SSPFW_PAIR)
        json_object_set_new(is_list, "items", json_pack("[{ss}]", "type", "array"));
    return json_pack("{sos{so}so}", "if", is_list, "then", "items", item_schema(builder, option, false),
                     "else", lone);
}

static json_t *named_schema(struct builder *builder, const sspfw_option *option, bool nullable) {
    const bool may_be_empty = option->type == SSPFW_SECTION && !requires_any(option->fields);
    return json_pack("{sosis{sssi}so}", "type", schema_types("object", nullable), "maxProperties",
                     CONFIG_MAX_NAMES, "propertyNames", "pattern", "^[A-Za-z][A-Za-z0-9_-]*$", "maxLength",
                     CONFIG_MAX_NAME, "additionalProperties", shape_schema(builder, option, may_be_empty));
}

static json_t *option_schema(struct builder *builder, const sspfw_option *option) {
    for (struct open_option *open = builder->open; open; open = open->outer)
        if (open->option == option) {
            if (!open->definition)
                open->definition = arena_printf(&builder->arena, "recursive.%zu", builder->recursive_count++);
            return reference_to(builder, open->definition);
        }
    const bool optional = !(option->flags & SSPFW_REQUIRED);
    struct open_option open = {.option = option, .outer = builder->open};
    builder->open = &open;
    json_t *schema = (option->flags & SSPFW_NAMED ? named_schema : shape_schema)(builder, option, optional);
    builder->open = open.outer;
    if (open.definition) {
        json_object_set_new(builder->definitions, open.definition, schema);
        schema = json_pack("{s[o]}", "allOf", reference_to(builder, open.definition));
    }
    if (schema && optional && option->fallback)
        json_object_set_new(schema, "default", json_from_yaml(&builder->arena, option->fallback));
    return schema_described(schema, option->help);
}

void reference_write_schema(FILE *stream, const sspfw_option *table, const struct plugin *plugins) {
    json_t *definitions = json_pack("{s{ss}s{ss}}", "number_as_text", "pattern", number_as_text,
                                    "switch_as_text", "pattern", switch_as_text);
    struct builder builder = {.plugins = plugins, .definitions = definitions};
    for (const struct plugin *plugin = plugins; plugin; plugin = plugin->next)
        json_object_set_new(definitions, plugin_definition(&builder, plugin),
                            keys_schema(&builder, plugin->options, "plugin"));
    json_t *schema = json_pack("{sssss{s{ss}}}", "$schema", "http://json-schema.org/draft-07/schema#",
                               "title", "sspfw config", "patternProperties", "^(x-|\\.)", "description",
                               "ignored; a place for anchors");
    json_object_update_new(schema, section_schema(&builder, table, false));
    json_object_set_new(schema, "definitions", definitions);
    json_dumpf(schema, stream, JSON_INDENT(1) | JSON_REAL_PRECISION(15));
    fputc('\n', stream);
    json_decref(schema);
    arena_free(&builder.arena);
}
