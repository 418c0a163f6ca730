/* Option tables as a JSON Schema. It follows config/check.c, and where a schema cannot tell, it accepts. */
#include "core/kit/reference.h"

#include "core/kit/json_values.h"

#include <string.h>

struct builder {
    struct arena arena;
    const struct plugin *plugins;
};

/* A plugin of some kind, or a type of a variant. */
struct alternative {
    const char *name, *help;
    const sspfw_option *options;
    const char *definition; /* a plugin's, since its options may lead back to its own kind */
    struct alternative *next;
};

static json_t *option_schema(struct builder *build, const sspfw_option *option);

static json_t *reference_to(struct builder *build, const char *definition) {
    return json_pack("{ss}", "$ref", arena_printf(&build->arena, "#/definitions/%s", definition));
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
static json_t *keys_schema(struct builder *build, const sspfw_option *table, const char *selector) {
    json_t *properties = json_object();
    if (selector)
        json_object_set_new(properties, selector, json_true());
    for (; table && table->name; table++)
        json_object_set_new(properties, table->name, option_schema(build, table));
    return json_pack("{sosb}", "properties", properties, "additionalProperties", false);
}

static json_t *section_schema(struct builder *build, const sspfw_option *table, bool nullable) {
    json_t *schema = keys_schema(build, table, NULL);
    json_object_set_new(schema, "type", schema_types("object", nullable));
    if (requires_any(table))
        json_object_set_new(schema, "required", required_names(table));
    return schema;
}

/* ---- Plugins and variants ---- */

/* A file can have any name, and a reference cannot. */
static const char *plugin_definition(struct builder *build, const struct plugin *which) {
    size_t position = 0;
    for (const struct plugin *each = build->plugins; each != which; each = each->next)
        position++;
    const char *name =
        config_is_name(which->name) ? which->name : arena_printf(&build->arena, "%zu", position);
    return arena_printf(&build->arena, "%s.%s", plugin_kind_name(which->kind), name);
}

static const struct alternative *alternatives(struct builder *build, const sspfw_option *option) {
    struct alternative first = {0}, *last = &first;
    for (const sspfw_option *row = option->fields; option->type == SSPFW_VARIANT && row && row->name; row++) {
        last = last->next = arena_alloc(&build->arena, 1, sizeof *last);
        *last = (struct alternative){.name = row->name, .help = row->help, .options = row->fields};
    }
    for (const struct plugin *each = build->plugins; option->type == SSPFW_PLUGIN && each;
         each = each->next) {
        if (each->kind != option->kind && option->kind != ANY_KIND)
            continue;
        last = last->next = arena_alloc(&build->arena, 1, sizeof *last);
        *last =
            (struct alternative){each->name, each->help, each->options, plugin_definition(build, each), NULL};
    }
    return first.next;
}

static const char *selector_of(const sspfw_option *option) {
    return option->type == SSPFW_PLUGIN ? "plugin" : "type";
}

static json_t *alternative_keys(struct builder *build, const struct alternative *which) {
    return which->definition ? reference_to(build, which->definition)
                             : keys_schema(build, which->options, "type");
}

static json_t *any_of(json_t *schemas) {
    if (json_array_size(schemas) > 0)
        return json_pack("{so}", "anyOf", schemas);
    json_decref(schemas);
    return json_false();
}

/* The word that picks an alternative. A `bare` one stands alone, so it cannot pick one that requires options.
 */
static json_t *word_schema(const sspfw_option *option, const struct alternative *choices, bool bare,
                           bool nullable) {
    json_t *words = json_array();
    for (; choices; choices = choices->next)
        if (!bare || !requires_any(choices->options))
            json_array_append_new(words,
                                  schema_described(json_pack("{ss}", "const", choices->name), choices->help));
    if (option->type == SSPFW_PLUGIN)
        json_array_append_new(words, json_pack("{ssssss}", "type", "string", "pattern", "/", "description",
                                               "the path of a plugin, whose options are not checked here"));
    if (nullable)
        json_array_append_new(words, json_pack("{ss}", "type", "null"));
    return any_of(words);
}

/* Whether `fallback`, which is YAML or NULL, picks this alternative. */
static bool picks(struct builder *build, const char *fallback, const char *selector,
                  const struct alternative *which) {
    struct error ignored = {0};
    const sspfw_value *word = fallback ? config_parse(&build->arena, fallback, "", &ignored) : NULL;
    if (word && word->type == SSPFW_VALUE_SECTION)
        word = config_find(word, selector);
    return word && word->text && strcmp(word->text, which->name) == 0;
}

/* A section that names no alternative changes the default one. A policy may bring that of `optimizer`. */
static json_t *unselected_schema(struct builder *build, const sspfw_option *option,
                                 const struct alternative *choices) {
    json_t *defaults = json_array();
    for (; choices; choices = choices->next) {
        bool is_default = picks(build, option->fallback, selector_of(option), choices);
        for (const struct plugin *each = build->plugins; each && strcmp(option->name, "optimizer") == 0;
             each = each->next)
            is_default |=
                each->kind == SSPFW_KIND_POLICY && picks(build, each->as.policy.optimizer, "plugin", choices);
        if (is_default)
            json_array_append_new(defaults, alternative_keys(build, choices));
    }
    if (json_array_size(defaults) > 0)
        return any_of(defaults);
    json_decref(defaults);
    return json_pack("{s[s]s{s{ss}}}", "required", selector_of(option), "properties", selector_of(option),
                     "type", "string");
}

/* A bare word, or a section whose `type` or `plugin` decides what other keys it has. */
static json_t *selection_schema(struct builder *build, const sspfw_option *option, bool nullable) {
    const struct alternative *choices = alternatives(build, option);
    const char *key = selector_of(option);
    json_t *rules = json_pack("[{s{s{s{ss}}}so}]", "if", "properties", key, "type", "null", "then",
                              unselected_schema(build, option, choices));
    for (const struct alternative *each = choices; each; each = each->next)
        json_array_append_new(rules, json_pack("{s{s[s]s{s{ss}}}s{s[o]so}}", "if", "required", key,
                                               "properties", key, "const", each->name, "then", "allOf",
                                               alternative_keys(build, each), "required",
                                               required_names(each->options)));
    return json_pack("{s{ss}s{s{so}so}so}", "if", "type", "object", "then", "properties", key,
                     word_schema(option, choices, false, true), "allOf", rules, "else",
                     word_schema(option, choices, true, nullable));
}

/* ---- Lists, pairs and named sections of any type ---- */

static json_t *single_schema(struct builder *build, const sspfw_option *option, bool nullable) {
    switch (option->type) {
    case SSPFW_SECTION:
        return section_schema(build, option->fields, nullable);
    case SSPFW_VARIANT:
    case SSPFW_PLUGIN:
        return selection_schema(build, option, nullable);
    case SSPFW_ANY:
        return json_object();
    default:
        return schema_of_scalar(&build->arena, option, nullable);
    }
}

static json_t *item_schema(struct builder *build, const sspfw_option *option, bool nullable) {
    if (!(option->flags & SSPFW_PAIR))
        return single_schema(build, option, nullable);
    return json_pack("{sosisiso}", "type", schema_types("array", nullable), "minItems", 2, "maxItems", 2,
                     "items", single_schema(build, option, false));
}

static json_t *shape_schema(struct builder *build, const sspfw_option *option, bool nullable) {
    json_t *lone = item_schema(build, option, nullable);
    if (!(option->flags & SSPFW_LIST))
        return lone;
    json_t *is_list = json_pack("{ss}", "type", "array");
    if (option->flags & SSPFW_PAIR)
        json_object_set_new(is_list, "items", json_pack("[{ss}]", "type", "array"));
    return json_pack("{sos{so}so}", "if", is_list, "then", "items", item_schema(build, option, false), "else",
                     lone);
}

static json_t *named_schema(struct builder *build, const sspfw_option *option, bool nullable) {
    const bool may_be_empty = option->type == SSPFW_SECTION && !requires_any(option->fields);
    return json_pack("{sosis{sssi}so}", "type", schema_types("object", nullable), "maxProperties",
                     CONFIG_MAX_NAMES, "propertyNames", "pattern", "^[A-Za-z][A-Za-z0-9_-]*$", "maxLength",
                     CONFIG_MAX_NAME, "additionalProperties", shape_schema(build, option, may_be_empty));
}

static json_t *option_schema(struct builder *build, const sspfw_option *option) {
    const bool optional = !(option->flags & SSPFW_REQUIRED);
    json_t *schema = (option->flags & SSPFW_NAMED ? named_schema : shape_schema)(build, option, optional);
    if (schema && optional && option->fallback)
        json_object_set_new(schema, "default", json_from_yaml(&build->arena, option->fallback));
    return schema_described(schema, option->help);
}

void reference_write_schema(FILE *stream, const sspfw_option *table, const struct plugin *plugins) {
    struct builder build = {.plugins = plugins};
    json_t *definitions = schema_scalar_definitions();
    for (const struct plugin *each = plugins; each; each = each->next)
        json_object_set_new(definitions, plugin_definition(&build, each),
                            keys_schema(&build, each->options, "plugin"));
    json_t *schema = json_pack("{sssss{s{ss}}}", "$schema", "http://json-schema.org/draft-07/schema#",
                               "title", "sspfw config", "patternProperties", "^(x-|\\.)", "description",
                               "ignored; a place for anchors");
    json_object_update_new(schema, section_schema(&build, table, false));
    json_object_set_new(schema, "definitions", definitions);
    json_dumpf(schema, stream, JSON_INDENT(1) | JSON_REAL_PRECISION(15));
    fputc('\n', stream);
    json_decref(schema);
    arena_free(&build.arena);
}
