/* Building a tree from libyaml's events. Limits apply as events arrive, before the work that they prevent. */
#include "core/config/node.h"

#include "core/base/files.h"

#include <resolv.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>
#include <yaml.h>

enum {
    MAX_TAG_DIRECTIVES = 1000
};

struct reader {
    struct arena *arena;
    struct error *error;
    const char *text;
    struct location source;
    bool has_lines; /* the text is a file, so each node gets its own line and column */
    yaml_parser_t parser;
    yaml_event_t event;
    void *anchors;          /* a tsearch tree of `anchor` */
    uint64_t expanded_size; /* bytes read so far, with every alias written out */
};

struct anchor {
    const char *name;
    const struct node *target; /* NULL until its end has been read */
};

/* A section being read. */
struct section_builder {
    struct node *node;
    void *keys; /* a tsearch tree of its items */
    const struct node *merge;
};

static const struct node *read_value(struct reader *reader, uint32_t depth);

static int compare_anchors(const void *a, const void *b) {
    return strcmp(((const struct anchor *)a)->name, ((const struct anchor *)b)->name);
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const struct node *)a)->value.name, ((const struct node *)b)->value.name);
}

static void free_nothing(void *item) {
    (void)item;
}

/* Returns the item with that key that is in the tree now: the new one, or an earlier one. */
static void *tree_add(void **tree, const void *item, int (*compare)(const void *, const void *)) {
    void **slot = tsearch(item, tree, compare);
    if (!slot)
        memory_exhausted();
    return *slot;
}

static struct location location_of(const struct reader *reader, yaml_mark_t mark) {
    struct location location = reader->source;
    if (reader->has_lines) {
        location.line = (uint32_t)mark.line + 1;
        location.column = (uint32_t)mark.column + 1;
    }
    return location;
}

static struct location event_location(const struct reader *reader) {
    return location_of(reader, reader->event.start_mark);
}

/* Explains a syntax error on `line` (from 0) that comes from typing or pasting. NULL if it finds no cause. */
static const char *likely_syntax_cause(const char *text, size_t line) {
    const char *previous = text;
    for (; line > 0 && strchr(text, '\n'); line--) {
        previous = text;
        text = strchr(text, '\n') + 1;
    }
    if (text[strspn(text, " ")] == '\t')
        return "this line is indented with a tab, which YAML forbids; use spaces";
    if (strncmp(text, "```", 3) == 0)
        return "this line is Markdown's, not YAML; remove it";
    const char *space = strstr(previous, NO_BREAK_SPACE);
    if (space && space < strchrnul(text, '\n'))
        return "this is not valid YAML, and here or on the line before is a no-break space; retype its "
               "spaces";
    return NULL;
}

static void report_syntax_error(const struct reader *reader) {
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_MEMORY_ERROR)
        memory_exhausted();
    struct location location = location_of(reader, parser->problem_mark);
    if (parser->error == YAML_READER_ERROR && reader->has_lines)
        location = location_in_text(reader->source, reader->text, parser->problem_offset);
    const char *cause = likely_syntax_cause(reader->text, parser->problem_mark.line);
    if (cause)
        error_at_location(reader->error, location, "%s", cause);
    else if (parser->context && reader->has_lines)
        error_at_location(reader->error, location, "this is not valid YAML: %s, %s that starts on line %zu",
                          parser->problem, parser->context, parser->context_mark.line + 1);
    else
        error_at_location(reader->error, location, "this is not valid YAML: %s", parser->problem);
}

static bool advance(struct reader *reader) {
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return true;
    report_syntax_error(reader);
    return false;
}

static bool check_limits(struct reader *reader, uint32_t depth, const struct node *added) {
    reader->expanded_size += added->expanded_size;
    if (depth + added->height > CONFIG_MAX_DEPTH)
        error_at_location(reader->error, event_location(reader),
                          "this is nested deeper than the limit of %d levels", CONFIG_MAX_DEPTH);
    else if (reader->expanded_size > CONFIG_MAX_EXPANDED_SIZE)
        error_at_location(reader->error, event_location(reader),
                          "with its aliases written out, the config passes the limit of %d MB",
                          CONFIG_MAX_EXPANDED_SIZE >> 20);
    else
        return true;
    return false;
}

