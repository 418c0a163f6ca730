/* sspfw predict: a row of CSV for each row of the input, a batch at a time. */
#include "core/cli/cli.h"

#include "core/base/csv.h"
#include "core/engine/evaluator.h"
#include "core/engine/loss.h"
#include "core/engine/trained.h"
#include "core/engine/vector.h"
#include "core/exec/parallel.h"

#include <inttypes.h>

static const char *label(const sspfw_data *form, uint64_t kind, char digits[static 24]) {
    if (form->classes)
        return form->classes[kind];
    snprintf(digits, 24, "%" PRIu64, kind);
    return digits;
}

static void write_header(const struct model *net, bool probabilities, struct arena *arena) {
    const sspfw_data *form = net->setup.data;
    char digits[24];
    fputs("prediction", stdout);
    for (uint64_t i = 1; !model_classifies(net) && i < net->setup.outputs; i++)
        printf(",prediction_%" PRIu64, i + 1);
    for (uint64_t kind = 0; probabilities && kind < form->outputs; kind++) {
        putchar(',');
        csv_write_text(stdout, arena_printf(arena, "probability_%s", label(form, kind, digits)));
    }
    putchar('\n');
}

static void write_row(const struct model *net, const float *values, double *probabilities) {
    const sspfw_data *form = net->setup.data;
    const uint64_t outputs = net->setup.outputs;
    char digits[24];
    if (model_classifies(net))
        csv_write_text(stdout, label(form, predicted_class(form, values, outputs), digits));
    else
        for (uint64_t i = 0; i < outputs; i++)
            printf("%s%.9g", i ? "," : "", (double)values[i] * target_scale(form) + form->target_mean);
    if (probabilities)
        class_probabilities(form, values, outputs, probabilities);
    for (uint64_t kind = 0; probabilities && kind < form->outputs; kind++)
        printf(",%.7g", probabilities[kind]);
    putchar('\n');
}

static bool predict(struct trained *loaded, struct dataset *input, struct arguments *given,
                    struct error *error) {
    struct model *net = &loaded->net;
    double *probabilities = NULL;
    if (given->given & FLAG_PROBABILITIES) {
        if (!model_classifies(net) || net->setup.loss == SSPFW_LOSS_MSE)
            return refuse(
                error,
                "--probabilities needs a model of classes, with the cross_entropy or the logistic loss");
        probabilities = arena_alloc(&given->arena, loaded->form.outputs, sizeof *probabilities);
    }
    if (!dataset_open(
            input, &loaded->plugins, loaded->dataset_section,
            &(sspfw_input){.path = given->operands[1], .data = &loaded->form, .schema = loaded->schema},
            &loaded->shared, error))
        return false;
    write_header(net, probabilities, &given->arena);
    for (uint64_t done = 0; !ferror(stdout); done += net->batch.rows) {
        net->batch.rows = EVALUATION_ROWS;
        if (!dataset_next(input, &net->batch, error) || net->batch.rows == 0 ||
            !model_infer(net, &loaded->values, NULL, error))
            break;
        for (uint64_t row = 0; row < net->batch.rows; row++) {
            const float *values = net->output + row * net->setup.outputs;
            if (!floats_finite(values, net->setup.outputs))
                return fail(error, "%s: the model's output for data row %" PRIu64 " is not finite",
                            given->operands[1], done + row + 1);
            write_row(net, values, probabilities);
        }
    }
    return error->status == STATUS_DONE;
}

int command_predict(struct arguments *given, struct error *error) {
    const struct environment shared = environment_here();
    struct trained loaded = {0};
    struct dataset input = {0};
    if (trained_open(&loaded, given->operands[0], EVALUATION_ROWS, &shared, error))
        predict(&loaded, &input, given, error);
    dataset_destroy(&input);
    trained_close(&loaded);
    return error->status;
}
