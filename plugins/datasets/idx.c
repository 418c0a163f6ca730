/* The dataset `idx`: images and labels in the four files of MNIST and of data sets like it. */
#include "plugins/datasets/common/images.h"
#include "plugins/datasets/common/source.h"

#include <dirent.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    UNSIGNED_BYTES = 8, /* the format's code for that type */
    PREFIXES_SHOWN = 8
};

static const char *const endings[] = {"", ".gz", ".bz2", ".xz", ".zst", NULL};

static const sspfw_option options[] = {IMAGE_OPTIONS,
                                       {.name = "prefix",
                                        .type = SSPFW_TEXT,
                                        .help = "what the files' names have before `train`, such as "
                                                "emnist-letters; needed only if `dir` has several sets"},
                                       {0}};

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

/* Tries `base` with each ending of a compressed file. Gives NULL if no such file exists; a folder is none. */
static const char *find_compressed(const sspfw_host *host, const char *base) {
    for (const char *const *ending = endings; *ending; ending++) {
        char path[PATH_MAX + 8];
        struct stat status;
        snprintf(path, sizeof path, "%s%s", base, *ending);
        if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
            return format_path(host, "%s", path);
    }
    return NULL;
}

/* Some mirrors put a dot before `idx`, and some put each file in a folder of the same name. */
static const char *find_file(const sspfw_host *host, const char *prefix, const char *split, uint32_t rank) {
    const char *path = NULL;
    for (uint32_t form = 0; !path && form < 4; form++) {
        char name[NAME_MAX + 1], base[PATH_MAX];
        snprintf(name, sizeof name, "%s%s-%s%cidx%u-ubyte", prefix, split, rank == 3 ? "images" : "labels",
                 form & 1 ? '.' : '-', rank);
        snprintf(base, sizeof base, "%s/%s%s%s", sspfw_text(host, "dir"), name, form & 2 ? "/" : "",
                 form & 2 ? name : "");
        path = find_compressed(host, base);
    }
    return path;
}

/* EMNIST's files start with the name of a subset, as in `emnist-letters-train-images-idx3-ubyte`. */
static const char *find_prefix(const sspfw_host *host) {
    const char *folder = sspfw_text(host, "dir"), *given = sspfw_text(host, "prefix"), *prefix = "";
    if (given)
        return format_path(host, "%s%s", given, *given && !strchr("-_", given[strlen(given) - 1]) ? "-" : "");
    if (find_file(host, prefix, "train", 3))
        return prefix;
    struct dirent **entries = NULL;
    struct name_list prefixes = {0};
    const int count = scandir(folder, &entries, NULL, alphasort);
    for (int index = 0; index < count; index++) {
        char *name = entries[index]->d_name, *end = strstr(name, "train-images");
        if (end && *name != '.' && prefix) {
            *end = '\0';
            if (strcmp(name, prefix) != 0)
                name_list_add(&prefixes, name, PREFIXES_SHOWN);
            prefix = format_path(host, "%s", name);
        }
        free(entries[index]);
    }
    free(entries);
    if (count < 0)
        (void)refuse_option(host, "dir", "there is no folder %s", folder);
    else if (prefixes.count > 1)
        (void)refuse_option(host, "dir", "%s has several data sets; set `prefix` to one of %s", folder,
                            prefixes.text);
    return count < 0 || prefixes.count > 1 ? NULL : prefix;
}

