/* Scaling, cropping and flipping images. */
#include "plugins/datasets/common/images.h"

#include "plugins/datasets/common/schema.h"

#include <sspfw/random.h>
#include <sys/param.h>

enum {
    CACHE_LINE = 64,
    PREFETCH_ROWS = 6,
    PREFETCH_BYTES = 1024 /* of each row */
};

static bool per_channel(const struct images *images, const char *name, double *values) {
    const sspfw_value *list = sspfw_get(images->host, name);
    if (list->count != 1 && list->count != images->channels)
        return refuse_option(images->host, name,
                             "`%s` has %" PRIu64
                             " numbers, but the images have %s; give one number, or one for each channel",
                             name, list->count, counted(images->channels, "channel").text);
    for (uint32_t channel = 0; channel < images->channels; channel++)
        values[channel] = list->items[list->count == 1 ? 0 : channel]->number;
    return true;
}

static bool apply_options(struct images *images) {
    double mean[MAX_CHANNELS] = {0}, deviation[MAX_CHANNELS] = {0};
    if (!per_channel(images, "mean", mean) || !per_channel(images, "std", deviation))
        return false;
    for (uint32_t channel = 0; channel < images->channels; channel++) {
        images->scale[channel] = (float)(1 / (255 * deviation[channel]));
        images->shift[channel] = (float)(-mean[channel] / deviation[channel]);
    }
    images->flip = sspfw_integer(images->host, "flip");
    images->crop = (uint32_t)sspfw_integer(images->host, "crop");
    return (images->crop < images->height && images->crop < images->width) ||
           refuse_option(
               images->host, "crop",
               "`crop` is the padding, and must be less than the images' size of %u x %u; 2 to 4 is "
               "usual",
               images->height, images->width);
}

static bool restore_scaling(struct images *images, const char *dataset, const sspfw_input *input) {
    json_t *schema = schema_load(images->host, dataset, input);
    bool ok = schema != NULL;
    for (uint32_t channel = 0; ok && channel < images->channels; channel++) {
        double scale = 0, shift = 0;
        json_t *fields = json_array_get(json_object_get(schema, "channels"), channel);
        ok = (json_unpack(fields, "{sF sF}", "scale", &scale, "shift", &shift) == 0 && fabs(scale) <= 1e30 &&
              fabs(shift) <= 1e30) ||
             schema_damaged(images->host, "a channel has no valid `scale` and `shift`");
        images->scale[channel] = ok ? (float)scale : 0;
        images->shift[channel] = ok ? (float)shift : 0;
    }
    json_decref(schema);
    return ok;
}

static bool use_initial_scaling(struct images *images, const char *dataset,
                                const sspfw_dataset_setup *setup) {
    const struct images from_options = *images;
    if (!restore_scaling(images, dataset, setup->initial))
        return false;
    schema_report_initial(images->host, setup, "classes and scaling");
    bool differs = false;
    for (uint32_t channel = 0; channel < images->channels; channel++)
        differs |= images->scale[channel] != from_options.scale[channel] ||
                   images->shift[channel] != from_options.shift[channel];
    if (differs)
        log_warning(images->host,
                    "`mean` and `std` are ignored, since the first weights were trained with others");
    return true;
}

bool images_describe(struct images *images, const char *dataset, sspfw_dataset_setup *setup) {
    if (!apply_options(images) || (setup->initial && !use_initial_scaling(images, dataset, setup)))
        return false;
    *setup->data = (sspfw_data){.task = SSPFW_CLASSIFICATION,
                                .features = image_bytes(images),
                                .rank = 3,
                                .shape = {images->channels, images->height, images->width},
                                .outputs = images->classes};
    setup->train_rows = images->splits[SSPFW_TRAIN].rows;
    setup->test_rows = images->splits[SSPFW_TEST].rows;
    log_note(images->host,
             "%s: %" PRIu64 " training and %" PRIu64 " test images of %u x %u x %u, in %" PRIu64 " classes",
             dataset, setup->train_rows, setup->test_rows, images->channels, images->height, images->width,
             images->classes);
    json_t *channels = json_array();
    for (uint32_t channel = 0; channel < images->channels; channel++)
        json_array_append_new(channels, json_pack("{sf sf}", "scale", (double)images->scale[channel], "shift",
                                                  (double)images->shift[channel]));
    return schema_store(images->host, dataset, json_pack("{so}", "channels", channels), setup);
}

