/* Storage in a file. */
#include "core/base/storage.h"

#include <errno.h>
#include <unistd.h>

/* Reads into `into` or, if that is NULL, writes `from`. A single call may move fewer bytes than asked. */
static bool transfer(struct storage *storage, uint64_t offset, char *into, const char *from, uint64_t size) {
    const struct file_storage *file = (struct file_storage *)storage;
    for (uint64_t done = 0; done < size;) {
        const off_t place = (off_t)(file->start + offset + done);
        const ssize_t moved = into ? pread(file->descriptor, into + done, size - done, place)
                                   : pwrite(file->descriptor, from + done, size - done, place);
        if (moved == 0 || (moved < 0 && errno != EINTR))
            return false;
        done += moved > 0 ? (uint64_t)moved : 0;
    }
    return true;
}

static bool read_file(struct storage *storage, uint64_t offset, void *into, uint64_t size) {
    return transfer(storage, offset, into, NULL, size);
}

static bool write_file(struct storage *storage, uint64_t offset, const void *from, uint64_t size) {
    return transfer(storage, offset, NULL, from, size);
}

struct file_storage file_storage(int descriptor, uint64_t start) {
    return (struct file_storage){{.read = read_file, .write = write_file}, descriptor, start};
}
