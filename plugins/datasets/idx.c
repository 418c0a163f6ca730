/* The dataset `idx`: images and labels in the four files of MNIST and of data sets like it. */
#include "plugins/datasets/common/images.h"
#include "plugins/datasets/common/source.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

enum {
    UNSIGNED_BYTES = 8 /* the format's code for that type */
};

/* The two files of a split. */
struct file_pair {
    struct source pixels, labels;
    uint32_t rows, height, width;
    bool loaded;
};

struct idx {
    struct images images;
    struct file_pair files[2]; /* by split; prediction uses the first */
    uint8_t *image;            /* the pixels of the image being predicted */
    uint32_t rows_read;
};

/* Reads the sizes of an array with `rank` dimensions, and checks that the file can hold it. */
static bool read_header(struct source *source, uint32_t rank, const char *contents, uint32_t *sizes) {
    uint8_t word[4];
    if (!source_read_exactly(source, word, sizeof word, "its header"))
        return false;
    if (word[0] || word[1])
        return refuse(source->host, "%s: this is not an IDX file, which starts with two zero bytes",
                      source->path);
    if (word[2] != UNSIGNED_BYTES || word[3] != rank)
        return refuse(source->host,
                      "%s: %s are unsigned bytes (type 8) in %s, but this file has type %u in %u",
                      source->path, contents, counted(rank, "dimension").text, word[2], word[3]);
    double bytes = 1;
    for (uint32_t axis = 0; axis < rank; axis++) {
        if (!source_read_exactly(source, word, sizeof word, "its header"))
            return false;
        sizes[axis] = (uint32_t)word[0] << 24 | (uint32_t)word[1] << 16 | (uint32_t)word[2] << 8 | word[3];
        if (axis > 0 && (sizes[axis] == 0 || sizes[axis] > MAX_SIDE))
            return refuse(source->host, "%s: the header is corrupt: it gives the images a side of %u pixels",
                          source->path, sizes[axis]);
        bytes *= sizes[axis];
    }
    return bytes + 4 * (rank + 1) <= (double)source->size ||
           refuse(source->host,
                  "%s: the file is cut short or corrupt: it cannot hold the %u %s of its header",
                  source->path, sizes[0], contents);
}

/* `labels_path` may be NULL. */
static bool open_pair(struct file_pair *pair, const sspfw_host *host, const char *path,
                      const char *labels_path) {
    uint32_t sizes[3] = {0}, labels = 0;
    if (!source_open(&pair->pixels, host, path) || !read_header(&pair->pixels, 3, "images", sizes))
        return false;
    pair->rows = sizes[0];
    pair->height = sizes[1];
    pair->width = sizes[2];
    if (!labels_path)
        return true;
    if (!source_open(&pair->labels, host, labels_path) || !read_header(&pair->labels, 1, "labels", &labels))
        return false;
    return labels == pair->rows ||
           refuse(host, "%s has %u images, but %s has %u labels", path, pair->rows, labels_path, labels);
}

static bool check_size(const struct images *images, const struct file_pair *pair) {
    return (pair->height == images->height && pair->width == images->width) ||
           refuse(images->host, "%s: these images are %u x %u, but the training images are %u x %u",
                  pair->pixels.path, pair->height, pair->width, images->height, images->width);
}

/* Some mirrors put a dot before `idx`. */
static const char *find_file(const sspfw_host *host, const char *stem, uint32_t rank) {
    const char *folder = sspfw_text(host, "dir");
    for (uint32_t form = 0; form < 4; form++) {
        const char *path = format_path(host, "%s/%s%cidx%u-ubyte%s", folder, stem, form & 2 ? '.' : '-', rank,
                                       form & 1 ? ".gz" : "");
        if (!path || access(path, F_OK) == 0)
            return path;
    }
    if (access(folder, F_OK) != 0)
        (void)refuse_option(host, "dir", "there is no folder %s", folder);
    else
        (void)refuse_option(host, "dir", "%s has no file %s-idx%u-ubyte, gzipped or not", folder, stem, rank);
    return NULL;
}

static bool prepare_split(struct idx *idx, uint32_t split, const char *images_stem, const char *labels_stem) {
    struct images *images = &idx->images;
    const sspfw_host *host = images->host;
    struct file_pair *pair = &idx->files[split];
    const char *path = find_file(host, images_stem, 3), *labels_path = find_file(host, labels_stem, 1);
    if (!path || !labels_path || !open_pair(pair, host, path, labels_path))
        return false;
    if (split == SSPFW_TRAIN) {
        if (pair->rows == 0)
            return refuse(host, "%s: there are no images in it", path);
        images->channels = 1;
        images->height = pair->height;
        images->width = pair->width;
    }
    if (!check_size(images, pair))
        return false;
    images->splits[split] =
        (struct image_split){.pixels = host->allocate(host, pair->rows, image_bytes(images)),
                             .labels = host->allocate(host, pair->rows, 1),
                             .pixel_stride = image_bytes(images),
                             .label_stride = 1,
                             .rows = pair->rows};
    return images->splits[split].pixels && images->splits[split].labels;
}

