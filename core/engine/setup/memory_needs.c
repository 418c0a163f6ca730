/* Creating plugins only to see what they allocate. Memory that they take from malloc goes unseen. */
#include "core/engine/setup/memory_needs.h"

#include <math.h>

#include "core/base/minmax.h"
#include "core/engine/server/population.h"
#include "core/engine/worker/client.h"

enum {
    FEW_WEIGHTS = 256,            /* the dry runs have this many, and twice as many */
    MANY_WEIGHTS = 1 << 20,       /* or this many, if a plugin refuses so few */
    MAX_SAMPLED_PUSHES = 100000,  /* a round with more counts as having everyone */
    MIN_SAMPLED_WEIGHTS = 1 << 20 /* the working set of a smaller model counts as all its weights */
};

/* The bytes that one dry run asked for. */
struct sample {
    double weights, server_policy, server_optimizer, worker_policy, worker_optimizer, worker_vectors;
};

/* A server that is yet to be created, with the members that a dispatcher would set. */
static struct server lone_server(const struct server_spec *spec, struct arena *arena) {
    struct ready_list *lists = arena_alloc(arena, 2, sizeof *lists);
    for (int i = 0; spec->chooses && i < 2; i++)
        lists[i].workers = arena_alloc(arena, spec->pushers, sizeof(uint32_t));
    return (struct server){.ready = &lists[0],
                           .abandoned = &lists[1],
                           .metrics = arena_alloc(arena, spec->metric_count, sizeof(struct metric_totals))};
}

static bool sample_server(struct sample *sample, struct memory_needs *needs, const struct server_spec *spec,
                          struct error *error) {
    struct arena scratch = {0};
    struct server server = lone_server(spec, &scratch);
    const bool ok = server_create(&server, spec, SINGLE_PROCESS, error);
    sample->server_policy = (double)arena_bytes(&server.policy.arena);
    sample->server_optimizer = (double)arena_bytes(&server.optimizer.instance.arena);
    needs->sums = server.accumulator_count;
    needs->scatters = server.optimizer.instance.self && !server.optimizer.setup.skips_zeros;
    server_destroy(&server);
    arena_free(&scratch);
    return ok;
}

static bool sample_worker(struct sample *sample, struct memory_needs *needs, const struct server_spec *spec,
                          struct error *error) {
    struct client client = {0};
    const bool ok = client_create(&client, spec, error) && client_start_policy(&client, 0, error);
    sample->worker_policy = (double)arena_bytes(&client.policy.arena);
    sample->worker_optimizer = client.optimizer ? (double)arena_bytes(&client.optimizer->instance.arena) : 0;
    sample->worker_vectors = (double)arena_bytes(&client.arena);
    if (client.total && client.optimizer) /* a policy that takes steps seldom sums their gradients too */
        sample->worker_vectors -= sample->weights * sizeof(float);
    needs->steps_per_push = client.abi.steps_per_push;
    client_destroy(&client);
    return ok;
}

/* A copy of the spec whose model is dense, has no buffers, and has only its first `weights`. */
static const struct server_spec *shrink(const struct server_spec *real, uint64_t weights,
                                        struct arena *arena) {
    struct layout *layout = arena_alloc(arena, 1, sizeof *layout);
    *layout = (struct layout){.weights = weights, .parameters = real->layout->parameters};
    sspfw_bounds *tensors = arena_alloc(arena, real->tensor_count, sizeof *tensors);
    for (uint64_t i = 0; i < real->tensor_count; i++) {
        const uint64_t first = min_u64(real->tensors[i].first, weights);
        tensors[i] =
            (sspfw_bounds){real->tensors[i].name, first, min_u64(real->tensors[i].count, weights - first)};
    }
    struct server_spec *spec = arena_alloc(arena, 1, sizeof *spec);
    *spec = *real;
    spec->layout = layout;
    spec->tensors = tensors;
    spec->sparse = false;
    spec->schedule = (struct schedule){.rate = section_number(real->section, "optimizer.lr", 0)};
    spec->initial_slice = layout_whole(layout);
    spec->initial.weights = spec->initial.buffers = arena_alloc(arena, weights, sizeof(float));
    return spec;
}

static bool take_sample(struct sample *sample, struct memory_needs *needs, const struct server_spec *real,
                        uint64_t weights, struct error *error) {
    struct arena scratch = {0};
    const struct server_spec *spec = shrink(real, weights, &scratch);
    sample->weights = (double)weights;
    const bool ok = sample_server(sample, needs, spec, error) &&
                    (spec->pushers == 0 || sample_worker(sample, needs, spec, error));
    arena_free(&scratch);
    return ok;
}

