/* Adding up what a process holds: the plugins' needs, from dry runs, and the host's own vectors. A vector
 * counts in full even if a short run would touch only some of its pages. */
#include "core/engine/setup/memory_estimate.h"

#include <math.h>

#include "core/base/minmax.h"
#include "core/engine/server/server.h"
#include "core/engine/setup/memory_needs.h"
#include "core/engine/worker/worker.h"
#include "core/model/accumulator.h"
#include "core/model/evaluator.h"

/* The program's code and its buffers for streaming; and MPI's own, as measured with Open MPI. */
static const double program_bytes = 6e6, mpi_bytes = 12e6;

/* As measured: the times and statistics of a worker and of a participant, what a checkpoint needs to describe
 * each, and an entry in the summary's list of workers. */
static const double worker_bytes = 1200, participant_bytes = 400, saved_worker_bytes = 2300,
                    saved_participant_bytes = 330, listed_bytes = 2200;

/* For each weight of a sparse push: its value and its index, and those of the next push or of the answer. */
static const double sparse_entry_bytes = 2 * (sizeof(float) + sizeof(uint64_t));

static const struct {
    const char *name, *advice;
} parts[MEMORY_PARTS] = {
    [MEMORY_DATA] = {"the program and the data", "give the dataset a `cache`, or use fewer rows"},
    [MEMORY_WEIGHTS] = {"the server's weights",
                        "use a smaller model or, if it is sparse, more `executor.shards` on MPI"},
    [MEMORY_SERVER_OPTIMIZER] = {"the optimizer's state",
                                 "use an optimizer with less state, such as `sgd` with no momentum, or more "
                                 "`executor.shards` on MPI"},
    [MEMORY_SERVER_POLICY] =
        {"the policy's state",
         "use a policy with less state, such as `asgd`, or more `executor.shards` on MPI"},
    [MEMORY_OWN_VECTORS] =
        {"the clients' own vectors",
         "each client that has pushed keeps some, so use fewer `workers` or `train.rounds`, "
         "or more `executor.shards` on MPI"},
    [MEMORY_PUSHES] = {"pushes as they arrive", "use fewer `workers`, or more `executor.shards`"},
    [MEMORY_RECORDS] = {"statistics of each worker", "use fewer `workers`"},
    [MEMORY_QUEUES] = {"the queues", "lower a queue's `capacity`"},
    [MEMORY_WORKER_WEIGHTS] =
        {"the workers' weights and gradients",
         "have fewer `workers` active, spread them over more MPI ranks, or use a smaller model"},
    [MEMORY_WORKER_OPTIMIZERS] =
        {"the workers' optimizers",
         "have fewer `workers` active, spread them over more MPI ranks, or use an optimizer "
         "with less state, such as `sgd` with no momentum"},
    [MEMORY_WORKER_PLUGINS] = {"the state of the workers' plugins",
                               "have fewer `workers` active, or spread them over more MPI ranks"},
    [MEMORY_ACTIVATIONS] = {"activations", "lower `train.batch_size`, or use fewer `executor.threads`"},
    [MEMORY_EVALUATION] = {"evaluation", "use a smaller model, or fewer cores, as with `taskset`"},
    [MEMORY_INITIAL_WEIGHTS] = {"the first weights, at the start", "use a smaller model"},
};

const char *memory_part_name(enum memory_part part) {
    return parts[part].name;
}

double memory_total(const struct memory_estimate *estimate) {
    double total = 0;
    for (int part = 0; part < MEMORY_PARTS; part++)
        total += estimate->bytes[part];
    return total;
}

/* One process, and one of the job's servers. */
struct server_estimate {
    struct process_share share;
    uint32_t threads; /* that train */
    double *bytes;    /* by part */
    const struct server_spec *spec;
    struct memory_needs needs;
};

static double float_bytes(uint64_t count) {
    return (double)count * sizeof(float);
}

static bool is_rank(const struct server_estimate *estimate) {
    return estimate->share.rank != SINGLE_PROCESS;
}

static bool is_spread(const struct server_estimate *estimate) {
    return is_rank(estimate) && server_spreads_on_mpi(estimate->spec);
}

static uint32_t workers_here(struct process_share share, const struct role_spec *role) {
    const uint64_t first = max_u64(share.first_worker, role->first),
                   end = min_u64(share.first_worker + share.workers, role->first + role->count);
    return (uint32_t)(end > first ? end - first : 0);
}

