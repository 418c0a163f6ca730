/* Distinct byte strings, numbered in the order in which they were first added, and counted. */
#pragma once

#include "plugins/datasets/common/buffer.h"

#define NO_WORD UINT32_MAX

enum {
    SIMILAR_MESSAGE_BYTES = 640,
    SHORT_WORD_BYTES = 16, /* a word below this length is kept in its entry */
    WORD_GROUP_SIZE = 64
};

struct word_entry {
    union {
        char text[SHORT_WORD_BYTES]; /* of a short word, filled up with zeros */
        size_t offset;               /* of a longer one in `bytes` */
    };
    size_t length;
    uint64_t count;
};

/* Start it as {0}. */
struct vocabulary {
    struct buffer bytes, entries;
    struct buffer slots; /* a hash table of word numbers, each with a part of its word's hash */
    uint32_t size;
};

/* This hash is the same on every machine and in every release, since stored weights depend on it. */
uint64_t word_hash(const void *word, size_t length);

/* Adds one to the word's count. Returns its number, or NO_WORD on failure. */
uint32_t vocabulary_add(struct vocabulary *vocabulary, const sspfw_host *host, const void *word,
                        size_t length);

/* Words to be added or found together, which is faster in a vocabulary that is larger than the cache. From
 * the start of each, SHORT_WORD_BYTES must be readable. */
struct word_group {
    uint32_t count;
    const char *words[WORD_GROUP_SIZE];
    size_t lengths[WORD_GROUP_SIZE];
    uint32_t numbers[WORD_GROUP_SIZE]; /* the result */
};

bool vocabulary_add_group(struct vocabulary *vocabulary, const sspfw_host *host, struct word_group *group);

/* The vocabulary must not be empty. */
void vocabulary_find_group(const struct vocabulary *vocabulary, struct word_group *group);

/* Gives the word's number, or NO_WORD. */
uint32_t vocabulary_find(const struct vocabulary *vocabulary, const void *word, size_t length);

static inline struct word_entry *vocabulary_entry(const struct vocabulary *vocabulary, uint32_t number) {
    return (struct word_entry *)vocabulary->entries.start + number;
}

static inline const char *entry_word(const struct vocabulary *vocabulary, const struct word_entry *entry) {
    return entry->length < SHORT_WORD_BYTES ? entry->text
                                            : (const char *)vocabulary->bytes.start + entry->offset;
}

/* The word is followed by a zero byte, and the pointer is good until the vocabulary changes. */
static inline const char *vocabulary_word(const struct vocabulary *vocabulary, uint32_t number) {
    return entry_word(vocabulary, vocabulary_entry(vocabulary, number));
}

/* Renumbers the words in the order of their bytes. */
void vocabulary_sort(struct vocabulary *vocabulary);

/* Removes the words whose count is below `min_count`. The others keep their order, and `numbers` gets the new
 * number for each former one, or NO_WORD. */
void vocabulary_prune(struct vocabulary *vocabulary, uint64_t min_count, uint32_t *numbers);

/* Looks for words that differ only in letter case, Unicode form or dots at the end, which is usually a typo.
 * Writes a message that names them to `message`, or "" if there are none. */
bool vocabulary_describe_similar(const struct vocabulary *vocabulary, const sspfw_host *host,
                                 char message[SIMILAR_MESSAGE_BYTES]);

/* Finds a word that differs from `text` only in Unicode form or, with `ignore_dot`, by a dot at the end.
 * Gives NO_WORD for none. */
uint32_t vocabulary_find_respelled(const struct vocabulary *vocabulary, const char *text, bool ignore_dot);

void vocabulary_free(struct vocabulary *vocabulary);
