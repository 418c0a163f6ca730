/* Labelled images, kept as bytes and turned into floats as they are read. */
#pragma once

#include "plugins/datasets/common/messages.h"

enum {
    MAX_CHANNELS = 4,
    MAX_SIDE = 16384
};

struct image_split {
    uint8_t *pixels, *labels;            /* of the first image, whose pixels are [channels, height, width] */
    uint64_t pixel_stride, label_stride; /* bytes from one image to the next */
    uint64_t rows;
};

/* This must be the first member of an image dataset's instance. */
struct images {
    const sspfw_host *host;
    uint32_t channels, height, width;
    uint64_t classes;
    float scale[MAX_CHANNELS], shift[MAX_CHANNELS]; /* an input is pixel * scale + shift */
    uint32_t crop;
    bool flip;
    struct image_split splits[2];
};

/* The options of both image datasets. */
/* clang-format off */
#define IMAGE_OPTIONS \
    {.name = "dir", .type = SSPFW_PATH, .flags = SSPFW_REQUIRED, .help = "folder with the files"}, \
    {.name = "mean", .type = SSPFW_NUMBER, .flags = SSPFW_LIST, .fallback = "0", .min = -1e6, .max = 1e6, \
     .help = "subtracted from pixel / 255: one number, or one for each channel"}, \
    {.name = "std", .type = SSPFW_NUMBER, .flags = SSPFW_LIST, .fallback = "1", .min = 1e-6, .max = 1e6, \
     .help = "what that is then divided by: one number, or one for each channel"}, \
    {.name = "crop", .type = SSPFW_INT, .fallback = "0", .max = MAX_SIDE, \
     .help = "in training, pad with this many black pixels and crop back at a random place"}, \
    {.name = "flip", .type = SSPFW_BOOL, .fallback = "false", \
     .help = "in training, mirror half of the images from left to right"}
/* clang-format on */

static inline uint64_t image_bytes(const struct images *images) {
    return (uint64_t)images->channels * images->height * images->width;
}

/* Applies the options and fills in `setup`, once the sizes, the classes and the splits are known. */
bool images_describe(struct images *images, const char *dataset, sspfw_dataset_setup *setup);

/* Takes the sizes and the scaling from training, for prediction. */
bool images_restore(struct images *images, const sspfw_host *host, const char *dataset,
                    const sspfw_input *input);

void images_convert(const struct images *images, const uint8_t *pixels, float *x);

/* Gives a label as a target in prediction: NaN if the model has no such class. */
float images_target(const struct images *images, uint8_t label);

/* This is the `read` of both image datasets. */
int32_t images_read(const void *instance, uint32_t split, const uint64_t *indices, sspfw_batch *batch);
