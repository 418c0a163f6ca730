/* The datasets `idx` and `cifar`. */
#include "tests/unit/datasets/example.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define IMAGES "train-images-idx3-ubyte"
#define LABELS "train-labels-idx1-ubyte"

/* The sample's pixels are 0, 15, 30 ..., so with this `std` they come out as 0, 1, 2 ... */
#define COUNTING "dir: ., std: 0.058823529411764705"
#define ROWS "0 1 2 3 4 5 > 2; 6 7 8 9 10 11 > 0; 12 13 14 15 16 17 > 1"

static void write_idx_files(void) {
    sample_copy("idx/images", IMAGES);
    sample_copy("idx/labels", LABELS);
    sample_copy("idx/images.gz", "t10k-images.idx3-ubyte.gz");
    sample_copy("idx/labels", "t10k-labels.idx1-ubyte");
}

static void idx_reads_and_predicts(void) {
    struct harness harness = {0}, predicting = {0};
    write_idx_files();
    CU_ASSERT_FATAL(harness_create(&harness, "idx", COUNTING ", crop: 1, flip: true", 1));
    CU_ASSERT(harness.data.rank == 3 && harness.data.shape[0] == 1 && harness.data.shape[1] == 2 &&
              harness.data.shape[2] == 3 && harness.data.outputs == 3);
    CU_ASSERT(same_text(harness_rows(&harness, SSPFW_TRAIN), ROWS) &&
              same_text(harness_rows(&harness, SSPFW_TEST), ROWS));
    CU_ASSERT(harness_open(&predicting, &harness, harness.setup.test_path, true, NULL) &&
              same_text(harness_predict(&predicting), ROWS));
    harness_stop(&predicting);
    sample_copy("idx/images", "input");
    CU_ASSERT(harness_open(&predicting, &harness, "input", false, NULL) &&
              holds_text(harness_predict(&predicting), "16 17 > nan"));
    harness_stop(&predicting);
    CU_ASSERT(!harness_open(&predicting, &harness, "input", true, NULL) &&
              holds_text(predicting.error.message, "its labels are needed"));
    harness_stop(&predicting);
    harness_stop(&harness);
}

static void first_weights_bring_their_classes_and_scaling(void) {
    struct harness first = {0}, harness = {.initial = &first};
    write_idx_files();
    CU_ASSERT_FATAL(harness_create(&first, "idx", COUNTING, 1));
    scratch_write(LABELS, "\0\0\10\1\0\0\0\3\1\7\0", 11);
    CU_ASSERT_FATAL(harness_create(&harness, "idx", "dir: .", 1));
    CU_ASSERT(harness.data.outputs == 3 &&
              same_text(harness_rows(&harness, SSPFW_TRAIN), "0 1 2 3 4 5 > 1; 12 13 14 15 16 17 > 0"));
    CU_ASSERT(holds_text(harness.log, "left out 1 image") &&
              holds_text(harness.log, "`mean` and `std` are ignored"));
    harness_stop(&harness);
    harness_stop(&first);
}

static void make_folder(const char *name) {
    CU_ASSERT_EQUAL_FATAL(mkdir(scratch_path(name), 0700), 0);
}

/* Checks the training rows, and that the test file's labels are found from its name. */
static void check_idx_folder(const char *folder_options) {
    struct harness harness = {0}, predicting = {0};
    CU_ASSERT_FATAL(harness_create(
        &harness, "idx", arena_printf(&harness.arena, "%s, std: 0.058823529411764705", folder_options), 1));
    CU_ASSERT(same_text(harness_rows(&harness, SSPFW_TRAIN), ROWS));
    CU_ASSERT(harness_open(&predicting, &harness, harness.setup.test_path, true, NULL) &&
              same_text(harness_predict(&predicting), ROWS));
    harness_stop(&predicting);
    harness_stop(&harness);
}

static void idx_finds_emnist_files(void) {
    make_folder("emnist");
    sample_copy("idx/images.gz", "emnist/emnist-letters-" IMAGES ".gz");
    sample_copy("idx/images", "emnist/emnist-letters-" IMAGES);
    sample_copy("idx/labels", "emnist/emnist-letters-" LABELS);
    sample_copy("idx/images.gz", "emnist/emnist-letters-test-images-idx3-ubyte.gz");
    sample_copy("idx/labels", "emnist/emnist-letters-test-labels-idx1-ubyte");
    check_idx_folder("dir: emnist");
    sample_copy("idx/images", "emnist/emnist-digits-" IMAGES);
    example_check("idx", "dir: emnist",
                  &(struct example){.error = "set `prefix` to one of `emnist-digits-`, `emnist-letters-`"});
    check_idx_folder("dir: emnist, prefix: emnist-letters-");
    check_idx_folder("dir: emnist, prefix: emnist-letters");
}

