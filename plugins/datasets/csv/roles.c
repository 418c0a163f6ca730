/* Which column is the target, which are ignored, and which hold numbers or text. */
#include "plugins/datasets/csv/training.h"

#include "plugins/datasets/common/number.h"
#include "plugins/datasets/csv/binding.h"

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

static bool refuse_unknown(const struct column_analysis *analysis, const sspfw_value *option,
                           const char *wanted) {
    const struct layout *layout = analysis->layout;
    const sspfw_host *host = layout->host;
    struct name_list names = {0};
    for (uint32_t index = 0; index < layout->width; index++)
        name_list_add(&names, layout->columns[index].name, NAMES_SHOWN);
    if (layout->has_header)
        host->fail_at(host, option, "%s has no column `%s`; it has %s", analysis->path,
                      excerpt_of(wanted).text, names.text);
    else
        host->fail_at(host, option,
                      "%s has no column `%s`; it has no header, so give a position from 1 to %u",
                      analysis->path, excerpt_of(wanted).text, layout->width);
    return false;
}

/* Selects and counts the columns with exactly this name, else nearly this name, else at this position. */
static uint32_t select_columns(struct column_analysis *analysis, const sspfw_value *option,
                               const char *wanted) {
    const uint32_t name = names_find(&analysis->names, wanted);
    double position = 0;
    if (!number_parse(wanted, &position))
        position = 0;
    uint32_t count = 0;
    for (uint32_t rule = 0; rule < 3 && count == 0; rule++)
        for (uint32_t index = 0; index < analysis->layout->width; index++) {
            struct column_traits *traits = &analysis->traits[index];
            traits->selected = rule == 0   ? strcmp(analysis->layout->columns[index].name, wanted) == 0
                               : rule == 1 ? traits->name == name
                                           : position == index + 1;
            count += traits->selected;
        }
    return count || refuse_unknown(analysis, option, wanted) ? count : 0;
}

static bool apply_list(struct column_analysis *analysis, const char *option, bool ignoring) {
    const sspfw_value *list = sspfw_get(analysis->layout->host, option);
    for (uint64_t item = 0; item < list->count; item++) {
        if (!select_columns(analysis, list->items[item], list->items[item]->text))
            return false;
        for (struct column_traits *traits = analysis->traits;
             traits < analysis->traits + analysis->layout->width; traits++)
            *(ignoring ? &traits->ignored : &traits->categorical) |= traits->selected;
    }
    return true;
}

static bool apply_dates(struct column_analysis *analysis) {
    struct layout *layout = analysis->layout;
    const sspfw_value *dates = sspfw_get(layout->host, "dates");
    bool valid = dates->type == SSPFW_VALUE_NULL || dates->type == SSPFW_VALUE_SECTION;
    for (uint64_t item = 0; valid && item < dates->count; item++)
        valid = dates->items[item]->type == SSPFW_VALUE_TEXT;
    if (!valid)
        return refuse_option(layout->host, "dates",
                             "`dates` maps columns to formats, as in {day: \"%%Y-%%m-%%d\"}");
    for (uint64_t item = 0; item < dates->count; item++) {
        const sspfw_value *format = dates->items[item];
        if (!select_columns(analysis, format, format->name))
            return false;
        for (uint32_t index = 0; index < layout->width; index++) {
            if (!analysis->traits[index].selected)
                continue;
            if (analysis->traits[index].categorical)
                return refuse_option(layout->host, "dates",
                                     "%s is in both `dates` and `categorical`; remove it from one",
                                     column_label(layout, index).text);
            layout->columns[index].date_format = format->text;
        }
    }
    return true;
}

