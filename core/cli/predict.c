/* sspfw predict: a row of CSV for each row of the input, or for each position of each, a batch at a time. */
#include <inttypes.h>
#include <math.h>

#include "core/base/csv.h"
#include "core/base/files.h"
#include "core/cli/cli.h"
#include "core/data/row_format.h"
#include "core/engine/checkpoint/trained.h"
#include "core/model/evaluator.h"
#include "core/model/loss.h"
#include "core/model/vector.h"

static const char *label(const sspfw_data *row_format, uint64_t class_index, char digits[static 24]) {
    if (row_format->classes)
        return row_format->classes[class_index];
    snprintf(digits, 24, "%" PRIu64, class_index);
    return digits;
}

static bool predicts_positions(const struct model *model) {
    return model->setup.data->positions && model_classifies(model);
}

static void write_header(const struct model *model, struct arguments *arguments) {
    const sspfw_data *row_format = model->setup.data;
    char digits[24];
    for (uint32_t index = 0; index < arguments->keep_count; index++) {
        csv_write_text(stdout, arguments->keep[index]);
        putchar(',');
    }
    fputs(predicts_positions(model) ? "row,position,prediction" : "prediction", stdout);
    for (uint64_t i = 1; !model_classifies(model) && i < model->setup.outputs; i++)
        printf(",prediction_%" PRIu64, i + 1);
    for (uint64_t class_index = 0; arguments->given & FLAG_PROBABILITIES && class_index < row_format->outputs;
         class_index++) {
        putchar(',');
        csv_write_text(stdout, arena_printf(&arguments->arena, "probability_%s",
                                            label(row_format, class_index, digits)));
    }
    putchar('\n');
}

/* Nine digits give a float back. A target whose mean is far above its spread, such as a time stamp, needs
 * more. */
static int digits_for(const sspfw_data *row_format) {
    return (int)fmin(17, fmax(9, 7 + ceil(log10(fabs(row_format->target_mean / target_scale(row_format))))));
}

static void write_row(const struct model *model, const float *values, double *probabilities) {
    const sspfw_data *row_format = model->setup.data;
    const uint64_t outputs = predicts_positions(model) ? model_position_outputs(model) : model->setup.outputs;
    char digits[24];
    if (model_classifies(model))
        csv_write_text(stdout, label(row_format, predicted_class(row_format, values, outputs), digits));
    else
        for (uint64_t i = 0; i < outputs; i++)
            printf("%s%.*g", i ? "," : "", digits_for(row_format),
                   (double)values[i] * target_scale(row_format) + row_format->target_mean);
    if (probabilities)
        class_probabilities(row_format, values, outputs, probabilities);
    for (uint64_t class_index = 0; probabilities && class_index < row_format->outputs; class_index++)
        printf(",%.7g", probabilities[class_index]);
    putchar('\n');
}

static void write_kept_cells(const struct dataset *input, uint64_t row) {
    for (uint32_t index = 0; index < input->input.keep_count; index++) {
        csv_write_text(stdout, dataset_kept_cell(input, row, index));
        putchar(',');
    }
}

/* `row` counts within the batch, and `done` rows came before that. */
static void write_positions(const struct model *model, const struct dataset *input, uint64_t done,
                            uint64_t row, double *probabilities) {
    const float *values = model->output + row * model->setup.outputs;
    for (uint64_t position = 0; position < model->setup.data->positions; position++) {
        write_kept_cells(input, row);
        printf("%" PRIu64 ",%" PRIu64 ",", done + row, position);
        write_row(model, values + position * model_position_outputs(model), probabilities);
    }
}

static bool predict_rows(struct trained_model *trained, struct dataset *input, uint64_t *earlier_rows,
                         double *probabilities, struct error *error) {
    struct model *model = &trained->model;
    /* Each batch is flushed, since the input's writer may send no more until it has these answers. */
    for (uint64_t done = 0; stdout_flush(error);
         done += model->batch.rows, *earlier_rows += model->batch.rows) {
        model->batch.rows = model->setup.max_rows;
        if (!dataset_next(input, &model->batch, error) || model->batch.rows == 0 ||
            !mapped_tables_fetch(&trained->tables, error) ||
            !model_infer(model, &trained->values, NULL, error))
            break;
        for (uint64_t row = 0; row < model->batch.rows; row++) {
            const float *values = model->output + row * model->setup.outputs;
            if (!floats_finite(values, model->setup.outputs))
                return fail(error, "%s: the model's output for data row %" PRIu64 " is not finite",
                            input->input.path, done + row + 1);
            if (predicts_positions(model)) {
                write_positions(model, input, *earlier_rows, row, probabilities);
            } else {
                write_kept_cells(input, row);
                write_row(model, values, probabilities);
            }
        }
    }
    return error->status == STATUS_DONE;
}

static bool predict(struct trained_model *trained, struct arguments *arguments, struct error *error) {
    const struct model *model = &trained->model;
    double *probabilities = NULL;
    if (arguments->given & FLAG_PROBABILITIES) {
        if (!model_classifies(model) || model->setup.loss == SSPFW_LOSS_MSE)
            return refuse(
                error,
                "--probabilities needs a model of classes, with the cross_entropy or the logistic loss");
        probabilities = arena_alloc(&arguments->arena, trained->row_format.outputs, sizeof *probabilities);
    }
    bool ok = true;
    for (uint64_t operand = 1, rows = 0; ok && operand < arguments->operand_count; operand++) {
        struct dataset input = {0};
        ok = dataset_open(&input, &trained->loader, trained->dataset_section,
                          &(sspfw_input){.path = arguments->operands[operand],
                                         .data = &trained->row_format,
                                         .schema = trained->schema,
                                         .keep = arguments->keep,
                                         .keep_count = arguments->keep_count},
                          &trained->environment, error);
        if (ok && operand == 1)
            write_header(model, arguments);
        ok = ok && predict_rows(trained, &input, &rows, probabilities, error);
        dataset_destroy(&input);
    }
    return ok;
}

int command_predict(struct arguments *arguments, struct error *error) {
    const struct environment environment = environment_here();
    struct trained_model trained = {0};
    const struct trained_use use = {.max_rows = EVALUATION_ROWS,
                                    .assignments = arguments->assignments,
                                    .assignment_count = arguments->assignment_count,
                                    .maps_tables = true};
    if (trained_open(&trained, arguments->operands[0], use, &environment, error))
        predict(&trained, arguments, error);
    trained_close(&trained);
    return error->status;
}
