/* Reading through libarchive. Gzip goes through zlib, since libarchive does not verify its checksums. */
#include "plugins/datasets/common/source.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 64 << 10,
    MAX_STEP_BYTES = 1 << 30,
    MAGIC_BYTES = 4,
    GZIP_WINDOW_BITS = 16 + MAX_WBITS /* zlib's way to ask for the gzip format */
};

static bool unreadable(const struct source *source, int code) {
    return refuse_unreadable(source->host, source->path, code);
}

static bool damaged(const struct source *source, const char *format, const char *problem) {
    return refuse(source->host, "%s: the %s data is %s; copy or download the file again", source->path,
                  format, problem);
}

static bool reader_failed(const struct source *source) {
    const int code = archive_errno(source->reader);
    return code > 0 && code != EILSEQ ? unreadable(source, code)
                                      : damaged(source, "compressed", "cut short or corrupt");
}

static bool trailing_data(const struct source *source) {
    return refuse(source->host,
                  "%s: other data follows the compressed data; compress each part before joining them, or "
                  "remove what does not belong",
                  source->path);
}

/* Fills `block`, unless it still has the first bytes of a pipe. Gives their number, or -1. */
static ssize_t take_block(struct source *source) {
    const ssize_t count =
        source->block.used ? (ssize_t)source->block.used
                           : TEMP_FAILURE_RETRY(read(source->descriptor, source->block.start, BLOCK_BYTES));
    source->block.used = 0;
    source->bytes_read += count < 0 ? 0 : (uint64_t)count;
    return count;
}

static la_ssize_t read_file(struct archive *reader, void *context, const void **block) {
    struct source *source = context;
    const ssize_t count = take_block(source);
    if (count < 0)
        archive_set_error(reader, errno, "cannot read");
    *block = source->block.start;
    return count;
}

static bool next_pipe_block(struct source *source) {
    const ssize_t count = take_block(source);
    source->ended = count == 0;
    source->stream.next_in = source->block.start;
    source->stream.avail_in = count < 0 ? 0 : (uInt)count;
    return count >= 0 || unreadable(source, errno);
}

static bool next_block(struct source *source) {
    if (!source->reader)
        return next_pipe_block(source);
    const void *block = NULL;
    size_t size = 0;
    la_int64_t offset = 0;
    const int result = archive_read_data_block(source->reader, &block, &size, &offset);
    source->ended = result == ARCHIVE_EOF;
    source->stream.next_in = (Bytef *)block;
    source->stream.avail_in = (uInt)size;
    /* After bzip2 data, libarchive stops in silence at anything else. */
    if (source->ended && (uint64_t)archive_filter_bytes(source->reader, -1) < source->bytes_read)
        return trailing_data(source);
    return result == ARCHIVE_OK || source->ended || reader_failed(source);
}

static bool start_reader(struct source *source) {
    struct archive *reader = source->reader = archive_read_new();
    if (!reader)
        return unreadable(source, ENOMEM);
    /* A libarchive that was built without one of these libraries would start a program in its place. */
    if (archive_bzlib_version())
        archive_read_support_filter_bzip2(reader);
    if (archive_liblzma_version())
        archive_read_support_filter_xz(reader);
    if (archive_libzstd_version())
        archive_read_support_filter_zstd(reader);
    archive_read_support_format_empty(reader);
    archive_read_support_format_raw(reader);
    struct archive_entry *entry = NULL;
    int result = archive_read_open(reader, source, NULL, read_file, NULL);
    if (result == ARCHIVE_OK)
        result = archive_read_next_header(reader, &entry);
    source->ended = result == ARCHIVE_EOF;
    return source->ended || (result == ARCHIVE_OK ? next_block(source) : reader_failed(source));
}

/* The magic numbers of gzip, bzip2, xz, zstd, and zstd's skippable frames. */
static bool starts_compressed(const char bytes[static MAGIC_BYTES]) {
    return memcmp(bytes, "\x1f\x8b", 2) == 0 || memcmp(bytes, "BZh", 3) == 0 ||
           memcmp(bytes, "\xfd\x37zX", 4) == 0 || memcmp(bytes, "\x28\xb5\x2f\xfd", 4) == 0 ||
           memcmp(bytes + 1, "\x2a\x4d\x18", 3) == 0;
}

/* Reads no further than it takes to tell whether the pipe is compressed. No magic number has a line feed. */
static bool start_pipe(struct source *source) {
    struct buffer *block = &source->block;
    memset(block->start, 0, MAGIC_BYTES);
    for (ssize_t count = 1;
         count > 0 && block->used < MAGIC_BYTES && !memchr(block->start, '\n', block->used);
         block->used += (size_t)count) {
        count = TEMP_FAILURE_RETRY(read(source->descriptor, buffer_end(block), BLOCK_BYTES - block->used));
        if (count < 0)
            return unreadable(source, errno);
    }
    return starts_compressed(block->start) ? start_reader(source) : next_pipe_block(source);
}

