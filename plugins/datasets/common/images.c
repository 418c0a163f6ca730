/* Scaling, cropping and flipping images. */
#include "plugins/datasets/common/images.h"

#include "plugins/datasets/common/schema.h"

#include <sspfw/random.h>

const sspfw_option image_options[] = {
    {.name = "dir", .type = SSPFW_PATH, .flags = SSPFW_REQUIRED, .help = "folder with the files"},
    {.name = "mean",
     .type = SSPFW_NUMBER,
     .flags = SSPFW_LIST,
     .fallback = "0",
     .min = -1e6,
     .max = 1e6,
     .help = "subtracted from pixel / 255: one number, or one for each channel"},
    {.name = "std",
     .type = SSPFW_NUMBER,
     .flags = SSPFW_LIST,
     .fallback = "1",
     .min = 1e-6,
     .max = 1e6,
     .help = "what that is then divided by: one number, or one for each channel"},
    {.name = "crop",
     .type = SSPFW_INT,
     .fallback = "0",
     .max = LONGEST_SIDE,
     .help = "in training, pad with this many black pixels and crop back at a random place"},
    {.name = "flip",
     .type = SSPFW_BOOL,
     .fallback = "false",
     .help = "in training, mirror half of the images from left to right"},
    {0}};

static bool per_channel(const struct images *set, const char *name, double *values) {
    const sspfw_value *list = sspfw_get(set->host, name);
    if (list->count != 1 && list->count != set->channels)
        return refuse_option(set->host, name,
                             "`%s` has %" PRIu64
                             " numbers, but the images have %u channel%s; give one number, "
                             "or one for each channel",
                             name, list->count, set->channels, plural(set->channels));
    for (uint32_t channel = 0; channel < set->channels; channel++)
        values[channel] = list->items[list->count == 1 ? 0 : channel]->number;
    return true;
}

static bool apply_options(struct images *set) {
    double mean[MOST_CHANNELS] = {0}, deviation[MOST_CHANNELS] = {0};
    if (!per_channel(set, "mean", mean) || !per_channel(set, "std", deviation))
        return false;
    for (uint32_t channel = 0; channel < set->channels; channel++) {
        set->scale[channel] = (float)(1 / (255 * deviation[channel]));
        set->shift[channel] = (float)(-mean[channel] / deviation[channel]);
    }
    set->flip = sspfw_integer(set->host, "flip");
    set->crop = (uint32_t)sspfw_integer(set->host, "crop");
    return (set->crop < set->height && set->crop < set->width) ||
           refuse_option(
               set->host, "crop",
               "`crop` is the padding, and must be less than the images' size of %u x %u; 2 to 4 is "
               "usual",
               set->height, set->width);
}

bool images_describe(struct images *set, const char *dataset, sspfw_dataset_setup *setup) {
    if (!apply_options(set))
        return false;
    *setup->data = (sspfw_data){.task = SSPFW_CLASSIFICATION,
                                .features = image_bytes(set),
                                .rank = 3,
                                .shape = {set->channels, set->height, set->width},
                                .outputs = set->classes};
    setup->train_rows = set->splits[SSPFW_TRAIN].rows;
    setup->test_rows = set->splits[SSPFW_TEST].rows;
    set->host->log(
        set->host, SSPFW_NOTE,
        "%s: %" PRIu64 " training and %" PRIu64 " test images of %u x %u x %u, in %" PRIu64 " classes",
        dataset, setup->train_rows, setup->test_rows, set->channels, set->height, set->width, set->classes);
    json_t *channels = json_array();
    for (uint32_t channel = 0; channel < set->channels; channel++)
        json_array_append_new(channels, json_pack("{sf sf}", "scale", (double)set->scale[channel], "shift",
                                                  (double)set->shift[channel]));
    return schema_store(set->host, dataset, json_pack("{so}", "channels", channels), setup);
}

static bool restore_scaling(struct images *set, const json_t *channels) {
    for (uint32_t channel = 0; channel < set->channels; channel++) {
        double scale = 0, shift = 0;
        if (json_unpack(json_array_get(channels, channel), "{sF sF}", "scale", &scale, "shift", &shift) !=
                0 ||
            fabs(scale) > 1e30 || fabs(shift) > 1e30)
            return schema_damaged(set->host, "a channel has no valid `scale` and `shift`");
        set->scale[channel] = (float)scale;
        set->shift[channel] = (float)shift;
    }
    return true;
}

