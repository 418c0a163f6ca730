/* Building a tree from libyaml's events. Limits apply as events arrive, before the work that they prevent. */
#include "core/config/node.h"

#include "core/base/files.h"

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
    struct place source;
    bool numbered; /* whether places get lines and columns of their own */
    yaml_parser_t parser;
    yaml_event_t event;
    void *anchors;   /* a tsearch tree of `anchor` */
    uint64_t weight; /* of all that has been read, with every alias written out */
};

struct anchor {
    const char *name;
    const struct node *target; /* NULL until its end has been read */
};

/* A section being read. */
struct open_section {
    struct node *made;
    uint64_t capacity;
    void *keys; /* a tsearch tree of its items */
    const struct node *merge;
};

static const struct node *read_value(struct reader *in, uint32_t depth);

static int compare_anchors(const void *a, const void *b) {
    return strcmp(((const struct anchor *)a)->name, ((const struct anchor *)b)->name);
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const struct node *)a)->value.name, ((const struct node *)b)->value.name);
}

static void leave_to_arena(void *item) {
    (void)item;
}

/* Returns the item with that key that is in the tree now: the new one, or an earlier one. */
static void *tree_add(void **tree, const void *item, int (*compare)(const void *, const void *)) {
    void **slot = tsearch(item, tree, compare);
    if (!slot)
        memory_exhausted();
    return *slot;
}

static struct place place_of(const struct reader *in, yaml_mark_t mark) {
    struct place at = in->source;
    if (in->numbered) {
        at.line = (uint32_t)mark.line + 1;
        at.column = (uint32_t)mark.column + 1;
    }
    return at;
}

static struct place here(const struct reader *in) {
    return place_of(in, in->event.start_mark);
}

static void blame_syntax(const struct reader *in) {
    const yaml_parser_t *parser = &in->parser;
    if (parser->error == YAML_MEMORY_ERROR)
        memory_exhausted();
    struct place at = place_of(in, parser->problem_mark);
    if (parser->error == YAML_READER_ERROR && in->numbered)
        at = place_in_text(in->source, in->text, parser->problem_offset);
    const char *cause = unseen_cause(in->text, parser->problem_mark.line);
    if (cause)
        place_blame(in->error, at, "%s", cause);
    else if (parser->context && in->numbered)
        place_blame(in->error, at, "this is not valid YAML: %s, %s that starts on line %zu", parser->problem,
                    parser->context, parser->context_mark.line + 1);
    else
        place_blame(in->error, at, "this is not valid YAML: %s", parser->problem);
}

static bool advance(struct reader *in) {
    yaml_event_delete(&in->event);
    if (yaml_parser_parse(&in->parser, &in->event))
        return true;
    blame_syntax(in);
    return false;
}

static bool within_limits(struct reader *in, uint32_t depth, const struct node *added) {
    in->weight += added->weight;
    if (depth + added->height > CONFIG_MAX_DEPTH)
        place_blame(in->error, here(in), "this is nested deeper than the limit of %d levels",
                    CONFIG_MAX_DEPTH);
    else if (in->weight > CONFIG_MAX_WEIGHT)
        place_blame(in->error, here(in), "with its aliases written out, the config passes the limit of %d MB",
                    CONFIG_MAX_WEIGHT >> 20);
    else
        return true;
    return false;
}

/* Whether a tag, if there is one, is YAML's own for a value of this type. */
static bool tag_fits(const struct reader *in, const yaml_char_t *given, uint32_t type) {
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
    place_blame(in->error, here(in),
                "the tag `%s%s` is unknown or does not fit this value; remove it, or if it is text put it in "
                "quotes",
                standard ? "!!" : "", excerpt(in->arena, name));
    return false;
}

static const struct node *read_scalar(struct reader *in, uint32_t depth) {
    const char *text = (const char *)in->event.data.scalar.value;
    const char *tag = (const char *)in->event.data.scalar.tag;
    if (strlen(text) != in->event.data.scalar.length)
        return place_blame(in->error, here(in), "text cannot hold a NUL character");
    struct node *made = node_new(in->arena, SSPFW_VALUE_TEXT, here(in));
    made->quoted = tag ? strcmp(tag, YAML_STR_TAG) == 0 || strcmp(tag, "!") == 0
                       : in->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    if (!made->quoted)
        made->value = scalar_resolve(text);
    if (!node_is_null(made))
        made->value.text = arena_strdup(in->arena, text);
    made->weight += in->event.data.scalar.length;
    return tag_fits(in, in->event.data.scalar.tag, made->value.type) && within_limits(in, depth, made) ? made
                                                                                                       : NULL;
}

