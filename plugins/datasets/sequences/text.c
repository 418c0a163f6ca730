/* The dataset `text`: a file's characters or bytes as tokens. The classes' labels are the vocabulary. */
#include "plugins/datasets/common/schema.h"
#include "plugins/datasets/common/split.h"
#include "plugins/datasets/sequences/windows.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

enum {
    CODE_POINTS = 0x110000,
    BYTE_VALUES = 256,
    LABEL_BYTES = 8 /* holds one character, or <0xFF>, and a terminator */
};

static const sspfw_option options[] = {
    WINDOW_OPTIONS,
    {.name = "unit",
     .type = SSPFW_CHOICE,
     .choices = "char|byte",
     .fallback = "char",
     .help = "what a token is: one of the files' Unicode characters, or one of the 256 bytes"},
    {0}};

struct text {
    struct windows windows;
    bool by_byte;
    struct buffer files[2];     /* by split: its files, joined */
    struct token_part parts[2]; /* by split: all its tokens */
    uint32_t *numbers;          /* for each code point, its token + 1; or 0 if the vocabulary lacks it */
};

static bool start(struct text *text, const sspfw_host *host, const char *unit) {
    text->by_byte = strcmp(unit, "byte") == 0;
    text->windows = (struct windows){.host = host,
                                     .unit = text->by_byte ? "byte" : "character",
                                     .token_bytes = 1,
                                     .vocabulary = text->by_byte ? BYTE_VALUES : 0};
    text->numbers = host->allocate(host, CODE_POINTS, sizeof *text->numbers);
    return text->numbers != NULL;
}

/* Takes the unit and the vocabulary from a trained model. */
static bool restore(struct text *text, const sspfw_host *host, const sspfw_input *input) {
    json_t *schema = schema_load(host, "text", input);
    const char *unit = json_string_value(json_object_get(schema, "unit"));
    const bool started =
        schema && (unit && input->data->classes ? start(text, host, unit)
                                                : schema_damaged(host, "it has no `unit` or no classes"));
    json_decref(schema);
    for (uint32_t token = 0; started && !text->by_byte && token < input->data->outputs; token++) {
        const char *label = input->data->classes[token];
        int32_t character = 0;
        if (utf8proc_iterate((const uint8_t *)label, -1, &character) != (ssize_t)strlen(label) ||
            text->numbers[character])
            return schema_damaged(host, "its classes are not distinct characters");
        text->numbers[character] = token + 1;
        text->windows.vocabulary++;
    }
    return started;
}

/* Gives the character at `*offset` and moves past it. Gives a number below 1 for a zero byte or bad UTF-8. */
static int32_t next_character(const struct buffer *file, size_t *offset) {
    const uint8_t *bytes = (const uint8_t *)file->start + *offset;
    int32_t character = *bytes;
    const ssize_t size =
        character < 0x80 ? 1 : utf8proc_iterate(bytes, (ssize_t)(file->used - *offset), &character);
    *offset += size < 1 ? 1 : (size_t)size;
    return size < 1 ? -1 : character;
}

/* Checks that the last file, which begins at `start`, is UTF-8, and adds its characters to *count. So that a
 * text is the same whichever system saved it, this drops byte order marks and the CR of a CR LF. */
static bool normalize(const sspfw_host *host, const char *path, struct buffer *file, size_t start,
                      uint64_t *count) {
    char *bytes = file->start;
    if (file->used >= start + 2 &&
        (memcmp(bytes + start, "\xff\xfe", 2) == 0 || memcmp(bytes + start, "\xfe\xff", 2) == 0))
        return refuse(host,
                      "%s: this is UTF-16; save it as UTF-8, or convert it with `iconv -f UTF-16 -t UTF-8`",
                      path);
    size_t length = start;
    uint64_t line = 1;
    for (size_t offset = start; offset < file->used;) {
        size_t first = offset;
        const int32_t character = next_character(file, &offset);
        if (character < 1)
            return refuse_line(
                host, path, line, "%s; save the file as UTF-8 text, or train with `unit: byte`",
                character ? "this line is not UTF-8" : "there is a zero byte here, so this is not text");
        if (character == 0xfeff || (character == '\r' && offset < file->used && bytes[offset] == '\n'))
            continue;
        while (first < offset)
            bytes[length++] = bytes[first++];
        line += character == '\n';
        ++*count;
    }
    file->used = length;
    return true;
}

static bool load(struct text *text, uint32_t split, const struct file_list *files) {
    const sspfw_host *host = text->windows.host;
    struct buffer *joined = &text->files[split];
    uint64_t characters = 0;
    for (uint64_t index = 0; index < files->count; index++) {
        const size_t start = joined->used;
        struct source source;
        const bool loaded = source_open(&source, host, files->paths[index]) && read_whole(&source, joined);
        source_close(&source);
        if (!loaded || !(text->by_byte || normalize(host, files->paths[index], joined, start, &characters)))
            return false;
    }
    const uint64_t count = text->by_byte ? joined->used : characters;
    text->parts[split] = (struct token_part){.path = files->name, .tokens = joined->start, .end = count};
    text->windows.streams[split] = (struct token_stream){
        .path = files->name, .parts = &text->parts[split], .part_count = 1, .count = count};
    return true;
}