/* Accepts no tag, or YAML's standard tag for a value of this type. */
static bool check_tag(const struct reader *reader, const yaml_char_t *given, uint32_t type) {
    static const char prefix[] = "tag:yaml.org,2002:";
    static const char *const names[] = {"null", "bool", "int", "float", "str", "seq", "map"};
    const char *tag = (const char *)given;
    if (!tag || strcmp(tag, "!") == 0)
        return true;
    const bool standard = strncmp(tag, prefix, sizeof prefix - 1) == 0;
    const char *name = standard ? tag + sizeof prefix - 1 : tag;
    if (standard &&
        (strcmp(name, names[type]) == 0 || (type == SSPFW_VALUE_INT && strcmp(name, "float") == 0)))
        return true;
    error_at_location(
        reader->error, event_location(reader),
        "the tag `%s%s` is unknown or does not fit this value; remove it, or if it is text put it in "
        "quotes",
        standard ? "!!" : "", excerpt(reader->arena, name));
    return false;
}

static const struct node *read_scalar(struct reader *reader, uint32_t depth) {
    const char *tag = (const char *)reader->event.data.scalar.tag;
    const bool is_binary = tag && strcmp(tag, "tag:yaml.org,2002:binary") == 0;
    const char *written = (const char *)reader->event.data.scalar.value;
    const size_t size = reader->event.data.scalar.length;
    char *text = arena_alloc(reader->arena, size + 1, 1);
    const int length = is_binary ? b64_pton(written, (uint8_t *)text, size) : (int)size;
    if (!is_binary)
        memcpy(text, written, size);
    if (length < 0)
        return error_at_location(reader->error, event_location(reader),
                                 "the text after `!!binary` is not base64");
    if (strlen(text) != (size_t)length)
        return error_at_location(reader->error, event_location(reader), "text cannot hold a NUL character");
    struct node *node = node_new(reader->arena, SSPFW_VALUE_TEXT, event_location(reader));
    node->quoted = tag ? is_binary || strcmp(tag, YAML_STR_TAG) == 0 || strcmp(tag, "!") == 0
                       : reader->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    if (!node->quoted)
        node->value = scalar_resolve(text);
    if (!node_is_null(node))
        node->value.text = text;
    node->expanded_size += size;
    return (is_binary || check_tag(reader, reader->event.data.scalar.tag, node->value.type)) &&
                   check_limits(reader, depth, node)
               ? node
               : NULL;
}

static const struct node *read_alias(struct reader *reader, uint32_t depth) {
    const struct anchor wanted = {.name = (const char *)reader->event.data.alias.anchor};
    const struct anchor *const *found = tfind(&wanted, &reader->anchors, compare_anchors);
    const char *name = found && (*found)->target ? NULL : excerpt(reader->arena, wanted.name);
    if (!found)
        return error_at_location(reader->error, event_location(reader),
                                 "the alias `*%s` has no anchor `&%s` before it", name, name);
    if (!(*found)->target)
        return error_at_location(reader->error, event_location(reader),
                                 "the alias `*%s` is inside its own anchor, so it never ends", name);
    return check_limits(reader, depth, (*found)->target) ? (*found)->target : NULL;
}

static const struct node *read_list(struct reader *reader, uint32_t depth) {
    struct node *node = node_new(reader->arena, SSPFW_VALUE_LIST, event_location(reader));
    if (!check_tag(reader, reader->event.data.sequence_start.tag, SSPFW_VALUE_LIST) ||
        !check_limits(reader, depth, node))
        return NULL;
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return node;
        const struct node *item = read_value(reader, depth + 1);
        if (!item)
            break;
        node_append(reader->arena, node, item);
    }
    return NULL;
}

