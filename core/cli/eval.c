/* sspfw eval: a trained model's scores on a file, or on the test rows of its dataset. */
#include "core/cli/cli.h"

#include "core/base/log.h"
#include "core/engine/evaluator.h"
#include "core/engine/trained.h"
#include "core/engine/vector.h"
#include "core/exec/parallel.h"

#include <inttypes.h>
#include <string.h>

/* Moves the rows that have a target to the front of the batch, and returns how many it dropped. */
static uint64_t keep_labelled(sspfw_batch *batch, const sspfw_data *form) {
    const uint64_t width = target_width(form), rows = batch->rows;
    batch->rows = 0;
    for (uint64_t row = 0; row < rows; row++) {
        if (!floats_finite(batch->y + row * width, width))
            continue;
        const uint64_t to = batch->rows++;
        memmove(batch->y + to * width, batch->y + row * width, width * sizeof(float));
        if (form->sparse) {
            batch->columns[to] = batch->columns[row];
            batch->values[to] = batch->values[row];
            batch->lengths[to] = batch->lengths[row];
        } else {
            memmove(batch->x + to * form->features, batch->x + row * form->features,
                    form->features * sizeof(float));
        }
    }
    return rows - batch->rows;
}

static bool score_file(struct trained *loaded, struct dataset *data, const char *path, struct scores *result,
                       uint64_t *skipped, struct error *error) {
    const sspfw_input input = {.path = path, .data = &loaded->form, .schema = loaded->schema, .targets = 1};
    if (!dataset_open(data, &loaded->plugins, loaded->dataset_section, &input, &loaded->shared, error))
        return false;
    struct model *net = &loaded->net;
    struct tally total = {0};
    struct ranking *rankings = NULL;
    for (uint64_t capacity = 0;;) {
        net->batch.rows = EVALUATION_ROWS;
        if (!dataset_next(data, &net->batch, error))
            return false;
        if (net->batch.rows == 0)
            break;
        *skipped += keep_labelled(&net->batch, &loaded->form);
        if (net->batch.rows == 0)
            continue;
        double loss = 0;
        if (!model_infer(net, &loaded->values, &loss, error))
            return false;
        if (model_ranks(net))
            rankings = arena_grow(&loaded->arena, rankings, &capacity, total.rows + net->batch.rows,
                                  sizeof *rankings);
        tally_batch(&total, net, loss, rankings ? rankings + total.rows : NULL);
    }
    *result = tally_scores(&total, net, rankings);
    return total.rows > 0 || refuse(error, "%s has no row with a target that the model knows", path);
}

/* For test rows that were split off the training data, which must then still be there. */
static bool score_test_rows(struct trained *loaded, struct dataset *data, struct scores *result,
                            struct error *error) {
    struct error problem = {0};
    if (!dataset_create(data, &loaded->plugins, loaded->dataset_section, &loaded->shared, &problem))
        return refuse(
            error, "%s\nWithout the data that it was trained on, name a file to score: sspfw eval RUN INPUT",
            problem.message);
    const uint64_t rows = data->setup.test_rows;
    if (rows == 0)
        return refuse(error, "this run had no test rows; name a file to score: sspfw eval RUN INPUT");
    if (data->form.features != loaded->form.features || data->form.outputs != loaded->form.outputs ||
        data->form.task != loaded->form.task || data->form.sparse != loaded->form.sparse ||
        strcmp(data->setup.schema ? data->setup.schema : "", loaded->schema) != 0)
        return refuse(error,
                      "the data has changed since the run; name a file to score: sspfw eval RUN INPUT");
    const struct evaluation wanted = {.split = SSPFW_TEST,
                                      .rows = {.stride = 1, .count = rows},
                                      .values = &loaded->values,
                                      .with_auc = true};
    const uint32_t allowed = loaded->net.setup.max_threads, cores = loaded->shared.cores;
    struct evaluator judge = {0};
    const bool scored = evaluator_create(&judge, data, &loaded->recipe, &loaded->net.plan, rows,
                                         allowed && allowed < cores ? allowed : cores, error) &&
                        evaluate(&judge, &wanted, result, error);
    evaluator_destroy(&judge);
    return scored;
}

static void print_scores(struct trained *loaded, struct dataset *data, const char *path,
                         struct error *error) {
    struct scores result;
    uint64_t skipped = 0;
    if (!(path ? score_file(loaded, data, path, &result, &skipped, error)
               : score_test_rows(loaded, data, &result, error)))
        return;
    if (skipped > 0)
        log_warning("skipped %" PRIu64 " row%s with no target, or with a class that training never saw",
                    skipped, skipped == 1 ? "" : "s");
    json_t *object = scores_json(&result, &loaded->form);
    json_object_set_new(object, "skipped", json_integer((json_int_t)skipped));
    json_dumpf(object, stdout, JSON_REAL_PRECISION(12));
    putchar('\n');
    json_decref(object);
}

int command_eval(struct arguments *given, struct error *error) {
    const struct environment shared = environment_here();
    struct trained loaded = {0};
    struct dataset data = {0};
    if (trained_open(&loaded, given->operands[0], EVALUATION_ROWS, &shared, error))
        print_scores(&loaded, &data, given->operand_count > 1 ? given->operands[1] : loaded.test_path, error);
    dataset_destroy(&data);
    trained_close(&loaded);
    return error->status;
}
