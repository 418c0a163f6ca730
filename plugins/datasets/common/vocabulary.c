/* A hash table with linear probing, at most half full. */
#include "plugins/datasets/common/vocabulary.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

uint64_t word_hash(const void *word, size_t length) {
    return XXH3_64bits(word, length);
}

/* Finds the slot that holds the word, or the empty one where it belongs. */
static uint32_t *slot_for(const struct vocabulary *vocabulary, const void *word, size_t length) {
    uint32_t *slots = vocabulary->slots.start;
    const size_t mask = vocabulary->slots.used / sizeof *slots - 1;
    size_t slot = word_hash(word, length) & mask;
    while (slots[slot] != NO_WORD && (vocabulary_entry(vocabulary, slots[slot])->length != length ||
                                      memcmp(vocabulary_word(vocabulary, slots[slot]), word, length) != 0))
        slot = (slot + 1) & mask;
    return &slots[slot];
}

static void fill_slots(struct vocabulary *vocabulary) {
    memset(vocabulary->slots.start, 0xff, vocabulary->slots.used);
    for (uint32_t number = 0; number < vocabulary->size; number++)
        *slot_for(vocabulary, vocabulary_word(vocabulary, number),
                  vocabulary_entry(vocabulary, number)->length) = number;
}

static bool grow_slots(struct vocabulary *vocabulary, const sspfw_host *host) {
    if (vocabulary->size < vocabulary->slots.used / sizeof(uint32_t) / 2)
        return true;
    if (vocabulary->size >= NO_WORD / 2)
        return refuse(host, "the data has more than %u different values in one column", vocabulary->size);
    const size_t more = vocabulary->slots.used ? vocabulary->slots.used : 16 * sizeof(uint32_t);
    if (!buffer_reserve(&vocabulary->slots, host, more))
        return false;
    vocabulary->slots.used += more;
    fill_slots(vocabulary);
    return true;
}

uint32_t vocabulary_add(struct vocabulary *vocabulary, const sspfw_host *host, const void *word,
                        size_t length) {
    if (!grow_slots(vocabulary, host))
        return NO_WORD;
    uint32_t *slot = slot_for(vocabulary, word, length);
    if (*slot == NO_WORD) {
        const struct word_entry entry = {.offset = vocabulary->bytes.used, .length = length};
        if (!buffer_append(&vocabulary->bytes, host, word, length) ||
            !buffer_append(&vocabulary->bytes, host, "", 1) ||
            !buffer_append(&vocabulary->entries, host, &entry, sizeof entry))
            return NO_WORD;
        *slot = vocabulary->size++;
    }
    vocabulary_entry(vocabulary, *slot)->count++;
    return *slot;
}

uint32_t vocabulary_find(const struct vocabulary *vocabulary, const void *word, size_t length) {
    return vocabulary->size ? *slot_for(vocabulary, word, length) : NO_WORD;
}

static int compare_words(const void *left, const void *right, void *bytes) {
    return strcmp((char *)bytes + ((const struct word_entry *)left)->offset,
                  (char *)bytes + ((const struct word_entry *)right)->offset);
}

void vocabulary_sort(struct vocabulary *vocabulary) {
    if (vocabulary->size == 0)
        return;
    qsort_r(vocabulary->entries.start, vocabulary->size, sizeof(struct word_entry), compare_words,
            vocabulary->bytes.start);
    fill_slots(vocabulary);
}

bool vocabulary_check_case(const struct vocabulary *vocabulary, const sspfw_host *host, const char *path,
                           const char *what) {
    struct vocabulary folded = {0};
    struct buffer lower = {0};
    bool ok = true;
    for (uint32_t number = 0; ok && folded.size == number && number < vocabulary->size; number++) {
        lower.used = 0;
        ok = buffer_append(&lower, host, vocabulary_word(vocabulary, number),
                           vocabulary_entry(vocabulary, number)->length);
        for (char *cursor = lower.start; ok && cursor < buffer_end(&lower); cursor++)
            *cursor = (char)(*cursor >= 'A' && *cursor <= 'Z' ? *cursor - 'A' + 'a' : *cursor);
        const uint32_t first = ok ? vocabulary_add(&folded, host, lower.start, lower.used) : NO_WORD;
        ok = first != NO_WORD;
        if (first < number)
            log_warning(host, "%s: %s: `%s` and `%s` count as different values", path, what,
                        excerpt_of(vocabulary_word(vocabulary, first)).text,
                        excerpt_of(vocabulary_word(vocabulary, number)).text);
    }
    vocabulary_free(&folded);
    buffer_free(&lower);
    return ok;
}

void vocabulary_free(struct vocabulary *vocabulary) {
    buffer_free(&vocabulary->bytes);
    buffer_free(&vocabulary->entries);
    buffer_free(&vocabulary->slots);
    vocabulary->size = 0;
}
