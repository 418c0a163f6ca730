/* Keeping a copy of a model's values in memory or on disk. */
#include "core/model/spare_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/model/vector.h"

static const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

/* The space is taken at once, so that a full disk cannot fail a later write. */
static bool open_file(struct spare_copy *copy) {
    const int descriptor = open(temporary_folder(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return false;
    if (fallocate(descriptor, 0, 0, (off_t)(copy->slice.count * sizeof(float))) != 0) {
        close(descriptor);
        return false;
    }
    copy->file = file_storage(descriptor, 0);
    return true;
}

bool spare_copy_create(struct spare_copy *copy, struct arena *arena, struct slice slice, bool may_use_disk,
                       struct error *error) {
    if (copy->exists)
        return true;
    copy->slice = slice;
    copy->values.buffers = arena_alloc(arena, slice.buffers, sizeof(float));
    copy->exists = (may_use_disk && slice.count >= MIN_WEIGHTS_ON_DISK && open_file(copy)) ||
                   (copy->values.weights = floats_allocate(arena, slice.count, error));
    return copy->exists;
}

static bool fail_on_disk(struct error *error) {
    return fail(error, "cannot use the copy of the weights in %s: %s", temporary_folder(), strerror(errno));
}

bool spare_copy_keep(struct spare_copy *copy, const struct parameters *values, struct error *error) {
    const uint64_t size = copy->slice.count * sizeof(float);
    memcpy(copy->values.buffers, values->buffers, copy->slice.buffers * sizeof(float));
    if (!copy->values.weights)
        return copy->file.storage.write(&copy->file.storage, 0, values->weights, size) || fail_on_disk(error);
    memcpy(copy->values.weights, values->weights, size);
    return true;
}

static void restore_floats(struct group_span span, float *to, const float *from, bool *changed) {
    while (group_span_next(&span))
        if (span.group != GROUP_FROZEN &&
            memcmp(to + span.start, from + span.start, span.length * sizeof(float)) != 0) {
            memcpy(to + span.start, from + span.start, span.length * sizeof(float));
            *changed = true;
        }
}

bool spare_copy_restore(struct spare_copy *copy, const struct parameters *values,
                        const struct group_map *frozen_weights, const struct group_map *frozen_buffers,
                        bool *changed, struct error *error) {
    struct arena scratch = {0};
    const float *in_memory = copy->values.weights;
    float *buffer = arena_alloc(&scratch, in_memory ? 0 : STREAM_FLOATS, sizeof(float));
    bool ok = true;
    for (uint64_t first = 0; ok && first < copy->slice.count; first += STREAM_FLOATS) {
        const uint64_t count = min_u64(STREAM_FLOATS, copy->slice.count - first);
        ok = in_memory || copy->file.storage.read(&copy->file.storage, first * sizeof(float), buffer,
                                                  count * sizeof(float));
        if (ok)
            restore_floats((struct group_span){frozen_weights, first, .count = count},
                           values->weights + first, in_memory ? in_memory + first : buffer, changed);
    }
    restore_floats((struct group_span){frozen_buffers, .count = copy->slice.buffers}, values->buffers,
                   copy->values.buffers, changed);
    arena_free(&scratch);
    return ok || fail_on_disk(error);
}

void spare_copy_destroy(struct spare_copy *copy) {
    if (copy->exists && !copy->values.weights)
        close(copy->file.descriptor);
}
