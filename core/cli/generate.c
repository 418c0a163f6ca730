/* sspfw generate: continues a prompt, one token at a time. */
#include <math.h>
#include <sspfw/random.h>
#include <string.h>
#include <unistd.h>

#include "core/cli/cli.h"
#include "core/cli/token_text.h"
#include "core/data/row_format.h"
#include "core/engine/checkpoint/trained.h"
#include "core/model/loss.h"
#include "core/model/scores.h"

struct generator {
    struct trained_model trained;
    uint64_t filled; /* the tokens of the batch's one row that are text; zeros follow them */
    double temperature;
    double *weights; /* one for each token: its chance to be drawn, up to a factor */
    uint64_t random;
};

static bool check_model(const struct model *model, const struct arguments *arguments, struct error *error) {
    if (!predicts_next_token(model->setup.data) || !model_classifies(model))
        return refuse(error,
                      "%s does not predict the next token at each position, as a model of the dataset `text` "
                      "or `tokens` does; try `sspfw predict`",
                      arguments->operands[0]);
    return arguments->temperature == 0 || model->setup.loss != SSPFW_LOSS_MSE ||
           refuse(error,
                  "%s was trained with the mse loss, which gives no probabilities to draw by; use "
                  "--temperature 0",
                  arguments->operands[0]);
}

/* Once the row is full, its oldest token makes way. */
static void append_token(struct generator *generator, int32_t token) {
    int32_t *row = generator->trained.model.batch.tokens;
    if (generator->filled == generator->trained.row_format.features)
        memmove(row, row + 1, --generator->filled * sizeof *row);
    row[generator->filled++] = token;
}

/* Raising the probabilities to the power 1 / temperature is the same as dividing the logits by it. */
static uint64_t draw(struct generator *generator, uint64_t likeliest) {
    const uint64_t count = generator->trained.row_format.outputs;
    double *weights = generator->weights, total = 0;
    const double highest = weights[likeliest];
    for (uint64_t token = 0; token < count; token++)
        total += weights[token] = pow(weights[token] / highest, 1 / generator->temperature);
    double rest = sspfw_random_open(&generator->random) * total;
    for (uint64_t token = 0; token < count; token++) {
        rest -= weights[token];
        if (rest < 0)
            return token;
    }
    return likeliest;
}

static bool next_token(struct generator *generator, int32_t *token, struct error *error) {
    struct model *model = &generator->trained.model;
    if (!model_infer(model, &generator->trained.values, NULL, error))
        return false;
    const uint64_t outputs = model_position_outputs(model);
    const float *logits = model->output + (generator->filled - 1) * outputs;
    const uint64_t likeliest = predicted_class(model->setup.data, logits, outputs);
    class_probabilities(model->setup.data, logits, outputs, generator->weights);
    if (isnan(generator->weights[likeliest]))
        return fail(error, "the model's output is not finite; train again with a lower `optimizer.lr`");
    *token = (int32_t)(generator->temperature > 0 ? draw(generator, likeliest) : likeliest);
    return true;
}

static void generate(struct generator *generator, struct arguments *arguments, struct error *error) {
    const sspfw_data *row_format = &generator->trained.row_format;
    uint64_t prompt_length = 0;
    const int32_t *prompt =
        tokens_from_text(row_format, arguments->prompt, &prompt_length, &arguments->arena, error);
    if (!prompt)
        return;
    generator->weights = arena_alloc(&arguments->arena, row_format->outputs, sizeof *generator->weights);
    struct token_writer writer = {
        .row_format = row_format, .stream = stdout, .terminal = isatty(STDOUT_FILENO)};
    if (prompt_length == 0)
        append_token(generator, line_end_token(row_format));
    for (uint64_t i = 0; i < prompt_length; i++) {
        append_token(generator, prompt[i]);
        token_writer_put(&writer, prompt[i]);
    }
    int32_t token = 0;
    for (uint64_t i = 0; i < arguments->length && fflush(stdout) == 0 && next_token(generator, &token, error);
         i++) {
        append_token(generator, token);
        token_writer_put(&writer, token);
    }
    token_writer_finish(&writer);
}

int command_generate(struct arguments *arguments, struct error *error) {
    const struct environment environment = environment_here();
    struct generator generator = {.temperature = arguments->temperature,
                                  .random = sspfw_random_key(arguments->seed, 0)};
    const struct trained_use use = {.max_rows = 1,
                                    .assignments = arguments->assignments,
                                    .assignment_count = arguments->assignment_count};
    if (trained_open(&generator.trained, arguments->operands[0], use, &environment, error) &&
        check_model(&generator.trained.model, arguments, error))
        generate(&generator, arguments, error);
    trained_close(&generator.trained);
    return error->status;
}
