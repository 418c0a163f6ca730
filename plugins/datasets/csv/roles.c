/* Which column is the target, which are ignored, and which hold numbers or text. */
#include "plugins/datasets/csv/training.h"

#include "plugins/datasets/common/number.h"

#include <stdio.h>
#include <string.h>

enum {
    NAMES_SHOWN = 12
};

/* What is known of a column besides its counts. */
struct column_facts {
    uint32_t name; /* its number in the set of names */
    bool ignored, categorical, chosen;
    const char *first_word;
    bool words_differ;
};

struct assignment {
    struct training_file *file;
    struct layout *form;
    struct name_set names;
    struct column_facts *facts;
};

static bool refuse_unknown(const struct assignment *job, const sspfw_value *wanted) {
    const struct layout *form = job->form;
    const sspfw_host *host = form->host;
    char list[NAMES_SHOWN * (sizeof(struct excerpt) + 4)] = "";
    for (uint32_t index = 0, length = 0; index < form->width && index < NAMES_SHOWN; index++)
        length += (uint32_t)snprintf(list + length, sizeof list - length, "%s`%s`", index ? ", " : "",
                                     excerpt_of(form->columns[index].name).text);
    if (form->has_header)
        host->fail_at(host, wanted, "%s has no column `%s`; it has %s%s", job->file->table.path,
                      excerpt_of(wanted->text).text, list, form->width > NAMES_SHOWN ? " ..." : "");
    else
        host->fail_at(host, wanted,
                      "%s has no column `%s`; it has no header, so give a position from 1 to %u",
                      job->file->table.path, excerpt_of(wanted->text).text, form->width);
    return false;
}

/* Sets `chosen` on the columns with exactly this name, else nearly this name, else at this position. */
static uint32_t choose(struct assignment *job, const sspfw_value *wanted) {
    const uint32_t name = names_find(&job->names, wanted->text);
    double position = 0;
    if (!number_parse(wanted->text, &position))
        position = 0;
    uint32_t count = 0;
    for (uint32_t way = 0; way < 3 && count == 0; way++)
        for (uint32_t index = 0; index < job->form->width; index++) {
            struct column_facts *facts = &job->facts[index];
            facts->chosen = way == 0   ? strcmp(job->form->columns[index].name, wanted->text) == 0
                            : way == 1 ? facts->name == name
                                       : position == index + 1;
            count += facts->chosen;
        }
    return count || refuse_unknown(job, wanted) ? count : 0;
}

static bool apply_list(struct assignment *job, const char *option, bool ignoring) {
    const sspfw_value *list = sspfw_get(job->form->host, option);
    for (uint64_t item = 0; item < list->count; item++) {
        if (!choose(job, list->items[item]))
            return false;
        for (struct column_facts *facts = job->facts; facts < job->facts + job->form->width; facts++)
            *(ignoring ? &facts->ignored : &facts->categorical) |= facts->chosen;
    }
    return true;
}

static bool find_target(struct assignment *job) {
    struct layout *form = job->form;
    const sspfw_value *wanted = sspfw_get(form->host, "target");
    const uint32_t count = wanted->text ? choose(job, wanted) : 1;
    if (count != 1)
        return count && refuse_option(form->host, "target",
                                      "%s has %u columns named `%s`; give the target's position, from 1",
                                      job->file->table.path, count, excerpt_of(wanted->text).text);
    form->target = form->width - 1;
    while (wanted->text && !job->facts[form->target].chosen)
        form->target--;
    return !job->facts[form->target].ignored ||
           refuse_option(form->host, "ignore",
                         "%s is the target, and cannot be ignored; `target` names another",
                         label_of(form, form->target).text);
}

static void survey_cells(struct assignment *job) {
    struct training_file *file = job->file;
    for (uint64_t row = 0; row < file->count; row++) {
        training_select(file, row);
        for (uint32_t index = 0; index < job->form->width; index++) {
            struct column_facts *facts = &job->facts[index];
            const char *text = file->cells[index];
            const enum cell_kind kind =
                facts->ignored ? CELL_MISSING : cell_read(text, &job->form->missing).kind;
            file->coder.bindings[index].counts.of[kind]++;
            if (kind == CELL_WORD && !facts->first_word)
                facts->first_word = text;
            else if (kind == CELL_WORD && !facts->words_differ)
                facts->words_differ = strcmp(facts->first_word, text) != 0;
        }
    }
}

