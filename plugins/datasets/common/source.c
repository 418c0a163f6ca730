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

static bool unreadable(const struct source *from, int code) {
    char text[128];
    return refuse(from->host, "%s: cannot read it: %s", from->path, strerror_r(code, text, sizeof text));
}

bool source_open(struct source *from, const sspfw_host *host, const char *path) {
    *from = (struct source){.host = host, .path = path, .most = UINT64_MAX};
    from->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (from->descriptor < 0)
        return unreadable(from, errno);
    from->file = gzdopen(from->descriptor, "rb");
    if (!from->file) {
        close(from->descriptor);
        return unreadable(from, ENOMEM);
    }
    gzbuffer(from->file, ZLIB_BUFFER);
    struct stat facts;
    if (fstat(from->descriptor, &facts) != 0)
        return unreadable(from, errno);
    if (S_ISDIR(facts.st_mode))
        return refuse(host, "%s: this is a folder, and a file is needed", path);
    if (S_ISREG(facts.st_mode)) {
        from->plain = gzdirect(from->file);
        from->most = (uint64_t)facts.st_size * (from->plain ? 1 : DEFLATE_BEST_RATIO);
    }
    return true;
}

static bool still_sound(const struct source *from) {
    const int system_code = errno;
    int code = Z_OK;
    gzerror(from->file, &code);
    if (code == Z_OK)
        return true;
    if (code == Z_ERRNO || code == Z_MEM_ERROR)
        return unreadable(from, code == Z_ERRNO ? system_code : ENOMEM);
    return refuse(from->host, "%s: the gzip data is %s; copy or download the file again", from->path,
                  code == Z_BUF_ERROR ? "cut short" : "corrupt");
}

bool source_read(struct source *from, void *into, size_t wanted, size_t *got) {
    *got = 0;
    while (*got < wanted) {
        const size_t step = wanted - *got < LARGEST_READ ? wanted - *got : LARGEST_READ;
        const int count = gzread(from->file, (char *)into + *got, (unsigned)step);
        if (!still_sound(from))
            return false;
        if (count <= 0)
            break;
        *got += (size_t)count;
    }
    return true;
}

bool source_read_exactly(struct source *from, void *into, size_t wanted, const char *what) {
    size_t got = 0;
    return source_read(from, into, wanted, &got) &&
           (got == wanted ||
            refuse(from->host, "%s: the file is cut short: it ends within %s", from->path, what));
}

bool source_finish(struct source *from, const char *what) {
    char extra = 0;
    size_t got = 0;
    return source_read(from, &extra, 1, &got) &&
           (got == 0 || refuse(from->host, "%s: the file is corrupt: it goes on after %s", from->path, what));
}

bool source_read_rest(struct source *from, struct buffer *into) {
    size_t wanted = from->plain ? from->most + 1 : ZLIB_BUFFER;
    for (;;) {
        size_t got = 0;
        if (!buffer_reserve(into, from->host, wanted) || !source_read(from, buffer_end(into), wanted, &got))
            return false;
        into->used += got;
        if (got < wanted)
            return true;
        wanted = ZLIB_BUFFER;
    }
}

bool source_read_at(const struct source *from, uint64_t offset, void *into, size_t wanted) {
    for (size_t got = 0; got < wanted;) {
        const ssize_t count =
            pread(from->descriptor, (char *)into + got, wanted - got, (off_t)(offset + got));
        if (count == 0)
            return refuse(from->host, "%s: the file shrank while it was being read", from->path);
        if (count < 0 && errno != EINTR)
            return unreadable(from, errno);
        got += count < 0 ? 0 : (size_t)count;
    }
    return true;
}

void source_close(struct source *from) {
    if (from->file)
        gzclose(from->file);
    from->file = NULL;
}
