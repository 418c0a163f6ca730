/* A hash table with linear probing, at most half full. */
#include "plugins/datasets/common/vocabulary.h"

#include "plugins/datasets/common/utf8.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

uint64_t word_hash(const void *word, size_t length) {
    return XXH3_64bits(word, length);
}

/* The slot that holds the word, or the empty one where it belongs. */
static uint32_t *slot_for(const struct vocabulary *words, const void *word, size_t length) {
    uint32_t *slots = words->slots.start;
    const size_t mask = words->slots.used / sizeof *slots - 1;
    size_t at = word_hash(word, length) & mask;
    while (slots[at] != NO_WORD && (vocabulary_entry(words, slots[at])->length != length ||
                                    memcmp(vocabulary_word(words, slots[at]), word, length) != 0))
        at = (at + 1) & mask;
    return &slots[at];
}

static void fill_slots(struct vocabulary *words) {
    memset(words->slots.start, 0xff, words->slots.used);
    for (uint32_t number = 0; number < words->size; number++)
        *slot_for(words, vocabulary_word(words, number), vocabulary_entry(words, number)->length) = number;
}

static bool make_room(struct vocabulary *words, const sspfw_host *host) {
    if (words->size < words->slots.used / sizeof(uint32_t) / 2)
        return true;
    if (words->size >= NO_WORD / 2)
        return refuse(host, "the data has more than %u different values in one column", words->size);
    const size_t more = words->slots.used ? words->slots.used : 16 * sizeof(uint32_t);
    if (!buffer_reserve(&words->slots, host, more))
        return false;
    words->slots.used += more;
    fill_slots(words);
    return true;
}

uint32_t vocabulary_add(struct vocabulary *words, const sspfw_host *host, const void *word, size_t length) {
    if (!make_room(words, host))
        return NO_WORD;
    uint32_t *slot = slot_for(words, word, length);
    if (*slot == NO_WORD) {
        const struct word_entry entry = {.offset = words->bytes.used, .length = length};
        if (!buffer_append(&words->bytes, host, word, length) || !buffer_append(&words->bytes, host, "", 1) ||
            !buffer_append(&words->entries, host, &entry, sizeof entry))
            return NO_WORD;
        *slot = words->size++;
    }
    vocabulary_entry(words, *slot)->count++;
    return *slot;
}

uint32_t vocabulary_find(const struct vocabulary *words, const void *word, size_t length) {
    return words->size ? *slot_for(words, word, length) : NO_WORD;
}

static int by_bytes(const void *left, const void *right, void *bytes) {
    return strcmp((char *)bytes + ((const struct word_entry *)left)->offset,
                  (char *)bytes + ((const struct word_entry *)right)->offset);
}

void vocabulary_sort(struct vocabulary *words) {
    if (words->size == 0)
        return;
    qsort_r(words->entries.start, words->size, sizeof(struct word_entry), by_bytes, words->bytes.start);
    fill_slots(words);
}

bool vocabulary_check_case(const struct vocabulary *words, const sspfw_host *host, const char *path,
                           const char *what) {
    struct vocabulary folded = {0};
    struct buffer lower = {0};
    bool sound = true;
    for (uint32_t number = 0; sound && folded.size == number && number < words->size; number++) {
        lower.used = 0;
        sound = buffer_append(&lower, host, vocabulary_word(words, number),
                              vocabulary_entry(words, number)->length);
        for (char *at = lower.start; sound && at < buffer_end(&lower); at++)
            *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
        const uint32_t twin = sound ? vocabulary_add(&folded, host, lower.start, lower.used) : NO_WORD;
        sound = twin != NO_WORD;
        if (twin < number)
            host->log(host, SSPFW_WARNING, "%s: %s: `%s` and `%s` count as different values", path, what,
                      excerpt_of(vocabulary_word(words, twin)).text,
                      excerpt_of(vocabulary_word(words, number)).text);
    }
    vocabulary_free(&folded);
    buffer_free(&lower);
    return sound;
}

void vocabulary_free(struct vocabulary *words) {
    buffer_free(&words->bytes);
    buffer_free(&words->entries);
    buffer_free(&words->slots);
    words->size = 0;
}
