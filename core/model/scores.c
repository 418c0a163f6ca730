/* Loss, accuracy, AUC, RMSE and R². */
#include "core/model/scores.h"

#include <math.h>

#include "core/data/row_format.h"
#include "core/model/loss.h"
#include "core/store/json.h"

struct scores scores_none(void) {
    struct scores scores = {.loss = NAN, .accuracy = NAN, .auc = NAN, .rmse = NAN, .r2 = NAN};
    for (uint32_t i = 0; i < MAX_MODEL_METRICS; i++)
        scores.metrics[i] = NAN;
    return scores;
}

/* A model with its own loss may have outputs that mean anything. */
static bool outputs_are_targets(const struct model *model) {
    const sspfw_data *row_format = model->setup.data;
    return model->setup.outputs == row_format->outputs ||
           (row_format->task == SSPFW_CLASSIFICATION && row_format->outputs == 2 &&
            model->setup.outputs == 1);
}

bool model_classifies(const struct model *model) {
    return model->setup.data->task == SSPFW_CLASSIFICATION && outputs_are_targets(model);
}

bool model_regresses(const struct model *model) {
    return model->setup.data->task == SSPFW_REGRESSION && outputs_are_targets(model);
}

bool model_has_auc(const struct model *model) {
    return model_classifies(model) && model->setup.data->outputs == 2;
}

void score_totals_add_batch(struct score_totals *totals, const struct model *model, double loss,
                            struct scored_row *scored_rows) {
    const sspfw_batch *batch = &model->batch;
    const uint64_t outputs = model->setup.outputs;
    totals->rows += batch->rows;
    totals->loss += loss * (double)batch->rows;
    for (uint32_t i = 0; i < model->layout.metric_count; i++)
        totals->metrics[i] += model->metrics[i] * (double)batch->rows;
    if (!outputs_are_targets(model))
        return;
    if (model->setup.data->task == SSPFW_REGRESSION) {
        for (uint64_t i = 0; i < batch->rows * outputs; i++) {
            const double target = (double)batch->y[i], miss = (double)model->output[i] - target;
            totals->squared_error += miss * miss;
            totals->target_sum += target;
            totals->target_squares += target * target;
        }
        return;
    }
    for (uint64_t row = 0; row < batch->rows; row++) {
        const float *output = model->output + row * outputs;
        totals->correct += predicted_class(model->setup.data, output, outputs) == (uint64_t)batch->y[row];
        if (scored_rows)
            scored_rows[row] =
                (struct scored_row){outputs == 1 ? output[0] : output[1] - output[0], batch->y[row]};
    }
}

void score_totals_merge(struct score_totals *totals, const struct score_totals *batch_totals) {
    totals->rows += batch_totals->rows;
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
    const double rows = (double)totals->rows;
    struct scores scores = scores_none();
    scores.rows = totals->rows;
    scores.loss = totals->loss / rows;
    for (uint32_t i = 0; i < model->layout.metric_count; i++)
        scores.metrics[i] = totals->metrics[i] / rows;
    if (!outputs_are_targets(model))
        return scores;
    if (row_format->task == SSPFW_CLASSIFICATION) {
        scores.accuracy = (double)totals->correct / rows;
        scores.auc = scored_rows ? area_under_curve(scored_rows, totals->rows) : (double)NAN;
        return scores;
    }
    scores.rmse =
        fabs(target_scale(row_format)) * sqrt(totals->squared_error / rows / (double)row_format->outputs);
    const double spread = totals->target_squares - totals->target_sum * totals->target_sum / rows;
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
    if (row_format->outputs == 2)
        json_object_set_new(object, "auc", json_figure(scores->auc));
    return object;
}
