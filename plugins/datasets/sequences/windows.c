/* Cutting streams of tokens into rows. */
#include "plugins/datasets/sequences/windows.h"

#include <endian.h>
#include <math.h>

#include "plugins/datasets/common/schema.h"

enum {
    BLOCK_BYTES = 1 << 20
};

bool read_whole(struct source *source, struct buffer *bytes) {
    for (size_t got = BLOCK_BYTES; got == BLOCK_BYTES; bytes->used += got)
        if (!buffer_reserve(bytes, source->host, BLOCK_BYTES) ||
            !source_read(source, buffer_end(bytes), BLOCK_BYTES, &got))
            return false;
    return true;
}

static bool count_rows(const struct windows *windows, uint32_t split, uint64_t *rows) {
    const sspfw_host *host = windows->host;
    const struct token_stream *stream = &windows->streams[split];
    if (stream->count > windows->context) {
        *rows = (stream->count - windows->context - 1) /
                    (split == SSPFW_TRAIN ? windows->stride : windows->context) +
                1;
        return true;
    }
    const bool divided = sspfw_number(host, "test_fraction") > 0;
    return refuse_option(host, "context",
                         "%s has %s%s, and one row needs `context` + 1 = %" PRIu64
                         "; use a longer file or a shorter `context`%s",
                         stream->path, counted(stream->count, windows->unit).text,
                         !divided               ? ""
                         : split == SSPFW_TRAIN ? " for training"
                                                : " for testing",
                         windows->context + 1,
                         !divided               ? ""
                         : split == SSPFW_TRAIN ? ", or lower `test_fraction`"
                                                : ", or raise `test_fraction`");
}

bool windows_describe(struct windows *windows, sspfw_dataset_setup *setup) {
    const sspfw_host *host = windows->host;
    struct token_stream *train = &windows->streams[SSPFW_TRAIN], *test = &windows->streams[SSPFW_TEST];
    windows->context = (uint64_t)sspfw_integer(host, "context");
    windows->stride =
        sspfw_integer(host, "stride") ? (uint64_t)sspfw_integer(host, "stride") : windows->context;
    const double fraction = sspfw_number(host, "test_fraction");
    if (fraction > 0) {
        *test = *train;
        train->count = (uint64_t)((double)train->count * (1 - fraction));
        test->first = train->count;
        test->count -= train->count;
    }
    if (!count_rows(windows, SSPFW_TRAIN, &setup->train_rows) ||
        (test->path && !count_rows(windows, SSPFW_TEST, &setup->test_rows)))
        return false;
    sspfw_data *data = setup->data;
    data->task = SSPFW_CLASSIFICATION;
    data->features = data->positions = windows->context;
    data->vocabulary = data->outputs = windows->vocabulary;
    log_note(host, "%s for training and %" PRIu64 " for testing, with a vocabulary of %" PRIu64,
             counted(train->count, windows->unit).text, test->count, windows->vocabulary);
    return true;
}

bool windows_open(struct windows *windows, const sspfw_input *input) {
    const struct token_stream *stream = &windows->streams[SSPFW_TEST];
    if (input->data->positions != input->data->features || input->data->vocabulary != windows->vocabulary)
        return schema_damaged(windows->host, "its rows are not windows of tokens");
    windows->context = input->data->features;
    const uint64_t last_target = input->targets ? 1 : 0;
    if (stream->count < windows->context + last_target)
        return refuse(windows->host,
                      "%s has %s, and one row of this model needs %" PRIu64
                      "; use a longer file, or `sspfw generate` to continue a short prompt",
                      stream->path, counted(stream->count, windows->unit).text,
                      windows->context + last_target);
    windows->input_rows = (stream->count - last_target) / windows->context;
    const uint64_t rest = (stream->count - last_target) % windows->context;
    if (rest > 0)
        log_note(windows->host, "%s: left out %s at the end, too few for a row of %" PRIu64, stream->path,
                 counted(rest, windows->unit).text, windows->context);
    return true;
}

static uint32_t token_at(const struct windows *windows, const struct token_part *part, uint64_t index) {
    return windows->token_bytes == 1   ? ((const uint8_t *)part->tokens)[index]
           : windows->token_bytes == 2 ? le16toh(((const uint16_t *)part->tokens)[index])
                                       : le32toh(((const uint32_t *)part->tokens)[index]);
}

static const struct token_part *find_part(const struct token_stream *stream, uint64_t number) {
    uint64_t low = 0;
    for (uint64_t high = stream->part_count - 1; low < high;) {
        const uint64_t middle = (low + high) / 2;
        if (stream->parts[middle].end <= number)
            low = middle + 1;
        else
            high = middle;
    }
    return &stream->parts[low];
}

/* Fills one row of the batch with the tokens from number `start` of the stream on. */
static bool read_row(const struct windows *windows, const struct token_stream *stream, uint64_t start,
                     sspfw_batch *batch, uint64_t row) {
    int32_t *inputs = batch->tokens + row * windows->context;
    float *targets = batch->y + row * windows->context;
    targets[windows->context - 1] = NAN; /* In prediction, the last row may end with the file. */
    const struct token_part *part = find_part(stream, stream->first + start);
    for (uint64_t i = 0; i <= windows->context && start + i < stream->count; i++) {
        while (stream->first + start + i >= part->end)
            part++;
        const uint64_t index = stream->first + start + i - part->start;
        const uint32_t token = token_at(windows, part, index);
        if (token >= windows->vocabulary)
            return refuse(windows->host,
                          "%s: the token at byte %" PRIu64 " is %" PRIu32
                          ", and the vocabulary is 0 to %" PRIu64 "; check `vocabulary` and `dtype`",
                          part->path, index * windows->token_bytes, token, windows->vocabulary - 1);
        if (i < windows->context)
            inputs[i] = (int32_t)token;
        if (i > 0)
            targets[i - 1] = (float)token;
    }
    return true;
}

int32_t windows_read(const void *instance, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    const struct windows *windows = instance;
    const uint64_t stride = split == SSPFW_TRAIN ? windows->stride : windows->context;
    for (uint64_t row = 0; row < batch->rows; row++)
        if (!read_row(windows, &windows->streams[split], indices[row] * stride, batch, row))
            return SSPFW_FAILED;
    return SSPFW_OK;
}

int32_t windows_next(void *instance, sspfw_batch *batch) {
    struct windows *windows = instance;
    uint64_t row = 0;
    for (; row < batch->rows && windows->next_row < windows->input_rows; row++)
        if (!read_row(windows, &windows->streams[SSPFW_TEST], windows->next_row++ * windows->context, batch,
                      row))
            return SSPFW_FAILED;
    batch->rows = row;
    return SSPFW_OK;
}
