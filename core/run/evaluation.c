/* Evaluations during a run, and their rows in metrics.csv. */
#include "core/run/evaluation.h"

#include <math.h>

#include "core/os/clock.h"
#include "core/os/interrupt.h"
#include "core/run/shards.h"
#include "core/store/json.h"

/* How long the last evaluation may take once the user has asked to stop. */
static const double grace_seconds = 0.3;

/* False only if the run has failed. */
static bool check_finite(struct run *run) {
    bool ok = true;
    for (uint32_t i = 0; i < run->job->server_count; i++)
        ok = shards_check(run, &run->dispatcher.servers[i]) && ok;
    return ok;
}

static bool is_cancelled(const void *deadline) {
    return interrupt_signal() && clock_now() > *(const double *)deadline;
}

static bool score(struct run *run, struct evaluation_request request, bool final, struct scores *result) {
    const double deadline = final ? clock_now() + grace_seconds : 0;
    request.with_auc = request.split == SSPFW_TEST || monitor_stops_on_metric(&run->monitor);
    request.cancelled = is_cancelled;
    request.context = &deadline;
    const struct shards_reader shards = shards_reader(run, run->dispatcher.main_server);
    request.reader = &shards.reader;
    return evaluate(&run->evaluations.evaluator, &request, result, &run->error) &&
           run->error.status == STATUS_DONE;
}

bool run_test(struct run *run, bool final, struct scores *result) {
    const struct row_set rows = {.stride = 1, .count = job_test_rows(run->job)};
    return score(run, (struct evaluation_request){.split = SSPFW_TEST, .rows = rows}, final, result);
}

bool run_validate(struct run *run, struct scores *result) {
    const struct evaluation_request held_out = {.split = SSPFW_TRAIN, .rows = run->job->partition.held_out};
    return score(run, held_out, false, result);
}

/* Fills in the extra columns of metrics.csv with the means since the row before, and resets those means. */
static void fill_extra_columns(struct run *run) {
    const struct job *job = run->job;
    double *cell = run->recorder.extra.values;
    for (struct metric_totals *each = run->dispatcher.metrics;
         each < run->dispatcher.metrics + job->metric_count; each++) {
        *cell++ = metric_recent(each);
        each->recent_count = 0;
        each->recent_sum = 0;
    }
    for (uint32_t i = 0; i < job->server_count; i++) {
        struct loss_totals *losses = &run->server_totals[i].since_evaluation;
        if (job->has_named_servers) {
            cell[COLUMN_VERSION] = (double)run->dispatcher.servers[i].abi.version;
            cell[COLUMN_RATE] = run->dispatcher.servers[i].abi.rate;
            cell[COLUMN_LOSS] = losses->sum / losses->steps;
            cell += SERVER_COLUMNS;
        }
        *losses = (struct loss_totals){0};
    }
}

bool run_record_metrics(struct run *run, double now, const struct scores *test, bool counts) {
    struct server *server = run->dispatcher.main_server;
    const struct loss_totals losses = run->server_totals[server->spec->index].since_evaluation;
    struct scores validation;
    if (!run_validate(run, &validation))
        return false;
    if (counts && interrupt_signal()) { /* the evaluation may have been cut short, so neither it nor a later
                                           one may count */
        run->evaluations.limit = run->evaluations.count;
        return true;
    }
    run->evaluations.last_row = (struct metrics_row){
        .time = now,
        .steps = run->dispatcher.steps,
        .version = server->abi.version,
        .rate = server->abi.rate,
        .train_loss = losses.steps > 0 ? losses.sum / losses.steps : run->evaluations.last_row.train_loss,
        .test_loss = test->loss,
        .test_accuracy = test->accuracy,
        .validation_loss = validation.loss,
        .weight_norm = shards_norm(run, server)};
    trend_add(&run->evaluations.trend, &run->evaluations.last_row, run_share_done(run, now));
    run->evaluations.last_test = score_list(&server->spec->model, test);
    const struct score_list validation_list = score_list(&server->spec->model, &validation);
    if (counts) {
        run->evaluations.count++;
        if (monitor_record(&run->monitor, &run->dispatcher, &run->evaluations.last_row,
                           &run->evaluations.last_test, &validation_list) &&
            !shards_command(run, server, SHARD_CHOOSE, NULL))
            return false;
    }
    fill_extra_columns(run);
    uint64_t bytes_sent = 0;
    for (uint32_t i = 0; i < run->job->server_count; i++)
        bytes_sent += run->dispatcher.servers[i].bytes_sent;
    recorder_set_scores(&run->recorder, &run->evaluations.last_test, &validation_list, bytes_sent);
    return metrics_append(&run->recorder.metrics, &run->evaluations.last_row, &run->recorder.extra,
                          &run->error);
}

bool run_evaluate(struct run *run, double now) {
    const uint64_t before = run->evaluations.count;
    struct scores test;
    if (!check_finite(run) ||
        (run->evaluations.count < run->evaluations.limit && !dispatcher_diverged_server(&run->dispatcher) &&
         !(run_test(run, false, &test) && run_record_metrics(run, now, &test, true))))
        return false;
    if (run->evaluations.count > before ||
        !interrupt_signal()) /* otherwise it is still due when the run resumes */
        monitor_advance(&run->monitor, &run->dispatcher);
    if (run_ended_early(run))
        run->stopping = true;
    return true;
}

json_t *run_last_scores(const struct run *run) {
    const struct score_list *list = &run->evaluations.last_test;
    if (list->count == 0 || job_test_rows(run->job) == 0)
        return json_null();
    json_t *scores = json_object();
    for (uint32_t i = 0; i < list->count; i++)
        json_object_set_new(scores, list->items[i].name, json_figure(list->items[i].value));
    return scores;
}

void run_restore_last_scores(struct run *run, const json_t *scores) {
    if (!json_is_object(scores))
        return;
    struct score_list *list = &run->evaluations.last_test;
    *list = score_list(&run->job->main_server->model, NULL);
    for (uint32_t i = 0; i < list->count; i++) {
        const json_t *value = json_object_get(scores, list->items[i].name);
        list->items[i].value = json_is_number(value) ? json_number_value(value) : (double)NAN;
    }
}
