/* The stub job's built-in model and dataset, and its config. The model pulls each weight towards a random
 * target with a bounded gradient, so no learning rate makes it diverge. */
#include "core/engine/setup/setup.h"
#include "core/probe/trial.h"

#include <inttypes.h>
#include <sspfw/random.h>

enum {
    DENSE_WEIGHTS = 19,
    TABLE_ROWS = 16,
    ROW_WIDTH = 3
};

struct stub_model {
    uint64_t dense, table; /* the tensors' offsets */
    bool invalid;
};

static int32_t create_model(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    struct stub_model *model = self;
    model->dense = setup->add_tensor(
        setup, &(sspfw_tensor){.name = "dense", .rank = 1, .shape = {DENSE_WEIGHTS}, .init_uniform = 1});
    model->table = setup->add_tensor(
        setup, &(sspfw_tensor){.name = "table",
                               .flags = sspfw_integer(host, "sparse") ? SSPFW_TENSOR_SPARSE : 0,
                               .rank = 2,
                               .shape = {TABLE_ROWS, ROW_WIDTH},
                               .init_uniform = 1,
                               .row_width = ROW_WIDTH});
    return SSPFW_OK;
}

static uint32_t row_of(const sspfw_batch *batch) {
    return (uint32_t)(batch->random % TABLE_ROWS);
}

static void touch(void *self, const sspfw_batch *batch, sspfw_rows *rows) {
    rows->mark(rows, ((struct stub_model *)self)->table, &(uint32_t){row_of(batch)}, 1);
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    const struct stub_model *model = self;
    pass->output[0] = model->invalid ? NAN : pass->weights[model->dense];
    return SSPFW_OK;
}

static void attract(const sspfw_pass *pass, uint64_t first, uint64_t count) {
    uint64_t stream = pass->random + first;
    for (uint64_t i = first; i < first + count; i++) {
        const float distance = pass->weights[i] - (4 * sspfw_random_uniform(&stream) - 2);
        pass->gradient[i] = distance / (1 + fabsf(distance));
    }
}

static int32_t backward(void *self, const sspfw_pass *pass) {
    const struct stub_model *model = self;
    for (uint64_t i = 0; i < TABLE_ROWS * ROW_WIDTH; i++)
        pass->gradient[model->table + i] = 0;
    attract(pass, model->dense, DENSE_WEIGHTS);
    attract(pass, model->table + row_of(pass->batch) * ROW_WIDTH, ROW_WIDTH);
    return SSPFW_OK;
}

static int32_t create_dataset(void *self, const sspfw_host *host, sspfw_dataset_setup *setup) {
    (void)self, (void)host;
    *setup->data = (sspfw_data){.task = SSPFW_REGRESSION, .features = 1, .outputs = 1};
    setup->train_rows = 1;
    return SSPFW_OK;
}

static int32_t read_row(const void *self, uint32_t split, const uint64_t *indices, sspfw_batch *batch) {
    (void)self, (void)split, (void)indices;
    batch->x[0] = batch->y[0] = 0;
    return SSPFW_OK;
}

static const sspfw_option model_options[] = {{"sparse", SSPFW_INT, .help = "1 for a sparse table"}, {0}};

/* A loader looks among its open plugins before it searches, so it finds these two by name. */
static void add_plugins(struct loader *plugins) {
    struct plugin *pair = plugins->plugins = arena_alloc(&plugins->arena, 2, sizeof *pair);
    pair[0] = (struct plugin){.name = "stub_model",
                              .path = "",
                              .kind = SSPFW_KIND_MODEL,
                              .options = model_options,
                              .as.model = {.size = sizeof(struct stub_model),
                                           .create = create_model,
                                           .forward = forward,
                                           .backward = backward,
                                           .touch = touch},
                              .next = &pair[1]};
    pair[1] = (struct plugin){.name = "stub_dataset",
                              .path = "",
                              .kind = SSPFW_KIND_DATASET,
                              .as.dataset = {.create = create_dataset, .read = read_row}};
}

bool stub_job_create(struct job *job, const struct server_spec *real, uint32_t workers, bool sparse,
                     struct error *error) {
    struct arena *arena = &job->arena;
    const int shards = real->policy->as.policy.flags & SSPFW_POLICY_WHOLE_VECTORS ? 1 : 2;
    const char *text = arena_printf(
        arena,
        "{seed: %" PRIu64 ", workers: %u, dataset: stub_dataset, model: {plugin: stub_model, sparse: %d}, "
        "train: {%s: 1000000, batch_size: 1, partition: full}, executor: {type: "
        "sim, shards: %d}}",
        real->job->settings.seed, workers, sparse, real->chooses ? "rounds" : "steps_per_worker", shards);
    const sspfw_value *config = config_parse(arena, text, "the stub job", error);
    config = config ? config_with(arena, config, "policy", real->policy_section, error) : NULL;
    config = config ? config_with(arena, config, "optimizer", real->optimizer_section, error) : NULL;
    add_plugins(&job->loader);
    return config && job_create(job, config, "stub", &real->job->environment, error) &&
           job_dry_run(job, error);
}

void stub_set_invalid(struct thread_context *context, bool invalid) {
    ((struct stub_model *)context->model.instance.self)->invalid = invalid;
}