static void idx_files_may_be_in_or_beside_folders_of_their_name(void) {
    static const char *const names[] = {IMAGES, LABELS, "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"};
    struct arena arena = {0};
    make_folder("nested");
    make_folder("beside");
    for (size_t index = 0; index < 4; index++) {
        const char *sample = index % 2 ? "idx/labels" : "idx/images", *name = names[index];
        make_folder(arena_printf(&arena, "nested/%s", name));
        sample_copy(sample, arena_printf(&arena, "nested/%s/%s", name, name));
        char *path = arena_printf(&arena, "beside/%s", name);
        make_folder(path);
        *strstr(path, "-idx") = '.';
        sample_copy(sample, path);
    }
    check_idx_folder("dir: nested");
    check_idx_folder("dir: beside");
    arena_free(&arena);
}

static void check_idx_refused(const char *name, const void *bytes, size_t size, const char *error) {
    write_idx_files();
    scratch_write(name, bytes, size);
    example_check("idx", "dir: .", &(struct example){.error = error});
}

static void idx_refuses_damage(void) {
    check_idx_refused(IMAGES, "\0\0\10\3\0\0", 6, "ends within its header");
    check_idx_refused(IMAGES, "<html>", 6, "not an IDX file");
    check_idx_refused(IMAGES, "\0\0\15\3", 4, "this file has type 13");
    check_idx_refused(IMAGES, "\0\0\10\3\377\377\377\377\0\0\20\0\0\0\20\0", 16,
                      "cannot hold the 4294967295 images");
    check_idx_refused(IMAGES, "\0\0\10\3\0\0\0\3\377\0\0\0\0\0\0\1", 16, "a side of 4278190080 pixels");
    check_idx_refused(IMAGES, "\0\0\10\3\0\0\0\3\0\0\0\1\0\0\0\1abc", 19,
                      "are 2 x 3, but the training images are 1 x 1");
    check_idx_refused(LABELS, "\0\0\10\1\0\0\0\2\1\0", 10, "has 3 images, but");
    check_idx_refused(LABELS, "\0\0\10\1\0\0\0\3\1\0\1\1", 12, "goes on after the labels");
    struct arena arena = {0};
    size_t size = 0;
    char *packed = (char *)sample_read(&arena, "idx/images.gz", &size);
    for (size_t cut = 2; cut < size; cut++)
        check_idx_refused(IMAGES, packed, cut, "the gzip data is cut short");
    packed[size - 6] ^= 1;
    check_idx_refused(IMAGES, packed, size, "the gzip data is corrupt");
    arena_free(&arena);
    write_idx_files();
    example_check("idx", "dir: ., mean: [1, 2]", &(struct example){.error = "the images have 1 channel"});
    example_check("idx", "dir: ., crop: 2", &(struct example){.error = "`crop` is the padding"});
    example_check("idx", "dir: nowhere", &(struct example){.error = "there is no folder"});
    unlink(scratch_path(LABELS));
    example_check("idx", "dir: .", &(struct example){.error = "has no file " LABELS});
}

static const double means[] = {0.5, 0.25, 0}, deviations[] = {1, 0.5, 2};
#define CIFAR "dir: ., mean: [0.5, 0.25, 0], std: [1, 0.5, 2]"

/* Whether `x` is the sample's image of this label, moved and mirrored so. */
static bool is_view(const float *x, int label, int down, int across, bool mirrored) {
    for (int i = 0; i < 3072; i++) {
        const int channel = i / 1024, row = i / 32 % 32 + down, place = i % 32 + across;
        const int column = mirrored ? 31 - place : place;
        const int pixel = row < 0 || row > 31 || column < 0 || column > 31
                              ? 0
                              : (label + channel * 1024 + row * 32 + column) % 251;
        if (fabs(x[i] - (pixel / 255.0 - means[channel]) / deviations[channel]) > 1e-6)
            return false;
    }
    return true;
}

static void write_cifar_files(void) {
    sample_copy("cifar/batch.bin", "data_batch_1.bin");
    sample_copy("cifar/batch.bin", "data_batch_2.bin");
    sample_copy("cifar/batch.bin", "test_batch.bin");
}

static void cifar_reads_and_predicts(void) {
    struct harness harness = {0}, predicting = {0};
    write_cifar_files();
    CU_ASSERT_FATAL(harness_create(&harness, "cifar", CIFAR, 1));
    CU_ASSERT(harness.setup.train_rows == 4 && harness.setup.test_rows == 2 && harness.data.outputs == 10 &&
              harness.data.shape[0] == 3);
    CU_ASSERT(holds_text(harness.log, "only 2 of CIFAR-10's 5 training files"));
    harness_read(&harness, SSPFW_TRAIN, (const uint64_t[]){3, 0}, 2, 7);
    CU_ASSERT(harness.batch.y[0] == 4 && is_view(harness.batch.x, 4, 0, 0, false));
    CU_ASSERT(harness.batch.y[1] == 9 && is_view(harness.batch.x + 3072, 9, 0, 0, false));
    CU_ASSERT(harness_open(&predicting, &harness, harness.setup.test_path, true, NULL) &&
              same_text(harness_predict(&predicting), harness_rows(&harness, SSPFW_TEST)));
    harness_stop(&predicting);
    harness_stop(&harness);
}

