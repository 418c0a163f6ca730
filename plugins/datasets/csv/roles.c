/* Which column is the target, which are ignored, and which hold numbers or text. */
#include "plugins/datasets/csv/training.h"

#include "plugins/datasets/common/number.h"

#include <string.h>

enum {
    NAMES_SHOWN = 12
};

/* What is distinct of a column besides its counts. */
struct column_traits {
    uint32_t name; /* its number in the set of names */
    bool ignored, categorical, selected;
    const char *first_word;
    bool words_differ;
};

struct column_analysis {
    struct training_file *file;
    struct layout *layout;
    const char *path;
    struct name_set names;
    struct column_traits *traits;
};

static bool refuse_unknown(const struct column_analysis *analysis, const sspfw_value *wanted) {
    const struct layout *layout = analysis->layout;
    const sspfw_host *host = layout->host;
    struct name_list names = {0};
    for (uint32_t index = 0; index < layout->width; index++)
        name_list_add(&names, layout->columns[index].name, NAMES_SHOWN);
    if (layout->has_header)
        host->fail_at(host, wanted, "%s has no column `%s`; it has %s", analysis->path,
                      excerpt_of(wanted->text).text, names.text);
    else
        host->fail_at(host, wanted,
                      "%s has no column `%s`; it has no header, so give a position from 1 to %u",
                      analysis->path, excerpt_of(wanted->text).text, layout->width);
    return false;
}

/* Selects and counts the columns with exactly this name, else nearly this name, else at this position. */
static uint32_t select_columns(struct column_analysis *analysis, const sspfw_value *wanted) {
    const uint32_t name = names_find(&analysis->names, wanted->text);
    double position = 0;
    if (!number_parse(wanted->text, &position))
        position = 0;
    uint32_t count = 0;
    for (uint32_t rule = 0; rule < 3 && count == 0; rule++)
        for (uint32_t index = 0; index < analysis->layout->width; index++) {
            struct column_traits *traits = &analysis->traits[index];
            traits->selected = rule == 0   ? strcmp(analysis->layout->columns[index].name, wanted->text) == 0
                               : rule == 1 ? traits->name == name
                                           : position == index + 1;
            count += traits->selected;
        }
    return count || refuse_unknown(analysis, wanted) ? count : 0;
}

static bool apply_list(struct column_analysis *analysis, const char *option, bool ignoring) {
    const sspfw_value *list = sspfw_get(analysis->layout->host, option);
    for (uint64_t item = 0; item < list->count; item++) {
        if (!select_columns(analysis, list->items[item]))
            return false;
        for (struct column_traits *traits = analysis->traits;
             traits < analysis->traits + analysis->layout->width; traits++)
            *(ignoring ? &traits->ignored : &traits->categorical) |= traits->selected;
    }
    return true;
}

static bool find_target(struct column_analysis *analysis) {
    struct layout *layout = analysis->layout;
    const sspfw_value *wanted = sspfw_get(layout->host, "target");
    const uint32_t count = wanted->text ? select_columns(analysis, wanted) : 1;
    if (count != 1)
        return count && refuse_option(layout->host, "target",
                                      "%s has %u columns named `%s`; give the target's position, from 1",
                                      analysis->path, count, excerpt_of(wanted->text).text);
    layout->target = layout->width - 1;
    while (wanted->text && !analysis->traits[layout->target].selected)
        layout->target--;
    return !analysis->traits[layout->target].ignored ||
           refuse_option(layout->host, "ignore",
                         "%s is the target, and cannot be ignored; `target` names another",
                         column_label(layout, layout->target).text);
}

static void count_cell_kinds(struct column_analysis *analysis) {
    struct training_file *file = analysis->file;
    for (uint64_t row = 0; row < file->row_count; row++) {
        training_select(file, row);
        for (uint32_t index = 0; index < analysis->layout->width; index++) {
            struct column_traits *traits = &analysis->traits[index];
            const char *text = file->cells[index];
            const enum cell_kind kind =
                traits->ignored ? CELL_MISSING : cell_read(text, &analysis->layout->missing).kind;
            file->encoder.bindings[index].counts.by_kind[kind]++;
            if (kind == CELL_WORD && !traits->first_word)
                traits->first_word = text;
            else if (kind == CELL_WORD && !traits->words_differ)
                traits->words_differ = strcmp(traits->first_word, text) != 0;
        }
    }
}

