/* Finding the columns to keep, and holding their cells until the batch is written. */
#include "plugins/datasets/csv/kept.h"

#include "plugins/datasets/common/number.h"
#include "plugins/datasets/csv/names.h"

#include <string.h>

enum {
    NAMES_SHOWN = 12
};

/* The ways in which a column is matched, in the order in which they are tried. */
enum match_rule {
    EXACT_NAME,
    FOLDED_NAME,
    POSITION,
    MATCH_RULES
};

static bool find_column(const sspfw_host *host, const char *path, const char *const *names, uint32_t width,
                        const char *wanted, uint32_t *position) {
    struct name_set folded = {.host = host};
    double number = 0;
    const bool is_number = number_parse(wanted, &number), added = names_add(&folded, wanted) != NO_WORD;
    uint32_t matches = 0;
    for (enum match_rule rule = EXACT_NAME; added && rule < MATCH_RULES && matches == 0; rule++)
        for (uint32_t index = 0; index < width; index++)
            if (rule == EXACT_NAME    ? strcmp(names[index], wanted) == 0
                : rule == FOLDED_NAME ? *names[index] && names_find(&folded, names[index]) != NO_WORD
                                      : is_number && number == index + 1) {
                *position = index;
                matches++;
            }
    names_free(&folded);
    if (!added || matches == 1)
        return added;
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

bool kept_start(struct kept_cells *kept, const sspfw_input *input, const struct encoder *encoder,
                const char *const *header, uint32_t width) {
    const struct layout *layout = encoder->layout;
    const sspfw_host *host = layout->host;
    *kept = (struct kept_cells){.host = host,
                                .count = input->keep_count,
                                .positions = host->allocate(host, input->keep_count, sizeof(uint32_t))};
    const char **names = host->allocate(host, width, sizeof *names);
    if (!kept->positions || !names)
        return false;
    memcpy(names, header, width * sizeof *names);
    /* A column with no name in this file has the one that it had in training. */
    for (uint32_t index = 0; index < layout->width; index++) {
        const uint32_t position = encoder->bindings[index].position;
        if (position < width && !*names[position])
            names[position] = layout->columns[index].name;
    }
    for (uint32_t index = 0; index < kept->count; index++)
        if (!find_column(host, input->path, names, width, input->keep[index], &kept->positions[index]))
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
