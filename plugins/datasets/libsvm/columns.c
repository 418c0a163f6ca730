/* Sets of columns. As text, each word of 64 bits is 11 letters of 6 bits, lowest first, and a run of empty
 * words is its length in brackets. */
#include "plugins/datasets/libsvm/columns.h"

#include "plugins/datasets/common/number.h"

#include <stdio.h>
#include <string.h>

enum {
    LETTERS_PER_WORD = 11
};

static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static size_t word_count(const struct column_set *set) {
    return set->words.used / sizeof(uint64_t);
}

bool columns_cover(struct column_set *set, const sspfw_host *host, uint64_t limit) {
    if (limit <= set->covered)
        return true;
    const size_t bytes = (word_of(limit - 1) + 1) * sizeof(uint64_t);
    if (!buffer_reserve(&set->words, host, bytes - set->words.used))
        return false;
    memset(buffer_end(&set->words), 0, bytes - set->words.used);
    set->words.used = bytes;
    set->covered = (limit + 63) / 64 * 64;
    return true;
}

bool columns_merge(struct column_set *set, const sspfw_host *host, const struct column_set *other) {
    if (!columns_cover(set, host, other->covered))
        return false;
    uint64_t *words = set->words.start;
    const uint64_t *others = other->words.start;
    for (size_t word = 0; word < word_count(other); word++)
        words[word] |= others[word];
    return true;
}

void columns_free(struct column_set *set) {
    buffer_free(&set->words);
    set->covered = 0;
}

uint32_t columns_limit(const struct column_set *set) {
    const uint64_t *words = set->words.start;
    for (uint64_t end = set->covered; end > 0; end -= 64)
        if (words[word_of(end - 1)])
            return (uint32_t)end - (uint32_t)__builtin_clzll(words[word_of(end - 1)]);
    return 0;
}

uint32_t columns_filter(const struct column_set *set, uint32_t *columns, float *values, uint32_t count,
                        uint64_t *ignored) {
    const uint64_t *words = set->words.start;
    const uint64_t covered = set->covered;
    uint32_t retained = 0;
    for (uint32_t entry = 0; entry < count; entry++) {
        const uint32_t column = columns[entry];
        columns[retained] = column;
        if (values)
            values[retained] = values[entry];
        const bool present = column < covered && columns_has(words, column);
        *ignored += !present && (!values || values[entry] != 0);
        retained += present;
    }
    return retained;
}

json_t *columns_to_json(const struct column_set *set, const sspfw_host *host) {
    const uint64_t *words = set->words.start;
    struct buffer text = {0};
    if (!buffer_reserve(&text, host, word_count(set) * LETTERS_PER_WORD))
        return NULL;
    char *end = text.start;
    for (size_t column = 0, empty = 0; column < set->covered; column += 64) {
        const uint64_t word = words[word_of(column)];
        if (word == 0) {
            empty++;
            continue;
        }
        if (empty)
            end += snprintf(end, LETTERS_PER_WORD, "(%zu)", empty);
        empty = 0;
        for (uint32_t shift = 0; shift < 64; shift += 6)
            *end++ = letters[word >> shift & 63];
    }
    json_t *string = json_stringn_nocheck(text.start, (size_t)(end - (char *)text.start));
    buffer_free(&text);
    return string;
}

bool columns_restore(struct column_set *set, const sspfw_host *host, const char *text, uint64_t features) {
    if (features > MAX_FEATURES)
        return schema_damaged(host, "there are too many features");
    if (!columns_cover(set, host, features))
        return false;
    uint64_t *words = set->words.start;
    for (uint64_t word = 0; *text; word++) {
        uint64_t empty = 0;
        if (*text == '(') {
            text = scan_digits(text + 1, &empty);
            text += *text == ')';
        }
        if (empty >= set->covered / 64 - word)
            return schema_damaged(host, "`seen` has more features than the model");
        word += empty;
        for (uint32_t shift = 0; shift < 64; shift += 6, text++) {
            const char *letter = memchr(letters, *text, sizeof letters - 1);
            if (!letter)
                return schema_damaged(host, "`seen` is not a set of features");
            words[word_of(64 * word)] |= (uint64_t)(letter - letters) << shift;
        }
    }
    return columns_limit(set) <= features || schema_damaged(host, "`seen` has more features than the model");
}
