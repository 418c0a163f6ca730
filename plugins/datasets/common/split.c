/* Holding out test rows, and reporting on the splits. */
#include "plugins/datasets/common/split.h"

#include <sspfw/random.h>
#include <stdio.h>

enum {
    HOLDOUT_STREAM = 0x686f6c64, /* a key that no other user of the seed has */
    CLASSES_SHOWN = 8
};

bool split_check_options(const sspfw_host *host, sspfw_dataset_setup *setup) {
    setup->test_path = sspfw_text(host, "test");
    return !setup->test_path || sspfw_number(host, "test_fraction") == 0 ||
           refuse_option(host, "test_fraction", "give either `test` or `test_fraction`, not both");
}

bool split_count_held_out(const sspfw_host *host, uint64_t rows, uint64_t *held_out) {
    const double fraction = sspfw_number(host, "test_fraction");
    *held_out = fraction > 0 ? (uint64_t)fmax(1, round(fraction * (double)rows)) : 0;
    return *held_out < rows ||
           refuse_option(host, "test_fraction",
                         "holding out %g of %s leaves none for training; lower `test_fraction`", fraction,
                         counted(rows, "row").text);
}

uint8_t *split_draw(const sspfw_host *host, uint64_t rows, uint64_t *held_out) {
    uint8_t *splits = split_count_held_out(host, rows, held_out) ? host->allocate(host, rows, 1) : NULL;
    if (!splits)
        return NULL;
    uint64_t stream = sspfw_random_key(host->seed, HOLDOUT_STREAM);
    for (uint64_t row = 0, wanted = *held_out; wanted > 0; row++)
        if (sspfw_random_below(&stream, rows - row) < wanted) {
            splits[row] = SSPFW_TEST;
            wanted--;
        }
    return splits;
}

static void report_task(const struct labels *labels, const sspfw_dataset_setup *setup) {
    const sspfw_host *host = labels->host;
    const sspfw_data *data = setup->data;
    const char *path = sspfw_text(host, "train");
    struct name_list classes = {0};
    for (uint64_t number = 0; data->classes && number < data->outputs; number++)
        name_list_add(&classes, data->classes[number], CLASSES_SHOWN);
    char task[64] = "regression";
    if (classes.count)
        snprintf(task, sizeof task, "classification into %" PRIu64 " classes: ", classes.count);
    log_note(host, "%s: %s, %s, %s; %s%s%s", path, counted(setup->train_rows, "training row").text,
             counted(setup->test_rows, "test row").text, counted(data->features, "feature").text, task,
             classes.text,
             labels->is_text || sspfw_text(host, "task") ? "" : " (a guess; `task` settles it)");
    if (classes.count > FEW_CLASSES && 2 * classes.count > setup->train_rows)
        log_warning(host, "%s: most classes have a single row; is this the right target and `task`?", path);
}

bool split_report(const struct labels *labels, const sspfw_dataset_setup *setup, uint64_t dropped) {
    const sspfw_host *host = labels->host;
    report_task(labels, setup);
    const char *path = setup->test_path ? setup->test_path : sspfw_text(host, "train");
    if (setup->test_rows == 0 && dropped)
        return refuse(host,
                      "%s: no test row is of a class that occurs in training; check the labels, or set "
                      "`task: regression`",
                      path);
    if (setup->test_rows == 0 && setup->test_path)
        return refuse(host, "%s: there are no rows with a target in it", path);
    if (dropped)
        log_warning(host, "%s: left out %s of classes that do not occur in training", path,
                    counted(dropped, "test row").text);
    return true;
}

void split_report_missing_targets(const sspfw_host *host, const char *path, uint64_t rows) {
    if (rows)
        log_warning(host, "%s: skipped %s with no target", path, counted(rows, "row").text);
}
