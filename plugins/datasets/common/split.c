/* Holding out test rows, and reporting on the splits. */
#include "plugins/datasets/common/split.h"

#include "plugins/datasets/common/spill.h"

#include <sspfw/random.h>
#include <stdio.h>
#include <string.h>

enum {
    HOLDOUT_STREAM = 0x686f6c64, /* a key that no other user of the seed has */
    CLASSES_SHOWN = 8
};

/* Refuses `test` together with `test_fraction`, and sets setup->test_path. */
static bool check_options(const sspfw_host *host, sspfw_dataset_setup *setup) {
    setup->test_path = sspfw_text(host, "test");
    return !files_name(host, "test") || sspfw_number(host, "test_fraction") == 0 ||
           refuse_option(host, "test_fraction", "give either `test` or `test_fraction`, not both");
}

/* A pattern for the training files easily matches a test file too. Naming one file for both is plainly meant.
 */
static void warn_of_shared_file(const sspfw_host *host, const struct file_list files[2]) {
    for (uint64_t train = 0; files[SSPFW_TRAIN].count > 1 && train < files[SSPFW_TRAIN].count; train++)
        for (uint64_t test = 0; test < files[SSPFW_TEST].count; test++)
            if (strcmp(files[SSPFW_TRAIN].paths[train], files[SSPFW_TEST].paths[test]) == 0) {
                host->log(
                    host, SSPFW_WARNING,
                    "%s is in both `train` and `test`, so the test scores will look better than they are",
                    files[SSPFW_TEST].paths[test]);
                return;
            }
}

bool split_find_files(const sspfw_host *host, sspfw_dataset_setup *setup, struct file_list files[2]) {
    if (!check_options(host, setup) || !files_find(&files[SSPFW_TRAIN], host, "train") ||
        !files_find(&files[SSPFW_TEST], host, "test"))
        return false;
    warn_of_shared_file(host, files);
    setup->test_path = files[SSPFW_TEST].count == 1 ? files[SSPFW_TEST].paths[0] : NULL;
    return true;
}

bool split_count_held_out(const sspfw_host *host, uint64_t rows, uint64_t *held_out) {
    const double fraction = sspfw_number(host, "test_fraction");
    *held_out = fraction > 0 ? (uint64_t)fmax(1, round(fraction * (double)rows)) : 0;
    return *held_out < rows ||
           refuse_option(host, "test_fraction",
                         "holding out %g of %s leaves none for training; lower `test_fraction`", fraction,
                         counted(rows, "row").text);
}

/* The rows of one class that are still to come, and how many of those are to be held out. */
struct stratum {
    uint64_t left, wanted;
};

/* Gives each class its share, rounded so that the shares add up to that of all rows. A class with two rows or
 * more gets one in each split in any case. Returns the sum. */
static uint64_t apportion(struct stratum *strata, const struct vocabulary *classes, double fraction) {
    uint64_t rows = 0, held_out = 0;
    for (uint32_t number = 0; number < classes->size; number++) {
        const uint64_t count = vocabulary_entry(classes, number)->count;
        rows += count;
        const double share = fraction * (double)count,
                     due = round(fraction * (double)rows) - (double)held_out;
        const double wanted = fmax(1, fmax(floor(share), fmin(due, ceil(share))));
        strata[number] = (struct stratum){count, (uint64_t)fmin(wanted, (double)(count - 1))};
        held_out += strata[number].wanted;
    }
    return held_out;
}

/* Replaces each row's key by the number of its class, and returns the classes' strata. */
static struct stratum *stratify(const sspfw_host *host, uint64_t rows, uint64_t *keys, uint64_t *held_out) {
    struct vocabulary classes = {0};
    bool ok = true;
    for (uint64_t row = 0; ok && row < rows; row++) {
        keys[row] = vocabulary_add(&classes, host, &keys[row], sizeof *keys);
        ok = keys[row] != NO_WORD;
        spill_touch(host, sizeof *keys);
    }
    struct stratum *strata = ok ? host->allocate(host, classes.size, sizeof *strata) : NULL;
    if (strata)
        *held_out = apportion(strata, &classes, sspfw_number(host, "test_fraction"));
    vocabulary_free(&classes);
    return strata;
}

uint8_t *split_draw(const sspfw_host *host, uint64_t rows, class_key_reader *read_keys, void *context,
                    uint64_t *held_out) {
    uint8_t *splits = split_count_held_out(host, rows, held_out) ? host->allocate(host, rows, 1) : NULL;
    struct stratum every_row = {rows, *held_out}, *strata = &every_row;
    uint64_t *keys = NULL;
    if (splits && *held_out && sspfw_integer(host, "stratify")) {
        keys = host->allocate(host, rows, sizeof *keys);
        strata = keys && read_keys(context, keys) ? stratify(host, rows, keys, held_out) : NULL;
    }
    if (!splits || !strata)
        return NULL;
    uint64_t stream = sspfw_random_key(host->seed, HOLDOUT_STREAM);
    for (uint64_t row = 0, wanted = *held_out; wanted > 0; row++) {
        struct stratum *stratum = &strata[keys ? keys[row] : 0];
        if (sspfw_random_below(&stream, stratum->left--) < stratum->wanted) {
            splits[row] = SSPFW_TEST;
            stratum->wanted--;
            wanted--;
        }
        spill_touch(host, sizeof *splits + sizeof *keys);
    }
    return splits;
}

