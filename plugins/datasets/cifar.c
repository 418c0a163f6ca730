/* The dataset `cifar`: the binary version of CIFAR-10, whose records are a label and 3 x 32 x 32 pixels. */
#include "plugins/datasets/common/images.h"
#include "plugins/datasets/common/schema.h"
#include "plugins/datasets/common/source.h"

#include <string.h>
#include <unistd.h>

enum {
    CHANNELS = 3,
    SIDE = 32,
    CLASSES = 10,
    PIXELS = CHANNELS * SIDE * SIDE,
    RECORD = 1 + PIXELS,
    TRAINING_FILES = 5
};

struct batch_file {
    const char *path;
    struct buffer records;
    bool loaded;
};

struct cifar {
    struct images images;
    struct batch_file files[1 + TRAINING_FILES]; /* the test file first */
    uint32_t training_files;
    struct source input; /* in prediction */
    uint64_t rows_read;
    bool targets;
};

static bool check_length(const struct source *source, uint64_t bytes) {
    return bytes % RECORD == 0 ||
           refuse(
               source->host,
               "%s: its length is no multiple of a record's %d bytes, so it is cut short or is not from the "
               "binary version of CIFAR-10",
               source->path, RECORD);
}

static bool check_label(const struct source *source, const uint8_t *record, uint64_t row) {
    return record[0] < CLASSES ||
           refuse(source->host, "%s: image %" PRIu64 " has the label %u, but CIFAR-10's go from 0 to %d",
                  source->path, row + 1, record[0], CLASSES - 1);
}

static void load_file(void *context, uint64_t index) {
    struct cifar *cifar = context;
    struct batch_file *file = &cifar->files[index];
    struct source source;
    file->loaded = source_open(&source, cifar->images.host, file->path) &&
                   source_read_rest(&source, &file->records) && check_length(&source, file->records.used) &&
                   (file->records.used || refuse(source.host, "%s: the file is empty", file->path));
    for (uint64_t row = 0; file->loaded && row < file->records.used / RECORD; row++)
        file->loaded = check_label(&source, (const uint8_t *)file->records.start + row * RECORD, row);
    source_close(&source);
}

static bool find_files(struct cifar *cifar, const sspfw_host *host) {
    const char *folder = sspfw_text(host, "dir");
    const char *unpacked = instance_printf(host, "%s/cifar-10-batches-bin", folder);
    if (unpacked && access(unpacked, F_OK) == 0)
        folder = unpacked;
    for (uint32_t number = 1; number <= TRAINING_FILES; number++) {
        const char *path = instance_printf(host, "%s/data_batch_%u.bin", folder, number);
        if (path && access(path, F_OK) == 0)
            cifar->files[++cifar->training_files].path = path;
    }
    if (cifar->training_files == 0)
        return refuse_option(host, "dir",
                             "there is no %s/data_batch_1.bin; unpack the binary version of CIFAR-10 there, "
                             "not the Python one",
                             folder);
    if (cifar->training_files < TRAINING_FILES)
        host->log(host, SSPFW_WARNING, "%s has only %u of CIFAR-10's %d training files", folder,
                  cifar->training_files, TRAINING_FILES);
    cifar->files[0].path = instance_printf(host, "%s/test_batch.bin", folder);
    return cifar->files[0].path != NULL;
}

/* Moves the records of some files into a split. */
static bool gather(const sspfw_host *host, struct batch_file *files, uint32_t count,
                   struct image_split *rows) {
    uint64_t total = 0;
    for (uint32_t index = 0; index < count; index++) {
        if (!files[index].loaded)
            return false;
        total += files[index].records.used / RECORD;
    }
    rows->pixels = host->allocate(host, total, PIXELS);
    rows->labels = host->allocate(host, total, 1);
    if (!rows->pixels || !rows->labels)
        return false;
    for (uint32_t index = 0; index < count; index++) {
        const uint8_t *records = files[index].records.start;
        for (size_t cursor = 0; cursor < files[index].records.used; cursor += RECORD, rows->rows++) {
            rows->labels[rows->rows] = records[cursor];
            memcpy(rows->pixels + rows->rows * PIXELS, records + cursor + 1, PIXELS);
        }
        buffer_free(&files[index].records);
    }
    return true;
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct cifar *cifar = instance;
    cifar->images = (struct images){
        .host = host, .channels = CHANNELS, .height = SIDE, .width = SIDE, .classes = CLASSES};
    if (!find_files(cifar, host))
        return SSPFW_FAILED;
    host->parallel(host, 1 + cifar->training_files, load_file, cifar);
    setup->test_path = cifar->files[0].path;
    return status_of(
        gather(host, cifar->files + 1, cifar->training_files, &cifar->images.splits[SSPFW_TRAIN]) &&
        gather(host, cifar->files, 1, &cifar->images.splits[SSPFW_TEST]) &&
        images_describe(&cifar->images, "cifar", setup));
}

static int32_t open_input(void *instance, const sspfw_host *host, const sspfw_input *input) {
    struct cifar *cifar = instance;
    cifar->targets = input->targets;
    return status_of(
        images_restore(&cifar->images, host, "cifar", input) &&
        (image_bytes(&cifar->images) == PIXELS || schema_damaged(host, "its images are not CIFAR's")) &&
        source_open(&cifar->input, host, input->path) &&
        (!cifar->input.plain || check_length(&cifar->input, cifar->input.size)));
}

static int32_t next_rows(void *instance, sspfw_batch *batch) {
    struct cifar *cifar = instance;
    uint64_t row = 0;
    for (; row < batch->rows; row++, cifar->rows_read++) {
        uint8_t record[RECORD];
        size_t got = 0;
        if (!source_read(&cifar->input, record, RECORD, &got) || !check_length(&cifar->input, got))
            return SSPFW_FAILED;
        if (got == 0)
            break;
        if (cifar->targets && !check_label(&cifar->input, record, cifar->rows_read))
            return SSPFW_FAILED;
        images_convert(&cifar->images, record + 1, batch->x + row * PIXELS);
        batch->y[row] = images_target(&cifar->images, record[0]);
    }
    batch->rows = row;
    return SSPFW_OK;
}

static void destroy(void *instance) {
    struct cifar *cifar = instance;
    for (uint32_t index = 0; index <= TRAINING_FILES; index++)
        buffer_free(&cifar->files[index].records);
    source_close(&cifar->input);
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