static void count_pushes(const struct server_estimate *estimate, uint64_t slice) {
    const struct server_spec *spec = estimate->spec;
    /* A dense answer's weights take the place of its push. */
    const double copies = (spec->job->settings.compression == COMPRESSION_NONE ? 1.0 : 2.0) +
                          push_vectors(spec) + answer_vectors(spec);
    const double share = (double)slice / (double)spec->layout->weights;
    estimate->bytes[MEMORY_PUSHES] +=
        spec->copies * (spec->sparse ? share * estimate->needs.working_set * sparse_entry_bytes
                                     : copies * float_bytes(slice));
}

/* How many of the population a policy that chooses is expected to start, if it draws them uniformly. Only a
 * budget of rounds or steps keeps that below all. The dry run calls the policy's `push`, so it is left out
 * unless the number matters. */
static double expected_participants(const struct server_spec *spec) {
    const struct settings *settings = &spec->job->settings;
    const double population = settings->population;
    const struct round_size round =
        spec->own_vectors > 0 ? memory_sample_round(spec) : (struct round_size){spec->pushers, spec->pushers};
    const double rounds = fmin((double)settings->rounds, ceil((double)settings->steps / round.steps));
    return population * (1 - pow(1 - fmin(1, round.pushes / population), rounds));
}

static void count_workers_at_server(const struct server_estimate *estimate, uint64_t slice) {
    const struct server_spec *spec = estimate->spec;
    const struct settings *settings = &spec->job->settings;
    const double population = spec->chooses ? settings->population : spec->pushers,
                 participants = spec->chooses ? expected_participants(spec) : 0;
    estimate->bytes[MEMORY_OWN_VECTORS] += participants * spec->own_vectors * float_bytes(slice);
    estimate->bytes[MEMORY_RECORDS] +=
        population * sizeof(uint32_t) + spec->pushers * worker_bytes + participants * participant_bytes;
    const double saving = setting(settings, "checkpoint.enabled")->integer
                              ? spec->pushers * saved_worker_bytes + participants * saved_participant_bytes
                              : 0;
    if (rank_is_leader(estimate->share.rank)) /* a checkpoint and a summary are never made at once */
        estimate->bytes[MEMORY_RECORDS] +=
            fmax(saving, population <= MAX_LISTED_WORKERS ? population * listed_bytes : 0);
}

/* Returns the bytes of the weights that the server holds. */
static double count_server(const struct server_estimate *estimate) {
    const struct server_spec *spec = estimate->spec;
    const struct settings *settings = &spec->job->settings;
    const struct memory_needs *needs = &estimate->needs;
    const bool is_leader = rank_is_leader(estimate->share.rank);
    const uint64_t slice = rank_slice(estimate->share.rank, spec).count,
                   held = is_leader && !spec->sparse ? spec->layout->weights : slice;
    const bool keeps_best =
        spec == spec->job->main_server &&
        (setting(settings, "eval.target") || setting_or(settings, "train.early_stopping.patience", 0) > 0);
    const bool copies_in_memory =
        (is_leader || is_spread(estimate)) && (spec->sparse || held < MIN_WEIGHTS_ON_DISK);
    estimate->bytes[MEMORY_WEIGHTS] += float_bytes(held) * (copies_in_memory ? 2 + keeps_best : 1);
    estimate->bytes[MEMORY_SERVER_OPTIMIZER] += bytes_for(needs->server.optimizer, (double)slice) +
                                                (spec->sparse && needs->scatters ? float_bytes(slice) : 0);
    const double pushes = (double)slice * spec->pushers / (double)spec->layout->weights; /* in a sum */
    const double sum =
        spec->sparse ? accumulator_bytes((double)slice, pushes * needs->working_set, pushes * needs->runs)
                     : float_bytes(slice);
    estimate->bytes[MEMORY_SERVER_POLICY] += bytes_for(needs->server.policy, (double)slice) +
                                             (double)needs->sums * sum +
                                             spec->answer_extras * float_bytes(slice);
    count_workers_at_server(estimate, slice);
    if (is_rank(estimate))
        count_pushes(estimate, slice);
    return float_bytes(held);
}

