/* Loss, accuracy, AUC, RMSE and R². */
#include "core/engine/scores.h"

#include "core/engine/loss.h"

#include <math.h>
#include <stdlib.h>

struct scores scores_none(void) {
    return (struct scores){0, NAN, NAN, NAN, NAN, NAN};
}

/* A model with its own loss may have outputs that mean anything. */
static bool outputs_are_targets(const struct model *net) {
    const sspfw_data *form = net->setup.data;
    return net->setup.outputs == form->outputs ||
           (form->task == SSPFW_CLASSIFICATION && form->outputs == 2 && net->setup.outputs == 1);
}

bool model_classifies(const struct model *net) {
    return net->setup.data->task == SSPFW_CLASSIFICATION && outputs_are_targets(net);
}

bool model_ranks(const struct model *net) {
    return model_classifies(net) && net->setup.data->outputs == 2;
}

void tally_batch(struct tally *total, const struct model *net, double loss, struct ranking *rankings) {
    const sspfw_batch *batch = &net->batch;
    const uint64_t outputs = net->setup.outputs;
    total->rows += batch->rows;
    total->loss += loss * (double)batch->rows;
    if (!outputs_are_targets(net))
        return;
    if (net->setup.data->task == SSPFW_REGRESSION) {
        for (uint64_t i = 0; i < batch->rows * outputs; i++) {
            const double target = (double)batch->y[i], miss = (double)net->output[i] - target;
            total->squared_error += miss * miss;
            total->target_sum += target;
            total->target_squares += target * target;
        }
        return;
    }
    for (uint64_t row = 0; row < batch->rows; row++) {
        const float *output = net->output + row * outputs;
        total->right += predicted_class(net->setup.data, output, outputs) == (uint64_t)batch->y[row];
        if (rankings)
            rankings[row] = (struct ranking){outputs == 1 ? output[0] : output[1] - output[0], batch->y[row]};
    }
}

void tally_add(struct tally *total, const struct tally *part) {
    total->rows += part->rows;
    total->right += part->right;
    total->loss += part->loss;
    total->squared_error += part->squared_error;
    total->target_sum += part->target_sum;
    total->target_squares += part->target_squares;
}

static int compare_rankings(const void *a, const void *b) {
    const float first = ((const struct ranking *)a)->score, second = ((const struct ranking *)b)->score;
    return (first > second) - (first < second);
}

/* The chance that a row of class 1 scores above one of class 0, a tie counting half. */
static double area_under_curve(struct ranking *rankings, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        if (isnan(rankings[i].score))
            return NAN;
    qsort(rankings, count, sizeof *rankings, compare_rankings);
    double negatives = 0, positives = 0, wins = 0;
    for (uint64_t first = 0, end = 0; first < count; first = end) {
        double tied_positives = 0;
        for (; end < count && rankings[end].score == rankings[first].score; end++)
            tied_positives += (double)rankings[end].label;
        const double tied_negatives = (double)(end - first) - tied_positives;
        wins += tied_positives * (negatives + tied_negatives / 2);
        negatives += tied_negatives;
        positives += tied_positives;
    }
    return wins / (positives * negatives);
}

struct scores tally_scores(const struct tally *total, const struct model *net, struct ranking *rankings) {
    const sspfw_data *form = net->setup.data;
    const double rows = (double)total->rows;
    struct scores figures = scores_none();
    figures.rows = total->rows;
    figures.loss = total->loss / rows;
    if (!outputs_are_targets(net))
        return figures;
    if (form->task == SSPFW_CLASSIFICATION) {
        figures.accuracy = (double)total->right / rows;
        figures.auc = rankings ? area_under_curve(rankings, total->rows) : (double)NAN;
        return figures;
    }
    figures.rmse = fabs(target_scale(form)) * sqrt(total->squared_error / rows / (double)form->outputs);
    const double spread = total->target_squares - total->target_sum * total->target_sum / rows;
    if (form->outputs == 1 && spread > 1e-13 * total->target_squares)
        figures.r2 = 1 - total->squared_error / spread;
    return figures;
}

json_t *json_figure(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *scores_json(const struct scores *figures, const sspfw_data *form) {
    if (figures->rows == 0)
        return json_null();
    json_t *object =
        json_pack("{s:I, s:o}", "rows", (json_int_t)figures->rows, "loss", json_figure(figures->loss));
    if (form->task == SSPFW_REGRESSION) {
        json_object_set_new(object, "rmse", json_figure(figures->rmse));
        json_object_set_new(object, "r2", json_figure(figures->r2));
        return object;
    }
    json_object_set_new(object, "accuracy", json_figure(figures->accuracy));
    if (form->outputs == 2)
        json_object_set_new(object, "auc", json_figure(figures->auc));
    return object;
}
