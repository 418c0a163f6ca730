/* A parallel evaluation. Threads take batches as they become free; the batches' totals are added in order. */
#include "core/model/evaluator.h"

#include <stdatomic.h>

#include "core/base/minmax.h"
#include "core/data/row_format.h"
#include "core/model/sparse_view.h"
#include "core/os/parallel.h"

/* Below this many positions times weights, starting a thread takes longer than the work. */
static const double min_parallel_work = 2e6;

/* A batch of sequences stays within both, unless one row exceeds them. */
enum {
    MAX_BATCH_POSITIONS = 1 << 10,
    MAX_BATCH_LOGITS = 1 << 22
};

enum {
    BATCHES_PER_PULL = 8
};

/* What a thread needs to fetch just the rows that some batches touch, as a worker does. */
struct row_puller {
    struct index_collector collector;
    struct working_set working_set;
    struct sparse_view view;
    float *pulled;
    uint64_t capacity;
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
    if (evaluator->pulls_rows)
        evaluator->pullers = arena_alloc(&evaluator->arena, evaluator->threads, sizeof *evaluator->pullers);
    for (uint32_t i = 0; evaluator->pullers && i < evaluator->threads; i++) {
        index_collector_create(&evaluator->pullers[i].collector, &evaluator->models[i]);
        if (!sparse_view_create(&evaluator->pullers[i].view, &evaluator->arena, &evaluator->models[i], true,
                                error))
            return false;
    }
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

static bool read_batch(const struct evaluation *evaluation, struct model *model, uint64_t index,
                       struct error *error) {
    const struct evaluation_request *request = evaluation->request;
    const uint64_t first = index * evaluation->evaluator->batch_rows;
    model->batch.rows = min_u64(request->rows.count - first, evaluation->evaluator->batch_rows);
    for (uint64_t i = 0; i < model->batch.rows; i++)
        model->indices[i] = row_set_at(&request->rows, first + i);
    return dataset_read(evaluation->evaluator->dataset, request->split, model->indices, &model->batch, error);
}

/* Fetches the weights of the batches from `first` to `end` - 1 into the puller's view. */
static bool pull_rows(struct evaluation *evaluation, struct row_puller *puller, uint64_t first, uint64_t end,
                      struct error *error) {
    struct model *model = puller->collector.model;
    const struct working_set *rows = &puller->working_set;
    const struct values_reader *reader = evaluation->request->reader;
    working_set_begin(&puller->collector, &puller->working_set, &model->instance.arena);
    for (uint64_t index = first; index < end; index++)
        if (!read_batch(evaluation, model, index, error) || !working_set_add_batch(&puller->collector, error))
            return false;
    working_set_end(&puller->collector);
    puller->pulled =
        arena_grow(&model->instance.arena, puller->pulled, &puller->capacity, rows->count, sizeof(float));
    const bool fetched = reader->fetch(reader, 0, rows->indices, rows->count, puller->pulled);
    if (fetched)
        sparse_view_fill(&puller->view, rows, puller->pulled);
    return fetched;
}

static bool score_batches(struct evaluation *evaluation, uint64_t thread, uint64_t first, uint64_t end) {
    struct evaluator *evaluator = evaluation->evaluator;
    struct model *model = &evaluator->models[thread];
    struct error *error = &evaluator->errors[thread];
    struct row_puller *puller = evaluator->pullers ? &evaluator->pullers[thread] : NULL;
    struct parameters values = evaluation->request->reader->values;
    if (puller && !pull_rows(evaluation, puller, first, end, error))
        return false;
    values.weights = puller ? puller->view.weights : values.weights;
    for (uint64_t index = first; index < end; index++) {
        double loss = 0;
        if (!read_batch(evaluation, model, index, error))
            return false;
        if (puller && model_is_renumbered(model))
            working_set_renumber(&puller->working_set, index - first, &model->batch);
        if (!model_infer(model, &values, &loss, error))
            return false;
        struct score_totals totals = {0};
        score_totals_add_batch(
            &totals, model, loss,
            evaluation->scored_rows ? evaluation->scored_rows + index * evaluator->batch_rows : NULL);
        evaluator->batch_totals[index] = totals;
    }
    return true;
}

static void take_batches(void *context, uint64_t thread) {
    struct evaluation *evaluation = context;
    const struct evaluation_request *request = evaluation->request;
    const uint64_t batches = batches_in(evaluation->evaluator, request->rows.count),
                   at_once = evaluation->evaluator->pullers ? BATCHES_PER_PULL : 1;
    for (uint64_t first;
         (first = atomic_fetch_add(&evaluation->next, at_once)) < batches && !evaluation->abandoned;)
        if ((request->cancelled && request->cancelled(request->context)) ||
            !score_batches(evaluation, thread, first, min_u64(first + at_once, batches)))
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
    parallel_run(evaluator->threads, evaluator->threads, take_batches, &evaluation);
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