static bool read_rows(const struct images *images, struct file_pair *pair, const struct image_split *rows) {
    return source_read_exactly(&pair->pixels, rows->pixels, rows->rows * image_bytes(images), "the images") &&
           (!pair->labels.path || source_read_exactly(&pair->labels, rows->labels, rows->rows, "the labels"));
}

static bool finish_pair(struct file_pair *pair) {
    return source_finish(&pair->pixels, "the images that its header counts") &&
           (!pair->labels.path || source_finish(&pair->labels, "the labels that its header counts"));
}

static void load_split(void *instance, uint64_t split) {
    struct idx *idx = instance;
    struct file_pair *pair = &idx->files[split];
    pair->loaded = read_rows(&idx->images, pair, &idx->images.splits[split]) && finish_pair(pair);
}

static void close_files(void *instance) {
    struct idx *idx = instance;
    for (uint32_t split = 0; split < 2; split++) {
        source_close(&idx->files[split].pixels);
        source_close(&idx->files[split].labels);
    }
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct idx *idx = instance;
    struct images *images = &idx->images;
    images->host = host;
    if (!prepare_split(idx, SSPFW_TRAIN, "train-images", "train-labels") ||
        !prepare_split(idx, SSPFW_TEST, "t10k-images", "t10k-labels"))
        return SSPFW_FAILED;
    setup->test_path = idx->files[SSPFW_TEST].pixels.path;
    host->parallel(host, 2, load_split, idx);
    close_files(idx);
    if (!idx->files[SSPFW_TRAIN].loaded || !idx->files[SSPFW_TEST].loaded)
        return SSPFW_FAILED;
    images->classes = 2;
    for (uint32_t split = 0; split < 2; split++)
        for (uint64_t row = 0; row < images->splits[split].rows; row++)
            if (images->splits[split].labels[row] >= images->classes)
                images->classes = images->splits[split].labels[row] + 1U;
    return status_of(images_describe(images, "idx", setup));
}

/* Finds the file whose name has `labels` for `images` and `idx1` for `idx3`. Either may be gzipped. */
static const char *find_labels(const sspfw_host *host, const char *images_path) {
    char *path = format_path(host, "%s.gz", images_path);
    if (!path)
        return NULL;
    char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char *word = strstr(name, "images"), *rank = strstr(name, "idx3");
    if (rank)
        rank[3] = '1';
    for (size_t i = 0; word && i < strlen("labels"); i++)
        word[i] = "labels"[i];
    for (size_t length = strlen(path); word || rank; length -= 3) {
        if (access(path, F_OK) == 0)
            return path;
        if (length < 3 || strcmp(path + length - 3, ".gz") != 0)
            break;
        path[length - 3] = '\0';
    }
    host->fail(host,
               "%s: its labels are needed, in a file beside it whose name has `labels` for `images` and "
               "`idx1` for `idx3`",
               images_path);
    return NULL;
}

static int32_t open_input(void *instance, const sspfw_host *host, const sspfw_input *input) {
    struct idx *idx = instance;
    if (!images_restore(&idx->images, host, "idx", input))
        return SSPFW_FAILED;
    const char *labels_path = input->targets ? find_labels(host, input->path) : NULL;
    idx->image = host->allocate(host, image_bytes(&idx->images), 1);
    return status_of(idx->image && (labels_path || !input->targets) &&
                     open_pair(idx->files, host, input->path, labels_path) &&
                     check_size(&idx->images, idx->files));
}

static int32_t next_rows(void *instance, sspfw_batch *batch) {
    struct idx *idx = instance;
    struct file_pair *pair = idx->files;
    uint64_t row = 0;
    for (; row < batch->rows && idx->rows_read < pair->rows; row++, idx->rows_read++) {
        uint8_t label = 0;
        if (!read_rows(&idx->images, pair,
                       &(struct image_split){.pixels = idx->image, .labels = &label, .rows = 1}))
            return SSPFW_FAILED;
        images_convert(&idx->images, idx->image, batch->x + row * image_bytes(&idx->images));
        batch->y[row] = pair->labels.path ? images_target(&idx->images, label) : NAN;
    }
    batch->rows = row;
    return status_of(row > 0 || finish_pair(pair));
}

static const sspfw_dataset dataset = {.help = "images in the four IDX files of MNIST or Fashion-MNIST",
                                      .options = image_options,
                                      .size = sizeof(struct idx),
                                      .create = create,
                                      .read = images_read,
                                      .open = open_input,
                                      .next = next_rows,
                                      .destroy = close_files};
SSPFW_DATASET(dataset);
