/* Matching columns by name, or else by position. */
#include "plugins/datasets/csv/binding.h"

#include <string.h>

/* The arguments of bind_table. */
struct match {
    struct encoder *encoder;
    const struct table *table;
    bool wants_targets;
};

static bool is_needed(const struct match *match, uint32_t index) {
    const enum column_role role = match->encoder->layout->columns[index].role;
    return role != ROLE_IGNORED && (role != ROLE_TARGET || match->wants_targets);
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
        while (exactly && *link != NO_POSITION &&
               strcmp(header_name(&match->table->header, *link), name) != 0)
            link = &unbound->next[*link];
        binding->position = *link;
        if (*link != NO_POSITION)
            *link = unbound->next[*link];
    }
}

static bool check_bindings(const struct match *match, struct name_set *names,
                           const struct unbound_columns *unbound) {
    const struct layout *layout = match->encoder->layout;
    const struct table *table = match->table;
    for (uint32_t index = 0; index < layout->width; index++) {
        if (!is_needed(match, index))
            continue;
        const uint32_t position = match->encoder->bindings[index].position,
                       number = names_find(names, layout->columns[index].name);
        if (position == NO_POSITION || number == NO_WORD)
            return refuse_line(layout->host, table->path, table->header.line,
                               "the header lacks the %s, which is %s", column_label(layout, index).text,
                               index == layout->target ? "the target" : "an input of the model");
        if (unbound->first[number] != NO_POSITION && *layout->columns[index].name)
            return refuse_line(layout->host, table->path, table->header.line,
                               "columns %u and %u could both be the %s; rename or remove one", position + 1,
                               unbound->first[number] + 1, column_label(layout, index).text);
    }
    return true;
}

static bool bind_by_name(const struct match *match, struct name_set *names) {
    const sspfw_host *host = names->host;
    const struct table *table = match->table;
    const struct unbound_columns unbound = {.first =
                                                host->allocate(host, names->folded.size, sizeof(uint32_t)),
                                            .next = host->allocate(host, table->width, sizeof(uint32_t))};
    if (!unbound.first || !unbound.next)
        return false;
    memset(unbound.first, 0xff, names->folded.size * sizeof *unbound.first);
    uint32_t others = 0, first_other = 0;
    for (uint32_t position = table->width; position-- > 0;) {
        const uint32_t number = names_find(names, header_name(&table->header, position));
        if (number != NO_WORD) {
            unbound.next[position] = unbound.first[number];
            unbound.first[number] = position;
        } else if (*table->header.cells[position]) {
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
        log_note(host, "%s: ignored %s that training did not have, the first `%s`", table->path,
                 counted(others, "column").text, excerpt_of(table->header.cells[first_other]).text);
    return true;
}

static bool bind_by_position(const struct match *match) {
    const struct layout *layout = match->encoder->layout;
    const struct table *table = match->table;
    /* One cell too many is a row that ends with a delimiter, if that cell is always empty. */
    const bool has_all_columns =
        table->width == layout->width || (table->width == layout->width + 1 && table->extent < table->width);
    if (!has_all_columns && (table->width + 1 != layout->width || match->wants_targets))
        return refuse(layout->host,
                      "%s: its columns cannot be matched by name, and by position it needs %u with the "
                      "target%s, not %u",
                      table->path, layout->width, match->wants_targets ? "" : " or one fewer without",
                      table->width);
    if (has_all_columns && table->extent + 1 == layout->width && table->width == layout->width &&
        layout->target + 1 != layout->width && !match->wants_targets)
        return refuse(layout->host,
                      "%s: every row ends with a delimiter, so either the target or the last input is left "
                      "out; remove that delimiter, or add a header",
                      table->path);
    for (uint32_t index = layout->target; !has_all_columns && index < layout->width; index++)
        match->encoder->bindings[index].position = index == layout->target ? NO_POSITION : index - 1;
    if (layout->has_header != table->has_header)
        log_warning(layout->host,
                    "%s: %s has no header, so the columns are taken to be in the same order as in training",
                    table->path, layout->has_header ? "this file" : "the training file");
    return true;
}

bool add_column_names(struct name_set *names, const struct layout *layout) {
    for (uint32_t index = 0; layout->has_header && index < layout->width; index++)
        if (names_add(names, layout->columns[index].name) == NO_WORD)
            return false;
    return true;
}

bool bind_table(struct encoder *encoder, struct layout *layout, const struct table *table,
                bool wants_targets) {
    const struct match match = {encoder, table, wants_targets};
    struct name_set names = {.host = layout->host};
    const bool bound = encoder_start(encoder, layout, table->path, table->reader.delimiter) &&
                       (layout->has_header && table->has_header
                            ? add_column_names(&names, layout) && bind_by_name(&match, &names)
                            : bind_by_position(&match));
    names_free(&names);
    return bound;
}

void sample_row(struct encoder *encoder, const char *const *cells, uint32_t width, bool wants_targets) {
    const struct match match = {.encoder = encoder, .wants_targets = wants_targets};
    for (uint32_t index = 0; index < encoder->layout->width; index++)
        if (is_needed(&match, index) && encoder->bindings[index].position < width)
            encoder_sample(encoder, index, cells[encoder->bindings[index].position]);
}