static bool prepare_split(struct idx *idx, uint32_t split, const char *prefix) {
    struct images *images = &idx->images;
    const sspfw_host *host = images->host;
    struct file_pair *pair = &idx->files[split];
    const char *name = split == SSPFW_TRAIN                             ? "train"
                       : *prefix && !find_file(host, prefix, "t10k", 3) ? "test"
                                                                        : "t10k";
    const char *path = find_file(host, prefix, name, 3), *labels_path = find_file(host, prefix, name, 1);
    if (!path || !labels_path)
        return refuse_option(host, "dir", "%s has no file %s%s-%s-ubyte, compressed or not",
                             sspfw_text(host, "dir"), prefix, name, path ? "labels-idx1" : "images-idx3");
    if (!open_pair(pair, host, path, labels_path))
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
    if (images->splits[split].pixels)
        prefer_huge_pages(images->splits[split].pixels, pair->rows * image_bytes(images));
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

/* The first weights have no output for a higher label than they were trained on. */
static void drop_new_classes(const struct images *images, struct image_split *split, const char *path) {
    uint64_t retained = 0;
    for (uint64_t row = 0; row < split->rows; row++)
        if (split->labels[row] < images->classes) {
            memmove(split->pixels + retained * split->pixel_stride, split->pixels + row * split->pixel_stride,
                    split->pixel_stride);
            split->labels[retained++] = split->labels[row];
        }
    if (retained < split->rows)
        log_warning(
            images->host,
            "%s: left out %s with labels beyond the first weights' %" PRIu64
            " classes; to learn new classes, set `init_schema: false` and list the last layer in `init_skip`",
            path, counted(split->rows - retained, "image").text, images->classes);
    split->rows = retained;
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct idx *idx = instance;
    struct images *images = &idx->images;
    images->host = host;
    const char *prefix = find_prefix(host);
    if (!prefix || !prepare_split(idx, SSPFW_TRAIN, prefix) || !prepare_split(idx, SSPFW_TEST, prefix))
        return SSPFW_FAILED;
    setup->test_path = idx->files[SSPFW_TEST].pixels.path;
    host->parallel(host, 2, load_split, idx);
    if (!idx->files[SSPFW_TRAIN].loaded || !idx->files[SSPFW_TEST].loaded)
        return SSPFW_FAILED;
    images->classes = setup->initial ? setup->initial->data->outputs : 2;
    for (uint32_t split = 0; split < 2; split++) {
        struct image_split *rows = &images->splits[split];
        if (setup->initial)
            drop_new_classes(images, rows, idx->files[split].pixels.path);
        for (uint64_t row = 0; row < rows->rows; row++)
            images->classes = MAX(images->classes, rows->labels[row] + 1U);
    }
    close_files(idx);
    return status_of(images_describe(images, "idx", setup));
}

/* Turns the name of an images file into that of its labels. Gives false if it has neither word to change. */
static bool rename_to_labels(char *name) {
    char *word = strstr(name, "images"), *rank = strstr(name, "idx3");
    if (rank)
        rank[3] = '1';
    for (size_t i = 0; word && i < strlen("labels"); i++)
        word[i] = "labels"[i];
    return word || rank;
}

/* Finds the file whose name has `labels` for `images` and `idx1` for `idx3`. Either may be compressed. */
static const char *find_labels(const sspfw_host *host, const char *images_path) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", images_path);
    char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');
    for (const char *const *ending = endings; dot && *ending; ending++)
        if (strcmp(dot, *ending) == 0)
            *dot = '\0';
    /* A folder with the same name as the file is renamed with it. */
    const size_t length = strlen(name);
    if ((size_t)(name - path) > length && strncmp(name - 1 - length, name, length) == 0)
        rename_to_labels(name - 1 - length);
    const char *found = rename_to_labels(name) ? find_compressed(host, path) : NULL;
    if (!found)
        host->fail(host,
                   "%s: its labels are needed, in a file beside it whose name has `labels` for `images` and "
                   "`idx1` for `idx3`",
                   images_path);
    return found;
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

static const sspfw_dataset dataset = {.help =
                                          "images in the four IDX files of MNIST, Fashion-MNIST or EMNIST",
                                      .options = options,
                                      .size = sizeof(struct idx),
                                      .create = create,
                                      .read = images_read,
                                      .open = open_input,
                                      .next = next_rows,
                                      .destroy = close_files};
SSPFW_DATASET(dataset);