bool images_restore(struct images *images, const sspfw_host *host, const char *dataset,
                    const sspfw_input *input) {
    const sspfw_data *data = input->data;
    *images = (struct images){.host = host,
                              .channels = (uint32_t)data->shape[0],
                              .height = (uint32_t)data->shape[1],
                              .width = (uint32_t)data->shape[2],
                              .classes = data->outputs};
    if (data->rank != 3 || data->sparse || data->task != SSPFW_CLASSIFICATION ||
        images->channels > MAX_CHANNELS || images->height > MAX_SIDE || images->width > MAX_SIDE ||
        image_bytes(images) != data->features)
        return schema_damaged(host, "its rows are not images");
    return restore_scaling(images, dataset, input);
}

SSPFW_VECTORIZED static void convert(const uint8_t *restrict pixels, size_t count, float scale, float shift,
                                     float *restrict x) {
    for (size_t i = 0; i < count; i++)
        x[i] = (float)pixels[i] * scale + shift;
}

void images_convert(const struct images *images, const uint8_t *pixels, float *x) {
    const size_t plane = (size_t)images->height * images->width;
    for (size_t channel = 0; channel < images->channels; channel++)
        convert(pixels + channel * plane, plane, images->scale[channel], images->shift[channel],
                x + channel * plane);
}

/* The window that is cut from an image starts `down` and `across` from its corner, and may overhang it. */
struct window {
    int64_t down, across;
    bool mirrored;
};

SSPFW_VECTORIZED static void convert_window(const struct images *images, uint32_t channel,
                                            struct window window, const uint8_t *restrict pixels,
                                            float *restrict x) {
    const int64_t height = images->height, width = images->width;
    const float scale = images->scale[channel], shift = images->shift[channel];
    const int64_t first = window.across < 0 ? -window.across : 0,
                  last = window.across > 0 ? width - window.across : width;
    for (int64_t i = 0; i < height * width; i++)
        x[i] = shift;
    for (int64_t row = window.down < 0 ? -window.down : 0; row < height && row + window.down < height;
         row++) {
        const uint8_t *line = pixels + (row + window.down) * width;
        float *into = x + row * width;
        if (window.mirrored)
            for (int64_t i = first; i < last; i++)
                into[i] = (float)line[width - 1 - window.across - i] * scale + shift;
        else
            for (int64_t i = first; i < last; i++)
                into[i] = (float)line[window.across + i] * scale + shift;
    }
}

static void convert_augmented(const struct images *images, uint64_t stream, const uint8_t *pixels, float *x) {
    struct window window;
    window.down = (int64_t)sspfw_random_below(&stream, 2 * images->crop + 1) - images->crop;
    window.across = (int64_t)sspfw_random_below(&stream, 2 * images->crop + 1) - images->crop;
    window.mirrored = images->flip && sspfw_random_below(&stream, 2);
    const size_t plane = (size_t)images->height * images->width;
    for (uint32_t channel = 0; channel < images->channels; channel++)
        convert_window(images, channel, window, pixels + channel * plane, x + channel * plane);
}

float images_target(const struct images *images, uint8_t label) {
    return label < images->classes ? (float)label : NAN;
}

/* Asks for the start of an image, since shuffled ones are not in the cache. The processor follows on. */
static void prefetch_image(const struct images *images, const struct image_split *rows, uint64_t index) {
    const uint8_t *pixels = rows->pixels + index * rows->pixel_stride;
    for (uint64_t at = 0; at < MIN(image_bytes(images), PREFETCH_BYTES); at += CACHE_LINE)
        __builtin_prefetch(pixels + at);
    __builtin_prefetch(rows->labels + index * rows->label_stride);
}

int32_t images_read(const void *instance, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    const struct images *images = instance;
    const struct image_split *rows = &images->splits[split];
    const uint64_t bytes = image_bytes(images);
    const bool augmented = batch->training && (images->crop || images->flip);
    for (uint64_t row = 0, prefetched = 0; row < batch->rows; row++) {
        while (prefetched < MIN(row + PREFETCH_ROWS, batch->rows))
            prefetch_image(images, rows, indices[prefetched++]);
        const uint8_t *pixels = rows->pixels + indices[row] * rows->pixel_stride;
        if (augmented)
            convert_augmented(images, sspfw_random_key(batch->random, row), pixels, batch->x + row * bytes);
        else
            images_convert(images, pixels, batch->x + row * bytes);
        batch->y[row] = (float)rows->labels[indices[row] * rows->label_stride];
    }
    return SSPFW_OK;
}
