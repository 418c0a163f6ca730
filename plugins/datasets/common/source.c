/* Reading through zlib, which passes on unchanged what is not gzipped. */
#include "plugins/datasets/common/source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ZLIB_BUFFER = 64 << 10,
    LARGEST_READ = 1 << 30
};

static bool unreadable(const struct source *source, int code) {
    char text[128];
    return refuse(source->host, "%s: cannot read it: %s", source->path, strerror_r(code, text, sizeof text));
}

bool source_open(struct source *source, const sspfw_host *host, const char *path) {
    *source = (struct source){.host = host, .path = path, .size = UINT64_MAX};
    source->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (source->descriptor < 0)
        return unreadable(source, errno);
    source->file = gzdopen(source->descriptor, "rb");
    if (!source->file) {
        close(source->descriptor);
        return unreadable(source, ENOMEM);
    }
    gzbuffer(source->file, ZLIB_BUFFER);
    struct stat status;
    if (fstat(source->descriptor, &status) != 0)
        return unreadable(source, errno);
    if (S_ISDIR(status.st_mode))
        return refuse(host, "%s: this is a folder, and a file is needed", path);
    if (S_ISREG(status.st_mode)) {
        source->plain = gzdirect(source->file);
        source->size = (uint64_t)status.st_size * (source->plain ? 1 : DEFLATE_BEST_RATIO);
    }
    return true;
}

static bool still_sound(const struct source *source) {
    const int system_code = errno;
    int code = Z_OK;
    gzerror(source->file, &code);
    if (code == Z_OK)
        return true;
    if (code == Z_ERRNO || code == Z_MEM_ERROR)
        return unreadable(source, code == Z_ERRNO ? system_code : ENOMEM);
    return refuse(source->host, "%s: the gzip data is %s; copy or download the file again", source->path,
                  code == Z_BUF_ERROR ? "cut short" : "corrupt");
}

bool source_read(struct source *source, void *into, size_t wanted, size_t *got) {
    *got = 0;
    while (*got < wanted) {
        const size_t step = wanted - *got < LARGEST_READ ? wanted - *got : LARGEST_READ;
        const int count = gzread(source->file, (char *)into + *got, (unsigned)step);
        if (!still_sound(source))
            return false;
        if (count <= 0)
            break;
        *got += (size_t)count;
    }
    return true;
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
           (got == 0 ||
            refuse(source->host, "%s: the file is corrupt: it goes on after %s", source->path, what));
}

bool source_read_rest(struct source *source, struct buffer *into) {
    size_t wanted = source->plain ? source->size + 1 : ZLIB_BUFFER;
    for (;;) {
        size_t got = 0;
        if (!buffer_reserve(into, source->host, wanted) ||
            !source_read(source, buffer_end(into), wanted, &got))
            return false;
        into->used += got;
        if (got < wanted)
            return true;
        wanted = ZLIB_BUFFER;
    }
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
    if (source->file)
        gzclose(source->file);
    source->file = NULL;
}
