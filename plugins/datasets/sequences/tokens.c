/* The dataset `tokens`: files of little-endian token numbers, as a tokenizer writes them. */
#include "plugins/datasets/common/split.h"
#include "plugins/datasets/sequences/windows.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define NPY_MAGIC "\x93NUMPY"

static const sspfw_option options[] = {WINDOW_OPTIONS,
                                       {.name = "vocabulary",
                                        .type = SSPFW_INT,
                                        .flags = SSPFW_REQUIRED,
                                        .min = 2,
                                        .max = MAX_VOCABULARY,
                                        .help = "every token is below this"},
                                       {.name = "dtype",
                                        .type = SSPFW_CHOICE,
                                        .choices = "uint16|uint32",
                                        .fallback = "uint16",
                                        .help = "the type of a token in the files, which is little-endian"},
                                       {0}};

struct token_file {
    struct buffer bytes;
    bool mapped; /* `bytes` is a mapping of the file, and not memory from the heap */
};

struct tokens {
    struct windows windows;
    struct token_file *files[2]; /* by split */
    uint64_t file_counts[2];
};

/* A pipe or a compressed file cannot be mapped, so it is read. */
static bool map_or_read(struct token_file *file, struct source *source) {
    if (!source->plain || source->size == 0)
        return read_whole(source, &file->bytes);
    void *start = mmap(NULL, source->size, PROT_READ, MAP_SHARED, source->descriptor, 0);
    char text[128];
    if (start == MAP_FAILED)
        return refuse(source->host, "%s: cannot map it into memory: %s", source->path,
                      strerror_r(errno, text, sizeof text));
    *file = (struct token_file){.bytes = {.start = start, .used = source->size}, .mapped = true};
    return true;
}

static bool load_file(const struct windows *windows, struct token_file *file, const char *path) {
    const struct buffer *bytes = &file->bytes;
    struct source source;
    const bool loaded = source_open(&source, windows->host, path) && map_or_read(file, &source);
    source_close(&source);
    if (!loaded)
        return false;
    if (bytes->used >= strlen(NPY_MAGIC) && memcmp(bytes->start, NPY_MAGIC, strlen(NPY_MAGIC)) == 0)
        return refuse(
            windows->host,
            "%s: this is a .npy file, which has a header; write the bare tokens with the array's `tofile`",
            path);
    return bytes->used % windows->token_bytes == 0 ||
           refuse(windows->host,
                  "%s: its %s are no whole number of %s tokens; it is cut short, or `dtype` is wrong", path,
                  counted(bytes->used, "byte").text, sspfw_text(windows->host, "dtype"));
}

static bool load(struct tokens *tokens, uint32_t split, const struct file_list *files) {
    struct windows *windows = &tokens->windows;
    const sspfw_host *host = windows->host;
    struct token_part *parts = host->allocate(host, files->count, sizeof *parts);
    tokens->files[split] = host->allocate(host, files->count, sizeof(struct token_file));
    if (!parts || !tokens->files[split])
        return false;
    tokens->file_counts[split] = files->count;
    uint64_t count = 0;
    for (uint64_t index = 0; index < files->count; index++) {
        struct token_file *file = &tokens->files[split][index];
        if (!load_file(windows, file, files->paths[index]))
            return false;
        parts[index] = (struct token_part){files->paths[index], file->bytes.start, count,
                                           count + file->bytes.used / windows->token_bytes};
        count = parts[index].end;
    }
    windows->streams[split] = (struct token_stream){
        .path = files->name, .parts = parts, .part_count = files->count, .count = count};
    return true;
}

static void read_options(struct windows *windows, const sspfw_host *host) {
    *windows = (struct windows){.host = host,
                                .unit = "token",
                                .token_bytes = sspfw_integer(host, "dtype") ? 4 : 2,
                                .vocabulary = (uint64_t)sspfw_integer(host, "vocabulary")};
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct tokens *tokens = instance;
    read_options(&tokens->windows, host);
    struct file_list files[2];
    return status_of(split_find_files(host, setup, files) && load(tokens, SSPFW_TRAIN, &files[SSPFW_TRAIN]) &&
                     load(tokens, SSPFW_TEST, &files[SSPFW_TEST]) &&
                     windows_describe(&tokens->windows, setup));
}

static int32_t open_input(void *instance, const sspfw_host *host, const sspfw_input *input) {
    struct tokens *tokens = instance;
    read_options(&tokens->windows, host);
    return status_of(load(tokens, SSPFW_TEST, SINGLE_FILE(input->path)) &&
                     windows_open(&tokens->windows, input));
}

static void destroy(void *instance) {
    struct tokens *tokens = instance;
    for (uint32_t split = 0; split < 2; split++)
        for (uint64_t index = 0; index < tokens->file_counts[split]; index++) {
            struct token_file *file = &tokens->files[split][index];
            if (file->mapped)
                munmap(file->bytes.start, file->bytes.used);
            else
                buffer_free(&file->bytes);
        }
}

static const sspfw_dataset dataset = {.help = "files of token numbers, for predicting the next token",
                                      .options = options,
                                      .size = sizeof(struct tokens),
                                      .create = create,
                                      .read = windows_read,
                                      .open = open_input,
                                      .next = windows_next,
                                      .destroy = destroy};
SSPFW_DATASET(dataset);