static bool find_target(struct column_analysis *analysis) {
    struct layout *layout = analysis->layout;
    const sspfw_value *wanted = sspfw_get(layout->host, "target");
    const uint32_t count = wanted->text ? select_columns(analysis, wanted, wanted->text) : 1;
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
                traits->ignored ? CELL_MISSING : encoder_sample(&file->encoder, index, text);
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
    struct findings *findings = &analysis->file->findings;
    if (analysis->layout->columns[index].date_format)
        return false;
    if (!traits->categorical && traits->first_word && analysis->layout->delimiter == '\t' &&
        cell_has_spaced_numbers(traits->first_word, 1))
        findings_add(findings, FOUND_SPACED_NUMBERS, analysis->layout, index,
                     "has several numbers in one cell, such as `%s`; if spaces separate columns as tabs do, "
                     "set `delimiter: space`",
                     excerpt_of(traits->first_word).text);
    if (traits->categorical || numbers == 0)
        return true;
    if (numbers >= counts->by_kind[CELL_WORD] || !traits->words_differ)
        return false;
    findings_add(findings, FOUND_NUMBERS_IN_TEXT, analysis->layout, index,
                 "is read as text, although it has %s among words such as `%s` (`categorical` or `missing` "
                 "settles it)",
                 counted(numbers, "number").text, excerpt_of(traits->first_word).text);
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
        if (column->date_format && !layout->labels.task)
            layout->labels.task = SSPFW_REGRESSION;
    } else if (analysis->traits[index].ignored) {
        column->role = ROLE_IGNORED;
    } else if (index == 0 && layout->has_header && !*column->name && !column->date_format &&
               !analysis->traits[index].categorical) {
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

/* A restored layout keeps its decimal mark, unless the option gives another. */
static void resolve_marks(struct training_file *file) {
    struct layout *layout = file->layout;
    const char *given = sspfw_text(layout->host, "decimal");
    file->encoder.is_training = true;
    const char mark = (char)(given ? *given
                                   : encoder_resolve_marks(&file->encoder,
                                                           layout_mark_for(layout, file->encoder.delimiter)));
    if (given || !layout->schema)
        layout->mark = mark;
    for (uint32_t index = 0; given && index < layout->width; index++)
        file->encoder.bindings[index].mark = mark;
    if (!given && mark == ',')
        log_note(layout->host, "%s: the decimal mark is a comma", file->table.path);
}

static bool drop_missing_targets(struct training_file *file) {
    const struct layout *layout = file->layout;
    uint64_t retained = 0;
    for (uint64_t row = 0; row < file->row_count; row++) {
        training_select(file, row);
        const enum cell_kind kind =
            cell_read(encoder_cell(&file->encoder, layout->target), &layout->missing).kind;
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
    const bool options_valid =
        analysis.traits && index_names(&analysis) && apply_list(&analysis, "ignore", true) &&
        apply_list(&analysis, "categorical", false) && apply_dates(&analysis) && find_target(&analysis);
    names_free(&analysis.names);
    if (!options_valid)
        return false;
    count_cell_kinds(&analysis);
    for (uint32_t index = 0; index < layout->width; index++)
        assign_role(&analysis, index);
    resolve_marks(file);
    return drop_missing_targets(file);
}

/* The option `target` may be left out, or name the restored target, or give its position in either file. */
static bool check_target(const struct training_file *file) {
    const struct layout *layout = file->layout;
    const char *wanted = sspfw_text(layout->host, "target");
    double position = 0;
    if (!wanted ||
        (number_parse(wanted, &position) &&
         (position == layout->target + 1 || position == file->encoder.bindings[layout->target].position + 1)))
        return true;
    struct name_set names = {.host = layout->host};
    const bool same = names_add(&names, layout->columns[layout->target].name) != NO_WORD &&
                      names_find(&names, wanted) != NO_WORD;
    names_free(&names);
    return same || refuse_option(
                       layout->host, "target",
                       "the first weights were trained to predict %s; remove `target`, or train without them",
                       column_label(layout, layout->target).text);
}

bool training_match_layout(struct training_file *file) {
    if (!bind_table(&file->encoder, file->layout, &file->table, true) || !check_target(file) ||
        !labels_check_task(&file->layout->labels))
        return false;
    for (uint64_t row = 0; row < file->row_count; row++) {
        training_select(file, row);
        sample_row(&file->encoder, file->cells, file->table.width, true);
    }
    resolve_marks(file);
    return drop_missing_targets(file);
}
