/* Zip archives through libarchive. */
#include "plugins/datasets/npz/zip.h"

#include <archive_entry.h>
#include <string.h>

enum {
    BLOCK_BYTES = 64 << 10
};

static bool damaged(const struct zip_member *member) {
    const struct source *source = &member->archive->source;
    const char *reason = member->reader ? archive_error_string(member->reader) : NULL;
    return refuse(source->host, "%s: the archive is cut short or corrupt: %s", source->path,
                  excerpt_of(reason ? reason : "an array has the wrong size").text);
}

/* Each reader opens the file anew, to have its own position in it. */
static bool start_reader(struct zip_member *member, const struct zip_archive *archive) {
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d",
             archive->copy ? fileno(archive->copy) : archive->source.descriptor);
    *member = (struct zip_member){.archive = archive, .reader = archive_read_new()};
    return (member->reader && archive_read_support_format_zip_seekable(member->reader) == ARCHIVE_OK &&
            archive_read_open_filename(member->reader, path, BLOCK_BYTES) == ARCHIVE_OK) ||
           damaged(member);
}

/* Moves to the next member, or sets *name to NULL. libarchive warns of names outside the locale. */
static bool next_member(struct zip_member *member, const char **name) {
    struct archive_entry *entry = NULL;
    const int result = archive_read_next_header(member->reader, &entry);
    *name = NULL;
    if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
        return result == ARCHIVE_EOF || damaged(member);
    *name = archive_entry_pathname(entry) ? archive_entry_pathname(entry) : "?";
    member->left = (uint64_t)archive_entry_size(entry);
    return true;
}

/* Checks that the file starts as a zip archive, and copies it if it cannot be read at any offset. */
static bool prepare_file(struct zip_archive *archive) {
    struct source *source = &archive->source;
    char block[BLOCK_BYTES] = "";
    size_t got = 0;
    if (!source_read(source, block, sizeof block, &got))
        return false;
    if (memcmp(block, "PK", 2) != 0)
        return refuse(source->host,
                      "%s: this is %snot an .npz archive; write one with numpy.savez(path, x=x, y=y)",
                      source->path, memcmp(block, "\x93NUMPY", 6) == 0 ? "a single array, " : "");
    archive->copy = source->plain ? NULL : tmpfile();
    while (!source->plain && got > 0) {
        if (!archive->copy || fwrite(block, 1, got, archive->copy) != got || fflush(archive->copy) != 0)
            return refuse(source->host, "%s: there is no room in /tmp for a copy of it; give a plain file",
                          source->path);
        if (!source_read(source, block, sizeof block, &got))
            return false;
    }
    return true;
}

bool zip_open(struct zip_archive *archive, const sspfw_host *host, const char *path) {
    *archive = (struct zip_archive){0};
    struct zip_member member = {0};
    bool ok =
        source_open(&archive->source, host, path) && prepare_file(archive) && start_reader(&member, archive);
    for (const char *name = ""; ok && name;)
        ok = next_member(&member, &name) &&
             (!name || vocabulary_add(&archive->names, host, name, strlen(name)) != NO_WORD);
    archive_read_free(member.reader);
    return ok;
}

bool zip_open_member(struct zip_member *member, const struct zip_archive *archive, uint32_t name) {
    bool ok = start_reader(member, archive);
    for (uint64_t left = vocabulary_entry(&archive->names, name)->count; ok && left > 0;) {
        const char *found = NULL;
        ok = next_member(member, &found) && (found || damaged(member));
        left -= ok && strcmp(found, vocabulary_word(&archive->names, name)) == 0;
    }
    return ok;
}

bool zip_read(struct zip_member *member, void *into, size_t count) {
    if (count > member->left || archive_read_data(member->reader, into, count) != (la_ssize_t)count)
        return damaged(member);
    member->left -= count;
    char extra = 0;
    return member->left > 0 || archive_read_data(member->reader, &extra, 1) == 0 || damaged(member);
}

void zip_close(struct zip_archive *archive) {
    if (archive->copy)
        fclose(archive->copy);
    archive->copy = NULL;
    source_close(&archive->source);
    vocabulary_free(&archive->names);
}
