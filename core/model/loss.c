/* Mean squared error, cross-entropy and the logistic loss. */
#include "core/model/loss.h"

#include <math.h>

const char *loss_problem(uint32_t loss, const sspfw_data *row_format, uint64_t outputs) {
    if (loss > SSPFW_LOSS_LOGISTIC)
        return "its loss is unknown";
    if (loss != SSPFW_LOSS_MSE && row_format->task != SSPFW_CLASSIFICATION)
        return "its loss needs classes, and the dataset's task is regression";
    if (loss == SSPFW_LOSS_LOGISTIC)
        return row_format->outputs != 2 ? "the logistic loss needs exactly two classes"
               : outputs != 1           ? "the logistic loss needs exactly one output"
                                        : NULL;
    return outputs == row_format->outputs ? NULL : "it must have one output for each class or target";
}

static double squared_error(const sspfw_data *row_format, const sspfw_pass *pass) {
    const float *y = pass->batch->y;
    const uint64_t count = pass->batch->rows * row_format->outputs;
    const float slope = 2 / (float)count;
    double total = 0;
    for (uint64_t i = 0; i < count; i++) {
        const float wanted = row_format->task == SSPFW_REGRESSION
                                 ? y[i]
                                 : (float)((uint64_t)y[i / row_format->outputs] == i % row_format->outputs);
        const float miss = pass->output[i] - wanted;
        total += (double)miss * (double)miss;
        if (pass->output_gradient)
            pass->output_gradient[i] = slope * miss;
    }
    return total / (double)count;
}

static uint64_t argmax(const float *values, uint64_t count) {
    uint64_t best = 0;
    for (uint64_t i = 1; i < count; i++)
        best = values[i] > values[best] ? i : best;
    return best;
}

static double cross_entropy(uint64_t classes, const sspfw_pass *pass) {
    const float share = 1 / (float)pass->batch->rows;
    double total = 0;
    for (uint64_t row = 0; row < pass->batch->rows; row++) {
        const float *logits = pass->output + row * classes;
        float *gradient = pass->output_gradient ? pass->output_gradient + row * classes : NULL;
        const uint64_t label = (uint64_t)pass->batch->y[row];
        const float highest = logits[argmax(logits, classes)];
        double sum = 0;
        for (uint64_t i = 0; i < classes; i++) {
            const float odds = expf(logits[i] - highest);
            sum += (double)odds;
            if (gradient)
                gradient[i] = odds;
        }
        total += log(sum) + ((double)highest - (double)logits[label]);
        if (!gradient)
            continue;
        const float factor = share / (float)sum;
        for (uint64_t i = 0; i < classes; i++)
            gradient[i] *= factor;
        gradient[label] -= share;
    }
    return total / (double)pass->batch->rows;
}

static double logistic(const sspfw_pass *pass) {
    const float share = 1 / (float)pass->batch->rows;
    double total = 0;
    for (uint64_t row = 0; row < pass->batch->rows; row++) {
        const float sign = 2 * pass->batch->y[row] - 1;
        const float margin = sign * pass->output[row];
        const float small = expf(-fabsf(margin));
        total += log(1 + (double)small) + (double)(fabsf(margin) - margin) / 2;
        if (pass->output_gradient)
            pass->output_gradient[row] = -sign * share * (margin < 0 ? 1 : small) / (1 + small);
    }
    return total / (double)pass->batch->rows;
}

double loss_compute(uint32_t loss, const sspfw_data *row_format, const sspfw_pass *pass) {
    if (loss == SSPFW_LOSS_MSE)
        return squared_error(row_format, pass);
    return loss == SSPFW_LOSS_LOGISTIC ? logistic(pass) : cross_entropy(row_format->outputs, pass);
}

uint64_t predicted_class(const sspfw_data *row_format, const float *output, uint64_t outputs) {
    return outputs < row_format->outputs ? output[0] > 0 : argmax(output, outputs);
}

void class_probabilities(const sspfw_data *row_format, const float *output, uint64_t outputs,
                         double *probabilities) {
    if (outputs < row_format->outputs) {
        probabilities[0] = 1 / (1 + exp((double)output[0]));
        probabilities[1] = 1 / (1 + exp(-(double)output[0]));
        return;
    }
    const double highest = (double)output[argmax(output, outputs)];
    double sum = 0;
    for (uint64_t i = 0; i < outputs; i++)
        sum += probabilities[i] = exp((double)output[i] - highest);
    for (uint64_t i = 0; i < outputs; i++)
        probabilities[i] /= sum;
}
