/* Buffered writing of sections, with their checksums. */
#include "plugins/datasets/cache/writer.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MAX_BLOCK_ROWS = 2048 /* the host keeps four bytes for each row of the blocks that it is shuffling */
};

void cache_writer_start(struct cache_writer *writer, struct spill *spill, int descriptor, uint64_t sources) {
    *writer = (struct cache_writer){.spill = spill,
                                    .descriptor = descriptor,
                                    .header = {.magic = CACHE_MAGIC,
                                               .version = CACHE_VERSION,
                                               .sources = sources,
                                               .sections[0].offset = sizeof(struct cache_header)},
                                    .offset = sizeof(struct cache_header),
                                    .checksum = XXH3_createState()};
    if (XXH3_64bits_reset(writer->checksum) != XXH_OK)
        writer->error = ENOMEM;
}

static void write_at(struct cache_writer *writer, const void *bytes, size_t count, uint64_t offset) {
    for (size_t done = 0; !writer->error && done < count;) {
        const ssize_t written = TEMP_FAILURE_RETRY(
            pwrite(writer->descriptor, (const char *)bytes + done, count - done, (off_t)(offset + done)));
        writer->error = written < 0 ? errno : 0;
        done += (size_t)written;
    }
}

static void flush(struct cache_writer *writer) {
    if (!writer->error)
        XXH3_64bits_update(writer->checksum, writer->buffer, writer->buffered);
    write_at(writer, writer->buffer, writer->buffered, writer->offset - writer->buffered);
    spill_touch(&writer->spill->host, writer->buffered);
    writer->buffered = 0;
}

static void append(struct cache_writer *writer, const char *bytes, uint64_t count) {
    for (size_t part = 0; count > 0 && !writer->error; bytes += part, count -= part) {
        part = MIN(count, sizeof writer->buffer - writer->buffered);
        memcpy(writer->buffer + writer->buffered, bytes, part);
        writer->buffered += part;
        writer->offset += part;
        if (writer->buffered == sizeof writer->buffer)
            flush(writer);
    }
}

void cache_write(struct cache_writer *writer, uint32_t section, const void *bytes, uint64_t count) {
    static const char zeros[CACHE_ALIGNMENT] = {0};
    while (writer->section < section) {
        append(writer, zeros, -writer->offset % CACHE_ALIGNMENT);
        writer->header.sections[++writer->section].offset = writer->offset;
    }
    append(writer, bytes, count);
    writer->header.sections[section].bytes += count;
}

static uint64_t checksum_so_far(struct cache_writer *writer) {
    flush(writer);
    return writer->error ? 0 : XXH3_64bits_digest(writer->checksum);
}

static void describe_rows(struct cache_header *header, const sspfw_dataset_setup *setup) {
    const sspfw_data *data = setup->data;
    const uint64_t row_bytes = header->sections[CACHE_ROWS + SSPFW_TRAIN].bytes / setup->train_rows;
    header->rows[SSPFW_TRAIN] = setup->train_rows;
    header->rows[SSPFW_TEST] = setup->test_rows;
    header->block_rows = MIN(MAX_BLOCK_ROWS, howmany(CACHE_BLOCK_BYTES, row_bytes));
    header->task = data->task;
    header->sparse = data->sparse;
    header->weighted = data->weighted;
    header->features = data->features;
    header->outputs = data->outputs;
    header->categorical_fields = data->categorical_fields;
    header->numeric_fields = data->numeric_fields;
    header->target_mean = data->target_mean;
    header->target_scale = data->target_scale;
}

void cache_writer_finish(struct cache_writer *writer, const sspfw_dataset_setup *setup) {
    struct cache_header *header = &writer->header;
    const sspfw_data *data = setup->data;
    header->fingerprint = checksum_so_far(writer);
    for (uint64_t number = 0; data->classes && number < data->outputs; number++)
        cache_write(writer, CACHE_CLASSES, data->classes[number], strlen(data->classes[number]) + 1);
    cache_write(writer, CACHE_SCHEMA, setup->schema, strlen(setup->schema) + 1);
    cache_write(writer, CACHE_MESSAGES, writer->spill->messages.start, writer->spill->messages.used);
    header->checksum = checksum_so_far(writer);
    describe_rows(header, setup);
    header->header_checksum = XXH3_64bits(header, offsetof(struct cache_header, header_checksum));
    write_at(writer, header, sizeof *header, 0);
}

int cache_writer_stop(struct cache_writer *writer) {
    XXH3_freeState(writer->checksum);
    return writer->error;
}
