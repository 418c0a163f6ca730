/* Loss, accuracy, AUC, RMSE, R² and perplexity. */
#include "core/model/scores.h"

#include <math.h>

#include "core/data/dataset.h"
#include "core/data/row_format.h"
#include "core/model/loss.h"
#include "core/store/json.h"

struct scores scores_none(void) {
    struct scores scores = {
        .loss = NAN, .accuracy = NAN, .auc = NAN, .rmse = NAN, .r2 = NAN, .perplexity = NAN};
    for (uint32_t i = 0; i < MAX_MODEL_METRICS; i++)
        scores.metrics[i] = NAN;
    return scores;
}

uint64_t model_position_outputs(const struct model *model) {
    return model->setup.outputs / row_positions(model->setup.data);
}

/* A model with its own loss may have outputs that mean anything. */
static bool outputs_are_targets(const struct model *model) {
    const sspfw_data *row_format = model->setup.data;
    return model->setup.outputs == row_positions(row_format) * row_format->outputs ||
           (row_format->task == SSPFW_CLASSIFICATION && row_format->outputs == 2 &&
            model->setup.outputs == row_positions(row_format));
}

bool model_classifies(const struct model *model) {
    return model->setup.data->task == SSPFW_CLASSIFICATION && outputs_are_targets(model);
}

bool model_regresses(const struct model *model) {
    return model->setup.data->task == SSPFW_REGRESSION && outputs_are_targets(model);
}

bool model_has_auc(const struct model *model) {
    return model_classifies(model) && model->setup.data->outputs == 2 && !model->setup.data->positions;
}

bool model_has_perplexity(const struct model *model) {
    return model->setup.data->positions && !model->callbacks.loss && model->setup.loss != SSPFW_LOSS_MSE;
}

static void add_regression(struct score_totals *totals, const struct model *model) {
    const sspfw_batch *batch = &model->batch;
    const uint64_t outputs = model->setup.outputs;
    for (uint64_t row = 0; row < batch->rows; row++)
        for (uint64_t i = row * outputs; i < (row + 1) * outputs; i++) {
            const double weight = row_weight(batch, row), target = batch->y[i],
                         miss = (double)model->output[i] - target;
            totals->squared_error += weight * (miss * miss);
            totals->target_sum += weight * target;
            totals->target_squares += weight * (target * target);
        }
}

void score_totals_add_batch(struct score_totals *totals, const struct model *model, double loss,
                            struct scored_row *scored_rows) {
    const sspfw_batch *batch = &model->batch;
    const sspfw_data *row_format = model->setup.data;
    const uint64_t outputs = model_position_outputs(model), positions = row_positions(row_format);
    const uint64_t counted = counted_positions(row_format, batch);
    totals->rows += batch->rows;
    totals->positions += counted;
    totals->loss += counted ? loss * (double)counted : 0;
    for (uint32_t i = 0; counted && i < model->layout.metric_count; i++)
        totals->metrics[i] += model->metrics[i] * (double)counted;
    if (model_regresses(model))
        add_regression(totals, model);
    const bool classifies = model_classifies(model);
    for (uint64_t i = 0; i < batch->rows * positions; i++) {
        if (is_ignored(row_format, batch->y[i]))
            continue;
        const float *output = model->output + i * outputs, weight = row_weight(batch, i / positions);
        totals->weight += weight;
        if (classifies && predicted_class(row_format, output, outputs) == (uint64_t)batch->y[i])
            totals->correct += weight;
        if (scored_rows)
            scored_rows[i] =
                (struct scored_row){outputs == 1 ? output[0] : output[1] - output[0], batch->y[i], weight};
    }
}

void score_totals_merge(struct score_totals *totals, const struct score_totals *batch_totals) {
    totals->rows += batch_totals->rows;
    totals->positions += batch_totals->positions;
    totals->weight += batch_totals->weight;
    totals->correct += batch_totals->correct;
    totals->loss += batch_totals->loss;
    totals->squared_error += batch_totals->squared_error;
    totals->target_sum += batch_totals->target_sum;
    totals->target_squares += batch_totals->target_squares;
    for (uint32_t i = 0; i < MAX_MODEL_METRICS; i++)
        totals->metrics[i] += batch_totals->metrics[i];
}

struct scores scores_from_totals(const struct score_totals *totals, const struct model *model,
                                 struct scored_row *scored_rows) {
    const sspfw_data *row_format = model->setup.data;
    struct scores scores = scores_none();
    scores.rows = totals->rows;
    scores.loss = totals->loss / totals->weight;
    scores.perplexity = model_has_perplexity(model) ? exp(scores.loss) : (double)NAN;
    for (uint32_t i = 0; i < model->layout.metric_count; i++)
        scores.metrics[i] =
            totals->metrics[i] / (model->setup.accepts_weights ? totals->weight : (double)totals->positions);
    if (!outputs_are_targets(model))
        return scores;
    if (row_format->task == SSPFW_CLASSIFICATION) {
        scores.accuracy = totals->correct / totals->weight;
        scores.auc = scored_rows ? area_under_curve(scored_rows, totals->rows) : (double)NAN;
        return scores;
    }
    scores.rmse = fabs(target_scale(row_format)) *
                  sqrt(totals->squared_error / totals->weight / (double)row_format->outputs);
    const double spread = totals->target_squares - totals->target_sum * totals->target_sum / totals->weight;
    if (row_format->outputs == 1 && spread > 1e-13 * totals->target_squares)
        scores.r2 = 1 - totals->squared_error / spread;
    return scores;
}

json_t *scores_json(const struct scores *scores, const struct model *model) {
    const sspfw_data *row_format = model->setup.data;
    if (scores->rows == 0)
        return json_null();
    json_t *object =
        json_pack("{s:I, s:o}", "rows", (json_int_t)scores->rows, "loss", json_figure(scores->loss));
    for (uint32_t i = 0; i < model->layout.metric_count; i++)
        json_object_set_new(object, model->layout.metrics[i].name, json_figure(scores->metrics[i]));
    if (row_format->task == SSPFW_REGRESSION) {
        json_object_set_new(object, "rmse", json_figure(scores->rmse));
        json_object_set_new(object, "r2", json_figure(scores->r2));
        return object;
    }
    json_object_set_new(object, "accuracy", json_figure(scores->accuracy));
    if (row_format->positions)
        json_object_set_new(object, "perplexity", json_figure(scores->perplexity));
    else if (row_format->outputs == 2)
        json_object_set_new(object, "auc", json_figure(scores->auc));
    return object;
}
