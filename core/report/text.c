/* Formats numbers and escapes text. */
#include "core/report/text.h"

#include "core/model/score_list.h"

#include <math.h>
#include <string.h>
#include <utf8proc.h>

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

const char *text_score(const char *name) {
    return strcmp(name, "r2") == 0 ? "R²" : score_title(name);
}

const char *text_amount(struct arena *arena, double count, const char *noun) {
    return arena_printf(arena, "%s %s%s", isfinite(count) ? text_count(arena, count) : "?", noun,
                        count == 1 ? "" : "s");
}

const char *clock_name(size_t virtual_runs, size_t runs) {
    return virtual_runs == 0 ? "time" : virtual_runs == runs ? "virtual time" : "real or virtual time";
}

/* The length of the UTF-8 character at `text`, or 0 if it is malformed, a control, or forbidden in XML. */
static size_t printable_length(const char *text) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length =
        utf8proc_iterate((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)strnlen(text, 4), &code);
    const bool bidi_control = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    if (length < 0 || utf8proc_category(code) == UTF8PROC_CATEGORY_CC || bidi_control || (code | 1) == 0xffff)
        return 0;
    return (size_t)length;
}

void markup_text(FILE *stream, const char *text, size_t limit) {
    static const char *const entities[256] = {
        ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&#34;", ['\''] = "&#39;"};
    for (size_t written = 0; *text && written < limit;) {
        const size_t length = *text == '\n' || *text == '\t' ? 1 : printable_length(text);
        const char *replacement = length ? entities[(unsigned char)*text] : "\xef\xbf\xbd";
        const size_t bytes = replacement ? strlen(replacement) : length;
        fwrite(replacement ? replacement : text, 1, bytes, stream);
        written += bytes;
        text += length ? length : 1;
    }
    if (*text)
        fputs("…", stream);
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
