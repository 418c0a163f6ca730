/* Quoting for a shell. */
#include "core/base/shell.h"

const char *shell_word(struct arena *arena, const char *text) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./,:";
    if (*text && !text[strspn(text, plain)])
        return text;
    const char *quoted = "";
    for (const char *quote; (quote = strchr(text, '\'')); text = quote + 1)
        quoted = arena_printf(arena, "%s%.*s'\\''", quoted, (int)(quote - text), text);
    return arena_printf(arena, "'%s%s'", quoted, text);
}
