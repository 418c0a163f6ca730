/* The dataset `cifar`: the binary versions of CIFAR-10 and CIFAR-100. A record is one label (in CIFAR-100, a
 * coarse and a fine one) and 3 x 32 x 32 pixels. */
#include "plugins/datasets/common/images.h"
#include "plugins/datasets/common/schema.h"
#include "plugins/datasets/common/source.h"

#include <string.h>
#include <unistd.h>

enum {
    CHANNELS = 3,
    SIDE = 32,

    PIXELS = CHANNELS * SIDE * SIDE,

    TRAINING_FILES = 5
};

struct variant {
    const char *name;
    uint32_t classes;
    uint32_t label_bytes, label_offset; /* how many labels a record has, and which of them is used */
};

static const struct variant cifar_10 = {"CIFAR-10", 10, 1, 0}, cifar_100_coarse = {"CIFAR-100", 20, 2, 0},
                            cifar_100_fine = {"CIFAR-100", 100, 2, 1};

static const sspfw_option options[] = {IMAGE_OPTIONS,
                                       {.name = "labels",
                                        .type = SSPFW_CHOICE,
                                        .choices = "fine|coarse",
                                        .fallback = "fine",
                                        .help = "for CIFAR-100: its 100 classes, or its 20 superclasses"},
                                       {0}};

struct cifar {
    struct images images;
    const struct variant *variant;
    struct buffer records[2]; /* by split, as they are in the files */
    struct source source;     /* the file being read */
    uint64_t rows_read;       /* from that file */
    bool wants_targets;
};

static size_t record_bytes(const struct cifar *cifar) {
    return cifar->variant->label_bytes + PIXELS;
}

static bool check_length(const struct cifar *cifar, uint64_t bytes) {
    return bytes % record_bytes(cifar) == 0 ||
           refuse(cifar->images.host,
                  "%s: its length is no multiple of a record's %zu bytes, so it is cut short or is not from "
                  "the binary version of %s",
                  cifar->source.path, record_bytes(cifar), cifar->variant->name);
}

static bool open_file(struct cifar *cifar, const char *path) {
    source_close(&cifar->source);
    cifar->rows_read = 0;
    return source_open(&cifar->source, cifar->images.host, path) &&
           (!cifar->source.plain || check_length(cifar, cifar->source.size));
}

/* Reads the next record, or sets *got to 0 at the end of the file. */
static bool read_record(struct cifar *cifar, uint8_t *record, size_t *got) {
    const struct variant *variant = cifar->variant;
    cifar->rows_read++;
    return source_read(&cifar->source, record, record_bytes(cifar), got) && check_length(cifar, *got) &&
           (*got == 0 || !cifar->wants_targets || record[variant->label_offset] < variant->classes ||
            refuse(cifar->images.host, "%s: image %" PRIu64 " has the label %u, but %s's go from 0 to %u",
                   cifar->source.path, cifar->rows_read, record[variant->label_offset], variant->name,
                   variant->classes - 1));
}

static bool load_file(struct cifar *cifar, const char *path, uint32_t split) {
    const sspfw_host *host = cifar->images.host;
    struct buffer *records = &cifar->records[split];
    const size_t bytes = record_bytes(cifar);
    if (!path || !open_file(cifar, path))
        return false;
    for (size_t got = 1; got > 0; records->used += got)
        if (!buffer_reserve(records, host, bytes) ||
            !read_record(cifar, (uint8_t *)buffer_end(records), &got))
            return false;
    uint8_t *first = records->start;
    cifar->images.splits[split] =
        (struct image_split){first + cifar->variant->label_bytes, first + cifar->variant->label_offset, bytes,
                             bytes, records->used / bytes};
    return cifar->rows_read > 1 || refuse(host, "%s: the file is empty", path);
}

static bool load_training_files(struct cifar *cifar, const char *folder) {
    const sspfw_host *host = cifar->images.host;
    uint32_t found = 0;
    for (uint32_t number = 1; number <= TRAINING_FILES; number++) {
        const char *path = format_path(host, "%s/data_batch_%u.bin", folder, number);
        if (path && access(path, F_OK) != 0)
            continue;
        if (!load_file(cifar, path, SSPFW_TRAIN))
            return false;
        found++;
    }
    if (found > 0 && found < TRAINING_FILES)
        log_warning(host, "%s has only %u of CIFAR-10's %d training files", folder, found, TRAINING_FILES);
    return found > 0 || refuse_option(host, "dir",
                                      "%s has neither data_batch_1.bin nor train.bin; unpack the binary "
                                      "version of CIFAR-10 or CIFAR-100 there, not the Python one",
                                      folder);
}

