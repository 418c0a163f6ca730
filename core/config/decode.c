/* Converts a config or another text file, as an editor saved it, to plain UTF-8. */
#include "core/config/node.h"

#include <iconv.h>
#include <string.h>

/* A config starts with a byte order mark or with ASCII, so its first bytes tell a wide encoding. */
static const char *wide_encoding(const char *bytes, size_t size) {
    if (size >= 4 && !bytes[0] && !bytes[1] && bytes[3])
        return "UTF-32BE";
    if (size >= 4 && bytes[0] && !bytes[2] && !bytes[3])
        return "UTF-32LE";
    if (size >= 2 && (memcmp(bytes, "\xfe\xff", 2) == 0 || (!bytes[0] && bytes[1])))
        return "UTF-16BE";
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || (bytes[0] && !bytes[1])))
        return "UTF-16LE";
    return NULL;
}

/* Converts `bytes` to UTF-8 in `text`, which needs 3 * `size` + 1 bytes. *length is set on failure too. */
static bool convert(const char *encoding, char *bytes, size_t size, char *text, size_t *length) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return false;
    char *end = text;
    size_t capacity = 3 * size;
    const bool ok = iconv(converter, &bytes, &size, &end, &capacity) != (size_t)-1;
    iconv_close(converter);
    *length = (size_t)(end - text);
    *end = '\0';
    return ok;
}

/* YAML allows tabs on a line that is blank or only a comment, but libyaml takes them for indentation. */
static void replace_tabs_on_blank_lines(char *text) {
    for (char *line = text; *line; line += strspn(line, "\r\n")) {
        const size_t indent = strspn(line, " \t");
        if (!line[indent] || strchr("#\r\n", line[indent]))
            memset(line, ' ', indent);
        line += strcspn(line, "\r\n");
    }
}

const char *likely_syntax_cause(const char *text, size_t line) {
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

struct location location_in_text(struct location file, const char *text, size_t offset) {
    file.line = file.column = 1;
    for (size_t i = 0; i < offset && text[i]; i++) {
        if (text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n')) {
            file.line++;
            file.column = 1;
        } else if (((unsigned char)text[i] & 0xc0) != 0x80) {
            file.column++;
        }
    }
    return file;
}

char *decode_text(struct arena *arena, const char *path, char *bytes, size_t size, struct error *error) {
    static const char order_mark[] = "\xef\xbb\xbf";
    const char *wide = wide_encoding(bytes, size);
    const bool has_order_mark = strncmp(bytes, order_mark, 3) == 0;
    char *text = arena_alloc(arena, 3 * size + 1, 1);
    size_t length = 0;
    const bool ok = convert(wide ? wide : "UTF-8", bytes, size, text, &length) ||
                    (!wide && !has_order_mark && convert("WINDOWS-1252", bytes, size, text, &length));
    if (!ok || strlen(text) < length) {
        error_at_location(error, location_in_text((struct location){.origin = path}, text, length),
                          "%s, so this is not a text file, or is damaged; save it as UTF-8",
                          strlen(text) < length ? "there is a NUL here" : "the bytes here are no character");
        return NULL;
    }
    /* Old DOS tools end a file with Ctrl-Z. */
    if (length && text[length - 1] == '\x1a')
        text[length - 1] = '\0';
    while (strncmp(text, order_mark, 3) == 0)
        text += 3;
    replace_tabs_on_blank_lines(text);
    return text;
}