/* The workers that push. The replicas of any others are in their roles' `plugin_bytes`. */
static void count_pushers(const struct server_estimate *estimate) {
    const struct server_spec *spec = estimate->spec;
    const struct job *job = spec->job;
    const struct half_needs *needs = &estimate->needs.worker;
    const double weights = estimate->needs.working_set;
    double workers = 0;
    for (const struct role_spec *role = job->roles; role < job->roles + job->role_count; role++)
        workers += role->first_pusher[spec->index] == NONE ? 0 : workers_here(estimate->share, role);
    double extra = spec->sparse ? (1 + is_rank(estimate)) * sparse_entry_bytes : 0; /* for each weight */
    if (job->settings.compression != COMPRESSION_NONE)
        extra +=
            float_bytes(1) * (is_rank(estimate) && job->settings.compression == COMPRESSION_BF16 ? 1.5 : 1);
    if (is_rank(estimate) &&
        job->settings.shards > 1) /* each shard's parts of the extras are copied together */
        extra += float_bytes(push_vectors(spec));
    estimate->bytes[MEMORY_WORKER_WEIGHTS] +=
        workers * (bytes_for(needs->vectors, weights) + extra * weights + float_bytes(spec->layout->buffers) +
                   sizeof(struct worker));
    estimate->bytes[MEMORY_WORKER_OPTIMIZERS] += workers * bytes_for(needs->optimizer, weights);
    estimate->bytes[MEMORY_WORKER_PLUGINS] += workers * bytes_for(needs->policy, weights);
}

/* A thread's sparse_view with that many vectors, and its index_collector. */
static double view_bytes(const struct server_estimate *estimate, double vectors) {
    const double whole = vectors * float_bytes(estimate->spec->layout->weights);
    if (model_is_renumbered(&estimate->spec->model))
        return vectors * estimate->needs.working_set * sizeof(float);
    return (is_rank(estimate) ? fmin(whole, vectors / 2 * SPARSE_VIEW_BYTES) : whole) +
           (double)estimate->spec->layout->weights / 8;
}

/* A model that sees renumbered columns uses little of the arrays that it has for each feature, whose size
 * does not depend on the rows. */
static double instance_bytes(const struct server_spec *spec, uint64_t rows, bool training, bool has_view) {
    const double bytes = memory_of_model(spec, rows, training);
    return has_view && model_is_renumbered(&spec->model) ? fmax(0, bytes - memory_of_model(spec, 1, training))
                                                         : bytes;
}

static void count_threads(const struct server_estimate *estimate) {
    const struct server_spec *spec = estimate->spec;
    const struct job *job = spec->job;
    if (spec->opened_by_plugin)
        estimate->bytes[MEMORY_ACTIVATIONS] +=
            estimate->threads *
            memory_of_model(spec, max_u64(spec->max_plugin_rows, 1), spec->max_plugin_rows > 0);
    if (spec != job->main_server || !job->built_in_role)
        return;
    estimate->bytes[MEMORY_ACTIVATIONS] +=
        estimate->threads * instance_bytes(spec, job->batch_rows, true, spec->sparse);
    if (spec->sparse)
        estimate->bytes[MEMORY_WORKER_WEIGHTS] += estimate->threads * view_bytes(estimate, 2);
}

static void count_evaluation(const struct server_estimate *estimate) {
    const struct server_spec *spec = estimate->spec;
    const struct job *job = spec->job;
    const uint64_t rows = max_u64(job_test_rows(job), job->partition.held_out.count);
    if (spec != job->main_server || rows == 0)
        return;
    const uint64_t batch_rows = min_u64(rows, evaluation_rows(spec->model_spec.row_format));
    const uint64_t threads = min_u64(job->environment.cores, (rows - 1) / batch_rows + 1);
    estimate->bytes[MEMORY_EVALUATION] +=
        (double)threads * (instance_bytes(spec, batch_rows, false, is_spread(estimate)) +
                           (is_spread(estimate) ? view_bytes(estimate, 1) : 0)) +
        (model_has_auc(&spec->model) ? (double)rows * sizeof(struct scored_row) : 0);
}

static uint32_t training_threads(const struct job *job, struct process_share share) {
    uint64_t threads = share.rank == SINGLE_PROCESS
                           ? (uint64_t)setting_or(&job->settings, "executor.threads", job->environment.cores)
                           : job->environment.cores;
    if (setting(&job->settings, "executor")->integer == EXECUTOR_SIM)
        threads = 1;
    return (uint32_t)min_u64(min_u64(threads, job_max_threads(job)), share.workers);
}

