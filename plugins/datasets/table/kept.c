/* Finding the columns to keep, and holding their cells until the batch is written. */
#include "plugins/datasets/table/kept.h"

#include "plugins/datasets/table/names.h"

#include <string.h>

enum {
    NAMES_SHOWN = 12
};

static bool find_column(const sspfw_host *host, const char *path, const char *const *names, uint32_t width,
                        const char *wanted, uint32_t *position) {
    uint32_t matches = 0;
    if (!names_select(host, names, width, wanted, position, &matches))
        return false;
    if (matches == 1)
        return true;
    if (matches > 1)
        return refuse(host, "%s has %u columns named `%s`; give --keep a position, from 1", path, matches,
                      excerpt_of(wanted).text);
    struct name_list known = {0};
    for (uint32_t index = 0; index < width; index++)
        if (*names[index])
            name_list_add(&known, names[index], NAMES_SHOWN);
    return refuse(host, "%s has no column `%s` to keep; give %s%s%sa position from 1 to %u", path,
                  excerpt_of(wanted).text, known.count ? "one of " : "", known.text,
                  known.count ? ", or " : "", width);
}

bool kept_bind(struct kept_cells *kept, const sspfw_input *input, const struct encoder *encoder,
               const struct heading *heading) {
    const uint32_t width = heading->width;
    const struct layout *layout = encoder->layout;
    const sspfw_host *host = layout->host;
    kept->host = host;
    kept->count = input->keep_count;
    kept->positions = host->allocate(host, input->keep_count, sizeof(uint32_t));
    const char **names = host->allocate(host, width, sizeof *names);
    if (!kept->positions || !names)
        return false;
    memcpy(names, heading->names, width * sizeof *names);
    /* A column with no name in this file has the one that it had in training. */
    for (uint32_t index = 0; index < layout->width; index++) {
        const uint32_t position = encoder->bindings[index].position;
        if (position < width && !*names[position])
            names[position] = layout->columns[index].name;
    }
    for (uint32_t index = 0; index < kept->count; index++)
        if (!find_column(host, heading->path, names, width, input->keep[index], &kept->positions[index]))
            return false;
    return true;
}

void kept_clear(struct kept_cells *kept) {
    kept->text.used = kept->offsets.used = 0;
}

bool kept_add_row(struct kept_cells *kept, const char *const *cells) {
    for (uint32_t index = 0; index < kept->count; index++) {
        const char *cell = cells[kept->positions[index]];
        if (!buffer_append(&kept->offsets, kept->host, &kept->text.used, sizeof kept->text.used) ||
            !buffer_append(&kept->text, kept->host, cell, strlen(cell) + 1))
            return false;
    }
    return true;
}

const char *kept_text(const struct kept_cells *kept, uint64_t row, uint32_t index) {
    const size_t *offsets = kept->offsets.start;
    return (const char *)kept->text.start + offsets[row * kept->count + index];
}

void kept_free(struct kept_cells *kept) {
    buffer_free(&kept->text);
    buffer_free(&kept->offsets);
}