/* Words among numbers are errors if they are the minority, or all the same word, such as `unknown`. */
static bool holds_text(const struct column_analysis *analysis, uint32_t index) {
    const struct cell_counts *counts = &analysis->file->encoder.bindings[index].counts;
    const struct column_traits *traits = &analysis->traits[index];
    const uint64_t numbers = count_numeric(counts);
    if (traits->categorical || numbers == 0)
        return true;
    if (numbers >= counts->by_kind[CELL_WORD] || !traits->words_differ)
        return false;
    log_warning(analysis->layout->host,
                "%s: %s is read as text, although it has %s among words such as `%s` (`categorical` or "
                "`missing` settles it)",
                analysis->path, column_label(analysis->layout, index).text, counted(numbers, "number").text,
                excerpt_of(traits->first_word).text);
    return true;
}

static void assign_role(struct column_analysis *analysis, uint32_t index) {
    struct layout *layout = analysis->layout;
    struct column *column = &layout->columns[index];
    const struct cell_counts *counts = &analysis->file->encoder.bindings[index].counts;
    if (index == layout->target) {
        column->role = ROLE_TARGET;
        const bool words = counts->by_kind[CELL_WORD] + counts->by_kind[CELL_PLACEHOLDER] > 0;
        layout->labels.is_text =
            layout->labels.task != SSPFW_REGRESSION && words && holds_text(analysis, index);
        if (analysis->traits[index].categorical && !layout->labels.task)
            layout->labels.task = SSPFW_CLASSIFICATION;
    } else if (analysis->traits[index].ignored) {
        column->role = ROLE_IGNORED;
    } else if (index == 0 && layout->has_header && !*column->name && !analysis->traits[index].categorical) {
        log_note(layout->host, "%s: the first column has no name, so it is taken for row labels and ignored",
                 analysis->path);
    } else {
        column->role = holds_text(analysis, index) ? ROLE_TEXT : ROLE_NUMBER;
    }
}

static bool index_names(struct column_analysis *analysis) {
    const struct layout *layout = analysis->layout;
    bool warned = false;
    for (uint32_t index = 0; index < layout->width; index++) {
        const uint32_t distinct = analysis->names.folded.size;
        analysis->traits[index].name = names_add(&analysis->names, layout->columns[index].name);
        if (analysis->traits[index].name == NO_WORD)
            return false;
        if (analysis->names.folded.size == distinct && *layout->columns[index].name && !warned) {
            log_warning(layout->host,
                        "%s: more than one column is named like `%s`; in other files they must keep "
                        "their order and spelling",
                        analysis->path, excerpt_of(layout->columns[index].name).text);
            warned = true;
        }
    }
    return true;
}

static void resolve_marks(struct training_file *file) {
    struct layout *layout = file->layout;
    const char *given = sspfw_text(layout->host, "decimal");
    layout->mark = (char)(given ? *given : encoder_resolve_marks(&file->encoder, 0));
    for (uint32_t index = 0; given && index < layout->width; index++)
        file->encoder.bindings[index].mark = *given;
    if (!given && layout->mark == ',')
        log_note(layout->host, "%s: the decimal mark is a comma", file->table.path);
}

static bool drop_missing_targets(struct training_file *file) {
    const struct layout *layout = file->layout;
    uint64_t retained = 0;
    for (uint64_t row = 0; row < file->row_count; row++) {
        training_select(file, row);
        const enum cell_kind kind = cell_read(file->cells[layout->target], &layout->missing).kind;
        if (kind != CELL_MISSING && (kind != CELL_PLACEHOLDER || layout->labels.is_text))
            file->rows[retained++] = file->rows[row];
    }
    file->missing_targets = file->row_count - retained;
    file->row_count = retained;
    return retained > 0 || refuse(layout->host, "%s: the target, %s, has no values; `target` names another",
                                  file->table.path, column_label(layout, layout->target).text);
}

bool training_assign_roles(struct training_file *file) {
    struct layout *layout = file->layout;
    struct column_analysis analysis = {
        .file = file,
        .layout = layout,
        .path = file->table.path,
        .names = {.host = layout->host},
        .traits = layout->host->allocate(layout->host, layout->width, sizeof(struct column_traits))};
    const bool options_valid = analysis.traits && index_names(&analysis) &&
                               apply_list(&analysis, "ignore", true) &&
                               apply_list(&analysis, "categorical", false) && find_target(&analysis);
    names_free(&analysis.names);
    if (!options_valid)
        return false;
    count_cell_kinds(&analysis);
    for (uint32_t index = 0; index < layout->width; index++)
        assign_role(&analysis, index);
    resolve_marks(file);
    return drop_missing_targets(file);
}