/* Linux cannot open a socket by its name, and some parents, such as Node.js, make one the standard input. */
static int open_for_reading(const char *path) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor < 0 && errno == ENXIO && strcmp(path, "/dev/stdin") == 0
               ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
               : descriptor;
}

bool source_open(struct source *source, const sspfw_host *host, const char *path) {
    *source = (struct source){.host = host, .path = path, .descriptor = open_for_reading(path)};
    struct stat status;
    if (source->descriptor < 0 || fstat(source->descriptor, &status) != 0)
        return unreadable(source, errno);
    if (S_ISDIR(status.st_mode))
        return refuse(host, "%s: this is a folder, and a file is needed", path);
    if (!buffer_reserve(&source->block, host, BLOCK_BYTES) ||
        !(S_ISREG(status.st_mode) ? start_reader(source) : start_pipe(source)))
        return false;
    source->gzipped = source->stream.avail_in >= 2 && memcmp(source->stream.next_in, "\x1f\x8b", 2) == 0;
    source->plain = S_ISREG(status.st_mode) && !source->gzipped && archive_filter_count(source->reader) == 1;
    source->size = source->plain ? (uint64_t)status.st_size : UINT64_MAX;
    return !source->gzipped || inflateInit2(&source->stream, GZIP_WINDOW_BITS) == Z_OK ||
           unreadable(source, ENOMEM);
}

/* Decompresses into the stream's output. A gzip file is any number of members, one after another. */
static bool inflate_some(struct source *source) {
    z_stream *stream = &source->stream;
    if (!source->within_member && *stream->next_in != 0x1f) {
        /* Zeros that pad a block, and a stray line end, hold no data. */
        stream->avail_in--;
        return strchr("\r\n", *stream->next_in++) || trailing_data(source);
    }
    const int result = inflate(stream, Z_NO_FLUSH);
    source->within_member = result != Z_STREAM_END;
    return result == Z_OK || (result == Z_STREAM_END && inflateReset(stream) == Z_OK) ||
           damaged(source, "gzip", "corrupt");
}

static void copy_some(z_stream *stream) {
    const uInt count = stream->avail_in < stream->avail_out ? stream->avail_in : stream->avail_out;
    stream->next_out = mempcpy(stream->next_out, stream->next_in, count);
    stream->next_in += count;
    stream->avail_in -= count;
}

bool source_read(struct source *source, void *into, size_t wanted, size_t *got) {
    z_stream *stream = &source->stream;
    stream->next_out = into;
    for (*got = 0; *got < wanted && !source->ended; *got = (size_t)(stream->next_out - (Bytef *)into)) {
        stream->avail_out = wanted - *got < MAX_STEP_BYTES ? (uInt)(wanted - *got) : MAX_STEP_BYTES;
        if (stream->avail_in && !source->gzipped)
            copy_some(stream);
        else if (!(stream->avail_in ? inflate_some(source) : next_block(source)))
            return false;
    }
    return !(source->ended && source->within_member) || damaged(source, "gzip", "cut short");
}

bool source_read_some(struct source *source, void *into, size_t wanted, size_t *got) {
    if (source->reader)
        return source_read(source, into, wanted, got);
    const z_stream *stream = &source->stream;
    return (stream->avail_in || source->ended || next_pipe_block(source)) &&
           source_read(source, into, wanted < stream->avail_in ? wanted : stream->avail_in, got);
}

bool source_is_idle(const struct source *source, int timeout_ms) {
    struct pollfd input = {.fd = source->descriptor, .events = POLLIN};
    return !source->reader && !source->ended && !source->stream.avail_in &&
           TEMP_FAILURE_RETRY(poll(&input, 1, timeout_ms)) == 0;
}

bool source_read_exactly(struct source *source, void *into, size_t wanted, const char *what) {
    size_t got = 0;
    return source_read(source, into, wanted, &got) &&
           (got == wanted ||
            refuse(source->host, "%s: the file is cut short: it ends within %s", source->path, what));
}

bool source_finish(struct source *source, const char *what) {
    char extra = 0;
    size_t got = 0;
    return source_read(source, &extra, 1, &got) &&
           (!got || refuse(source->host, "%s: the file is corrupt: it goes on after %s", source->path, what));
}

bool source_read_at(const struct source *source, uint64_t offset, void *into, size_t wanted) {
    for (size_t got = 0; got < wanted;) {
        const ssize_t count =
            pread(source->descriptor, (char *)into + got, wanted - got, (off_t)(offset + got));
        if (count == 0)
            return refuse(source->host, "%s: the file shrank while it was being read", source->path);
        if (count < 0 && errno != EINTR)
            return unreadable(source, errno);
        got += count < 0 ? 0 : (size_t)count;
    }
    return true;
}

void source_close(struct source *source) {
    inflateEnd(&source->stream);
    archive_read_free(source->reader);
    buffer_free(&source->block);
    if (source->path && source->descriptor >= 0)
        close(source->descriptor);
    *source = (struct source){0};
}