static bool read_pair(struct reader *reader, struct section_builder *section, uint32_t depth) {
    const struct location key_location = event_location(reader);
    const struct node *key = read_value(reader, depth);
    if (key && !node_is_scalar(key))
        key = error_at_location(reader->error, key_location, "a key must be a name, not a list or a section");
    /* A key is a name, so one that reads as null, such as the label `NULL`, keeps its spelling. */
    const bool is_spelt = reader->event.type == YAML_SCALAR_EVENT && reader->event.data.scalar.length > 0;
    const char *null_name = key && node_is_null(key) && is_spelt
                                ? arena_strdup(reader->arena, (const char *)reader->event.data.scalar.value)
                                : "null";
    const struct node *value = key && advance(reader) ? read_value(reader, depth) : NULL;
    if (!value)
        return false;
    struct node *item =
        node_named(reader->arena, value, key->value.text ? key->value.text : null_name, key_location);
    /* Errors about a section point to its name, and not to its first key on the next line. */
    if (item->value.type == SSPFW_VALUE_SECTION)
        item->location = key_location;
    const struct node *first = tree_add(&section->keys, item, compare_keys);
    if (first != item) {
        error_at_location(reader->error, key_location, "duplicate key `%s`%s; keep one of them",
                          excerpt(reader->arena, item->value.name),
                          reader->has_lines ? arena_printf(reader->arena, ": it is also on line %u",
                                                           first->key_location.line)
                                            : "");
        return false;
    }
    if (!key->quoted && strcmp(item->value.name, "<<") == 0)
        section->merge = item;
    else
        node_append(reader->arena, section->node, item);
    return true;
}

/* Applies `<<`. A key that the section already has, its own or from an earlier merge, is not replaced. */
static bool merge_sections(struct reader *reader, struct section_builder *section) {
    const bool several = section->merge->value.type == SSPFW_VALUE_LIST;
    for (uint64_t i = 0; i < (several ? section->merge->value.count : 1); i++) {
        const struct node *from = several ? node_item(section->merge, i) : section->merge;
        if (from->value.type != SSPFW_VALUE_SECTION) {
            error_at_location(reader->error, section->merge->key_location,
                              "`<<` merges a section or a list of sections, as in "
                              "`<<: *name`");
            return false;
        }
        for (uint64_t k = 0; k < from->value.count; k++) {
            const struct node *item = node_item(from, k);
            if (tfind(item, &section->keys, compare_keys))
                continue;
            tree_add(&section->keys, item, compare_keys);
            node_append(reader->arena, section->node, item);
        }
    }
    return true;
}

static const struct node *read_section(struct reader *reader, uint32_t depth) {
    struct section_builder section = {
        .node = node_new(reader->arena, SSPFW_VALUE_SECTION, event_location(reader))};
    bool ok = check_tag(reader, reader->event.data.mapping_start.tag, SSPFW_VALUE_SECTION) &&
              check_limits(reader, depth, section.node) && advance(reader);
    while (ok && reader->event.type != YAML_MAPPING_END_EVENT)
        ok = read_pair(reader, &section, depth + 1) && advance(reader);
    ok = ok && (!section.merge || merge_sections(reader, &section));
    tdestroy(section.keys, free_nothing);
    return ok ? section.node : NULL;
}

static const struct node *read_anchored(struct reader *reader, uint32_t depth, const yaml_char_t *name,
                                        const struct node *(*read)(struct reader *, uint32_t)) {
    if (!name)
        return read(reader, depth);
    struct anchor *anchor = arena_alloc(reader->arena, 1, sizeof *anchor);
    anchor->name = arena_strdup(reader->arena, (const char *)name);
    struct anchor *entry = tree_add(&reader->anchors, anchor, compare_anchors);
    entry->target = NULL;
    return entry->target = read(reader, depth);
}

/* Reads the value that the present event starts, inside `depth` lists and sections. */
static const struct node *read_value(struct reader *reader, uint32_t depth) {
    switch (reader->event.type) {
    case YAML_SCALAR_EVENT:
        return read_anchored(reader, depth, reader->event.data.scalar.anchor, read_scalar);
    case YAML_SEQUENCE_START_EVENT:
        return read_anchored(reader, depth, reader->event.data.sequence_start.anchor, read_list);
    case YAML_MAPPING_START_EVENT:
        return read_anchored(reader, depth, reader->event.data.mapping_start.anchor, read_section);
    case YAML_ALIAS_EVENT:
        return read_alias(reader, depth);
    default:
        return error_at_location(reader->error, event_location(reader),
                                 "this is not valid YAML: a value is missing");
    }
}

