/* The parsers that are fuzzed. To add one, write its function and give it a row in targets.c. */
#ifndef TESTS_FUZZ_TARGETS_H
#define TESTS_FUZZ_TARGETS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Takes any bytes, and calls abort() if the parser breaks a promise. Returns whether they were accepted. */
typedef bool fuzz_function(const uint8_t *bytes, size_t size);

struct fuzz_target {
    const char *name; /* also the folder of tests/data whose files the mutations start from */
    fuzz_function *run;
    bool is_slow; /* `make check` then gives it fewer inputs */
};

/* Ends with a row that has no name. */
extern const struct fuzz_target fuzz_targets[];

fuzz_function fuzz_checkpoint, fuzz_cifar, fuzz_conditions, fuzz_csv, fuzz_csv_pieces, fuzz_events,
    fuzz_frames, fuzz_idx, fuzz_join_file, fuzz_libsvm, fuzz_npz, fuzz_served, fuzz_text, fuzz_tokens,
    fuzz_weights;

#endif
