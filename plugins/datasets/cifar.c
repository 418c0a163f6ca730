/* The dataset `cifar`: the binary version of CIFAR-10, whose records are a label and 3 x 32 x 32 pixels. */
#include "plugins/datasets/common/images.h"
#include "plugins/datasets/common/schema.h"
#include "plugins/datasets/common/source.h"

#include <unistd.h>

enum {
    CHANNELS = 3,
    SIDE = 32,
    CLASSES = 10,
    PIXELS = CHANNELS * SIDE * SIDE,
    RECORD_BYTES = 1 + PIXELS,
    TRAINING_FILES = 5
};

struct cifar {
    struct images images;
    struct buffer records[2]; /* by split, as they are in the files */
    struct source source;     /* the file being read */
    uint64_t rows_read;       /* from that file */
    bool wants_targets;
};

static bool check_length(const struct source *source, uint64_t bytes) {
    return bytes % RECORD_BYTES == 0 ||
           refuse(
               source->host,
               "%s: its length is no multiple of a record's %d bytes, so it is cut short or is not from the "
               "binary version of CIFAR-10",
               source->path, RECORD_BYTES);
}

static bool open_file(struct cifar *cifar, const char *path) {
    source_close(&cifar->source);
    cifar->rows_read = 0;
    return source_open(&cifar->source, cifar->images.host, path) &&
           (!cifar->source.plain || check_length(&cifar->source, cifar->source.size));
}

/* Reads the next record, or sets *got to 0 at the end of the file. */
static bool read_record(struct cifar *cifar, uint8_t *record, size_t *got) {
    struct source *source = &cifar->source;
    cifar->rows_read++;
    return source_read(source, record, RECORD_BYTES, got) && check_length(source, *got) &&
           (*got == 0 || !cifar->wants_targets || record[0] < CLASSES ||
            refuse(source->host, "%s: image %" PRIu64 " has the label %u, but CIFAR-10's go from 0 to %d",
                   source->path, cifar->rows_read, record[0], CLASSES - 1));
}

static bool load_file(struct cifar *cifar, const char *path, uint32_t split) {
    const sspfw_host *host = cifar->images.host;
    struct buffer *records = &cifar->records[split];
    if (!path || !open_file(cifar, path))
        return false;
    for (size_t got = 1; got > 0; records->used += got)
        if (!buffer_reserve(records, host, RECORD_BYTES) ||
            !read_record(cifar, (uint8_t *)buffer_end(records), &got))
            return false;
    uint8_t *first = records->start;
    cifar->images.splits[split] =
        (struct image_split){first + 1, first, RECORD_BYTES, RECORD_BYTES, records->used / RECORD_BYTES};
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
    return found > 0 ||
           refuse_option(host, "dir",
                         "there is no %s/data_batch_1.bin; unpack the binary version of CIFAR-10 there, "
                         "not the Python one",
                         folder);
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct cifar *cifar = instance;
    cifar->images = (struct images){
        .host = host, .channels = CHANNELS, .height = SIDE, .width = SIDE, .classes = CLASSES};
    cifar->wants_targets = true;
    const char *folder = format_path(host, "%s/cifar-10-batches-bin", sspfw_text(host, "dir"));
    if (folder && access(folder, F_OK) != 0)
        folder = sspfw_text(host, "dir");
    setup->test_path = folder ? format_path(host, "%s/test_batch.bin", folder) : NULL;
    return status_of(folder && load_training_files(cifar, folder) &&
                     load_file(cifar, setup->test_path, SSPFW_TEST) &&
                     images_describe(&cifar->images, "cifar", setup));
}

static int32_t open_input(void *instance, const sspfw_host *host, const sspfw_input *input) {
    struct cifar *cifar = instance;
    cifar->wants_targets = input->targets;
    return status_of(
        images_restore(&cifar->images, host, "cifar", input) &&
        (image_bytes(&cifar->images) == PIXELS || schema_damaged(host, "its images are not CIFAR's")) &&
        open_file(cifar, input->path));
}

static int32_t next_rows(void *instance, sspfw_batch *batch) {
    struct cifar *cifar = instance;
    uint64_t row = 0;
    for (; row < batch->rows; row++) {
        uint8_t record[RECORD_BYTES];
        size_t got = 0;
        if (!read_record(cifar, record, &got))
            return SSPFW_FAILED;
        if (got == 0)
            break;
        images_convert(&cifar->images, record + 1, batch->x + row * PIXELS);
        batch->y[row] = images_target(&cifar->images, record[0]);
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

static const sspfw_dataset dataset = {.help = "the binary version of CIFAR-10",
                                      .options = image_options,
                                      .size = sizeof(struct cifar),
                                      .create = create,
                                      .read = images_read,
                                      .open = open_input,
                                      .next = next_rows,
                                      .destroy = destroy};
SSPFW_DATASET(dataset);