/* Has the slots of a policy that chooses push zeros in turn, until that makes a version. */
static void push_until_version(struct server *server, struct round_size *round, struct arena *arena) {
    const struct server_spec *spec = server->spec;
    const uint64_t weights = spec->layout->weights;
    struct request *requests = arena_alloc(arena, spec->pushers, sizeof *requests);
    const struct request push = {
        .header = {.kind = REQUEST_PUSH, .has_vector = 1, .steps = 1, .finite_steps = 1},
        .vector = {weights, arena_alloc(arena, weights, sizeof(float)), NULL},
        .extras = arena_alloc(arena, push_vectors(spec) * weights, sizeof(float)),
        .reports = arena_alloc(arena, spec->metric_count, sizeof(struct metric_report))};
    struct error error = {0};
    enum verdict verdict = VERDICT_INVALID;
    bool ok = true;
    for (uint32_t slot = 0; ok && slot < spec->pushers; slot++) /* a request of zeros is a join */
        ok = server_handle(server, slot, &requests[slot], NULL, &verdict, &error);
    ok = ok && server_notify(server, (struct notice){.kind = NOTICE_WAKE}, &error);
    while (ok && server->abi.version == 0 && server->ready->count > 0 && round->pushes < MAX_SAMPLED_PUSHES) {
        const uint32_t slot = server->ready->workers[--server->ready->count];
        const struct participant *participant = server->workers[slot].participant;
        round->pushes += participant != NULL;
        round->steps += participant ? participant->steps : 0;
        requests[slot] = push;
        server->abandoned->count = 0;
        ok = server_handle(server, slot, &requests[slot], NULL, &verdict, &error);
    }
}

struct round_size memory_sample_round(const struct server_spec *real) {
    struct arena scratch = {0};
    struct server server = lone_server(real, &scratch);
    struct round_size round = {0};
    if (server_create(&server, shrink(real, 1, &scratch), SINGLE_PROCESS, &(struct error){0}))
        push_until_version(&server, &round, &scratch);
    if (server.abi.version == 0 || round.pushes == 0)
        round.pushes = round.steps = real->job->settings.population;
    server_destroy(&server);
    arena_free(&scratch);
    return round;
}

/* Each step of a push counts as touching as much as a batch of the first rows does. */
static void sample_working_set(struct memory_needs *needs, const struct server_spec *spec) {
    const struct job *job = spec->job;
    struct error ignored = {0};
    struct model model = {0};
    struct index_collector collector = {0};
    struct working_set working_set = {0};
    if (model_create(&model, &spec->model_spec, (struct model_use){.max_rows = job->batch_rows}, spec->layout,
                     &ignored)) {
        model.batch.rows = min_u64(job->batch_rows, job->dataset.setup.train_rows);
        for (uint64_t row = 0; row < model.batch.rows; row++)
            model.indices[row] = row;
        index_collector_create(&collector, &model);
        working_set_begin(&collector, &working_set, &model.instance.arena);
        if (dataset_read(&job->dataset, SSPFW_TRAIN, model.indices, &model.batch, &ignored) &&
            working_set_add_batch(&collector, &ignored))
            working_set_end(&collector);
    }
    uint64_t runs = 0;
    for (uint64_t i = 0; i < working_set.count; i++)
        runs += i == 0 || working_set.indices[i] != working_set.indices[i - 1] + 1;
    needs->working_set = fmin(needs->working_set, (double)working_set.count * needs->steps_per_push);
    needs->runs = fmin(needs->working_set, (double)runs * needs->steps_per_push);
    model_destroy(&model);
}

/* The line through two samples, of which the second has twice the weights or, for a small model, the same. */
static struct linear_bytes fit(double weights, double more_weights, double bytes, double more_bytes) {
    const double slope = more_weights > weights ? fmax(0, more_bytes - bytes) / (more_weights - weights) : 0;
    return (struct linear_bytes){fmax(0, bytes - slope * weights), slope};
}

static bool sample_plugins(struct memory_needs *needs, const struct server_spec *spec, uint64_t weights,
                           struct error *error) {
    const bool is_small = spec->layout->weights <= 2 * weights;
    struct sample few = {0}, more = {0};
    const bool ok = take_sample(&few, needs, spec, is_small ? spec->layout->weights : weights, error) &&
                    (is_small || take_sample(&more, needs, spec, 2 * weights, error));
#define FIT(member) fit(few.weights, more.weights, few.member, more.member)
    needs->server = (struct half_needs){.policy = FIT(server_policy), .optimizer = FIT(server_optimizer)};
    needs->worker = (struct half_needs){FIT(worker_policy), FIT(worker_optimizer), FIT(worker_vectors)};
#undef FIT
    return ok;
}

bool memory_needs_find(struct memory_needs *needs, const struct server_spec *spec, struct error *error) {
    const uint64_t weights = spec->layout->weights;
    *needs = (struct memory_needs){.working_set = (double)weights};
    const bool ok = sample_plugins(needs, spec, FEW_WEIGHTS, &(struct error){0}) ||
                    sample_plugins(needs, spec, MANY_WEIGHTS, error);
    if (spec->sparse && spec->copies > 0 && weights >= MIN_SAMPLED_WEIGHTS)
        sample_working_set(needs, spec);
    return ok;
}

/* An instance may fail because it is larger than the machine. One for fewer rows is then scaled up. */
double memory_of_model(const struct server_spec *spec, uint64_t rows, bool training) {
    for (uint64_t fewer = rows; fewer > 0; fewer /= 16) {
        struct model model = {0};
        const bool ok = model_create(&model, &spec->model_spec, (struct model_use){fewer, training, 0},
                                     spec->layout, &(struct error){0});
        const double bytes = (double)arena_bytes(&model.instance.arena);
        model_destroy(&model);
        if (ok)
            return bytes * (double)rows / (double)fewer;
    }
    return 0;
}
