/* Creating and destroying a run. */
#include "core/run/run.h"

#include <math.h>

#include "core/base/minmax.h"

const char *const run_status_names[RUN_STATUSES] = {"completed", "converged", "interrupted", "diverged",
                                                    "failed"};

struct rank_role rank_role_single(const struct job *job, uint32_t threads) {
    return (struct rank_role){
        .threads = threads, .workers = job->settings.workers, .serves = true, .rank = SINGLE_PROCESS};
}

static bool create_evaluation(struct run *run, uint32_t threads, struct error *error) {
    const struct job *job = run->job;
    const struct server_spec *spec = job->main_server;
    if (!monitor_create(&run->monitor, job, error))
        return false;
    const struct score_list scores = score_list(&spec->model, NULL);
    for (uint32_t i = 0; job_test_rows(job) > 0 && i < scores.count; i++)
        recorder_add_score(&run->recorder, job, "test", scores.items[i].name);
    const struct criterion *stopping = &run->monitor.stopping_criterion;
    if (stopping->name && stopping->score != NONE)
        recorder_add_score(&run->recorder, job, "validation", stopping->name);
    recorder_add_score(&run->recorder, job, "bytes", "sent");
    run->evaluations.evaluator.beside_training = run->threads > 0;
    run->evaluations.evaluator.pulls_rows = server_is_spread(spec);
    return evaluator_create(&run->evaluations.evaluator, &job->dataset, &spec->model_spec, spec->layout,
                            max_u64(job_test_rows(job), job->partition.held_out.count), threads, error);
}

bool run_create(struct run *run, const struct job *job, struct rank_role role, struct error *error) {
    const uint32_t max_threads = job_max_threads(job);
    run->server_totals = arena_alloc(&run->arena, job->server_count, sizeof(struct server_totals));
    for (uint32_t i = 0; i < job->server_count; i++) {
        const struct server_spec *spec = &job->servers[i];
        run->server_totals[i].timer.period = spec->layout->weights < MIN_TIMED_WEIGHTS ? TIMING_PERIOD : 1;
    }
    run->job = job;
    run->role = role;
    run->threads = (uint32_t)min_u64(min_u64(role.threads, role.workers), max_threads);
    run->evaluations.limit = NO_LIMIT;
    run->replayed_end = RUN_STATUSES;
    run->checkpoints.due_at = INFINITY;
    run->evaluations.last_row = (struct metrics_row){.steps = NO_LIMIT, .train_loss = NAN};
    run->workers = arena_alloc(&run->arena, job->settings.workers, sizeof *run->workers);
    for (uint32_t index = 0; index < job->settings.workers; index++)
        run->workers[index].overlap = job_role(job, index)->overlap;
    recorder_create(&run->recorder, job, &run->arena);
    /* One of the training threads evaluates, while the others may still be in a step. */
    const uint32_t evaluation_threads =
        (uint32_t)min_u64(job->environment.cores, max_threads - (run->threads ? run->threads - 1 : 0));
    if ((role.serves && !dispatcher_create(&run->dispatcher, job, role.rank, error)) ||
        (rank_role_is_leader(&role) && !create_evaluation(run, evaluation_threads, error)))
        return false;
    for (uint32_t index = role.first_worker; !role.starts_empty && index < role.first_worker + role.workers;
         index++)
        if (!worker_create(&run->workers[index].worker, job, index, error))
            return false;
    return true;
}

void run_destroy(struct run *run) {
    background_wait(&run->checkpoints.closer);
    recorder_finish(&run->recorder, &(struct error){0});
    for (uint32_t index = 0; run->workers && index < run->job->settings.workers; index++)
        if (run->workers[index].worker.job)
            worker_destroy(&run->workers[index].worker);
    evaluator_destroy(&run->evaluations.evaluator);
    dispatcher_destroy(&run->dispatcher);
    arena_free(&run->arena);
}