/* The bytes of the first weights that the process makes. */
static double initial_bytes(const struct server_estimate *estimate) {
    const struct server_spec *spec = estimate->spec;
    if (!is_rank(estimate) || !server_starts_by_slices(spec))
        return float_bytes(spec->layout->weights);
    return rank_hosts(estimate->share.rank, spec) ? float_bytes(rank_slice(estimate->share.rank, spec).count)
                                                  : 0;
}

struct memory_estimate memory_estimate(const struct job *job, struct process_share share) {
    struct memory_estimate estimate = {0};
    double *bytes = estimate.bytes;
    const bool serves = !job->environment.only_hosts;
    bytes[MEMORY_DATA] =
        program_bytes + (share.rank == SINGLE_PROCESS ? 0 : mpi_bytes) + (double)job->data_bytes;
    double at_start = bytes[MEMORY_DATA]; /* when the servers have copied the first weights */
    for (const struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++) {
        struct server_estimate of_server = {
            .share = share, .threads = training_threads(job, share), .bytes = bytes, .spec = spec};
        memory_needs_find(&of_server.needs, spec,
                          &(struct error){0}); /* the real instances will report a failure */
        at_start += initial_bytes(&of_server) +
                    (serves && rank_hosts(share.rank, spec) ? count_server(&of_server) : 0);
        if (spec->opened_by_plugin)
            bytes[MEMORY_INITIAL_WEIGHTS] += initial_bytes(&of_server);
        count_pushers(&of_server);
        if (of_server.threads > 0)
            count_threads(&of_server);
        if (serves && rank_is_leader(share.rank))
            count_evaluation(&of_server);
    }
    for (const struct role_spec *role = job->roles; role < job->roles + job->role_count; role++)
        bytes[MEMORY_WORKER_PLUGINS] += workers_here(share, role) * (double)role->plugin_bytes;
    for (uint32_t i = 0; serves && rank_is_leader(share.rank) && i < job->queue_count; i++)
        bytes[MEMORY_QUEUES] += (double)job->queues[i].capacity * (double)job->queues[i].record_size;
    bytes[MEMORY_INITIAL_WEIGHTS] += fmax(0, at_start - memory_total(&estimate));
    return estimate;
}

const char *memory_text(struct arena *arena, double bytes) {
    if (bytes < 999.5e6)
        return arena_printf(arena, "%.0f MB", bytes / 1e6);
    return bytes < 999.5e9 ? arena_printf(arena, "%.3g GB", bytes / 1e9)
                           : arena_printf(arena, "%.1f TB", bytes / 1e12);
}

static struct process_share own_share(const struct job *job) {
    const uint32_t rank = job->environment.rank;
    if (job->environment.only_hosts) /* its share is not known yet, so this is the least */
        return (struct process_share){SINGLE_PROCESS, 0, 1};
    if (job->environment.ranks == 0)
        return (struct process_share){SINGLE_PROCESS, 0, job_checks_for_mpi(job) ? 1 : job->settings.workers};
    if (rank < job->serving_ranks)
        return (struct process_share){.rank = rank};
    return (struct process_share){rank, first_worker_of(job, rank),
                                  first_worker_of(job, rank + 1) - first_worker_of(job, rank)};
}

bool memory_check(const struct job *job, struct error *error) {
    const struct process_share share = own_share(job);
    const struct memory_estimate estimate = memory_estimate(job, share);
    const double needed = memory_total(&estimate), available = (double)memory_available();
    if (needed <= available)
        return true;
    int largest = 0;
    for (int part = 1; part < MEMORY_PARTS; part++)
        largest = estimate.bytes[part] > estimate.bytes[largest] ? part : largest;
    struct arena scratch = {0};
    refuse_at(error, job->main_server->model_spec.section,
              "%s needs about %s of memory, and %s %s. The largest part, %s, is for %s: %s",
              job->environment.only_hosts    ? "a process with one worker"
              : share.rank == SINGLE_PROCESS ? "the run"
                                             : "this rank",
              memory_text(&scratch, needed),
              available < (double)memory_installed() ? "its cgroup allows" : "the machine has",
              memory_text(&scratch, available), memory_text(&scratch, estimate.bytes[largest]),
              parts[largest].name, parts[largest].advice);
    arena_free(&scratch);
    return false;
}