static bool has_file(const sspfw_host *host, const char *folder, const char *name) {
    const char *path = format_path(host, "%s/%s", folder, name);
    return path && access(path, F_OK) == 0;
}

/* The files are in `dir`, or in the folder that unpacking makes there. Given both sets, it takes CIFAR-10. */
static const char *find_folder(const sspfw_host *host) {
    const char *folder = sspfw_text(host, "dir");
    if (has_file(host, folder, "cifar-10-batches-bin"))
        return format_path(host, "%s/cifar-10-batches-bin", folder);
    if (!has_file(host, folder, "test_batch.bin") && has_file(host, folder, "cifar-100-binary"))
        return format_path(host, "%s/cifar-100-binary", folder);
    return folder;
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct cifar *cifar = instance;
    const char *folder = find_folder(host);
    if (!folder)
        return SSPFW_FAILED;
    const bool hundred = !has_file(host, folder, "test_batch.bin") && has_file(host, folder, "train.bin"),
               coarse = strcmp(sspfw_text(host, "labels"), "coarse") == 0;
    if (coarse && !hundred)
        return status_of(refuse_option(
            host, "labels", "only CIFAR-100 has coarse labels; set `dir` to the folder with its train.bin"));
    cifar->variant = !hundred ? &cifar_10 : coarse ? &cifar_100_coarse : &cifar_100_fine;
    cifar->images = (struct images){.host = host,
                                    .channels = CHANNELS,
                                    .height = SIDE,
                                    .width = SIDE,
                                    .classes = cifar->variant->classes};
    cifar->wants_targets = true;
    setup->test_path = format_path(host, "%s/%s", folder, hundred ? "test.bin" : "test_batch.bin");
    return status_of((hundred ? load_file(cifar, format_path(host, "%s/train.bin", folder), SSPFW_TRAIN)
                              : load_training_files(cifar, folder)) &&
                     load_file(cifar, setup->test_path, SSPFW_TEST) &&
                     images_describe(&cifar->images, "cifar", setup));
}

static int32_t open_input(void *instance, const sspfw_host *host, const sspfw_input *input) {
    struct cifar *cifar = instance;
    cifar->wants_targets = input->targets;
    cifar->variant = input->data->outputs == cifar_100_fine.classes     ? &cifar_100_fine
                     : input->data->outputs == cifar_100_coarse.classes ? &cifar_100_coarse
                                                                        : &cifar_10;
    return status_of(
        images_restore(&cifar->images, host, "cifar", input) &&
        (image_bytes(&cifar->images) == PIXELS || schema_damaged(host, "its images are not CIFAR's")) &&
        open_file(cifar, input->path));
}

static int32_t next_rows(void *instance, sspfw_batch *batch) {
    struct cifar *cifar = instance;
    uint64_t row = 0;
    for (; row < batch->rows; row++) {
        uint8_t record[2 + PIXELS];
        size_t got = 0;
        if (!read_record(cifar, record, &got))
            return SSPFW_FAILED;
        if (got == 0)
            break;
        images_convert(&cifar->images, record + cifar->variant->label_bytes, batch->x + row * PIXELS);
        batch->y[row] = images_target(&cifar->images, record[cifar->variant->label_offset]);
    }
    batch->rows = row;
    return SSPFW_OK;
}

static void destroy(void *instance) {
    struct cifar *cifar = instance;
    buffer_free(&cifar->records[SSPFW_TRAIN]);
    buffer_free(&cifar->records[SSPFW_TEST]);
    source_close(&cifar->source);
}

static const sspfw_dataset dataset = {.help = "the binary version of CIFAR-10 or CIFAR-100",
                                      .options = options,
                                      .size = sizeof(struct cifar),
                                      .create = create,
                                      .read = images_read,
                                      .open = open_input,
                                      .next = next_rows,
                                      .destroy = destroy};
SSPFW_DATASET(dataset);