bool split_counts_start(struct split_counts *counts, const struct labels *labels) {
    const sspfw_host *host = labels->host;
    *counts = (struct split_counts){.labels = labels};
    for (uint32_t split = 0; split < 2; split++)
        counts->has_class[split] = host->allocate(host, labels->classes + 1, sizeof(bool));
    if (labels->task == SSPFW_REGRESSION && sspfw_integer(host, "stratify"))
        return refuse_option(
            host, "stratify",
            "`stratify` needs classes, and the task is regression; remove it, or set `task: classification`");
    return counts->has_class[SSPFW_TRAIN] && counts->has_class[SSPFW_TEST];
}

bool split_count_row(struct split_counts *counts, uint32_t split, float y) {
    if (isnan(y)) {
        if (counts->dropped[split]++ == 0)
            counts->first_dropped[split] = counts->labels->last_unknown;
        return false;
    }
    if (counts->labels->task == SSPFW_CLASSIFICATION)
        counts->has_class[split][(uint32_t)y] = true;
    counts->rows[split]++;
    return true;
}

static void report_task(const struct labels *labels, const sspfw_dataset_setup *setup,
                        const struct name_list *classes) {
    const sspfw_host *host = labels->host;
    const char *path = files_name(host, "train");
    char task[64] = "regression";
    if (labels->task == SSPFW_CLASSIFICATION)
        snprintf(task, sizeof task, "classification into %" PRIu64 " classes%s", setup->data->outputs,
                 classes->count ? ": " : "");
    const bool numbered = labels->task == SSPFW_CLASSIFICATION && !classes->count;
    log_note(host, "%s: %s, %s, %s; %s%s%s", path, counted(setup->train_rows, "training row").text,
             counted(setup->test_rows, "test row").text, counted(setup->data->features, "feature").text, task,
             classes->text,
             labels->is_text || numbered || sspfw_text(host, "task") || setup->initial
                 ? ""
                 : " (a guess; `task` settles it)");
    if (classes->count > FEW_CLASSES && 2 * classes->count > setup->train_rows && !setup->initial)
        log_warning(host, "%s: most classes have a single row; is this the right target and `task`?", path);
}

/* Training rows are dropped only if the classes came with the first weights. */
static bool report_dropped_training_rows(const struct split_counts *counts, const struct name_list *classes) {
    const sspfw_host *host = counts->labels->host;
    const char *path = files_name(host, "train"), *label = counts->first_dropped[SSPFW_TRAIN].text;
    if (counts->rows[SSPFW_TRAIN] == 0)
        return refuse(host,
                      "%s: no training row is of a class that the first weights have: it has `%s`, and they "
                      "have %s; spell the labels as those, or train without the weights",
                      path, label, classes->text);
    if (counts->dropped[SSPFW_TRAIN])
        log_warning(host,
                    "%s: left out %s of classes that the first weights lack, the first `%s`; to learn new "
                    "classes, set `init_schema: false` and list the last layer in `init_skip`",
                    path, counted(counts->dropped[SSPFW_TRAIN], "training row").text, label);
    return true;
}

static bool report_test_rows(const struct split_counts *counts, const sspfw_dataset_setup *setup,
                             const struct name_list *classes) {
    const sspfw_host *host = counts->labels->host;
    const char *test_name = setup->test_path ? setup->test_path : files_name(host, "test");
    const char *path = test_name ? test_name : files_name(host, "train"),
               *label = counts->first_dropped[SSPFW_TEST].text;
    const bool drawn = sspfw_number(host, "test_fraction") > 0;
    const char *advice = drawn && !sspfw_integer(host, "stratify")
                             ? "; `stratify: true` gives each split its share of every class"
                             : "";
    const uint64_t dropped = counts->dropped[SSPFW_TEST];
    if (setup->test_rows == 0 && dropped)
        return refuse(host,
                      "%s: no test row is of a class that occurs in training: it has `%s`, and the classes "
                      "are %s; %s%s",
                      path, label, classes->text,
                      counts->labels->is_text ? "spell the labels as in training"
                                              : "check the labels, or set `task: regression`",
                      advice);
    if (setup->test_rows == 0 && test_name)
        return refuse(host, "%s: there are no rows with a target in it", path);
    if (dropped)
        log_warning(host, "%s: left out %s of classes that do not occur in training, the first `%s`%s", path,
                    counted(dropped, "test row").text, label, setup->initial ? "" : advice);
    struct name_list untested = {0};
    const bool expects_test_rows = setup->data->classes && (drawn || test_name);
    for (uint64_t number = 0; expects_test_rows && number < classes->count; number++)
        if (counts->has_class[SSPFW_TRAIN][number] && !counts->has_class[SSPFW_TEST][number])
            name_list_add(&untested, setup->data->classes[number], CLASSES_SHOWN);
    if (untested.count)
        log_warning(host, "%s: there is no test row of the class%s %s, so the scores do not cover %s%s", path,
                    untested.count > 1 ? "es" : "", untested.text, untested.count > 1 ? "them" : "it",
                    advice);
    return true;
}

bool split_report(const struct split_counts *counts, sspfw_dataset_setup *setup) {
    struct name_list classes = {0};
    for (uint64_t number = 0; setup->data->classes && number < setup->data->outputs; number++)
        name_list_add(&classes, setup->data->classes[number], CLASSES_SHOWN);
    setup->train_rows = counts->rows[SSPFW_TRAIN];
    setup->test_rows = counts->rows[SSPFW_TEST];
    report_task(counts->labels, setup, &classes);
    return report_dropped_training_rows(counts, &classes) && report_test_rows(counts, setup, &classes);
}

void split_report_missing_targets(const sspfw_host *host, const char *path, uint64_t rows) {
    if (rows)
        log_warning(host, "%s: skipped %s with no target", path, counted(rows, "row").text);
}
