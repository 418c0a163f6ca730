/* Evaluating the first weights, so that curves start at step 0. */
#include "core/run/initial_metrics.h"

#include "core/base/log.h"
#include "core/os/interrupt.h"
#include "core/run/evaluation.h"
#include "core/run/shards.h"

bool initial_metrics_write(struct run *run, struct run_folder *folder, struct error *error) {
    struct server *server = run->dispatcher.main_server;
    if (run->monitor.period == EVERY_END || job_test_rows(run->job) + run->job->partition.held_out.count == 0)
        return true;
    struct scores test, validation;
    log_progress("evaluating the first weights");
    const bool scored = run_test(run, false, &test) && run_validate(run, &validation);
    log_progress(NULL);
    /* A model that fails ends the run as it does at any other evaluation: with run->error and a summary. */
    run->stopping = !scored;
    if (!scored || interrupt_signal())
        return true;
    const struct metrics_row row = {.rate = server->abi.rate,
                                    .train_loss = NAN,
                                    .test_loss = test.loss,
                                    .test_accuracy = test.accuracy,
                                    .validation_loss = validation.loss,
                                    .weight_norm = shards_norm(run, server)};
    struct recorder *recorder = &run->recorder;
    const struct score_list test_list = score_list(&server->spec->model, &test),
                            validation_list = score_list(&server->spec->model, &validation);
    for (size_t i = 0; i < recorder->first_score; i++)
        recorder->extra.values[i] = NAN;
    recorder_set_scores(recorder, &test_list, &validation_list, 0);
    struct output_file file = {0};
    const bool written =
        metrics_create(&file, folder_file(folder, INITIAL_METRICS_FILE), &recorder->extra, error) &&
        metrics_append(&file, &row, &recorder->extra, error);
    return output_close(&file, error) && written;
}
