/* Matching columns by name, or else by position. */
#include "plugins/datasets/table/binding.h"

#include <string.h>

/* The arguments of bind_heading. */
struct match {
    struct encoder *encoder;
    const struct heading *heading;
    bool wants_targets;
};

static bool is_needed(const struct match *match, uint32_t index) {
    const enum column_role role = match->encoder->layout->columns[index].role;
    return role != ROLE_IGNORED && ((role != ROLE_TARGET && role != ROLE_WEIGHT) || match->wants_targets);
}

/* The file's columns that are not yet bound, in a linked list for each name of the layout. */
struct unbound_columns {
    uint32_t *first; /* by the name's number */
    uint32_t *next;  /* by position */
};

/* Gives each column that has no position yet the first unbound one with its name. */
static void bind_columns(const struct match *match, struct name_set *names,
                         const struct unbound_columns *unbound, bool exactly) {
    const struct layout *layout = match->encoder->layout;
    for (uint32_t index = 0; index < layout->width; index++) {
        struct binding *binding = &match->encoder->bindings[index];
        const char *name = layout->columns[index].name;
        const uint32_t number = names_find(names, name);
        if (binding->position != NO_POSITION || number == NO_WORD || (!exactly && !is_needed(match, index)))
            continue;
        uint32_t *link = &unbound->first[number];
        while (exactly && *link != NO_POSITION && strcmp(match->heading->names[*link], name) != 0)
            link = &unbound->next[*link];
        binding->position = *link;
        if (*link != NO_POSITION)
            *link = unbound->next[*link];
    }
}

static bool check_bindings(const struct match *match, struct name_set *names,
                           const struct unbound_columns *unbound) {
    const struct layout *layout = match->encoder->layout;
    const struct heading *heading = match->heading;
    for (uint32_t index = 0; index < layout->width; index++) {
        if (!is_needed(match, index))
            continue;
        const uint32_t position = match->encoder->bindings[index].position,
                       number = names_find(names, layout->columns[index].name);
        if (position == NO_POSITION && layout->columns[index].role == ROLE_WEIGHT)
            continue;
        if (position == NO_POSITION || number == NO_WORD)
            return refuse_line(layout->host, heading->path, heading->line,
                               "the header lacks the %s, which is %s", column_label(layout, index).text,
                               index == layout->target ? "the target" : "an input of the model");
        if (unbound->first[number] != NO_POSITION && *layout->columns[index].name)
            return refuse_line(layout->host, heading->path, heading->line,
                               "columns %u and %u could both be the %s; rename or remove one", position + 1,
                               unbound->first[number] + 1, column_label(layout, index).text);
    }
    return true;
}

static bool bind_by_name(const struct match *match, struct name_set *names) {
    const sspfw_host *host = names->host;
    const struct heading *heading = match->heading;
    const struct unbound_columns unbound = {.first =
                                                host->allocate(host, names->folded.size, sizeof(uint32_t)),
                                            .next = host->allocate(host, heading->width, sizeof(uint32_t))};
    if (!unbound.first || !unbound.next)
        return false;
    memset(unbound.first, 0xff, names->folded.size * sizeof *unbound.first);
    uint32_t others = 0, first_other = 0;
    for (uint32_t position = heading->width; position-- > 0;) {
        const uint32_t number = names_find(names, heading->names[position]);
        if (number != NO_WORD) {
            unbound.next[position] = unbound.first[number];
            unbound.first[number] = position;
        } else if (*heading->names[position]) {
            others++;
            first_other = position;
        }
    }
    for (uint32_t index = 0; index < match->encoder->layout->width; index++)
        match->encoder->bindings[index].position = NO_POSITION;
    bind_columns(match, names, &unbound, true);
    bind_columns(match, names, &unbound, false);
    if (!check_bindings(match, names, &unbound))
        return false;
    if (others)
        log_note(host, "%s: ignored %s that training did not have, the first `%s`", heading->path,
                 counted(others, "column").text, excerpt_of(heading->names[first_other]).text);
    return true;
}

