/* Writing a tree as YAML that means the same to readers of YAML 1.1 and 1.2.
 *
 * libyaml's emitter is not used: it leaves to its caller which scalars need quotes, which is most of the job.
 */
#include "core/config/node.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHORT_LIST = 72,  /* bytes, of a list that goes on one line although it holds more than scalars */
    LONGEST_KEY = 160 /* bytes; with every one escaped, a key must still fit in YAML's 1024 */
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
    return scalar_resolve(text).type == SSPFW_VALUE_TEXT && scalar_switch(text) < 0 &&
           (text[1] || !strchr("yYnN", text[0]));
}

/* The length of the character of two or more bytes that starts at `bytes`, or 0 if there is none. */
static size_t decode_character(const unsigned char *bytes, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const size_t length = bytes[0] >= 0xf8   ? 0
                          : bytes[0] >= 0xf0 ? 4
                          : bytes[0] >= 0xe0 ? 3
                          : bytes[0] >= 0xc0 ? 2
                                             : 0;
    *code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    return *code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code < 0xe000) ? 0 : length;
}

static bool needs_escape(uint32_t code) {
    return code < 0xa0 || code == 0x2028 || code == 0x2029 || code == 0xfeff || code == 0xfffe ||
           code == 0xffff;
}

static void write_text(FILE *stream, const char *text) {
    if (is_plain(text)) {
        fputs(text, stream);
        return;
    }
    fputc('"', stream);
    for (const unsigned char *c = (const unsigned char *)text; *c;) {
        uint32_t code = 0;
        const size_t length = decode_character(c, &code);
        if (length && needs_escape(code))
            fprintf(stream, "\\u%04" PRIx32, code);
        else if (length)
            fwrite(c, 1, length, stream);
        else if (*c == '"' || *c == '\\' || *c == '\n' || *c == '\t')
            fprintf(stream, "\\%c", *c == '\n' ? 'n' : *c == '\t' ? 't' : *c);
        else
            fprintf(stream, *c < ' ' || *c > '~' ? "\\x%02x" : "%c", *c);
        c += length ? length : 1;
    }
    fputc('"', stream);
}

/* `indent` is negative in flow style. */
static void write_key(FILE *stream, const char *key, int indent) {
    const bool is_long = strlen(key) > LONGEST_KEY;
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
        /* An unchecked `yes` may yet go where a truth value is wanted. */
        if (!node_of(value)->quoted && scalar_switch(value->text) >= 0)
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
    const bool fits = node_of(value)->height == 1 || strlen(config_inline(&scratch, value)) <= SHORT_LIST;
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
