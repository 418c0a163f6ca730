/* Writing a tree as YAML that means the same to readers of YAML 1.1 and 1.2.
 *
 * libyaml's emitter is not used: it leaves to its caller which scalars need quotes, which is most of the job.
 */
#include "core/config/node.h"

#include <ctype.h>
#include <inttypes.h>
#include <resolv.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum {
    MAX_INLINE_LIST = 72, /* bytes; a longer list of lists or sections gets a line for each item */
    MAX_SIMPLE_KEY = 160  /* bytes; with every one escaped, a key must still fit in YAML's 1024 */
};

static void write_number(FILE *stream, double number) {
    char text[40];
    int digits = 0;
    do
        snprintf(text, sizeof text, "%.*e", digits, number);
    while (strtod(text, NULL) != number && ++digits < 17);
    const char *exponent = strchr(text, 'e');
    const int power = (int)strtol(exponent + 1, NULL, 10);
    /* YAML 1.1 knows a float by its point. */
    if (power >= -4 && power < 16)
        fprintf(stream, "%.*f", digits > power ? digits - power : 1, number);
    else
        fprintf(stream, "%.*s%s%s", (int)(exponent - text), text, digits ? "" : ".0", exponent);
}

/* Only words and paths go without quotes, so that no reader finds a date or a number of base 60. */
static bool is_plain(const char *text) {
    if (!isalpha((unsigned char)text[0]) && text[0] != '/' && text[0] != '_')
        return false;
    for (const char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("_-./+", *c))
            return false;
    return scalar_resolve(text).type == SSPFW_VALUE_TEXT && scalar_yes_no(text) < 0 &&
           (text[1] || !strchr("yYnN", text[0]));
}

static bool needs_escape(int32_t code) {
    return code < ' ' || (code > '~' && code < 0xa0) || code == 0x2028 || code == 0x2029 || code == 0xfeff ||
           code == 0xfffe || code == 0xffff;
}

static bool is_utf8(const char *text) {
    return utf8proc_decompose((const uint8_t *)text, 0, NULL, 0, UTF8PROC_NULLTERM) >= 0;
}

/* YAML's text is Unicode, and a path can have any bytes. */
static void write_binary(FILE *stream, const char *bytes) {
    struct arena scratch = {0};
    const size_t size = strlen(bytes), capacity = 2 * size + 4;
    char *base64 = arena_alloc(&scratch, capacity, 1);
    b64_ntop((const uint8_t *)bytes, size, base64, capacity);
    fprintf(stream, "!!binary \"%s\"", base64);
    arena_free(&scratch);
}

static void write_quoted(FILE *stream, const char *text) {
    fputc('"', stream);
    for (const uint8_t *c = (const uint8_t *)text; *c;) {
        int32_t code = 0;
        const size_t length = (size_t)utf8proc_iterate(c, -1, &code);
        if (*c == '"' || *c == '\\' || *c == '\n' || *c == '\t')
            fprintf(stream, "\\%c", *c == '\n' ? 'n' : *c == '\t' ? 't' : *c);
        else if (needs_escape(code))
            fprintf(stream, length == 1 ? "\\x%02x" : "\\u%04x", (unsigned)code);
        else
            fwrite(c, 1, length, stream);
        c += length;
    }
    fputc('"', stream);
}

static void write_text(FILE *stream, const char *text) {
    if (is_plain(text))
        fputs(text, stream);
    else if (is_utf8(text))
        write_quoted(stream, text);
    else
        write_binary(stream, text);
}

/* `indent` is negative in flow style. */
static void write_key(FILE *stream, const char *key, int indent) {
    const bool is_long = strlen(key) > MAX_SIMPLE_KEY;
    fputs(is_long ? "? " : "", stream);
    write_text(stream, key);
    if (is_long && indent >= 0)
        fprintf(stream, "\n%*s", indent, "");
    fputc(':', stream);
}

static void write_flow(FILE *stream, const sspfw_value *value) {
    switch (value->type) {
    case SSPFW_VALUE_NULL:
        fputs("null", stream);
        return;
    case SSPFW_VALUE_BOOL:
        fputs(value->integer ? "true" : "false", stream);
        return;
    case SSPFW_VALUE_INT:
        fprintf(stream, "%" PRId64, value->integer);
        return;
    case SSPFW_VALUE_NUMBER:
        write_number(stream, value->number);
        return;
    case SSPFW_VALUE_TEXT:
        /* An unquoted `yes` stays unquoted, since it may later be checked as a boolean. */
        if (!node_of(value)->quoted && scalar_yes_no(value->text) >= 0)
            fputs(value->text, stream);
        else
            write_text(stream, value->text);
        return;
    default:
        break;
    }
    const bool is_section = value->type == SSPFW_VALUE_SECTION;
    fputc(is_section ? '{' : '[', stream);
    for (uint64_t i = 0; i < value->count; i++) {
        fputs(i ? ", " : "", stream);
        if (is_section) {
            write_key(stream, value->items[i]->name, -1);
            fputc(' ', stream);
        }
        write_flow(stream, value->items[i]);
    }
    fputc(is_section ? '}' : ']', stream);
}

const char *config_inline(struct arena *arena, const sspfw_value *value) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        memory_exhausted();
    write_flow(stream, value);
    if (fclose(stream) != 0 || !text)
        memory_exhausted();
    const char *result = arena_strdup(arena, text);
    free(text);
    return result;
}

static bool goes_on_one_line(const sspfw_value *value) {
    if (value->count == 0 || value->type == SSPFW_VALUE_SECTION)
        return value->count == 0;
    struct arena scratch = {0};
    const bool fits =
        node_of(value)->height == 1 || strlen(config_inline(&scratch, value)) <= MAX_INLINE_LIST;
    arena_free(&scratch);
    return fits;
}

static void write_block(FILE *stream, const sspfw_value *parent, int indent) {
    for (uint64_t i = 0; i < parent->count; i++) {
        const sspfw_value *item = parent->items[i];
        const bool in_list = parent->type == SSPFW_VALUE_LIST;
        fprintf(stream, "%*s%s", indent, "", in_list ? "-" : "");
        if (!in_list)
            write_key(stream, item->name, indent);
        if (in_list || goes_on_one_line(item)) {
            fputc(' ', stream);
            write_flow(stream, item);
            fputc('\n', stream);
        } else {
            fputc('\n', stream);
            write_block(stream, item, indent + 2);
        }
    }
}

void config_write(FILE *stream, const sspfw_value *root) {
    if (goes_on_one_line(root)) {
        write_flow(stream, root);
        fputc('\n', stream);
    } else {
        write_block(stream, root, 0);
    }
}
