/* sspfw eval: a trained model's scores on files, or on the test rows of its dataset. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/log.h"
#include "core/cli/cli.h"
#include "core/data/row_format.h"
#include "core/engine/checkpoint/trained.h"
#include "core/model/evaluator.h"
#include "core/model/vector.h"

/* Whether a row has its targets. One with positions needs only one, and those that lack theirs are ignored.
 */
static bool prepare_targets(float *targets, const sspfw_data *row_format) {
    uint64_t missing = 0;
    for (uint64_t i = 0; i < row_format->positions; i++)
        if (isnan(targets[i])) {
            targets[i] = SSPFW_IGNORE;
            missing++;
        }
    return missing < row_positions(row_format) && floats_finite(targets, target_width(row_format));
}

/* Moves the rows that have a target to the front of the batch, and returns how many it dropped. */
static uint64_t keep_labelled(sspfw_batch *batch, const sspfw_data *row_format) {
    const uint64_t width = target_width(row_format), rows = batch->rows;
    batch->rows = 0;
    for (uint64_t row = 0; row < rows; row++) {
        if (!prepare_targets(batch->y + row * width, row_format))
            continue;
        const uint64_t to = batch->rows++;
        memmove(batch->y + to * width, batch->y + row * width, width * sizeof(float));
        if (batch->weights)
            batch->weights[to] = batch->weights[row];
        if (row_format->sparse) {
            batch->columns[to] = batch->columns[row];
            batch->values[to] = batch->values[row];
            batch->lengths[to] = batch->lengths[row];
        } else {
            memmove(dense_row(batch, row_format, to), dense_row(batch, row_format, row),
                    row_format->features * sizeof(float));
        }
    }
    return rows - batch->rows;
}

/* What the rows of the files add up to. */
struct input_totals {
    struct score_totals scores;
    struct scored_row *scored_rows; /* for the AUC, if the model has one */
    uint64_t capacity, skipped;
};

static bool add_rows(struct input_totals *totals, struct trained_model *trained, struct dataset *input,
                     struct error *error) {
    struct model *model = &trained->model;
    for (;;) {
        model->batch.rows = model->setup.max_rows;
        if (!dataset_next(input, &model->batch, error))
            return false;
        if (model->batch.rows == 0)
            return true;
        totals->skipped += keep_labelled(&model->batch, &trained->row_format);
        if (model->batch.rows == 0)
            continue;
        double loss = 0;
        if (!model_infer(model, &trained->values, &loss, error))
            return false;
        const uint64_t earlier = totals->scores.rows;
        if (model_has_auc(model))
            totals->scored_rows = arena_grow(&trained->arena, totals->scored_rows, &totals->capacity,
                                             earlier + model->batch.rows, sizeof *totals->scored_rows);
        score_totals_add_batch(&totals->scores, model, loss,
                               totals->scored_rows ? totals->scored_rows + earlier : NULL);
    }
}

static bool score_files(struct trained_model *trained, const char *const *paths, size_t count,
                        struct scores *result, uint64_t *skipped, struct error *error) {
    struct input_totals totals = {0};
    for (size_t i = 0; i < count; i++) {
        struct dataset input = {0};
        const bool added = dataset_open(&input, &trained->loader, trained->dataset_section,
                                        &(sspfw_input){.path = paths[i],
                                                       .data = &trained->row_format,
                                                       .schema = trained->schema,
                                                       .targets = 1},
                                        &trained->environment, error) &&
                           add_rows(&totals, trained, &input, error);
        dataset_destroy(&input);
        if (!added)
            return false;
    }
    *result = scores_from_totals(&totals.scores, &trained->model, totals.scored_rows);
    *skipped = totals.skipped;
    return totals.scores.positions > 0 || refuse(error, "%s%s no row with a target that the model knows",
                                                 paths[0], count > 1 ? " and the other inputs have" : " has");
}

/* Both must have the same number of outputs. */
static bool same_classes(const sspfw_data *now, const sspfw_data *before) {
    for (uint64_t i = 0; now->classes && before->classes && i < now->outputs; i++)
        if (strcmp(now->classes[i], before->classes[i]) != 0)
            return false;
    return true;
}

/* For test rows that were split off the training data, which must then still be there. */
static bool score_test_rows(struct trained_model *trained, struct dataset *dataset, struct scores *result,
                            struct error *error) {
    struct error problem = {0};
    if (!dataset_create(dataset, &trained->loader, trained->dataset_section, &trained->reading,
                        &trained->environment, &problem))
        return refuse(
            error, "%s\nWithout the data that it was trained on, name a file to score: sspfw eval RUN INPUT",
            problem.message);
    const uint64_t rows = dataset->setup.test_rows;
    if (rows == 0)
        return refuse(error, "this run had no test rows; name a file to score: sspfw eval RUN INPUT");
    if (dataset->row_format.features != trained->row_format.features ||
        dataset->row_format.outputs != trained->row_format.outputs ||
        dataset->row_format.vocabulary != trained->row_format.vocabulary ||
        dataset->row_format.positions != trained->row_format.positions ||
        !same_classes(&dataset->row_format, &trained->row_format) ||
        dataset->row_format.task != trained->row_format.task ||
        dataset->row_format.sparse != trained->row_format.sparse ||
        strcmp(dataset->setup.schema ? dataset->setup.schema : "", trained->schema) != 0)
        return refuse(error,
                      "the data has changed since the run; name a file to score: sspfw eval RUN INPUT");
    const struct evaluation_request request = {.split = SSPFW_TEST,
                                               .rows = {.stride = 1, .count = rows},
                                               .reader = &(struct values_reader){.values = trained->values},
                                               .with_auc = true};
    const uint32_t allowed = trained->model.setup.max_threads, cores = trained->environment.cores;
    struct evaluator evaluator = {0};
    const bool scored = evaluator_create(&evaluator, dataset, &trained->model_spec, &trained->model.layout,
                                         rows, allowed && allowed < cores ? allowed : cores, error) &&
                        evaluate(&evaluator, &request, result, error);
    evaluator_destroy(&evaluator);
    return scored;
}

static void print_scores(struct trained_model *trained, struct dataset *dataset,
                         const struct arguments *arguments, struct error *error) {
    const size_t inputs = arguments->operand_count - 1;
    struct scores result;
    uint64_t skipped = 0;
    if (!(inputs > 0 ? score_files(trained, arguments->operands + 1, inputs, &result, &skipped, error)
          : trained->test_path ? score_files(trained, &trained->test_path, 1, &result, &skipped, error)
                               : score_test_rows(trained, dataset, &result, error)))
        return;
    if (skipped > 0)
        log_warning("skipped %" PRIu64 " row%s with no target, or with a class that training never saw",
                    skipped, skipped == 1 ? "" : "s");
    json_t *object = scores_json(&result, &trained->model);
    json_object_set_new(object, "skipped", json_integer((json_int_t)skipped));
    json_dumpf(object, stdout, JSON_REAL_PRECISION(12));
    putchar('\n');
    json_decref(object);
}

int command_eval(struct arguments *arguments, struct error *error) {
    const struct environment environment = environment_here();
    struct trained_model trained = {0};
    struct dataset dataset = {0};
    const struct trained_use use = {.max_rows = EVALUATION_ROWS,
                                    .assignments = arguments->assignments,
                                    .assignment_count = arguments->assignment_count};
    if (trained_open(&trained, arguments->operands[0], use, &environment, error))
        print_scores(&trained, &dataset, arguments, error);
    dataset_destroy(&dataset);
    trained_close(&trained);
    return error->status;
}
