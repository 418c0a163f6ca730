/* A hash table with linear probing, at most half full. */
#include "plugins/datasets/common/vocabulary.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>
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
    uint32_t hash;
    uint32_t number;
};

static size_t slot_count(const struct vocabulary *vocabulary) {
    return vocabulary->slots.used / sizeof(struct slot);
}

static struct slot *first_slot(const struct vocabulary *vocabulary, uint32_t hash) {
    return (struct slot *)vocabulary->slots.start + (hash & (slot_count(vocabulary) - 1));
}

/* A word as it is looked up. A short one is compared and hashed as two integers, without a branch. */
struct key {
    uint64_t halves[2]; /* as an entry's `text` */
    const void *long_word;
    size_t length;
    uint32_t hash;
};

static inline uint64_t fold_product(uint64_t left, uint64_t right) {
    __extension__ const unsigned __int128 product = (unsigned __int128)left * right;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The constants are those of wyhash. */
static inline struct key short_key(uint64_t first, uint64_t second, size_t length) {
    const uint64_t mixed = fold_product(first ^ 0xa0761d6478bd642f, second ^ 0xe7037ed1a0b428db);
    return (struct key){.halves = {first, second},
                        .length = length,
                        .hash = (uint32_t)fold_product(mixed, 0x8ebc6af09c88c6e3)};
}

/* SHORT_WORD_BYTES must be readable at `padded`. */
static inline struct key key_of_padded(const void *padded, size_t length) {
    static const uint64_t ones_then_zeros[4] = {UINT64_MAX, UINT64_MAX};
    if (length >= SHORT_WORD_BYTES)
        return (struct key){
            .long_word = padded, .length = length, .hash = (uint32_t)word_hash(padded, length)};
    uint64_t masks[2], halves[2];
    memcpy(masks, (const char *)ones_then_zeros + SHORT_WORD_BYTES - length, sizeof masks);
    memcpy(halves, padded, sizeof halves);
    return short_key(halves[0] & masks[0], halves[1] & masks[1], length);
}

static inline struct key key_of(const void *word, size_t length) {
    /* Numeric labels have this size, for which the copy stays in a register. */
    if (length == sizeof(uint64_t)) {
        uint64_t first = 0;
        memcpy(&first, word, sizeof first);
        return short_key(first, 0, length);
    }
    if (length >= SHORT_WORD_BYTES)
        return key_of_padded(word, length);
    uint64_t halves[2] = {0};
    memcpy(halves, word, length);
    return short_key(halves[0], halves[1], length);
}

static inline bool has_key(const struct vocabulary *vocabulary, uint32_t number, const struct key *key) {
    const struct word_entry *entry = vocabulary_entry(vocabulary, number);
    return entry->length == key->length &&
           (key->length < SHORT_WORD_BYTES
                ? memcmp(entry->text, key->halves, SHORT_WORD_BYTES) == 0
                : memcmp(entry_word(vocabulary, entry), key->long_word, key->length) == 0);
}

/* Finds the slot that holds the key, or the empty one where it belongs. A NULL key is known to be new. */
static inline struct slot *slot_for(const struct vocabulary *vocabulary, uint32_t hash,
                                    const struct key *key) {
    for (uint32_t probe = hash;; probe++) {
        struct slot *slot = first_slot(vocabulary, probe);
        if (slot->number == NO_WORD || (key && slot->hash == hash && has_key(vocabulary, slot->number, key)))
            return slot;
    }
}

static void fill_slots(struct vocabulary *vocabulary) {
    memset(vocabulary->slots.start, 0xff, vocabulary->slots.used);
    for (uint32_t number = 0; number < vocabulary->size; number++) {
        const uint32_t hash =
            key_of_padded(vocabulary_word(vocabulary, number), vocabulary_entry(vocabulary, number)->length)
                .hash;
        *slot_for(vocabulary, hash, NULL) = (struct slot){hash, number};
    }
}

static bool grow_slots(struct vocabulary *vocabulary, const sspfw_host *host, size_t needed) {
    const size_t former_count = slot_count(vocabulary);
    if (needed > UINT32_MAX)
        return refuse(host, "the data has more than %u different values in one column", vocabulary->size);
    size_t count = MIN_SLOTS;
    while (count < needed)
        count *= 2;
    struct buffer former = vocabulary->slots, slots = {0};
    if (!buffer_reserve(&slots, host, count * sizeof(struct slot)))
        return false;
    slots.used = count * sizeof(struct slot);
    prefer_huge_pages(slots.start, slots.used);
    memset(slots.start, 0xff, slots.used);
    vocabulary->slots = slots;
    for (size_t index = 0; index < former_count; index++) {
        const struct slot slot = ((const struct slot *)former.start)[index];
        if (slot.number != NO_WORD)
            *slot_for(vocabulary, slot.hash, NULL) = slot;
    }
    buffer_free(&former);
    return true;
}

static inline bool make_room(struct vocabulary *vocabulary, const sspfw_host *host, uint32_t words) {
    const size_t needed = 2 * ((size_t)vocabulary->size + words);
    return needed <= slot_count(vocabulary) || grow_slots(vocabulary, host, needed);
}

static bool add_entry(struct vocabulary *vocabulary, const sspfw_host *host, const struct key *key) {
    if (!buffer_reserve(&vocabulary->entries, host, sizeof(struct word_entry)))
        return false;
    struct word_entry *entry = vocabulary_entry(vocabulary, vocabulary->size);
    *entry = (struct word_entry){.offset = vocabulary->bytes.used, .length = key->length};
    if (key->length < SHORT_WORD_BYTES)
        memcpy(entry->text, key->halves, SHORT_WORD_BYTES);
    else if (!buffer_append(&vocabulary->bytes, host, key->long_word, key->length) ||
             !buffer_append(&vocabulary->bytes, host, "", 1))
        return false;
    vocabulary->entries.used += sizeof *entry;
    return true;
}

static inline uint32_t add_key(struct vocabulary *vocabulary, const sspfw_host *host, const struct key *key) {
    struct slot *slot = slot_for(vocabulary, key->hash, key);
    if (slot->number == NO_WORD) {
        if (!add_entry(vocabulary, host, key))
            return NO_WORD;
        *slot = (struct slot){key->hash, vocabulary->size++};
    }
    vocabulary_entry(vocabulary, slot->number)->count++;
    return slot->number;
}

uint32_t vocabulary_add(struct vocabulary *vocabulary, const sspfw_host *host, const void *word,
                        size_t length) {
    const struct key key = key_of(word, length);
    return make_room(vocabulary, host, 1) ? add_key(vocabulary, host, &key) : NO_WORD;
}

/* Makes the keys of a group, and fetches their slots and entries before they are needed. */
static inline void prepare_group(const struct vocabulary *vocabulary, const struct word_group *group,
                                 struct key *keys) {
    for (uint32_t index = 0; index < group->count; index++) {
        keys[index] = key_of_padded(group->words[index], group->lengths[index]);
        __builtin_prefetch(first_slot(vocabulary, keys[index].hash));
    }
    for (uint32_t index = 0; vocabulary->size > CACHED_WORDS && index < group->count; index++) {
        const uint32_t number = first_slot(vocabulary, keys[index].hash)->number;
        const struct word_entry *entry = vocabulary_entry(vocabulary, number == NO_WORD ? 0 : number);
        __builtin_prefetch(entry);
        __builtin_prefetch(&entry->count);
    }
}

bool vocabulary_add_group(struct vocabulary *vocabulary, const sspfw_host *host, struct word_group *group) {
    struct key keys[WORD_GROUP_SIZE];
    const uint32_t count = group->count;
    if (!make_room(vocabulary, host, count))
        return false;
    prepare_group(vocabulary, group, keys);
    for (uint32_t index = 0; index < count; index++) {
        group->numbers[index] = add_key(vocabulary, host, &keys[index]);
        if (group->numbers[index] == NO_WORD)
            return false;
    }
    return true;
}

void vocabulary_find_group(const struct vocabulary *vocabulary, struct word_group *group) {
    struct key keys[WORD_GROUP_SIZE];
    const uint32_t count = group->count;
    prepare_group(vocabulary, group, keys);
    for (uint32_t index = 0; index < count; index++)
        group->numbers[index] = slot_for(vocabulary, keys[index].hash, &keys[index])->number;
}

uint32_t vocabulary_find(const struct vocabulary *vocabulary, const void *word, size_t length) {
    if (vocabulary->size == 0)
        return NO_WORD;
    const struct key key = key_of(word, length);
    return slot_for(vocabulary, key.hash, &key)->number;
}

static int compare_words(const void *left, const void *right, void *vocabulary) {
    return strcmp(entry_word(vocabulary, left), entry_word(vocabulary, right));
}

void vocabulary_sort(struct vocabulary *vocabulary) {
    if (vocabulary->size == 0)
        return;
    qsort_r(vocabulary->entries.start, vocabulary->size, sizeof(struct word_entry), compare_words,
            vocabulary);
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