/* Empty documents, as a stray `---` makes, do not count. */
static const struct node *read_documents(struct reader *reader) {
    const struct node *root = node_new(reader->arena, SSPFW_VALUE_NULL, event_location(reader));
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return root;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const struct location start = event_location(reader);
        const struct node *content = advance(reader) ? read_value(reader, 0) : NULL;
        if (!content)
            break;
        if (!node_is_null(content) && !node_is_null(root))
            return error_at_location(reader->error, start,
                                     "a second YAML document starts here; a config has only one");
        root = node_is_null(content) ? root : content;
    }
    return NULL;
}

/* libyaml takes quadratic time over %TAG directives, and gives no event until it has read them all. */
static bool has_too_many_directives(const char *text) {
    uint32_t count = 0;
    for (text = strchr(text, '%'); text; text = strchr(text + 1, '%'))
        count += strncmp(text, "%TAG", 4) == 0;
    return count > MAX_TAG_DIRECTIVES;
}

static const struct node *read_text(struct arena *arena, const char *text, struct location source,
                                    bool has_lines, struct error *error) {
    if (has_too_many_directives(text))
        return error_at_location(error, source, "it has more than %d %%TAG lines", MAX_TAG_DIRECTIVES);
    struct reader reader = {
        .arena = arena, .error = error, .text = text, .source = source, .has_lines = has_lines};
    if (!yaml_parser_initialize(&reader.parser))
        memory_exhausted();
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, strlen(text));
    yaml_parser_set_encoding(&reader.parser, YAML_UTF8_ENCODING);
    const struct node *root = read_documents(&reader);
    tdestroy(reader.anchors, free_nothing);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return root;
}

const struct node *read_fragment(struct arena *arena, const char *text, struct location location,
                                 struct error *error) {
    return read_text(arena, text, location, false, error);
}

/* Drops the top-level keys that start with `x-` or `.`, which exist only to hold anchors. */
static const sspfw_value *without_anchor_keys(struct arena *arena, const struct node *root) {
    if (!root || root->value.type != SSPFW_VALUE_SECTION)
        return root ? &root->value : NULL;
    struct node *filtered = node_new(arena, SSPFW_VALUE_SECTION, root->location);
    for (uint64_t i = 0; i < root->value.count; i++) {
        const char *name = root->value.items[i]->name;
        if (name[0] != '.' && strncmp(name, "x-", 2) != 0)
            node_append(arena, filtered, node_item(root, i));
    }
    return &filtered->value;
}

const sspfw_value *config_parse(struct arena *arena, const char *text, const char *origin,
                                struct error *error) {
    const struct location source = {.origin = arena_strdup(arena, origin)};
    if (strnlen(text, CONFIG_MAX_BYTES + 1) > CONFIG_MAX_BYTES) {
        refuse(error, "%s is larger than the limit of %d bytes", origin, CONFIG_MAX_BYTES);
        return NULL;
    }
    return without_anchor_keys(arena, read_text(arena, text, source, true, error));
}

/* A config from a pipe has no folder of its own. */
static const char *folder_of(struct arena *arena, const char *path) {
    struct stat status;
    if (strcmp(path, "/dev/stdin") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    return path_parent(arena, path_absolute(arena, NULL, path));
}

const sspfw_value *config_read(struct arena *arena, const char *path, struct error *error) {
    const struct location source = {.origin = arena_strdup(arena, path), .folder = folder_of(arena, path)};
    struct arena scratch = {0};
    const char *text = text_read(&scratch, path, CONFIG_MAX_BYTES, NULL, error);
    const struct node *root = text ? read_text(arena, text, source, true, error) : NULL;
    arena_free(&scratch);
    if (root && root->value.type != SSPFW_VALUE_SECTION)
        root = error_at_location(error, root->location, "%s; a config is made of `key: value` lines",
                                 node_is_null(root) ? "the file is empty" : "this is not a config");
    return without_anchor_keys(arena, root);
}
