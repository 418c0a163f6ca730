/* Which columns are the target and the weight, which are ignored, and which hold numbers or text. */
#include "plugins/datasets/table/table.h"

#include "plugins/datasets/common/number.h"
#include "plugins/datasets/table/binding.h"
#include "plugins/datasets/table/dates.h"
#include "plugins/datasets/table/survey.h"

#include <string.h>

enum {
    NAMES_SHOWN = 12
};

/* What the options say of a column. */
struct column_traits {
    uint32_t name; /* its number in the set of names */
    bool ignored, categorical, selected;
};

struct column_analysis {
    struct table *table;
    struct layout *layout;
    const char *path;
    struct name_set names;
    struct column_traits *traits;
    struct column_survey *surveys;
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
    for (enum match_rule rule = EXACT_NAME; rule < MATCH_RULES && count == 0; rule++)
        for (uint32_t index = 0; index < analysis->layout->width; index++) {
            struct column_traits *traits = &analysis->traits[index];
            traits->selected = rule == EXACT_NAME ? strcmp(analysis->layout->columns[index].name, wanted) == 0
                               : rule == FOLDED_NAME ? traits->name == name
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

static void warn_of_ignored_code(const sspfw_host *host, const sspfw_value *format) {
    const char code = date_ignored_code(format->text);
    if (code)
        log_warning(host, "`dates`: `%%%c` has no effect on the dates of `%s`; %s", code,
                    excerpt_of(format->name).text,
                    code == 'Z' ? "if their time zones differ, write each as an offset, and use `%z`"
                                : "write the day of each, or list the column in `categorical` instead");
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
        warn_of_ignored_code(layout->host, format);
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
    const char *const *stored_formats = analysis->table->heading.date_formats;
    for (uint32_t index = 0; stored_formats && index < layout->width; index++)
        if (stored_formats[index] && !analysis->traits[index].categorical)
            layout->columns[index].date_format = stored_formats[index];
    return true;
}

/* Sets *index to the one column that an option names, if the option is given. */
static bool find_single(struct column_analysis *analysis, const char *option, uint32_t *index) {
    const struct layout *layout = analysis->layout;
    const sspfw_value *wanted = sspfw_get(layout->host, option);
    const uint32_t count = wanted->text ? select_columns(analysis, wanted, wanted->text) : 1;
    if (count != 1)
        return count && refuse_option(layout->host, option,
                                      "%s has %u columns named `%s`; give the %s's position, from 1",
                                      analysis->path, count, excerpt_of(wanted->text).text, option);
    for (uint32_t other = 0; wanted->text && other < layout->width; other++)
        *index = analysis->traits[other].selected ? other : *index;
    return true;
}

static bool find_target_and_weight(struct column_analysis *analysis) {
    struct layout *layout = analysis->layout;
    layout->target = layout->width - 1;
    layout->data.weighted = sspfw_text(layout->host, "weight") != NULL;
    if (!find_single(analysis, "target", &layout->target) ||
        !find_single(analysis, "weight", &layout->weight))
        return false;
    if (layout->data.weighted && layout->weight == layout->target)
        return refuse_option(layout->host, "weight",
                             "%s is the target, and cannot be the weight; `target` names another",
                             column_label(layout, layout->target).text);
    return !analysis->traits[layout->target].ignored ||
           refuse_option(layout->host, "ignore",
                         "%s is the target, and cannot be ignored; `target` names another",
                         column_label(layout, layout->target).text);
}

static bool is_weight(const struct layout *layout, uint32_t index) {
    return layout->data.weighted && index == layout->weight;
}

static bool survey_cells(struct column_analysis *analysis) {
    for (uint32_t index = 0; index < analysis->layout->width; index++) {
        const struct column_traits *traits = &analysis->traits[index];
        if (index != analysis->layout->target && !is_weight(analysis->layout, index))
            analysis->surveys[index].depth = traits->ignored       ? SURVEY_NOTHING
                                             : traits->categorical ? SURVEY_UNTIL_NUMBER
                                                                   : SURVEY_ALL;
    }
    return survey_columns(analysis->table, analysis->surveys);
}

/* Words among numbers are errors if they are the minority, or all the same word, such as `unknown`. */
static bool holds_text(const struct column_analysis *analysis, uint32_t index) {
    const struct cell_counts *counts = &analysis->table->encoder.bindings[index].counts;
    const struct column_traits *traits = &analysis->traits[index];
    const struct column_survey *survey = &analysis->surveys[index];
    const uint64_t numbers = count_numeric(counts);
    struct findings *findings = &analysis->table->findings;
    if (analysis->layout->columns[index].date_format)
        return false;
    if (!traits->categorical && survey->first_word && analysis->layout->delimiter == '\t' &&
        cell_has_spaced_numbers(survey->first_word, 1))
        findings_add(findings, FOUND_SPACED_NUMBERS, analysis->layout, index,
                     "has several numbers in one cell, such as `%s`; if spaces separate columns as tabs do, "
                     "set `delimiter: space`",
                     excerpt_of(survey->first_word).text);
    if (traits->categorical || numbers == 0)
        return true;
    if (numbers >= counts->by_kind[CELL_WORD] || !survey->words_differ)
        return false;
    findings_add(findings, FOUND_NUMBERS_IN_TEXT, analysis->layout, index,
                 "is read as text, although it has %s among words such as `%s` (`categorical` or `missing` "
                 "settles it)",
                 counted(numbers, "number").text, excerpt_of(survey->first_word).text);
    return true;
}

static void assign_role(struct column_analysis *analysis, uint32_t index) {
    struct layout *layout = analysis->layout;
    struct column *column = &layout->columns[index];
    const struct cell_counts *counts = &analysis->table->encoder.bindings[index].counts;
    if (index == layout->target) {
        column->role = ROLE_TARGET;
        const bool words = counts->by_kind[CELL_WORD] + counts->by_kind[CELL_PLACEHOLDER] > 0;
        layout->labels.is_text =
            layout->labels.task != SSPFW_REGRESSION && words && holds_text(analysis, index);
        if (analysis->traits[index].categorical && !layout->labels.task)
            layout->labels.task = SSPFW_CLASSIFICATION;
        if (column->date_format && !layout->labels.task)
            layout->labels.task = SSPFW_REGRESSION;
    } else if (is_weight(layout, index)) {
        column->role = ROLE_WEIGHT;
    } else if (analysis->traits[index].ignored) {
        column->role = ROLE_IGNORED;
    } else if (index == 0 && layout->has_header && !*column->name && !column->date_format &&
               !analysis->traits[index].categorical) {
        log_note(layout->host, "%s: the first column has no name, so it is taken for row labels and ignored",
                 analysis->path);
    } else {
        column->role = holds_text(analysis, index) ? ROLE_TEXT : ROLE_NUMBER;
    }
    if (column->role == ROLE_NUMBER && survey_suggests_ids(&analysis->surveys[index], column->name))
        findings_add(
            &analysis->table->findings, FOUND_WHOLE_NUMBER_IDS, layout, index,
            "has many different whole numbers, which are read as amounts; if they are IDs, list it in "
            "`categorical`%s, or in `ignore` if they do not recur",
            layout->data.sparse ? "" : " with `encode: sparse`");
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
static void resolve_marks(struct table *table) {
    struct layout *layout = table->layout;
    const char given = table->heading.stated_mark;
    table->encoder.is_training = true;
    const char mark = (char)(given ? given
                                   : encoder_resolve_marks(
                                         &table->encoder, layout_mark_for(layout, table->encoder.delimiter)));
    if (given || !layout->schema)
        layout->mark = mark;
    for (uint32_t index = 0; given && index < layout->width; index++)
        table->encoder.bindings[index].mark = mark;
    if (!given && mark == ',')
        log_note(layout->host, "%s: the decimal mark is a comma", table->name);
}

static bool drop_missing_targets(struct table *table) {
    const struct layout *layout = table->layout;
    const struct cell_counts *counts = &table->encoder.bindings[layout->target].counts;
    const bool may_lack = count_numeric(counts) + counts->by_kind[CELL_WORD] < table->store.rows;
    return table_find_targets(table, SSPFW_TRAIN, may_lack) &&
           (table->missing_targets < table->store.rows ||
            refuse(layout->host, "%s: the target, %s, has no values; `target` names another", table->name,
                   column_label(layout, layout->target).text));
}

bool table_assign_roles(struct table *table) {
    struct layout *layout = table->layout;
    struct column_analysis analysis = {
        .table = table,
        .layout = layout,
        .path = table->name,
        .names = {.host = layout->host},
        .traits = layout->host->allocate(layout->host, layout->width, sizeof(struct column_traits)),
        .surveys = layout->host->allocate(layout->host, layout->width, sizeof(struct column_survey))};
    const bool options_valid = analysis.traits && analysis.surveys && index_names(&analysis) &&
                               apply_list(&analysis, "ignore", true) &&
                               apply_list(&analysis, "categorical", false) && apply_dates(&analysis) &&
                               find_target_and_weight(&analysis);
    names_free(&analysis.names);
    if (!options_valid || !survey_cells(&analysis))
        return false;
    for (uint32_t index = 0; index < layout->width; index++)
        assign_role(&analysis, index);
    resolve_marks(table);
    return drop_missing_targets(table);
}

/* The option `target` may be left out, or name the restored target, or give its position in either file. */
static bool check_target(const struct table *table) {
    const struct layout *layout = table->layout;
    const char *wanted = sspfw_text(layout->host, "target");
    double position = 0;
    if (!wanted || (number_parse(wanted, &position) &&
                    (position == layout->target + 1 ||
                     position == table->encoder.bindings[layout->target].position + 1)))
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

static bool refuse_weight(const struct table *table) {
    const sspfw_host *host = table->layout->host;
    return refuse_option(host, "weight", "%s does not have one column `%s`", table->name,
                         excerpt_of(sspfw_text(host, "weight")).text);
}

/* The option `weight` applies whatever the first weights were trained with. Its column may be a new one. */
static bool replace_weight(struct table *table) {
    struct layout *layout = table->layout;
    const sspfw_host *host = layout->host;
    const char *wanted = sspfw_text(host, "weight");
    if (layout->data.weighted)
        layout->columns[layout->weight].role = ROLE_IGNORED;
    layout->data.weighted = wanted != NULL;
    if (!wanted)
        return true;
    const struct heading *heading = &table->heading;
    uint32_t matches = 0;
    if (!names_select(host, heading->names, heading->width, wanted, &layout->weight, &matches))
        return false;
    if (matches != 1)
        return refuse_weight(table);
    if (layout->has_header && heading->has_header) {
        struct name_set names = {.host = host};
        const char *name = heading->names[layout->weight];
        const bool added = names_add(&names, name) != NO_WORD;
        for (layout->weight = 0; layout->weight < layout->width; layout->weight++)
            if (names_find(&names, layout->columns[layout->weight].name) != NO_WORD)
                break;
        names_free(&names);
        if (!added)
            return false;
        if (layout->weight == layout->width)
            layout->columns[layout->width++].name = name;
    }
    if (layout->weight >= layout->width)
        return refuse_weight(table);
    struct column *column = &layout->columns[layout->weight];
    if (column->role != ROLE_IGNORED)
        return refuse_option(host, "weight", "%s is %s of the first weights, and cannot be the weight too",
                             column_label(layout, layout->weight).text,
                             column->role == ROLE_TARGET ? "the target" : "an input");
    column->role = ROLE_WEIGHT;
    return true;
}

bool table_match_layout(struct table *table) {
    struct layout *layout = table->layout;
    if (!replace_weight(table) || !layout_place_inputs(layout) ||
        !bind_heading(&table->encoder, layout, &table->heading, true) || !check_target(table) ||
        !labels_check_task(&layout->labels))
        return false;
    if (layout->data.weighted && table->encoder.bindings[layout->weight].position == NO_POSITION)
        return refuse_weight(table);
    struct column_survey *surveys = layout->host->allocate(layout->host, layout->width, sizeof *surveys);
    for (uint32_t index = 0; surveys && index < layout->width; index++)
        surveys[index].depth = is_read_as_number(layout, index) ? SURVEY_ALL : SURVEY_NOTHING;
    if (!surveys || !survey_columns(table, surveys))
        return false;
    resolve_marks(table);
    return drop_missing_targets(table);
}
