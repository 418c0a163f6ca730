/* Fuzz targets for the datasets: the bytes are a training file, a test file, an input to predict, or a
 * schema.
 */
#include "tests/fuzz/targets.h"
#include "tests/unit/datasets/harness.h"

#include <stdlib.h>

enum {
    WIDEST_DENSE_ROW = 1 << 16
};

static void predict(const struct harness *trained, const char *name, bool targets, const char *schema) {
    struct harness harness = {.check_only = true};
    if (harness_open(&harness, trained, name, targets, schema))
        harness_predict(&harness);
    harness_stop(&harness);
}

/* Trains on the scratch files, and predicts one of them. */
static bool train(const char *dataset, const char *options, const char *name) {
    struct harness harness = {.check_only = true};
    const bool created = harness_create(&harness, dataset, options, 1);
    if (created && (harness.data.sparse || harness.data.features <= WIDEST_DENSE_ROW)) {
        harness_rows(&harness, SSPFW_TRAIN);
        harness_rows(&harness, SSPFW_TEST);
        predict(&harness, name, true, NULL);
    }
    harness_stop(&harness);
    return created;
}

/* Hands the bytes to a model that was trained on valid files, one of which is `valid_file`. Then trains on
 * them from its weights with `continued_options`, unless that is NULL. */
static void predict_from(struct harness *trained, const char *dataset, const char *options,
                         const char *valid_file, const char *continued_options, const uint8_t *bytes,
                         size_t size) {
    if (!trained->options && !harness_create(trained, dataset, options, 1))
        abort();
    if (size > 0 && bytes[0] == '{') {
        struct arena arena = {0};
        predict(trained, valid_file, true, arena_printf(&arena, "%.*s", (int)size, (const char *)bytes));
        arena_free(&arena);
    }
    scratch_write("input", bytes, size);
    predict(trained, "input", size % 2, NULL);
    if (continued_options) {
        struct harness continued = {.check_only = true, .initial = trained};
        if (harness_create(&continued, dataset, continued_options, 1))
            harness_rows(&continued, SSPFW_TRAIN);
        harness_stop(&continued);
    }
}

/* The size picks among the options, so that an input is nothing but a file. */
#define PICK(options, size) ((options)[(size) / 2 % (sizeof(options) / sizeof *(options))])

bool fuzz_csv(const uint8_t *bytes, size_t size) {
    static const char *const options[] = {
        "train: input",
        "train: input, test_fraction: 0.3, standardize: false, max_categories: 2",
        "train: input, test: input, ragged: true, categorical: 1, missing: ['0', x]",
        "train: input, target: outcome, ignore: [2], task: classification, decimal: ',', encoding: SHIFT_JIS",
        "train: input, header: false, skip: 1, delimiter: space, task: regression",
        "train: input, test_fraction: 0.3, stratify: true, dates: {1: '%S.%f'}",
        "train: bare.tsv, test: input",
        "train: input, test: input, encode: sparse, weight: 1",
        "train: [input, input], test_fraction: 0.3, encode: sparse, min_count: 2, categorical: 1",
        "train: [people.csv, input], test: [input, people.csv], encode: sparse, max_categories: 2"};
    static struct harness trained = {.check_only = true}, sparse = {.check_only = true};
    if (!trained.options) {
        sample_copy("csv/people.csv", "people.csv");
        sample_copy("csv/bare.tsv", "bare.tsv");
    }
    if (size / 32 % 2)
        predict_from(&sparse, "csv", "train: people.csv, encode: sparse", "people.csv", "train: input", bytes,
                     size);
    else
        predict_from(&trained, "csv", "train: people.csv", "people.csv", "train: input", bytes, size);
    return train("csv", PICK(options, size), "input");
}

bool fuzz_libsvm(const uint8_t *bytes, size_t size) {
    static const char *const options[] = {
        "train: input", "train: input, test_fraction: 0.4, stratify: true, task: classification",
        "train: input, test: rows.svm, hash_bits: 3, dense: true",
        "train: rows.svm, test: input, task: regression"};
    static struct harness trained = {.check_only = true};
    if (!trained.options)
        sample_copy("libsvm/rows.svm", "rows.svm");
    predict_from(&trained, "libsvm", "train: rows.svm", "rows.svm", "train: input", bytes, size);
    return train("libsvm", PICK(options, size), "input");
}

bool fuzz_npz(const uint8_t *bytes, size_t size) {
    static const char *const options[] = {
        "train: input", "train: input, test_fraction: 0.3, stratify: true, task: classification",
        "train: f4.npz, test: input, task: regression", "train: input, classes: 8, vocabulary: 200"};
    static struct harness trained = {.check_only = true};
    if (!trained.options)
        sample_copy("npz/f4.npz", "f4.npz");
    predict_from(&trained, "npz", "train: f4.npz", "f4.npz", "train: input", bytes, size);
    return train("npz", PICK(options, size), "input");
}

bool fuzz_text(const uint8_t *bytes, size_t size) {
    static const char *const options[] = {
        "train: input, context: 1", "train: input, context: 4, stride: 3, test_fraction: 0.3",
        "train: verse.txt, test: input, context: 5", "train: input, test: input, context: 3, unit: byte"};
    static struct harness trained = {.check_only = true};
    if (!trained.options)
        sample_copy("text/verse.txt", "verse.txt");
    predict_from(&trained, "text", "train: verse.txt, context: 3", "verse.txt", "train: input, context: 2",
                 bytes, size);
    return train("text", PICK(options, size), "input");
}

/* The harness requires every `read` to succeed, so only prediction meets tokens beyond the vocabulary. */
bool fuzz_tokens(const uint8_t *bytes, size_t size) {
    static const char *const options[] = {
        "train: input, vocabulary: 65536, context: 1",
        "train: input, vocabulary: 65536, context: 4, stride: 3, test_fraction: 0.3",
        "train: input, test: input, vocabulary: 65536, context: 5"};
    static struct harness trained = {.check_only = true};
    if (!trained.options)
        sample_copy("tokens/uint32.bin", "uint32.bin");
    predict_from(&trained, "tokens", "train: uint32.bin, vocabulary: 300, context: 3, dtype: uint32",
                 "uint32.bin", NULL, bytes, size);
    return train("tokens", PICK(options, size), "input");
}

bool fuzz_idx(const uint8_t *bytes, size_t size) {
    static const char *const names[] = {"train-images-idx3-ubyte", "t10k-images-idx3-ubyte",
                                        "train-labels-idx1-ubyte", "t10k-labels-idx1-ubyte"};
    static struct harness trained = {.check_only = true};
    for (size_t index = 0; index < 4; index++)
        sample_copy(index < 2 ? "idx/images" : "idx/labels", names[index]);
    predict_from(&trained, "idx", "dir: .", names[0], NULL, bytes, size);
    const size_t first = size > 3 && bytes[3] == 1 ? 2 : 0;
    scratch_write(names[first], bytes, size);
    scratch_write(names[first + 1], bytes, size);
    return train("idx", "dir: ., crop: 1, flip: true", names[1]);
}

bool fuzz_cifar(const uint8_t *bytes, size_t size) {
    static struct harness trained = {.check_only = true};
    if (!trained.options) {
        sample_copy("cifar/batch.bin", "data_batch_1.bin");
        sample_copy("cifar/batch.bin", "test_batch.bin");
    }
    predict_from(&trained, "cifar", "dir: .", "test_batch.bin", NULL, bytes, size);
    scratch_write("data_batch_2.bin", bytes, size);
    return train("cifar", "dir: ., crop: 4, flip: true", "data_batch_2.bin");
}
