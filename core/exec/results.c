/* Closing a run. */
#include "core/exec/results.h"

#include "core/base/log.h"
#include "core/engine/trained.h"
#include "core/exec/interrupt.h"

#include <inttypes.h>
#include <math.h>

static void add_up(results *outcome, const run *all) {
    double waiting = 0, computing = 0;
    for (uint32_t index = 0; index < all->work->set.workers; index++) {
        seat_add(&outcome->total, &all->hub.seats[index]);
        waiting += all->members[index].wait_seconds;
        computing += all->members[index].compute_seconds;
    }
    seat_add(&outcome->total, &all->hub.seats[all->work->set.workers]);
    /* In a replay, workers wait only for their turn in the log. */
    outcome->waiting_share = all->replayed_end == ENDINGS ? waiting / (waiting + computing) : (double)NAN;
}

static ending how_it_ended(const run *all) {
    const server *hub = &all->hub;
    if (all->error.status != STATUS_DONE)
        return ENDED_FAILED;
    if (hub->diverged)
        return ENDED_DIVERGED;
    if (interrupt_signal() || hub->face.remaining > 0 || all->replayed_end == ENDED_INTERRUPTED)
        return ENDED_INTERRUPTED;
    const bool converged = run_is_decided(all) || hub->converged == hub->face.workers;
    return converged ? ENDED_CONVERGED : ENDED_COMPLETED;
}

static void explain_divergence(results *outcome, const run *all) {
    char cause[128] = "the weights are no longer finite";
    if (all->hub.diverged == DIVERGED_STREAK)
        snprintf(cause, sizeof cause, "a worker's gradient was not finite %d times running",
                 MAX_INVALID_STREAK);
    else if (all->hub.diverged == DIVERGED_MOSTLY)
        snprintf(cause, sizeof cause, "most gradients were not finite");
    snprintf(outcome->message, sizeof outcome->message,
             "the run diverged: %s. Try a learning rate below optimizer.lr = %g, or set train.clip_norm. The "
             "saved weights are those of version %" PRIu64 ", which are finite",
             cause, all->work->set.rate, outcome->version);
}

/* The last row of metrics.csv, and the choice of weights. */
static void evaluate_last(results *outcome, run *all) {
    const server *hub = &all->hub;
    const monitor *watch = &all->watch;
    const bool healthy = all->error.status == STATUS_DONE;
    const bool last_is_sound = hub->sound_version == hub->face.version;
    const bool new_row = all->last_row.steps != hub->steps || all->last_row.version != hub->face.version;
    if (outcome->status == ENDED_INTERRUPTED && all->evaluations < all->evaluation_limit)
        all->evaluation_limit = all->evaluations;
    if (healthy && run_test(all, &hub->sound, true, &outcome->test) && last_is_sound && new_row)
        run_record_metrics(all, all->seconds, &outcome->test,
                           all->evaluations < all->evaluation_limit && !hub->diverged);
    outcome->values = &hub->sound;
    outcome->version = hub->sound_version;
    if (!watch->has_kept || all->keep_last || watch->kept_version == hub->sound_version)
        return;
    outcome->values = &watch->kept;
    outcome->version = watch->kept_version;
    outcome->test = scores_none();
    if (healthy)
        run_test(all, outcome->values, true, &outcome->test);
}

void results_write(results *outcome, run *all, run_folder *folder) {
    failure *error = &all->error;
    log_progress(NULL);
    if (error->status == STATUS_DONE && all->hub.face.remaining == 0 && server_finish(&all->hub, error) &&
        all->ranks)
        all->ranks->gather(all->ranks, true);
    run_inspect(all);
    *outcome = (results){.status = how_it_ended(all), .test = scores_none()};
    add_up(outcome, all);
    evaluate_last(outcome, all);
    if (interrupt_signal() && outcome->status < ENDED_INTERRUPTED)
        outcome->status = ENDED_INTERRUPTED;
    outcome->weights_hash = parameters_hash(outcome->values, all->work->plan);
    outcome->saved =
        trained_save(all->work, outcome->values, outcome->version, folder_file(folder, WEIGHTS_FILE), error);
    const event end = {.kind = EVENT_END,
                       .status = error->status == STATUS_DONE ? outcome->status : ENDED_FAILED,
                       .evaluations = all->evaluation_limit,
                       .weights_hash = outcome->weights_hash};
    recorder_event(&all->files, &end, error);
    recorder_finish(&all->files, error);
    if (outcome->status == ENDED_DIVERGED)
        explain_divergence(outcome, all);
    if (error->status != STATUS_DONE) {
        outcome->status = ENDED_FAILED;
        snprintf(outcome->message, sizeof outcome->message, "%s", error->message);
    }
    if (!summary_write(outcome, all, folder_file(folder, SUMMARY_FILE), error))
        outcome->status = ENDED_FAILED;
}

void results_free(results *outcome) {
    histogram_free(&outcome->total.staleness);
}
