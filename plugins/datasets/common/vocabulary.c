/* A hash table with linear probing, at most half full. */
#include "plugins/datasets/common/vocabulary.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>
#include <xxhash.h>

enum {
    PAIRS_SHOWN = 3 /* so many fit in SIMILAR_MESSAGE_BYTES */
};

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

/* Gives the text in the Unicode form that `options` name, and its length without dots at the end. The caller
 * frees it. */
static char *normalize(const char *text, utf8proc_option_t options, size_t *length) {
    uint8_t *result = NULL;
    const ssize_t size =
        utf8proc_map((const uint8_t *)text, 0, &result, UTF8PROC_NULLTERM | UTF8PROC_STABLE | options);
    for (*length = size < 0 ? 0 : (size_t)size; *length > 1 && result[*length - 1] == '.';)
        --*length;
    return (char *)result;
}

bool vocabulary_describe_similar(const struct vocabulary *vocabulary, const sspfw_host *host,
                                 char message[SIMILAR_MESSAGE_BYTES]) {
    struct vocabulary folded = {0};
    struct buffer firsts = {0}; /* for each word of `folded`, the first word that became it */
    char *end = message;
    uint32_t pairs = 0;
    bool ok = true;
    for (uint32_t number = 0; ok && number < vocabulary->size; number++) {
        const char *word = vocabulary_word(vocabulary, number);
        size_t length = 0;
        char *key = normalize(word, UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE,
                              &length);
        const uint32_t group = vocabulary_add(&folded, host, key ? key : word, key ? length : strlen(word));
        free(key);
        if (group == NO_WORD || vocabulary_entry(&folded, group)->count == 1)
            ok = group != NO_WORD && buffer_append(&firsts, host, &word, sizeof word);
        else if (firsts.start && pairs++ < PAIRS_SHOWN)
            end += sprintf(end, "%s`%s` and `%s`", pairs > 1 ? ", and " : "",
                           excerpt_of(((const char **)firsts.start)[group]).text, excerpt_of(word).text);
    }
    *end = '\0';
    if (pairs)
        sprintf(end,
                "%s count as different values, but differ only in letter case, Unicode form or a dot; spell "
                "them one way if they are the same",
                pairs > PAIRS_SHOWN ? ", and other pairs," : "");
    vocabulary_free(&folded);
    buffer_free(&firsts);
    return ok;
}

uint32_t vocabulary_find_respelled(const struct vocabulary *vocabulary, const char *text, bool ignore_dot) {
    uint32_t found = NO_WORD;
    for (int composed = 1; composed >= 0 && found == NO_WORD; composed--) {
        size_t length = 0;
        char *key = normalize(text, composed ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE, &length);
        if (key && !ignore_dot) {
            found = vocabulary_find(vocabulary, key, strlen(key));
        } else if (key) {
            key[length] = '.';
            found = vocabulary_find(vocabulary, key, length);
            found = found != NO_WORD ? found : vocabulary_find(vocabulary, key, length + 1);
        }
        free(key);
    }
    return found;
}

void vocabulary_free(struct vocabulary *vocabulary) {
    buffer_free(&vocabulary->bytes);
    buffer_free(&vocabulary->entries);
    buffer_free(&vocabulary->slots);
    vocabulary->size = 0;
}
