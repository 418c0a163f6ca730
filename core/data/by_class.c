/* Sorting rows by class, and dealing a few classes to each worker. */
#include "core/data/by_class.h"

#include <inttypes.h>

#include "core/data/survey.h"

bool rows_by_class_read(struct rows_by_class *by_class, const struct dataset *dataset,
                        const struct row_set *rows, struct arena *arena, struct error *error) {
    const uint32_t *classes = survey_classes(dataset, rows, arena, error);
    if (!classes)
        return false;
    by_class->classes = dataset->row_format.outputs;
    by_class->positions = arena_alloc(arena, rows->count, sizeof *by_class->positions);
    by_class->starts = arena_alloc(arena, by_class->classes + 1, sizeof *by_class->starts);
    sort_by_key(classes, rows->count, by_class->classes, by_class->positions, by_class->starts);
    return true;
}

/* Classes are dealt like cards: at random, and none a second time until all have been dealt. */
struct deck {
    const struct rows_by_class *by_class;
    uint64_t stream;
    uint64_t *cards, size, dealt; /* the classes in the deck, of which the first `dealt` are out */
    uint32_t *holders;            /* by class: the workers that have it so far */
    uint32_t *last_holder;        /* by class: the last of those, plus 1 */
};

static uint64_t class_rows(const struct rows_by_class *by_class, uint64_t label) {
    return by_class->starts[label + 1] - by_class->starts[label];
}

/* Takes the cards back, but for the classes that have no row for one more worker. */
static void refill(struct deck *deck) {
    uint64_t kept = 0;
    for (uint64_t i = 0; i < deck->size; i++)
        if (deck->holders[deck->cards[i]] < class_rows(deck->by_class, deck->cards[i]))
            deck->cards[kept++] = deck->cards[i];
    deck->size = kept;
    deck->dealt = 0;
}

static struct deck new_deck(const struct rows_by_class *by_class, uint64_t stream, struct arena *arena) {
    struct deck deck = {.by_class = by_class,
                        .stream = stream,
                        .cards = arena_alloc(arena, by_class->classes, sizeof *deck.cards),
                        .size = by_class->classes,
                        .holders = arena_alloc(arena, by_class->classes, sizeof *deck.holders),
                        .last_holder = arena_alloc(arena, by_class->classes, sizeof *deck.last_holder)};
    for (uint64_t label = 0; label < deck.size; label++)
        deck.cards[label] = label;
    refill(&deck);
    return deck;
}

/* Gives the worker a class that it lacks. False if none is left. */
static bool deal(struct deck *deck, uint32_t worker, uint64_t *label) {
    if (deck->dealt == deck->size)
        refill(deck);
    uint64_t *left = deck->cards + deck->dealt;
    const uint64_t count = deck->size - deck->dealt, drawn = sspfw_random_below(&deck->stream, count);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t *card = &left[(drawn + i) % count];
        if (deck->last_holder[*card] == worker + 1)
            continue;
        *label = *card;
        *card = left[0];
        left[0] = *label;
        deck->dealt++;
        deck->holders[*label]++;
        deck->last_holder[*label] = worker + 1;
        return true;
    }
    return false;
}

static bool count_holders(struct deck *deck, const sspfw_value *each, uint32_t workers, struct error *error) {
    const uint64_t wanted = (uint64_t)each->integer, present = deck->size;
    if (wanted > present)
        return refuse_at(error, each, "`each` is %" PRIu64 ", and the training rows have only %" PRIu64 " %s",
                         wanted, present, present == 1 ? "class" : "classes");
    if (wanted * workers < present)
        return refuse_at(error, each,
                         "`workers` times `each` is %" PRIu64 ", so some of the %" PRIu64
                         " classes would go to no worker; raise one of them",
                         wanted * workers, present);
    for (uint64_t i = 0, label = 0; i < wanted * workers; i++)
        if (!deal(deck, (uint32_t)(i / wanted), &label))
            return refuse_at(error, each,
                             "the classes have rows for only %" PRIu64 " workers with %" PRIu64
                             " each; lower `workers` or `each`",
                             i / wanted, wanted);
    return true;
}

/* The same cards are dealt twice, first to count each class's workers, so nothing is stored for a worker. */
bool few_classes_owners(uint32_t *owners, struct rows_by_class *by_class, uint32_t workers,
                        const struct settings *settings, struct arena *scratch, struct error *error) {
    const sspfw_value *each = setting(settings, "train.partition.each");
    const uint64_t key = sspfw_random_key(settings->seed, STREAM_PARTITION);
    struct deck counted = new_deck(by_class, key, scratch), deck = new_deck(by_class, key, scratch);
    if (!count_holders(&counted, each, workers, error))
        return false;
    for (uint64_t label = 0; label < by_class->classes; label++)
        rows_shuffle(by_class->positions + by_class->starts[label], class_rows(by_class, label),
                     sspfw_random_key(key, label));
    for (uint32_t worker = 0; worker < workers; worker++)
        for (uint64_t i = 0, label = 0; i < (uint64_t)each->integer && deal(&deck, worker, &label); i++)
            for (uint64_t row = deck.holders[label] - 1; row < class_rows(by_class, label);
                 row += counted.holders[label])
                owners[by_class->positions[by_class->starts[label] + row]] = worker;
    return true;
}
