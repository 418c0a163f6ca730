/* A parallel evaluation. Threads take batches as they become free; the batches' totals are added in order. */
#include "core/model/evaluator.h"

#include "core/base/minmax.h"
#include "core/data/row_format.h"
#include "core/os/parallel.h"

/* Below this many positions times weights, starting a thread takes longer than the work. */
static const double min_parallel_work = 2e6;

/* A batch of sequences stays within both, unless one row exceeds them. */
enum {
    MAX_BATCH_POSITIONS = 1 << 10,
    MAX_BATCH_LOGITS = 1 << 22
};

uint64_t evaluation_rows(const sspfw_data *row_format) {
    if (!is_sequence(row_format))
        return EVALUATION_ROWS;
    const uint64_t length = max_u64(row_format->positions, row_format->vocabulary ? row_format->features : 1);
    const uint64_t rows = min_u64(MAX_BATCH_POSITIONS / length,
                                  MAX_BATCH_LOGITS / row_positions(row_format) / row_format->outputs);
    return max_u64(1, min_u64(rows, EVALUATION_ROWS));
}

static uint64_t batches_in(const struct evaluator *evaluator, uint64_t rows) {
    return (rows + evaluator->batch_rows - 1) / evaluator->batch_rows;
}

bool evaluator_create(struct evaluator *evaluator, const struct dataset *dataset,
                      const struct model_spec *model_spec, const struct layout *layout, uint64_t rows,
                      uint32_t threads, struct error *error) {
    evaluator->dataset = dataset;
    evaluator->batch_rows = evaluation_rows(model_spec->row_format);
    const double positions = (double)rows * (double)row_positions(model_spec->row_format);
    threads = positions * (double)layout->weights < min_parallel_work ? 1 : threads;
    evaluator->threads = (uint32_t)min_u64(batches_in(evaluator, rows), threads);
    evaluator->models = arena_alloc(&evaluator->arena, evaluator->threads, sizeof *evaluator->models);
    evaluator->errors = arena_alloc(&evaluator->arena, evaluator->threads, sizeof *evaluator->errors);
    evaluator->batch_totals =
        arena_alloc(&evaluator->arena, batches_in(evaluator, rows), sizeof *evaluator->batch_totals);
    const struct model_use use = {min_u64(rows, evaluator->batch_rows), false,
                                  evaluator->beside_training ? 0 : evaluator->threads};
    for (uint32_t i = 0; i < evaluator->threads; i++)
        if (!model_create(&evaluator->models[i], model_spec, use, layout, error))
            return false;
    if (evaluator->threads > 0 && model_has_auc(evaluator->models))
        evaluator->scored_rows = arena_alloc(&evaluator->arena, rows, sizeof *evaluator->scored_rows);
    return true;
}

/* What the threads of one evaluation share. */
struct evaluation {
    struct evaluator *evaluator;
    const struct evaluation_request *request;
    struct scored_row *scored_rows;
    atomic_uint_fast64_t next; /* the first batch that no thread has taken */
    atomic_bool abandoned;
};

static bool score_batch(struct evaluation *evaluation, struct model *model, uint64_t index,
                        struct error *error) {
    const struct evaluation_request *request = evaluation->request;
    const uint64_t first = index * evaluation->evaluator->batch_rows;
    model->batch.rows = min_u64(request->rows.count - first, evaluation->evaluator->batch_rows);
    for (uint64_t i = 0; i < model->batch.rows; i++)
        model->indices[i] = row_set_at(&request->rows, first + i);
    double loss = 0;
    if (!dataset_read(evaluation->evaluator->dataset, request->split, model->indices, &model->batch, error) ||
        !model_infer(model, request->values, &loss, error))
        return false;
    struct score_totals batch_totals = {0};
    score_totals_add_batch(&batch_totals, model, loss,
                           evaluation->scored_rows ? evaluation->scored_rows + first : NULL);
    evaluation->evaluator->batch_totals[index] = batch_totals;
    return true;
}

static void score_batches(void *context, uint64_t thread) {
    struct evaluation *evaluation = context;
    const struct evaluation_request *request = evaluation->request;
    struct evaluator *evaluator = evaluation->evaluator;
    for (uint64_t index;
         (index = evaluation->next++) < batches_in(evaluator, request->rows.count) && !evaluation->abandoned;)
        if ((request->cancelled && request->cancelled(request->context)) ||
            !score_batch(evaluation, &evaluator->models[thread], index, &evaluator->errors[thread]))
            evaluation->abandoned = true;
}

bool evaluate(struct evaluator *evaluator, const struct evaluation_request *request, struct scores *result,
              struct error *error) {
    *result = scores_none();
    if (request->rows.count == 0)
        return true;
    struct evaluation evaluation = {.evaluator = evaluator,
                                    .request = request,
                                    .scored_rows = request->with_auc ? evaluator->scored_rows : NULL};
    parallel_run(evaluator->threads, evaluator->threads, score_batches, &evaluation);
    for (uint32_t i = 0; i < evaluator->threads; i++)
        if (!error_propagate(error, &evaluator->errors[i]))
            return false;
    if (evaluation.abandoned)
        return true;
    struct score_totals totals = {0};
    for (uint64_t i = 0; i < batches_in(evaluator, request->rows.count); i++)
        score_totals_merge(&totals, &evaluator->batch_totals[i]);
    *result = scores_from_totals(&totals, evaluator->models, evaluation.scored_rows);
    return true;
}

void evaluator_destroy(struct evaluator *evaluator) {
    for (uint32_t i = 0; evaluator->models && i < evaluator->threads; i++)
        model_destroy(&evaluator->models[i]);
    arena_free(&evaluator->arena);
}
