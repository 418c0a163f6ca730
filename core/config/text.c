/* Converting a text file to plain UTF-8, and cutting text into lines and excerpts. */
#include "core/config/text.h"

#include <iconv.h>
#include <string.h>

#include "core/base/files.h"
#include "core/config/node.h"

enum {
    EXCERPT_BYTES = 120
};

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

static char *decode_text(struct arena *arena, const char *path, char *bytes, size_t size,
                         struct error *error) {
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

char *text_read(struct arena *arena, const char *path, size_t limit, const sspfw_value *where,
                struct error *error) {
    struct error unreadable = {0};
    size_t size = 0;
    char *bytes = file_read(arena, path, limit, &size, &unreadable);
    if (!bytes)
        config_error_at(error, where, "%s", unreadable.message);
    return bytes ? decode_text(arena, path, bytes, size, error) : NULL;
}

char *text_next_line(char **rest) {
    char *line = *rest, *end = line + strcspn(line, "\r\n");
    if (!*line)
        return NULL;
    *rest = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
    *end = '\0';
    return line;
}

const char *excerpt(struct arena *arena, const char *text) {
    int length = (int)strnlen(text, EXCERPT_BYTES);
    if (!text[length])
        return text;
    while (length > 0 && ((unsigned char)text[length] & 0xc0) == 0x80)
        length--;
    return arena_printf(arena, "%.*s...", length, text);
}