/* Words among numbers are errors if they are the minority, or all the same word, such as `unknown`. */
static bool holds_text(const struct assignment *job, uint32_t index) {
    const struct cell_counts *counts = &job->file->coder.bindings[index].counts;
    const struct column_facts *facts = &job->facts[index];
    const uint64_t numbers = count_numeric(counts);
    if (facts->categorical || numbers == 0)
        return true;
    if (numbers >= counts->of[CELL_WORD] || !facts->words_differ)
        return false;
    job->form->host->log(job->form->host, SSPFW_WARNING,
                         "%s: %s is read as text, although it has %" PRIu64
                         " number%s among words such as `%s` (`categorical` or `missing` settles it)",
                         job->file->table.path, label_of(job->form, index).text, numbers, plural(numbers),
                         excerpt_of(facts->first_word).text);
    return true;
}

static void assign(struct assignment *job, uint32_t index) {
    struct layout *form = job->form;
    struct column *each = &form->columns[index];
    const struct cell_counts *counts = &job->file->coder.bindings[index].counts;
    if (index == form->target) {
        each->role = ROLE_TARGET;
        const bool words = counts->of[CELL_WORD] + counts->of[CELL_GAP] > 0;
        form->targets.textual = form->targets.task != SSPFW_REGRESSION && words && holds_text(job, index);
        if (job->facts[index].categorical && !form->targets.task)
            form->targets.task = SSPFW_CLASSIFICATION;
    } else if (job->facts[index].ignored) {
        each->role = ROLE_IGNORED;
    } else if (index == 0 && form->has_header && !*each->name && !job->facts[index].categorical) {
        form->host->log(form->host, SSPFW_NOTE,
                        "%s: the first column has no name, so it is taken for row labels and ignored",
                        job->file->table.path);
    } else {
        each->role = holds_text(job, index) ? ROLE_TEXT : ROLE_NUMBER;
    }
}

static bool number_names(struct assignment *job) {
    const struct layout *form = job->form;
    bool warned = false;
    for (uint32_t index = 0; index < form->width; index++) {
        const uint32_t known = job->names.folded.size;
        job->facts[index].name = names_add(&job->names, form->columns[index].name);
        if (job->facts[index].name == NO_WORD)
            return false;
        if (job->names.folded.size == known && *form->columns[index].name && !warned) {
            form->host->log(form->host, SSPFW_WARNING,
                            "%s: more than one column is named like `%s`; in other files they must keep "
                            "their order and spelling",
                            job->file->table.path, excerpt_of(form->columns[index].name).text);
            warned = true;
        }
    }
    return true;
}

static void settle_marks(struct training_file *file) {
    struct layout *form = file->form;
    const char *given = sspfw_text(form->host, "decimal");
    form->mark = (char)(given ? *given : encoder_settle_marks(&file->coder, 0));
    for (uint32_t index = 0; given && index < form->width; index++)
        file->coder.bindings[index].mark = *given;
    if (!given && form->mark == ',')
        form->host->log(form->host, SSPFW_NOTE, "%s: the decimal mark is a comma", file->table.path);
}

bool training_assign_roles(struct training_file *file) {
    struct layout *form = file->form;
    struct assignment job = {.file = file,
                             .form = form,
                             .names = {.host = form->host},
                             .facts =
                                 form->host->allocate(form->host, form->width, sizeof(struct column_facts))};
    const bool understood = job.facts && number_names(&job) && apply_list(&job, "ignore", true) &&
                            apply_list(&job, "categorical", false) && find_target(&job);
    names_free(&job.names);
    if (!understood)
        return false;
    survey_cells(&job);
    for (uint32_t index = 0; index < form->width; index++)
        assign(&job, index);
    settle_marks(file);
    return true;
}