/* A file that has too few columns lacks the target, the weight or both. */
static bool bind_fewer_columns(const struct match *match) {
    const struct layout *layout = match->encoder->layout;
    const struct heading *heading = match->heading;
    const bool weighted = layout->data.weighted, lacks_target = !match->wants_targets,
               lacks_weight = weighted && (!lacks_target || heading->width + 2 == layout->width);
    if (heading->width + lacks_target + lacks_weight != layout->width)
        return refuse(layout->host,
                      "%s: its columns cannot be matched by name, and by position it needs %u with the "
                      "target%s, not %u",
                      heading->path, layout->width,
                      !weighted      ? (lacks_target ? " or one fewer without" : "")
                      : lacks_target ? " and the weight or two fewer without"
                                     : " and the weight or one fewer without the weight",
                      heading->width);
    if (weighted && !lacks_weight && layout->weight + 1 != layout->target &&
        layout->target + 1 != layout->weight)
        return refuse(
            layout->host,
            "%s: the column that it lacks may be the target or the weight; leave out both, or add a header",
            heading->path);
    for (uint32_t index = 0, position = 0; index < layout->width; index++) {
        const enum column_role role = layout->columns[index].role;
        const bool lacking = (role == ROLE_TARGET && lacks_target) || (role == ROLE_WEIGHT && lacks_weight);
        match->encoder->bindings[index].position = lacking ? NO_POSITION : position++;
    }
    return true;
}

static bool bind_by_position(const struct match *match) {
    const struct layout *layout = match->encoder->layout;
    const struct heading *heading = match->heading;
    /* One cell too many is a row that ends with a delimiter, if that cell is always empty. */
    const bool has_all_columns =
        heading->width == layout->width || (heading->width == layout->width + 1 && heading->trailing_empty);
    if (!has_all_columns && !bind_fewer_columns(match))
        return false;
    if (heading->trailing_empty == 1 && heading->width == layout->width &&
        layout->target + 1 != layout->width && !match->wants_targets)
        return refuse(layout->host,
                      "%s: every row ends with a delimiter, so either the target or the last input is left "
                      "out; remove that delimiter, or add a header",
                      heading->path);
    if (layout->has_header != heading->has_header)
        log_warning(layout->host,
                    "%s: %s has no header, so the columns are taken to be in the same order as in training",
                    heading->path, layout->has_header ? "this file" : "the training file");
    return true;
}

bool add_column_names(struct name_set *names, const struct layout *layout) {
    for (uint32_t index = 0; layout->has_header && index < layout->width; index++)
        if (names_add(names, layout->columns[index].name) == NO_WORD)
            return false;
    return true;
}

bool bind_heading(struct encoder *encoder, struct layout *layout, const struct heading *heading,
                  bool wants_targets) {
    const struct match match = {encoder, heading, wants_targets};
    struct name_set names = {.host = layout->host};
    const bool bound = encoder_start(encoder, layout, heading) &&
                       (layout->has_header && heading->has_header
                            ? add_column_names(&names, layout) && bind_by_name(&match, &names)
                            : bind_by_position(&match));
    names_free(&names);
    return bound;
}

/* `context` is a struct match. */
static void sample_row(void *context, const char *const *cells, uint32_t width) {
    const struct match *match = context;
    const struct layout *layout = match->encoder->layout;
    for (uint32_t index = 0; index < layout->width; index++) {
        struct binding *binding = &match->encoder->bindings[index];
        if (is_needed(match, index) && is_read_as_number(layout, index) && binding->position < width &&
            !layout->columns[index].date_format)
            binding->counts.by_kind[cell_read(cells[binding->position], &layout->missing).kind]++;
    }
}

bool bind_file(struct encoder *encoder, struct layout *layout, struct table_file *file, bool wants_targets) {
    struct match match = {encoder, &file->heading, wants_targets};
    if (!bind_heading(encoder, layout, &file->heading, wants_targets) ||
        (file->format->sample && !file->format->sample(file, sample_row, &match)))
        return false;
    encoder_resolve_marks(encoder, layout_mark_for(layout, file->heading.delimiter));
    if (wants_targets && layout->data.weighted && encoder->bindings[layout->weight].position == NO_POSITION)
        log_note(layout->host, "%s: it lacks the %s, so every row has the weight 1", file->heading.path,
                 column_label(layout, layout->weight).text);
    return true;
}
