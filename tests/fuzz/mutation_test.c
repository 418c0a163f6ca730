/* A quick run of every fuzz target on seeded mutations of its samples. */
#include "tests/fuzz/targets.h"
#include "tests/unit/datasets/harness.h"
#include "tests/unit/unit.h"

#include <glob.h>
#include <sspfw/random.h>
#include <stdlib.h>
#include <string.h>

enum {
    RUNS_PER_TARGET = 2000,
    MOST_CHANGES = 4,
    LONGEST_PIECE = 16
};

/* Returns the new size, which is at most LONGEST_PIECE more. */
static size_t mutate(uint8_t *bytes, size_t size, uint64_t *stream) {
    static const char telling[] = "\0\1\xff\x80\n\r\t ,;:.\"#-e09";
    if (size == 0)
        return 0;
    const size_t at = sspfw_random_below(stream, size), from = sspfw_random_below(stream, size);
    const size_t room = size - (at > from ? at : from);
    const size_t piece = 1 + sspfw_random_below(stream, room < LONGEST_PIECE ? room : LONGEST_PIECE);
    switch (sspfw_random_below(stream, 8)) {
    case 0:
        return at;
    case 1:
        memmove(bytes + at, bytes + at + piece, size - at - piece);
        return size - piece;
    case 2:
        memmove(bytes + at + piece, bytes + at, size - at);
        memmove(bytes + at, bytes + from, piece);
        return size + piece;
    case 3:
    case 4:
        bytes[at] ^= (uint8_t)(1 << sspfw_random_below(stream, 8));
        return size;
    default:
        bytes[at] = (uint8_t)telling[sspfw_random_below(stream, sizeof telling - 1)];
        return size;
    }
}

static uint32_t runs_for(const struct fuzz_target *target) {
    return target->is_slow ? RUNS_PER_TARGET / 8 : RUNS_PER_TARGET;
}

/* Returns how many inputs the target accepted. */
static uint32_t run_mutations(const struct fuzz_target *target, const glob_t *samples) {
    uint64_t stream = 1;
    uint32_t accepted = 0;
    for (uint32_t run = 0; run < runs_for(target); run++) {
        struct arena arena = {0};
        size_t size = 0;
        const char *name = strrchr(samples->gl_pathv[run % samples->gl_pathc], '/');
        const char *sample = sample_read(&arena, arena_printf(&arena, "%s%s", target->name, name), &size);
        uint8_t *bytes = memcpy(arena_alloc(&arena, size + MOST_CHANGES * LONGEST_PIECE, 1), sample, size);
        if (run < samples->gl_pathc) /* a sample may be an input that once caused a crash */
            target->run(bytes, size);
        for (uint64_t changes = 1 + sspfw_random_below(&stream, MOST_CHANGES); changes > 0; changes--)
            size = mutate(bytes, size, &stream);
        accepted += target->run(bytes, size);
        arena_free(&arena);
    }
    return accepted;
}

static void parsers_survive_mutations(void) {
    for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
        struct arena arena = {0};
        glob_t samples;
        const char *pattern =
            arena_printf(&arena, "%s/tests/data/%s/*", getenv("SSPFW_SOURCE"), target->name);
        CU_ASSERT_EQUAL_FATAL(glob(pattern, 0, NULL, &samples), 0);
        const uint32_t accepted = run_mutations(target, &samples);
        printf("%s accepted %u of %u\n", target->name, accepted, runs_for(target));
        /* Otherwise the mutations would not get far into the parser, or would not be noticed. */
        CU_ASSERT(accepted > 0 && accepted < runs_for(target));
        globfree(&samples);
        arena_free(&arena);
    }
}

CU_TestInfo unit_tests[] = {UNIT_TEST(parsers_survive_mutations), CU_TEST_INFO_NULL};
