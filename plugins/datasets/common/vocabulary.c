/* A hash table with linear probing, at most half full. */
#include "plugins/datasets/common/vocabulary.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    MIN_SLOTS = 16,
    CACHED_WORDS = 8192, /* so many words fit in the processor's cache */
    PAIRS_SHOWN = 3      /* so many fit in SIMILAR_MESSAGE_BYTES */
};

uint64_t word_hash(const void *word, size_t length) {
    return XXH3_64bits(word, length);
}

struct slot {
    uint32_t hash; /* the low half of the word's */
    uint32_t number;
};

static size_t slot_count(const struct vocabulary *vocabulary) {
    return vocabulary->slots.used / sizeof(struct slot);
}

static struct slot *first_slot(const struct vocabulary *vocabulary, uint32_t hash) {
    return (struct slot *)vocabulary->slots.start + (hash & (slot_count(vocabulary) - 1));
}

/* Finds the slot that holds the word, or the empty one where it belongs. A NULL word is known to be new. */
static inline struct slot *slot_for(const struct vocabulary *vocabulary, uint32_t hash, const void *word,
                                    size_t length) {
    for (uint32_t probe = hash;; probe++) {
        struct slot *slot = first_slot(vocabulary, probe);
        if (slot->number == NO_WORD ||
            (word && slot->hash == hash && vocabulary_entry(vocabulary, slot->number)->length == length &&
             memcmp(vocabulary_word(vocabulary, slot->number), word, length) == 0))
            return slot;
    }
}

static void fill_slots(struct vocabulary *vocabulary) {
    memset(vocabulary->slots.start, 0xff, vocabulary->slots.used);
    for (uint32_t number = 0; number < vocabulary->size; number++) {
        const uint32_t hash = (uint32_t)word_hash(vocabulary_word(vocabulary, number),
                                                  vocabulary_entry(vocabulary, number)->length);
        *slot_for(vocabulary, hash, NULL, 0) = (struct slot){hash, number};
    }
}

/* Makes room for `more` words. */
static bool grow_slots(struct vocabulary *vocabulary, const sspfw_host *host, uint32_t more) {
    const size_t needed = 2 * ((size_t)vocabulary->size + more), former_count = slot_count(vocabulary);
    if (needed <= former_count)
        return true;
    if (needed > UINT32_MAX)
        return refuse(host, "the data has more than %u different values in one column", vocabulary->size);
    size_t count = MIN_SLOTS;
    while (count < needed)
        count *= 2;
    struct buffer former = vocabulary->slots, slots = {0};
    if (!buffer_reserve(&slots, host, count * sizeof(struct slot)))
        return false;
    slots.used = count * sizeof(struct slot);
    memset(slots.start, 0xff, slots.used);
    vocabulary->slots = slots;
    for (size_t index = 0; index < former_count; index++) {
        const struct slot slot = ((const struct slot *)former.start)[index];
        if (slot.number != NO_WORD)
            *slot_for(vocabulary, slot.hash, NULL, 0) = slot;
    }
    buffer_free(&former);
    return true;
}

static inline uint32_t add_hashed(struct vocabulary *vocabulary, const sspfw_host *host, uint32_t hash,
                                  const void *word, size_t length) {
    struct slot *slot = slot_for(vocabulary, hash, word, length);
    if (slot->number == NO_WORD) {
        if (!buffer_reserve(&vocabulary->bytes, host, length + 1) ||
            !buffer_reserve(&vocabulary->entries, host, sizeof(struct word_entry)))
            return NO_WORD;
        *vocabulary_entry(vocabulary, vocabulary->size) =
            (struct word_entry){.offset = vocabulary->bytes.used, .length = length};
        *(char *)mempcpy(buffer_end(&vocabulary->bytes), word, length) = '\0';
        vocabulary->bytes.used += length + 1;
        vocabulary->entries.used += sizeof(struct word_entry);
        *slot = (struct slot){hash, vocabulary->size++};
    }
    vocabulary_entry(vocabulary, slot->number)->count++;
    return slot->number;
}

uint32_t vocabulary_add(struct vocabulary *vocabulary, const sspfw_host *host, const void *word,
                        size_t length) {
    return grow_slots(vocabulary, host, 1)
               ? add_hashed(vocabulary, host, (uint32_t)word_hash(word, length), word, length)
               : NO_WORD;
}

/* A word's slot, entry and bytes are each fetched for the whole group before they are needed. */
static void prefetch_group(const struct vocabulary *vocabulary, const uint32_t *hashes, uint32_t count) {
    const struct word_entry *entries[WORD_GROUP_SIZE];
    for (uint32_t index = 0; index < count; index++)
        __builtin_prefetch(first_slot(vocabulary, hashes[index]));
    for (uint32_t index = 0; index < count; index++) {
        const struct slot *slot = first_slot(vocabulary, hashes[index]);
        entries[index] = vocabulary_entry(vocabulary, slot->number & -(uint32_t)(slot->number != NO_WORD));
        __builtin_prefetch(entries[index]);
    }
    for (uint32_t index = 0; index < count; index++)
        __builtin_prefetch((const char *)vocabulary->bytes.start + entries[index]->offset);
}

bool vocabulary_add_group(struct vocabulary *vocabulary, const sspfw_host *host, struct word_group *group) {
    uint32_t hashes[WORD_GROUP_SIZE];
    const uint32_t count = group->count;
    if (!grow_slots(vocabulary, host, count))
        return false;
    for (uint32_t index = 0; index < count; index++)
        hashes[index] = (uint32_t)XXH3_64bits(group->words[index], group->lengths[index]);
    if (vocabulary->size > CACHED_WORDS)
        prefetch_group(vocabulary, hashes, count);
    for (uint32_t index = 0; index < count; index++) {
        group->numbers[index] =
            add_hashed(vocabulary, host, hashes[index], group->words[index], group->lengths[index]);
        if (group->numbers[index] == NO_WORD)
            return false;
    }
    return true;
}

uint32_t vocabulary_find(const struct vocabulary *vocabulary, const void *word, size_t length) {
    return vocabulary->size ? slot_for(vocabulary, (uint32_t)word_hash(word, length), word, length)->number
                            : NO_WORD;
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

void vocabulary_prune(struct vocabulary *vocabulary, uint64_t min_count, uint32_t *numbers) {
    uint32_t retained = 0;
    for (uint32_t number = 0; number < vocabulary->size; number++) {
        const struct word_entry entry = *vocabulary_entry(vocabulary, number);
        numbers[number] = entry.count >= min_count ? retained : NO_WORD;
        if (entry.count >= min_count)
            *vocabulary_entry(vocabulary, retained++) = entry;
    }
    if (retained == vocabulary->size)
        return;
    vocabulary->size = retained;
    vocabulary->entries.used = retained * sizeof(struct word_entry);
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