static const struct node *read_alias(struct reader *in, uint32_t depth) {
    const struct anchor wanted = {.name = (const char *)in->event.data.alias.anchor};
    const struct anchor *const *found = tfind(&wanted, &in->anchors, compare_anchors);
    const char *name = found && (*found)->target ? NULL : excerpt(in->arena, wanted.name);
    if (!found)
        return place_blame(in->error, here(in), "the alias `*%s` has no anchor `&%s` before it", name, name);
    if (!(*found)->target)
        return place_blame(in->error, here(in), "the alias `*%s` is inside its own anchor, so it never ends",
                           name);
    return within_limits(in, depth, (*found)->target) ? (*found)->target : NULL;
}

static const struct node *read_list(struct reader *in, uint32_t depth) {
    struct node *made = node_new(in->arena, SSPFW_VALUE_LIST, here(in));
    if (!tag_fits(in, in->event.data.sequence_start.tag, SSPFW_VALUE_LIST) || !within_limits(in, depth, made))
        return NULL;
    uint64_t capacity = 0;
    while (advance(in)) {
        if (in->event.type == YAML_SEQUENCE_END_EVENT)
            return made;
        const struct node *item = read_value(in, depth + 1);
        if (!item)
            break;
        node_append(in->arena, made, &capacity, item);
    }
    return NULL;
}

static bool read_pair(struct reader *in, struct open_section *section, uint32_t depth) {
    const struct place key_at = here(in);
    const struct node *key = read_value(in, depth);
    if (key && !node_is_scalar(key))
        key = place_blame(in->error, key_at, "a key must be a name, not a list or a section");
    const struct node *value = key && advance(in) ? read_value(in, depth) : NULL;
    if (!value)
        return false;
    struct node *item = node_named(in->arena, value, key->value.text ? key->value.text : "null", key_at);
    /* A section's own first line would be that of its first key, which is not what is blamed. */
    if (item->value.type == SSPFW_VALUE_SECTION)
        item->at = key_at;
    const struct node *first = tree_add(&section->keys, item, compare_keys);
    if (first != item) {
        place_blame(
            in->error, key_at, "duplicate key `%s`%s; keep one of them", excerpt(in->arena, item->value.name),
            in->numbered ? arena_printf(in->arena, ": it is also on line %u", first->key_at.line) : "");
        return false;
    }
    if (!key->quoted && strcmp(item->value.name, "<<") == 0)
        section->merge = item;
    else
        node_append(in->arena, section->made, &section->capacity, item);
    return true;
}

/* Keys that the section has already, its own or from an earlier merge, stand. */
static bool merge_sections(struct reader *in, struct open_section *section) {
    const bool several = section->merge->value.type == SSPFW_VALUE_LIST;
    for (uint64_t i = 0; i < (several ? section->merge->value.count : 1); i++) {
        const struct node *from = several ? node_item(section->merge, i) : section->merge;
        if (from->value.type != SSPFW_VALUE_SECTION) {
            place_blame(in->error, section->merge->key_at,
                        "`<<` merges a section or a list of sections, as in "
                        "`<<: *name`");
            return false;
        }
        for (uint64_t k = 0; k < from->value.count; k++) {
            const struct node *item = node_item(from, k);
            if (tfind(item, &section->keys, compare_keys))
                continue;
            tree_add(&section->keys, item, compare_keys);
            node_append(in->arena, section->made, &section->capacity, item);
        }
    }
    return true;
}

static const struct node *read_section(struct reader *in, uint32_t depth) {
    struct open_section section = {.made = node_new(in->arena, SSPFW_VALUE_SECTION, here(in))};
    bool good = tag_fits(in, in->event.data.mapping_start.tag, SSPFW_VALUE_SECTION) &&
                within_limits(in, depth, section.made) && advance(in);
    while (good && in->event.type != YAML_MAPPING_END_EVENT)
        good = read_pair(in, &section, depth + 1) && advance(in);
    good = good && (!section.merge || merge_sections(in, &section));
    tdestroy(section.keys, leave_to_arena);
    return good ? section.made : NULL;
}

static const struct node *read_anchored(struct reader *in, uint32_t depth, const yaml_char_t *name,
                                        const struct node *(*read)(struct reader *, uint32_t)) {
    if (!name)
        return read(in, depth);
    struct anchor *fresh = arena_alloc(in->arena, 1, sizeof *fresh);
    fresh->name = arena_strdup(in->arena, (const char *)name);
    struct anchor *entry = tree_add(&in->anchors, fresh, compare_anchors);
    entry->target = NULL;
    return entry->target = read(in, depth);
}

