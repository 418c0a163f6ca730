/* The stand-in's model and dataset, which are built in, and its config. The model draws each weight towards a
 * random target with a bounded gradient, so no rate makes it diverge. */
#include "core/probe/stand_in.h"
#include "core/engine/setup/setup.h"

#include <inttypes.h>
#include <sspfw/random.h>

enum {
    DENSE_WEIGHTS = 19,
    TABLE_ROWS = 16,
    ROW_WIDTH = 3
};

struct toy {
    uint64_t dense, table;
    bool spoiled;
};

static int32_t create_model(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    struct toy *net = self;
    net->dense = setup->add_tensor(
        setup, &(sspfw_tensor){.name = "dense", .rank = 1, .shape = {DENSE_WEIGHTS}, .init_uniform = 1});
    net->table = setup->add_tensor(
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
    rows->mark(rows, ((struct toy *)self)->table, &(uint32_t){row_of(batch)}, 1);
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    const struct toy *net = self;
    pass->output[0] = net->spoiled ? NAN : pass->weights[net->dense];
    return SSPFW_OK;
}

static void attract(const sspfw_pass *pass, uint64_t first, uint64_t count) {
    uint64_t stream = pass->random + first;
    for (uint64_t i = first; i < first + count; i++) {
        const float miss = pass->weights[i] - (4 * sspfw_random_uniform(&stream) - 2);
        pass->gradient[i] = miss / (1 + fabsf(miss));
    }
}

static int32_t backward(void *self, const sspfw_pass *pass) {
    const struct toy *net = self;
    for (uint64_t i = 0; i < TABLE_ROWS * ROW_WIDTH; i++)
        pass->gradient[net->table + i] = 0;
    attract(pass, net->dense, DENSE_WEIGHTS);
    attract(pass, net->table + row_of(pass->batch) * ROW_WIDTH, ROW_WIDTH);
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

/* A loader looks among the plugins that it has before it searches. */
static void add_plugins(struct loader *plugins) {
    struct plugin *pair = plugins->plugins = arena_alloc(&plugins->arena, 2, sizeof *pair);
    pair[0] = (struct plugin){.name = "stand_in_model",
                              .path = "",
                              .kind = SSPFW_KIND_MODEL,
                              .options = model_options,
                              .as.model = {.size = sizeof(struct toy),
                                           .create = create_model,
                                           .forward = forward,
                                           .backward = backward,
                                           .touch = touch},
                              .next = &pair[1]};
    pair[1] = (struct plugin){.name = "stand_in_dataset",
                              .path = "",
                              .kind = SSPFW_KIND_DATASET,
                              .as.dataset = {.create = create_dataset, .read = read_row}};
}

bool stand_in_create(struct job *made, const struct server_spec *real, uint32_t workers, bool sparse,
                     struct error *error) {
    struct arena *arena = &made->arena;
    const int shards = real->policy->as.policy.flags & SSPFW_POLICY_WHOLE_VECTORS ? 1 : 2;
    const char *text =
        arena_printf(arena,
                     "{seed: %" PRIu64
                     ", workers: %u, dataset: stand_in_dataset, model: {plugin: stand_in_model, sparse: %d}, "
                     "train: {steps_per_worker: 1000000, batch_size: 1, partition: full}, executor: {type: "
                     "sim, shards: %d}}",
                     real->job->settings.seed, workers, sparse, shards);
    const sspfw_value *config = config_parse(arena, text, "the stand-in", error);
    config = config ? config_with(arena, config, "policy", real->policy_section, error) : NULL;
    config = config ? config_with(arena, config, "optimizer", real->optimizer_section, error) : NULL;
    add_plugins(&made->loader);
    return config && job_create(made, config, "stand_in", &real->job->environment, error) &&
           job_dry_run(made, error);
}

void stand_in_spoil(struct thread_context *on, bool spoiled) {
    ((struct toy *)on->model.instance.self)->spoiled = spoiled;
}
