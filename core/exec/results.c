/* Closing a run. */
#include "core/exec/results.h"

#include "core/base/hash.h"
#include "core/base/log.h"
#include "core/engine/trained.h"
#include "core/exec/interrupt.h"

#include <inttypes.h>
#include <math.h>

static void add_up(struct results *outcome, struct run *all) {
    outcome->servers = arena_alloc(&all->arena, all->work->server_count, sizeof(struct server_results));
    outcome->server_count = all->work->server_count;
    for (uint32_t i = 0; i < outcome->server_count; i++) {
        const struct server *hub = &all->post.servers[i];
        for (uint32_t place = 0; place <= hub->face.workers; place++)
            seat_add(&outcome->servers[i].total, &hub->seats[place]);
        outcome->servers[i].total.bytes_pulled += hub->bytes_pulled;
    }
    double waiting = 0, computing = 0;
    for (uint32_t index = 0; index < all->work->set.workers; index++) {
        waiting += all->members[index].wait_seconds;
        computing += all->members[index].compute_seconds;
    }
    /* In a replay, workers wait only for their turn in the log. */
    outcome->waiting_share = all->replayed_end == ENDINGS ? waiting / (waiting + computing) : (double)NAN;
}

static enum ending how_it_ended(const struct run *all) {
    const struct station *post = &all->post;
    if (all->error.status != STATUS_DONE)
        return ENDED_FAILED;
    if (station_diverged(post))
        return ENDED_DIVERGED;
    if (interrupt_signal() || post->remaining > 0 || all->replayed_end == ENDED_INTERRUPTED)
        return ENDED_INTERRUPTED;
    const bool converged =
        run_is_decided(all) || (post->converged > 0 && post->converged == all->work->set.trainers);
    return converged ? ENDED_CONVERGED : ENDED_COMPLETED;
}

static void explain_divergence(struct results *outcome, struct run *all) {
    const struct server *hub = station_diverged(&all->post);
    const struct server_spec *spec = hub->spec;
    char cause[128] = "the weights are no longer finite";
    if (hub->diverged == DIVERGED_STREAK)
        snprintf(cause, sizeof cause, "a worker's gradient was not finite %d times running",
                 MAX_INVALID_STREAK);
    else if (hub->diverged == DIVERGED_MOSTLY)
        snprintf(cause, sizeof cause, "most gradients were not finite");
    snprintf(
        outcome->message, sizeof outcome->message,
        "the run diverged%s: %s. Try a learning rate below %soptimizer.lr = %g, or set train.clip_norm. The "
        "saved weights are those of version %" PRIu64 ", which are finite",
        all->work->named ? arena_printf(&all->arena, " at server `%s`", spec->name) : "", cause, spec->prefix,
        spec->rates.rate, outcome->servers[spec->index].version);
}

/* The last row of metrics.csv. */
static void evaluate_last(struct results *outcome, struct run *all) {
    const struct server *hub = all->post.main;
    const bool last_is_sound = hub->sound_version == hub->face.version;
    const bool new_row = all->last_row.steps != all->post.steps || all->last_row.version != hub->face.version;
    if (outcome->status == ENDED_INTERRUPTED && all->evaluations < all->evaluation_limit)
        all->evaluation_limit = all->evaluations;
    if (all->error.status == STATUS_DONE && run_test(all, &hub->sound, true, &outcome->test) &&
        last_is_sound && new_row)
        run_record_metrics(all, all->seconds, &outcome->test,
                           all->evaluations < all->evaluation_limit && !station_diverged(&all->post));
}

static bool save_weights(struct results *outcome, struct run *all, const struct server *hub,
                         struct run_folder *folder) {
    const struct server_spec *spec = hub->spec;
    const bool chosen = hub->has_kept && !all->keep_last &&
                        parameters_hash(&hub->kept, spec->plan) != parameters_hash(&hub->sound, spec->plan);
    struct server_results *own = &outcome->servers[spec->index];
    own->values = chosen ? &hub->kept : &hub->sound;
    own->version = chosen ? hub->kept_version : hub->sound_version;
    if (chosen && hub == all->post.main) {
        outcome->test = scores_none();
        if (all->error.status == STATUS_DONE)
            run_test(all, own->values, true, &outcome->test);
    }
    const uint64_t hash = parameters_hash(own->values, spec->plan);
    outcome->weights_hash = hash_bytes(&hash, sizeof hash, outcome->weights_hash);
    return trained_save(spec, own->values, own->version, folder_weights(folder, spec->name), &all->error);
}

void results_write(struct results *outcome, struct run *all, struct run_folder *folder) {
    struct error *error = &all->error;
    struct server *const servers = all->post.servers, *const after = servers + all->work->server_count;
    log_progress(NULL);
    for (struct server *hub = servers; hub < after; hub++)
        if (error->status == STATUS_DONE && all->post.remaining == 0 && server_finish(hub, error) &&
            all->ranks)
            all->ranks->gather(all->ranks, hub, true);
    run_inspect(all);
    *outcome = (struct results){.status = how_it_ended(all), .test = scores_none(), .saved = true};
    add_up(outcome, all);
    evaluate_last(outcome, all);
    for (const struct server *hub = servers; hub < after; hub++)
        outcome->saved = save_weights(outcome, all, hub, folder) && outcome->saved;
    if (interrupt_signal() && outcome->status < ENDED_INTERRUPTED)
        outcome->status = ENDED_INTERRUPTED;
    const struct event end = {.kind = EVENT_END,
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

void results_free(struct results *outcome) {
    for (uint32_t i = 0; i < outcome->server_count; i++)
        histogram_free(&outcome->servers[i].total.staleness);
}