/* Reads the value that the present event starts, inside `depth` lists and sections. */
static const struct node *read_value(struct reader *in, uint32_t depth) {
    switch (in->event.type) {
    case YAML_SCALAR_EVENT:
        return read_anchored(in, depth, in->event.data.scalar.anchor, read_scalar);
    case YAML_SEQUENCE_START_EVENT:
        return read_anchored(in, depth, in->event.data.sequence_start.anchor, read_list);
    case YAML_MAPPING_START_EVENT:
        return read_anchored(in, depth, in->event.data.mapping_start.anchor, read_section);
    case YAML_ALIAS_EVENT:
        return read_alias(in, depth);
    default:
        return place_blame(in->error, here(in), "this is not valid YAML: a value is missing");
    }
}

/* Empty documents, as a stray `---` makes, do not count. */
static const struct node *read_documents(struct reader *in) {
    const struct node *root = node_new(in->arena, SSPFW_VALUE_NULL, here(in));
    while (advance(in)) {
        if (in->event.type == YAML_STREAM_END_EVENT)
            return root;
        if (in->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const struct place start = here(in);
        const struct node *content = advance(in) ? read_value(in, 0) : NULL;
        if (!content)
            break;
        if (!node_is_null(content) && !node_is_null(root))
            return place_blame(in->error, start, "a second YAML document starts here; a config has only one");
        root = node_is_null(content) ? root : content;
    }
    return NULL;
}

/* libyaml compares each of these with all before it, and gives no event until it has read the last. */
static bool has_too_many_directives(const char *text) {
    uint32_t count = 0;
    for (text = strchr(text, '%'); text; text = strchr(text + 1, '%'))
        count += strncmp(text, "%TAG", 4) == 0;
    return count > MAX_TAG_DIRECTIVES;
}

static const struct node *read_text(struct arena *arena, const char *text, struct place source, bool numbered,
                                    struct error *error) {
    if (has_too_many_directives(text))
        return place_blame(error, source, "it has more than %d %%TAG lines", MAX_TAG_DIRECTIVES);
    struct reader in = {.arena = arena, .error = error, .text = text, .source = source, .numbered = numbered};
    if (!yaml_parser_initialize(&in.parser))
        memory_exhausted();
    yaml_parser_set_input_string(&in.parser, (const unsigned char *)text, strlen(text));
    yaml_parser_set_encoding(&in.parser, YAML_UTF8_ENCODING);
    const struct node *root = read_documents(&in);
    tdestroy(in.anchors, leave_to_arena);
    yaml_event_delete(&in.event);
    yaml_parser_delete(&in.parser);
    return root;
}

const struct node *read_fragment(struct arena *arena, const char *text, struct place at,
                                 struct error *error) {
    return read_text(arena, text, at, false, error);
}

/* Keys at the top that start with `x-` or `.` are only places for anchors. */
static const sspfw_value *without_anchor_keys(struct arena *arena, const struct node *root) {
    if (!root || root->value.type != SSPFW_VALUE_SECTION)
        return root ? &root->value : NULL;
    struct node *kept = node_new(arena, SSPFW_VALUE_SECTION, root->at);
    uint64_t capacity = 0;
    for (uint64_t i = 0; i < root->value.count; i++) {
        const char *name = root->value.items[i]->name;
        if (name[0] != '.' && strncmp(name, "x-", 2) != 0)
            node_append(arena, kept, &capacity, node_item(root, i));
    }
    return &kept->value;
}

const sspfw_value *config_parse(struct arena *arena, const char *text, const char *origin,
                                struct error *error) {
    const struct place source = {.origin = arena_strdup(arena, origin)};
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
    const struct place source = {.origin = arena_strdup(arena, path), .folder = folder_of(arena, path)};
    struct arena scratch = {0};
    size_t size = 0;
    char *bytes = file_read(&scratch, path, CONFIG_MAX_BYTES, &size, error);
    const char *text = bytes ? decode_text(&scratch, path, bytes, size, error) : NULL;
    const struct node *root = text ? read_text(arena, text, source, true, error) : NULL;
    arena_free(&scratch);
    if (root && root->value.type != SSPFW_VALUE_SECTION)
        root = place_blame(error, root->at, "%s; a config is made of `key: value` lines",
                           node_is_null(root) ? "the file is empty" : "this is not a config");
    return without_anchor_keys(arena, root);
}