static void cifar_100_has_fine_and_coarse_labels(void) {
    static uint8_t records[2][3074] = {{19, 99, 255}, {3, 42}};
    records[1][3073] = 51;
    make_folder("hundred");
    make_folder("hundred/cifar-100-binary");
    scratch_write("hundred/cifar-100-binary/train.bin", records, sizeof records);
    scratch_write("hundred/cifar-100-binary/test.bin", records, sizeof records);
    for (size_t coarse = 0; coarse < 2; coarse++) {
        struct harness harness = {0}, predicting = {0};
        CU_ASSERT_FATAL(
            harness_create(&harness, "cifar", coarse ? "dir: hundred, labels: coarse" : "dir: hundred", 1));
        CU_ASSERT_EQUAL(harness.data.outputs, coarse ? 20 : 100);
        harness_read(&harness, SSPFW_TRAIN, (const uint64_t[]){0, 1}, 2, 0);
        CU_ASSERT(harness.batch.y[0] == (coarse ? 19 : 99) && harness.batch.y[1] == (coarse ? 3 : 42));
        CU_ASSERT_DOUBLE_EQUAL(harness.batch.x[0], 1, 1e-6);
        CU_ASSERT_DOUBLE_EQUAL(harness.batch.x[2 * 3072 - 1], 0.2, 1e-6);
        CU_ASSERT(harness_open(&predicting, &harness, harness.setup.test_path, true, NULL) &&
                  same_text(harness_predict(&predicting), harness_rows(&harness, SSPFW_TEST)));
        harness_stop(&predicting);
        harness_stop(&harness);
    }
    write_cifar_files();
    example_check("cifar", "dir: ., labels: coarse", &(struct example){.error = "only CIFAR-100"});
}

static void cifar_refuses_damage(void) {
    static const uint8_t record[3073] = {10};
    write_cifar_files();
    scratch_write("data_batch_2.bin", record, sizeof record);
    example_check("cifar", "dir: .",
                  &(struct example){.error = "data_batch_2.bin: image 1 has the label 10"});
    scratch_write("data_batch_2.bin", record, sizeof record - 1);
    example_check("cifar", "dir: .", &(struct example){.error = "cut short"});
    example_check("cifar", "dir: nowhere", &(struct example){.error = "unpack the binary version"});
}

/* Which of the 5 x 5 x 2 views `x` is, or 50 if none. */
static int find_view(const float *x) {
    int view = 0;
    while (view < 50 && !is_view(x, 9, view % 5 - 2, view / 5 % 5 - 2, view >= 25))
        view++;
    return view;
}

static void crops_and_flips_cover_every_view(void) {
    struct harness harness = {0};
    write_cifar_files();
    CU_ASSERT_FATAL(harness_create(&harness, "cifar", CIFAR ", crop: 2, flip: true", 1));
    const uint64_t same_image[2] = {0};
    uint32_t counts[51] = {0}, alike = 0;
    for (uint64_t key = 1; key <= 300; key++) {
        harness_read(&harness, SSPFW_TRAIN, same_image, 2, key);
        const int view = find_view(harness.batch.x), second = find_view(harness.batch.x + 3072);
        counts[view]++;
        counts[second]++;
        alike += view == second;
        harness_read(&harness, SSPFW_TRAIN, same_image, 2, key);
        CU_ASSERT_EQUAL(find_view(harness.batch.x), view);
    }
    for (int view = 0; view <= 50; view++)
        CU_ASSERT_EQUAL(counts[view] > 0, view < 50);
    CU_ASSERT(alike < 20);
    harness_stop(&harness);
}

CU_TestInfo unit_tests[] = {UNIT_TEST(idx_reads_and_predicts),
                            UNIT_TEST(idx_finds_emnist_files),
                            UNIT_TEST(idx_files_may_be_in_or_beside_folders_of_their_name),
                            UNIT_TEST(cifar_100_has_fine_and_coarse_labels),
                            UNIT_TEST(first_weights_bring_their_classes_and_scaling),
                            UNIT_TEST(idx_refuses_damage),
                            UNIT_TEST(cifar_reads_and_predicts),
                            UNIT_TEST(cifar_refuses_damage),
                            UNIT_TEST(crops_and_flips_cover_every_view),
                            CU_TEST_INFO_NULL};