bool images_restore(struct images *set, const sspfw_host *host, const char *dataset,
                    const sspfw_input *input) {
    const sspfw_data *data = input->data;
    *set = (struct images){.host = host,
                           .channels = (uint32_t)data->shape[0],
                           .height = (uint32_t)data->shape[1],
                           .width = (uint32_t)data->shape[2],
                           .classes = data->outputs};
    if (data->rank != 3 || data->sparse || data->task != SSPFW_CLASSIFICATION ||
        set->channels > MOST_CHANNELS || set->height > LONGEST_SIDE || set->width > LONGEST_SIDE ||
        image_bytes(set) != data->features)
        return schema_damaged(host, "its rows are not images");
    json_t *schema = schema_load(host, dataset, input);
    const bool restored = schema && restore_scaling(set, json_object_get(schema, "channels"));
    json_decref(schema);
    return restored;
}

SSPFW_VECTORIZED static void convert(const uint8_t *restrict pixels, size_t count, float scale, float shift,
                                     float *restrict x) {
    for (size_t i = 0; i < count; i++)
        x[i] = (float)pixels[i] * scale + shift;
}

void images_convert(const struct images *set, const uint8_t *pixels, float *x) {
    const size_t plane = (size_t)set->height * set->width;
    for (size_t channel = 0; channel < set->channels; channel++)
        convert(pixels + channel * plane, plane, set->scale[channel], set->shift[channel],
                x + channel * plane);
}

/* The window that is cut from an image starts `down` and `across` from its corner, and may overhang it. */
struct window {
    int64_t down, across;
    bool mirrored;
};

SSPFW_VECTORIZED static void convert_window(const struct images *set, uint32_t channel, struct window cut,
                                            const uint8_t *restrict pixels, float *restrict x) {
    const int64_t height = set->height, width = set->width;
    const float scale = set->scale[channel], shift = set->shift[channel];
    const int64_t first = cut.across < 0 ? -cut.across : 0,
                  last = cut.across > 0 ? width - cut.across : width;
    for (int64_t i = 0; i < height * width; i++)
        x[i] = shift;
    for (int64_t row = cut.down < 0 ? -cut.down : 0; row < height && row + cut.down < height; row++) {
        const uint8_t *line = pixels + (row + cut.down) * width;
        float *into = x + row * width;
        if (cut.mirrored)
            for (int64_t i = first; i < last; i++)
                into[i] = (float)line[width - 1 - cut.across - i] * scale + shift;
        else
            for (int64_t i = first; i < last; i++)
                into[i] = (float)line[cut.across + i] * scale + shift;
    }
}

static void convert_augmented(const struct images *set, uint64_t stream, const uint8_t *pixels, float *x) {
    struct window cut;
    cut.down = (int64_t)sspfw_random_below(&stream, 2 * set->crop + 1) - set->crop;
    cut.across = (int64_t)sspfw_random_below(&stream, 2 * set->crop + 1) - set->crop;
    cut.mirrored = set->flip && sspfw_random_below(&stream, 2);
    const size_t plane = (size_t)set->height * set->width;
    for (uint32_t channel = 0; channel < set->channels; channel++)
        convert_window(set, channel, cut, pixels + channel * plane, x + channel * plane);
}

float images_target(const struct images *set, uint8_t label) {
    return label < set->classes ? (float)label : NAN;
}

int32_t images_read(const void *self, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    const struct images *set = self;
    const struct image_split *from = &set->splits[split];
    const uint64_t bytes = image_bytes(set);
    const bool augmented = batch->training && (set->crop || set->flip);
    for (uint64_t row = 0; row < batch->rows; row++) {
        const uint8_t *pixels = from->pixels + indices[row] * bytes;
        if (augmented)
            convert_augmented(set, sspfw_random_key(batch->random, row), pixels, batch->x + row * bytes);
        else
            images_convert(set, pixels, batch->x + row * bytes);
        batch->y[row] = (float)from->labels[indices[row]];
    }
    return SSPFW_OK;
}
