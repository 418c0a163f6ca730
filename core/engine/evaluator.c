/* Threads take batches as they come free. Each batch has its own tally, and those are added up in order. */
#include "core/engine/evaluator.h"

/* Below this many rows times weights, starting a thread takes longer than the work. */
static const double worth_threads = 2e6;

static uint64_t batches_in(uint64_t rows) {
    return (rows + EVALUATION_ROWS - 1) / EVALUATION_ROWS;
}

bool evaluator_create(struct evaluator *made, const struct dataset *data, const struct model_recipe *recipe,
                      const struct layout *plan, uint64_t rows, uint32_t threads, struct error *error) {
    made->data = data;
    made->shared = recipe->shared;
    threads = (double)rows * (double)plan->weights < worth_threads ? 1 : threads;
    made->threads = batches_in(rows) < threads ? (uint32_t)batches_in(rows) : threads;
    made->nets = arena_alloc(&made->arena, made->threads, sizeof *made->nets);
    made->errors = arena_alloc(&made->arena, made->threads, sizeof *made->errors);
    made->parts = arena_alloc(&made->arena, batches_in(rows), sizeof *made->parts);
    for (uint32_t i = 0; i < made->threads; i++)
        if (!model_create(&made->nets[i], recipe, rows < EVALUATION_ROWS ? rows : EVALUATION_ROWS, false,
                          plan, error))
            return false;
    if (made->threads > 0 && model_ranks(made->nets))
        made->rankings = arena_alloc(&made->arena, rows, sizeof *made->rankings);
    return true;
}

struct progress {
    struct evaluator *judge;
    const struct evaluation *wanted;
    struct ranking *rankings;
    atomic_uint_fast64_t next;
    atomic_bool abandoned;
};

static bool score_batch(struct progress *work, struct model *net, uint64_t index, struct error *error) {
    const struct evaluation *wanted = work->wanted;
    const uint64_t first = index * EVALUATION_ROWS;
    net->batch.rows =
        wanted->rows.count - first < EVALUATION_ROWS ? wanted->rows.count - first : EVALUATION_ROWS;
    for (uint64_t i = 0; i < net->batch.rows; i++)
        net->indices[i] = share_row(&wanted->rows, first + i);
    double loss = 0;
    if (!dataset_read(work->judge->data, wanted->split, net->indices, &net->batch, error) ||
        !model_infer(net, wanted->values, &loss, error))
        return false;
    struct tally part = {0};
    tally_batch(&part, net, loss, work->rankings ? work->rankings + first : NULL);
    work->judge->parts[index] = part;
    return true;
}

static void score_batches(void *context, uint64_t thread) {
    struct progress *work = context;
    const struct evaluation *wanted = work->wanted;
    for (uint64_t index = work->next++; index < batches_in(wanted->rows.count) && !work->abandoned;
         index = work->next++)
        if ((wanted->cancelled && wanted->cancelled(wanted->context)) ||
            !score_batch(work, &work->judge->nets[thread], index, &work->judge->errors[thread]))
            work->abandoned = true;
}

bool evaluate(struct evaluator *judge, const struct evaluation *wanted, struct scores *result,
              struct error *error) {
    *result = scores_none();
    if (wanted->rows.count == 0)
        return true;
    struct progress work = {
        .judge = judge, .wanted = wanted, .rankings = wanted->with_auc ? judge->rankings : NULL};
    environment_run(judge->shared, judge->threads, judge->threads, score_batches, &work);
    for (uint32_t i = 0; i < judge->threads; i++)
        if (!error_propagate(error, &judge->errors[i]))
            return false;
    if (work.abandoned)
        return true;
    struct tally total = {0};
    for (uint64_t i = 0; i < batches_in(wanted->rows.count); i++)
        tally_add(&total, &judge->parts[i]);
    *result = tally_scores(&total, judge->nets, work.rankings);
    return true;
}

void evaluator_destroy(struct evaluator *judge) {
    for (uint32_t i = 0; judge->nets && i < judge->threads; i++)
        model_destroy(&judge->nets[i]);
    arena_free(&judge->arena);
}
