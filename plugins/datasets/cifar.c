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
    struct images set;
    struct batch_file files[1 + TRAINING_FILES]; /* the test file first */
    uint32_t training_files;
    struct source input; /* in prediction */
    uint64_t rows_read;
    bool targets;
};

static bool check_length(const struct source *from, uint64_t bytes) {
    return bytes % RECORD == 0 ||
           refuse(
               from->host,
               "%s: its length is no multiple of a record's %d bytes, so it is cut short or is not from the "
               "binary version of CIFAR-10",
               from->path, RECORD);
}

static bool check_label(const struct source *from, const uint8_t *record, uint64_t row) {
    return record[0] < CLASSES ||
           refuse(from->host, "%s: image %" PRIu64 " has the label %u, but CIFAR-10's go from 0 to %d",
                  from->path, row + 1, record[0], CLASSES - 1);
}

static void load_file(void *context, uint64_t index) {
    struct cifar *data = context;
    struct batch_file *file = &data->files[index];
    struct source from;
    file->loaded = source_open(&from, data->set.host, file->path) &&
                   source_read_rest(&from, &file->records) && check_length(&from, file->records.used) &&
                   (file->records.used || refuse(from.host, "%s: the file is empty", file->path));
    for (uint64_t row = 0; file->loaded && row < file->records.used / RECORD; row++)
        file->loaded = check_label(&from, (const uint8_t *)file->records.start + row * RECORD, row);
    source_close(&from);
}

static bool find_files(struct cifar *data, const sspfw_host *host) {
    const char *folder = sspfw_text(host, "dir");
    const char *unpacked = lasting_text(host, "%s/cifar-10-batches-bin", folder);
    if (unpacked && access(unpacked, F_OK) == 0)
        folder = unpacked;
    for (uint32_t number = 1; number <= TRAINING_FILES; number++) {
        const char *path = lasting_text(host, "%s/data_batch_%u.bin", folder, number);
        if (path && access(path, F_OK) == 0)
            data->files[++data->training_files].path = path;
    }
    if (data->training_files == 0)
        return refuse_option(host, "dir",
                             "there is no %s/data_batch_1.bin; unpack the binary version of CIFAR-10 there, "
                             "not the Python one",
                             folder);
    if (data->training_files < TRAINING_FILES)
        host->log(host, SSPFW_WARNING, "%s has only %u of CIFAR-10's %d training files", folder,
                  data->training_files, TRAINING_FILES);
    data->files[0].path = lasting_text(host, "%s/test_batch.bin", folder);
    return data->files[0].path != NULL;
}

/* Moves the records of some files into a split. */
static bool gather(const sspfw_host *host, struct batch_file *files, uint32_t count,
                   struct image_split *into) {
    uint64_t rows = 0;
    for (uint32_t index = 0; index < count; index++) {
        if (!files[index].loaded)
            return false;
        rows += files[index].records.used / RECORD;
    }
    into->pixels = host->allocate(host, rows, PIXELS);
    into->labels = host->allocate(host, rows, 1);
    if (!into->pixels || !into->labels)
        return false;
    for (uint32_t index = 0; index < count; index++) {
        const uint8_t *records = files[index].records.start;
        for (size_t at = 0; at < files[index].records.used; at += RECORD, into->rows++) {
            into->labels[into->rows] = records[at];
            memcpy(into->pixels + into->rows * PIXELS, records + at + 1, PIXELS);
        }
        buffer_free(&files[index].records);
    }
    return true;
}

static int32_t create(void *self, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct cifar *data = self;
    data->set = (struct images){
        .host = host, .channels = CHANNELS, .height = SIDE, .width = SIDE, .classes = CLASSES};
    if (!find_files(data, host))
        return SSPFW_FAILED;
    host->parallel(host, 1 + data->training_files, load_file, data);
    setup->test_path = data->files[0].path;
    return status_of(gather(host, data->files + 1, data->training_files, &data->set.splits[SSPFW_TRAIN]) &&
                     gather(host, data->files, 1, &data->set.splits[SSPFW_TEST]) &&
                     images_describe(&data->set, "cifar", setup));
}

static int32_t open_input(void *self, const sspfw_host *host, const sspfw_input *input) {
    struct cifar *data = self;
    data->targets = input->targets;
    return status_of(
        images_restore(&data->set, host, "cifar", input) &&
        (image_bytes(&data->set) == PIXELS || schema_damaged(host, "its images are not CIFAR's")) &&
        source_open(&data->input, host, input->path) &&
        (!data->input.plain || check_length(&data->input, data->input.most)));
}

static int32_t next_rows(void *self, sspfw_batch *batch) {
    struct cifar *data = self;
    uint64_t row = 0;
    for (; row < batch->rows; row++, data->rows_read++) {
        uint8_t record[RECORD];
        size_t got = 0;
        if (!source_read(&data->input, record, RECORD, &got) || !check_length(&data->input, got))
            return SSPFW_FAILED;
        if (got == 0)
            break;
        if (data->targets && !check_label(&data->input, record, data->rows_read))
            return SSPFW_FAILED;
        images_convert(&data->set, record + 1, batch->x + row * PIXELS);
        batch->y[row] = images_target(&data->set, record[0]);
    }
    batch->rows = row;
    return SSPFW_OK;
}

static void destroy(void *self) {
    struct cifar *data = self;
    for (uint32_t index = 0; index <= TRAINING_FILES; index++)
        buffer_free(&data->files[index].records);
    source_close(&data->input);
}

static const sspfw_dataset table = {.help = "the binary version of CIFAR-10",
                                    .options = image_options,
                                    .size = sizeof(struct cifar),
                                    .create = create,
                                    .read = images_read,
                                    .open = open_input,
                                    .next = next_rows,
                                    .destroy = destroy};
SSPFW_DATASET(table);
