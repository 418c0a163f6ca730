/* Formatting numbers and escaping text. */
#include "core/report/text.h"

#include <math.h>
#include <string.h>

const char *text_count(struct arena *arena, double value) {
    if (!isfinite(value))
        return NULL;
    if (fabs(value) >= 1e15)
        return arena_printf(arena, "%.3g", value);
    char digits[24], grouped[32];
    const int length = snprintf(digits, sizeof digits, "%.0f", fabs(value));
    size_t end = 0;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            grouped[end++] = ',';
        grouped[end++] = digits[i];
    }
    grouped[end] = '\0';
    return arena_printf(arena, "%s%s", value < -0.5 ? "-" : "", grouped);
}

const char *text_number(struct arena *arena, double value) {
    if (!isfinite(value))
        return NULL;
    if (fabs(value) >= 1000 && fabs(value) < 1e9)
        return text_count(arena, value);
    return arena_printf(arena, "%.4g", value);
}

const char *text_percent(struct arena *arena, double share) {
    if (!isfinite(share))
        return NULL;
    return arena_printf(arena, fabs(share) < 1e4 ? "%.1f%%" : "%.3g%%", 100 * share);
}

const char *text_amount(struct arena *arena, double count, const char *noun) {
    return arena_printf(arena, "%s %s%s", isfinite(count) ? text_count(arena, count) : "?", noun,
                        count == 1 ? "" : "s");
}

/* The length of the UTF-8 character at `text`, or 0 if it is malformed, a control, or forbidden in XML. */
static size_t printable_length(const char *text) {
    static const uint32_t least[] = {0, 0, 0xa0, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return bytes[0] >= ' ' && bytes[0] != 0x7f;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    const size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    const bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    if (code < least[length] || code > 0x10ffff || surrogate || reorders || (code | 1) == 0xffff)
        return 0;
    return length;
}

static const char *entity_of(char character) {
    switch (character) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '"':
        return "&#34;";
    case '\'':
        return "&#39;";
    default:
        return NULL;
    }
}

void markup_text(FILE *stream, const char *text, size_t limit) {
    for (size_t written = 0; *text && written < limit;) {
        const size_t length = *text == '\n' || *text == '\t' ? 1 : printable_length(text);
        const char *replacement = length ? entity_of(*text) : "\xef\xbf\xbd";
        const size_t bytes = replacement ? strlen(replacement) : length;
        fwrite(replacement ? replacement : text, 1, bytes, stream);
        written += bytes;
        text += length ? length : 1;
    }
    if (*text)
        fputs("…", stream);
}

void markup_element(FILE *stream, const char *tag, const char *text, size_t limit) {
    fprintf(stream, "<%s>", tag);
    markup_text(stream, text, limit);
    fprintf(stream, "</%s>", tag);
}

size_t terminal_text(FILE *stream, const char *text) {
    size_t characters = 0;
    for (; *text; characters++) {
        const size_t length = printable_length(text);
        if (stream)
            fwrite(length ? text : "?", 1, length ? length : 1, stream);
        text += length ? length : 1;
    }
    return characters;
}
