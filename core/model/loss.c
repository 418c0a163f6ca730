/* Mean squared error, cross-entropy and the logistic loss. */
#include "core/model/loss.h"

#include <math.h>
#include <string.h>

#include "core/base/minmax.h"
#include "core/data/dataset.h"
#include "core/data/row_format.h"
#include "core/model/softmax.h"

const char *loss_problem(uint32_t loss, const sspfw_data *row_format, uint64_t outputs) {
    if (loss > SSPFW_LOSS_LOGISTIC)
        return "its loss is unknown";
    if (loss != SSPFW_LOSS_MSE && row_format->task != SSPFW_CLASSIFICATION)
        return "its loss needs classes, and the dataset's task is regression";
    if (row_format->positions &&
        outputs != row_format->positions * (loss == SSPFW_LOSS_LOGISTIC ? 1 : row_format->outputs))
        return "the dataset has a class for each position, and it does not have outputs for each";
    outputs /= row_positions(row_format);
    if (loss == SSPFW_LOSS_LOGISTIC)
        return row_format->outputs != 2 ? "the logistic loss needs exactly two classes"
               : outputs != 1           ? "the logistic loss needs exactly one output"
                                        : NULL;
    return outputs == row_format->outputs ? NULL : "it must have one output for each class or target";
}

uint64_t counted_positions(const sspfw_data *row_format, const sspfw_batch *batch) {
    uint64_t counted = batch->rows * row_positions(row_format);
    for (uint64_t i = 0; i < batch->rows * row_format->positions; i++)
        counted -= is_ignored(row_format, batch->y[i]);
    return counted;
}

/* What squared_error comes to for a regression with no positions and no weights, in training. */
static double plain_squared_error(const sspfw_pass *pass, uint64_t count) {
    const float *output = pass->output, *y = pass->batch->y, slope = 2 / (float)count;
    float *gradient = pass->output_gradient;
    double total = 0;
    for (uint64_t i = 0; i < count; i++) {
        const float miss = output[i] - y[i];
        total += (double)miss * (double)miss;
        gradient[i] = slope * miss;
    }
    return total / (double)count;
}

/* In this and the losses below, `counted` is the number of positions that the mean is taken over. */
static double squared_error(const sspfw_data *row_format, const sspfw_pass *pass, uint64_t counted) {
    const float *y = pass->batch->y;
    const uint64_t count = counted * row_format->outputs;
    const uint64_t row_floats = row_positions(row_format) * row_format->outputs;
    const float slope = 2 / (float)count;
    double total = 0;
    for (uint64_t i = 0; i < pass->batch->rows * row_floats; i++) {
        if (row_format->positions && is_ignored(row_format, y[i / row_format->outputs])) {
            if (pass->output_gradient)
                pass->output_gradient[i] = 0;
            continue;
        }
        const float wanted = row_format->task == SSPFW_REGRESSION
                                 ? y[i]
                                 : (float)((uint64_t)y[i / row_format->outputs] == i % row_format->outputs);
        const float miss = pass->output[i] - wanted;
        const float weight = pass->batch->weights ? pass->batch->weights[i / row_floats] : 1;
        total += (double)weight * ((double)miss * (double)miss);
        if (pass->output_gradient)
            pass->output_gradient[i] = slope * weight * miss;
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
    const float unit_share = 1 / (float)pass->batch->rows;
    double total = 0;
    for (uint64_t row = 0; row < pass->batch->rows; row++) {
        const float *logits = pass->output + row * classes;
        float *gradient = pass->output_gradient ? pass->output_gradient + row * classes : NULL;
        const uint64_t label = (uint64_t)pass->batch->y[row];
        const float weight = row_weight(pass->batch, row), share = weight * unit_share;
        const float highest = logits[argmax(logits, classes)];
        double sum = 0;
        for (uint64_t i = 0; i < classes; i++) {
            const float odds = expf(logits[i] - highest);
            sum += (double)odds;
            if (gradient)
                gradient[i] = odds;
        }
        total += (double)weight * (log(sum) + ((double)highest - (double)logits[label]));
        if (!gradient)
            continue;
        const float factor = share / (float)sum;
        for (uint64_t i = 0; i < classes; i++)
            gradient[i] *= factor;
        gradient[label] -= share;
    }
    return total / (double)pass->batch->rows;
}

/* This is several times as fast as cross_entropy, which stays because stored runs depend on its last bits. */
static double cross_entropy_of_positions(const sspfw_data *row_format, const sspfw_pass *pass,
                                         uint64_t counted) {
    const uint64_t classes = row_format->outputs;
    double total = 0;
    for (uint64_t i = 0; i < pass->batch->rows * row_format->positions; i++) {
        float *gradient = pass->output_gradient ? pass->output_gradient + i * classes : NULL;
        const float weight = row_weight(pass->batch, i / row_format->positions);
        if (!is_ignored(row_format, pass->batch->y[i]))
            total +=
                (double)weight * softmax_loss(pass->output + i * classes, classes,
                                              (uint64_t)pass->batch->y[i], weight / (float)counted, gradient);
        else if (gradient)
            memset(gradient, 0, classes * sizeof *gradient);
    }
    return total / (double)counted;
}

static double logistic(const sspfw_data *row_format, const sspfw_pass *pass, uint64_t counted) {
    const float share = 1 / (float)counted;
    double total = 0;
    for (uint64_t row = 0; row < pass->batch->rows * row_positions(row_format); row++) {
        if (is_ignored(row_format, pass->batch->y[row])) {
            if (pass->output_gradient)
                pass->output_gradient[row] = 0;
            continue;
        }
        const float sign = 2 * pass->batch->y[row] - 1;
        const float margin = sign * pass->output[row];
        const float small = expf(-fabsf(margin));
        const float weight = pass->batch->weights ? pass->batch->weights[row / row_positions(row_format)] : 1;
        total += (double)weight * (log(1 + (double)small) + (double)(fabsf(margin) - margin) / 2);
        if (pass->output_gradient)
            pass->output_gradient[row] = -sign * share * weight * (margin < 0 ? 1 : small) / (1 + small);
    }
    return total / (double)counted;
}

double loss_compute(uint32_t loss, const sspfw_data *row_format, const sspfw_pass *pass) {
    if (loss == SSPFW_LOSS_MSE && row_format->task == SSPFW_REGRESSION && !row_format->positions &&
        !pass->batch->weights && pass->output_gradient)
        return plain_squared_error(pass, pass->batch->rows * row_format->outputs);
    const uint64_t counted = max_u64(1, counted_positions(row_format, pass->batch));
    if (loss == SSPFW_LOSS_MSE)
        return squared_error(row_format, pass, counted);
    if (loss == SSPFW_LOSS_LOGISTIC)
        return logistic(row_format, pass, counted);
    return row_format->positions ? cross_entropy_of_positions(row_format, pass, counted)
                                 : cross_entropy(row_format->outputs, pass);
}

uint64_t predicted_class(const sspfw_data *row_format, const float *output, uint64_t outputs) {
    if (outputs < row_format->outputs)
        return output[0] > 0;
    return row_format->positions ? softmax_likeliest(output, outputs) : argmax(output, outputs);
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
