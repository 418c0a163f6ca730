/* The counts of a worker's pushes, in a checkpoint. */
#include "core/engine/checkpoint/state.h"

static void archive_histogram(struct histogram *histogram, struct archive *part) {
    struct arena scratch = {0};
    const struct histogram_bin *bins = histogram_bins(histogram, &scratch);
    uint64_t used = histogram->used;
    archive_count(part, &used, part->size / sizeof(struct histogram_bin));
    for (uint64_t i = 0; i < used; i++) {
        struct histogram_bin bin = part->owner->loading ? (struct histogram_bin){0} : bins[i];
        ARCHIVE(part, bin);
        if (part->owner->loading && bin.pushes > 0)
            histogram_add(histogram, bin.staleness, bin.pushes);
    }
    arena_free(&scratch);
}

void statistics_archive(struct push_statistics *statistics, struct archive *part) {
    ARCHIVE(part, statistics->steps);
    ARCHIVE(part, statistics->invalid_steps);
    ARCHIVE(part, statistics->rejected_steps);
    ARCHIVE(part, statistics->pushes);
    ARCHIVE(part, statistics->bytes_pushed);
    ARCHIVE(part, statistics->bytes_pulled);
    archive_histogram(&statistics->staleness, part);
}