/* Numbers the characters of both files in the order of their code points. */
static void learn_vocabulary(struct text *text) {
    for (const struct buffer *file = text->files; file < text->files + 2; file++)
        for (size_t offset = 0; offset < file->used;) {
            uint32_t *seen = &text->numbers[next_character(file, &offset)];
            text->windows.vocabulary += !*seen;
            *seen = 1;
        }
    for (uint32_t character = 0, numbered = 0; numbered < text->windows.vocabulary; character++)
        if (text->numbers[character])
            text->numbers[character] = ++numbered;
}

/* Replaces a file's characters by their tokens, in the narrowest type that holds them. */
static bool tokenize(struct text *text, uint32_t split) {
    struct windows *windows = &text->windows;
    struct token_stream *stream = &windows->streams[split];
    if (text->by_byte || !stream->path)
        return true;
    windows->token_bytes = windows->vocabulary <= 1 << 8 ? 1 : windows->vocabulary <= 1 << 16 ? 2 : 4;
    /* Each token is stored as four bytes, of which the next overwrites those that are too many. */
    char *tokens =
        windows->host->allocate(windows->host, stream->count + sizeof(uint32_t), windows->token_bytes);
    if (!tokens)
        return false;
    uint64_t known = 0;
    int32_t first_unknown = 0;
    for (size_t offset = 0; offset < text->files[split].used;) {
        const int32_t character = next_character(&text->files[split], &offset);
        const uint32_t token = htole32(text->numbers[character] - 1);
        if (text->numbers[character])
            memcpy(tokens + known++ * windows->token_bytes, &token, sizeof token);
        else if (!first_unknown)
            first_unknown = character;
    }
    if (first_unknown)
        log_warning(windows->host,
                    "%s: left out %s of %" PRIu64 " that the model's vocabulary lacks; the first is U+%04X",
                    stream->path, counted(stream->count - known, "character").text, stream->count,
                    (unsigned)first_unknown);
    text->parts[split].tokens = tokens;
    text->parts[split].end = stream->count = known;
    buffer_free(&text->files[split]);
    return true;
}

/* A byte that is no character by itself gets a label such as <0xE9>, as in SentencePiece. */
static bool label_classes(const struct text *text, sspfw_data *data) {
    const sspfw_host *host = text->windows.host;
    const char **labels = host->allocate(host, data->outputs, sizeof *labels);
    char(*storage)[LABEL_BYTES] = host->allocate(host, data->outputs, LABEL_BYTES);
    if (!labels || !storage)
        return false;
    for (uint32_t byte = 0; text->by_byte && byte < BYTE_VALUES; byte++)
        snprintf(storage[byte], LABEL_BYTES, byte > 0 && byte < 0x80 ? "%c" : "<0x%02X>", byte);
    for (uint32_t character = 0, labelled = 0; !text->by_byte && labelled < data->outputs; character++)
        if (text->numbers[character]) {
            utf8proc_encode_char((int32_t)character, (uint8_t *)storage[text->numbers[character] - 1]);
            labelled++;
        }
    for (uint64_t token = 0; token < data->outputs; token++)
        labels[token] = storage[token];
    data->classes = labels;
    return true;
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_dataset_setup *setup) {
    struct text *text = instance;
    struct file_list files[2];
    if (!split_find_files(host, setup, files) ||
        !(setup->initial ? restore(text, host, setup->initial)
                         : start(text, host, sspfw_text(host, "unit"))) ||
        !load(text, SSPFW_TRAIN, &files[SSPFW_TRAIN]) || !load(text, SSPFW_TEST, &files[SSPFW_TEST]))
        return SSPFW_FAILED;
    if (setup->initial)
        schema_report_initial(host, setup, "unit and vocabulary");
    else if (!text->by_byte)
        learn_vocabulary(text);
    return status_of(
        tokenize(text, SSPFW_TRAIN) && tokenize(text, SSPFW_TEST) &&
        windows_describe(&text->windows, setup) && label_classes(text, setup->data) &&
        schema_store(host, "text", json_pack("{ss}", "unit", text->by_byte ? "byte" : "char"), setup));
}

static int32_t open_input(void *instance, const sspfw_host *host, const sspfw_input *input) {
    struct text *text = instance;
    return status_of(restore(text, host, input) && load(text, SSPFW_TEST, SINGLE_FILE(input->path)) &&
                     tokenize(text, SSPFW_TEST) && windows_open(&text->windows, input));
}

static void destroy(void *instance) {
    struct text *text = instance;
    buffer_free(&text->files[SSPFW_TRAIN]);
    buffer_free(&text->files[SSPFW_TEST]);
}

static const sspfw_dataset dataset = {.help = "a text file, for predicting its next character or byte",
                                      .options = options,
                                      .size = sizeof(struct text),
                                      .create = create,
                                      .read = windows_read,
                                      .open = open_input,
                                      .next = windows_next,
                                      .destroy = destroy};
SSPFW_DATASET(dataset);
