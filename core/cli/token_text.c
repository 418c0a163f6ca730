/* Reading a prompt as tokens, and writing tokens as text that is safe for a terminal. */
#include "core/cli/token_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

/* The bytes that a token stands for. `byte` holds them if the label is of the form <0xE9>. */
static const char *token_bytes(const sspfw_data *row_format, uint64_t token, char *byte, size_t *length) {
    const char *label = row_format->classes[token];
    *length = strlen(label);
    if (strncmp(label, "<0x", 3) != 0 || strspn(label + 3, "0123456789ABCDEF") != 2 ||
        strcmp(label + 5, ">") != 0)
        return label;
    *byte = (char)strtoul(label + 3, NULL, 16);
    *length = 1;
    return byte;
}

/* Returns the length of the longest token that `text` starts with, or 0 if there is none. */
static size_t match_label(const sspfw_data *row_format, const char *text, int32_t *token) {
    size_t longest = 0;
    for (uint64_t candidate = 0; candidate < row_format->outputs; candidate++) {
        char byte = 0;
        size_t length = 0;
        const char *bytes = token_bytes(row_format, candidate, &byte, &length);
        if (length > longest && strncmp(text, bytes, length) == 0) {
            longest = length;
            *token = (int32_t)candidate;
        }
    }
    return longest;
}

static bool is_control(int32_t character) {
    return utf8proc_category(character) == UTF8PROC_CATEGORY_CC;
}

/* This and read_number take one token from the front of `*text`. */
static bool read_label(const sspfw_data *row_format, const char **text, int32_t *token, struct error *error) {
    const size_t length = match_label(row_format, *text, token);
    *text += length;
    if (length > 0)
        return true;
    int32_t character = 0;
    const int size = (int)utf8proc_iterate((const uint8_t *)*text, -1, &character);
    if (size < 1)
        return refuse(error, "--prompt is not UTF-8: it has the byte 0x%02X", (uint8_t) * *text);
    return refuse(
        error, "--prompt has the character `%.*s` (U+%04X), which the model's vocabulary lacks; leave it out",
        is_control(character) ? 0 : size, *text, (unsigned)character);
}

static bool read_number(const sspfw_data *row_format, const char **text, int32_t *token,
                        struct error *error) {
    char *end = NULL;
    const uint64_t number = strtoull(*text, &end, 10);
    if (end == *text || number >= row_format->vocabulary || (*end && !isspace((unsigned char)*end)))
        return refuse(error,
                      "this model's tokens have no text, so --prompt takes their numbers, from 0 to %" PRIu64
                      " with spaces between, not `%.20s`",
                      row_format->vocabulary - 1, *text);
    *token = (int32_t)number;
    *text = end + strspn(end, " \t\r\n");
    return true;
}

int32_t *tokens_from_text(const sspfw_data *row_format, const char *text, uint64_t *count,
                          struct arena *arena, struct error *error) {
    int32_t *tokens = arena_alloc(arena, strlen(text) + 1, sizeof *tokens);
    for (*count = 0; *text; ++*count)
        if (!(row_format->classes ? read_label : read_number)(row_format, &text, &tokens[*count], error))
            return NULL;
    return tokens;
}

int32_t line_end_token(const sspfw_data *row_format) {
    int32_t token = 0;
    if (row_format->classes)
        match_label(row_format, "\n", &token);
    return token;
}

/* Writes the pending bytes, but for those that may be the start of a character, unless `last`. */
static void write_pending(struct token_writer *writer, bool last) {
    while (writer->pending_count > 0) {
        int32_t character = 0;
        const ssize_t size = utf8proc_iterate(writer->pending, (ssize_t)writer->pending_count, &character);
        if (size < 1 && !last && writer->pending_count < sizeof writer->pending)
            return;
        const bool safe = size > 0 && (!is_control(character) || character == '\n' || character == '\t');
        const size_t used = safe ? (size_t)size : 1;
        if (safe)
            fwrite(writer->pending, 1, used, writer->stream);
        else
            fprintf(writer->stream, "\\x%02x", writer->pending[0]);
        writer->within_line = writer->pending[0] != '\n';
        writer->pending_count -= used;
        memmove(writer->pending, writer->pending + used, writer->pending_count);
    }
}

void token_writer_put(struct token_writer *writer, int32_t token) {
    if (!writer->row_format->classes) {
        fprintf(writer->stream, "%s%" PRId32, writer->within_line ? " " : "", token);
        writer->within_line = true;
        return;
    }
    char byte = 0;
    size_t length = 0;
    const char *bytes = token_bytes(writer->row_format, (uint64_t)token, &byte, &length);
    if (!writer->terminal)
        fwrite(bytes, 1, length, writer->stream);
    for (size_t i = 0; writer->terminal && i < length; i++) {
        writer->pending[writer->pending_count++] = (uint8_t)bytes[i];
        write_pending(writer, false);
    }
}

void token_writer_finish(struct token_writer *writer) {
    write_pending(writer, true);
    if (writer->within_line)
        fputc('\n', writer->stream);
}
