/* The few lines that end a run. */
#include "core/cli/training.h"

#include "core/base/log.h"
#include "core/exec/progress.h"
#include "core/exec/roster.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    MAX_BINS = 8,
    BAR_WIDTH = 36,
    ENOUGH_PUSHES = 10
};
static const double hardly_any = 0.05;

static void warn_of_waste(const struct results *outcome, const struct run *all, const struct server *hub) {
    const struct seat *total = &outcome->servers[hub->spec->index].total;
    struct roster shut_out = {0};
    for (const struct seat *each = hub->seats; each < hub->seats + hub->face.workers; each++) {
        const uint64_t judged = each->pushes[VERDICT_ACCEPTED] + each->pushes[VERDICT_REJECTED];
        if (judged >= ENOUGH_PUSHES && (double)each->pushes[VERDICT_ACCEPTED] <= hardly_any * (double)judged)
            roster_add(&shut_out, each->worker);
    }
    const bool all_have_all = !all->work->built_in || hub != all->post.main ||
                              setting(&all->work->set, "train.partition")->integer == PARTITION_FULL;
    if (shut_out.count > 0)
        log_warning("nearly all pushes of %s%s%s were rejected, so %s %s", roster_text(&shut_out),
                    all->work->named ? " to server " : "", all->work->named ? hub->spec->name : "",
                    shut_out.count == 1 ? "its" : "their",
                    all_have_all
                        ? "work was wasted"
                        : "rows went unused; with train.partition set to full, every worker has all rows");
    if (total->invalid_steps > 0 && outcome->status != ENDED_DIVERGED)
        log_warning("%" PRIu64 " of %" PRIu64 " steps gave a NaN or an infinity, and %s skipped",
                    total->invalid_steps, hub->steps, total->invalid_steps == 1 ? "was" : "were");
}

/* A loss can grow enormous and stay finite to the end, and the run then does not count as diverged. */
static void warn_of_growth(const struct results *outcome, const struct run *all) {
    const struct server_spec *spec = all->work->main;
    const double enormous = 1000, first = all->ledgers[spec->index].first_loss,
                 last = all->last_row.train_loss;
    if (outcome->status != ENDED_DIVERGED && first > 0 && last > enormous * first)
        log_warning("the training loss grew from %.4g to %.4g; try a learning rate below %soptimizer.lr = %g",
                    first, last, spec->prefix, spec->rates.rate);
}

static double step_seconds(const struct run *all, uint32_t index) {
    return all->members[index].compute_seconds / fmax(1, (double)all->post.desks[index].steps);
}

static int compare_seconds(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sharing a core can make the last worker of a round look twice as slow as the middle one, so it takes more
 * than that. */
static void warn_of_stragglers(const struct results *outcome, const struct run *all) {
    const double much_waiting = 0.2, much_slower = 2.2;
    const uint32_t workers = all->work->set.workers;
    if (all->work->set.trainers < workers || !(outcome->waiting_share > much_waiting))
        return;
    struct arena scratch = {0};
    double *sorted = arena_alloc(&scratch, workers, sizeof *sorted);
    for (uint32_t index = 0; index < workers; index++)
        sorted[index] = step_seconds(all, index);
    qsort(sorted, workers, sizeof *sorted, compare_seconds);
    const double usual = sorted[(workers - 1) / 2], slowest = sorted[workers - 1];
    arena_free(&scratch);
    struct roster slow = {0};
    for (uint32_t index = 0; index < workers; index++)
        if (step_seconds(all, index) > much_slower * usual && all->members[index].compute_seconds > 0.1 &&
            all->members[index].wait_seconds < all->members[index].compute_seconds &&
            all->post.desks[index].steps >= ENOUGH_PUSHES)
            roster_add(&slow, index);
    if (slow.count > 0 && usual > 0)
        log_warning("%s held the others up, with steps up to %.1f times as long as the usual",
                    roster_text(&slow), slowest / usual);
}

static void show_scores(const struct results *outcome, const struct run *all) {
    const struct scores *test = &outcome->test;
    if (isfinite(test->accuracy) && isfinite(test->auc))
        log_note("test       accuracy %.2f%%, AUC %.4f, loss %.4g", 100 * test->accuracy, test->auc,
                 test->loss);
    else if (isfinite(test->accuracy))
        log_note("test       accuracy %.2f%%, loss %.4g", 100 * test->accuracy, test->loss);
    else if (isfinite(test->r2))
        log_note("test       RMSE %.4g, R2 %.4g, loss %.4g", test->rmse, test->r2, test->loss);
    else if (isfinite(test->loss))
        log_note("test       loss %.4g", test->loss);
    else if (isfinite(all->last_row.train_loss) && all->work->server_count == 1)
        log_note("training   loss %.4g", all->last_row.train_loss);
    for (uint32_t i = 0; i < all->work->metric_count; i++)
        if (all->post.gauges[i].count > 0)
            log_note("metric     %s %.4g", all->work->metrics[i].name, all->post.gauges[i].shown);
}

/* The first and the last bin also take the rarest hundredth at each end, so that outliers do not flatten the
 * rest. */
static void show_histogram(const struct bar *bars, uint32_t count, uint64_t total) {
    uint32_t low = 0, high = count - 1;
    for (uint64_t passed = 0; low < high && (passed += bars[low].pushes) < total / 100;)
        low++;
    for (uint64_t passed = 0; low < high && (passed += bars[high].pushes) < total / 100;)
        high--;
    const bool few = bars[count - 1].staleness - bars[0].staleness < MAX_BINS;
    const uint64_t first = bars[few ? 0 : low].staleness, last = bars[few ? count - 1 : high].staleness;
    const uint64_t width = (last - first) / MAX_BINS + 1, bins = (last - first) / width + 1;
    uint64_t pushes[MAX_BINS] = {0}, tallest = 1;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t staleness = bars[i].staleness < first  ? first
                                   : bars[i].staleness > last ? last
                                                              : bars[i].staleness;
        uint64_t *bin = &pushes[(staleness - first) / width];
        *bin += bars[i].pushes;
        tallest = *bin > tallest ? *bin : tallest;
    }
    for (uint64_t bin = 0; bin < bins; bin++) {
        const uint64_t from = bin == 0 ? bars[0].staleness : first + bin * width;
        const uint64_t to = bin + 1 == bins ? bars[count - 1].staleness : first + (bin + 1) * width - 1;
        char range[48];
        snprintf(range, sizeof range, from == to ? "%" PRIu64 : "%" PRIu64 "-%" PRIu64, from, to);
        log_note("%17s %5.1f%% %.*s", range, 100 * (double)pushes[bin] / (double)total,
                 (int)round(BAR_WIDTH * (double)pushes[bin] / (double)tallest),
                 "####################################");
    }
}

static void show_staleness(const struct histogram *counts, const struct server *hub, uint64_t pushes) {
    const struct staleness_figures figures = histogram_figures(counts, hub->face.bound);
    log_note("staleness  mean %.2f, median %g, max %.0f", figures.mean, figures.median, figures.highest);
    struct arena scratch = {0};
    if (hub->spec->work->server_count == 1)
        show_histogram(histogram_bars(counts, &scratch), counts->used, pushes);
    arena_free(&scratch);
}

static void show_server(const struct results *outcome, const struct run *all, const struct server *hub) {
    const struct server_results *own = &outcome->servers[hub->spec->index];
    const uint64_t *pushes = own->total.pushes;
    const uint64_t total = pushes[VERDICT_ACCEPTED] + pushes[VERDICT_REJECTED] + pushes[VERDICT_INVALID];
    if (all->work->named)
        log_note("server     %s, at version %" PRIu64, hub->spec->name, hub->face.version);
    if (own->values == &hub->kept)
        log_note("kept       version %" PRIu64 " of %" PRIu64 ", %s", own->version, hub->face.version,
                 hub == all->post.main && all->watch.reached        ? "which reached the target"
                 : hub == all->post.main && all->watch.patience > 0 ? "the best on the held-out rows"
                                                                    : "as a worker saved it");
    if (total == 0)
        return;
    char invalid[64] = "", waited[64] = "", pushed[FIGURE_BYTES], pulled[FIGURE_BYTES];
    if (pushes[VERDICT_INVALID] > 0)
        snprintf(invalid, sizeof invalid, ", %" PRIu64 " invalid", pushes[VERDICT_INVALID]);
    if (isfinite(outcome->waiting_share) && all->work->server_count == 1)
        snprintf(waited, sizeof waited, "; workers waited %.0f%% of the time", 100 * outcome->waiting_share);
    log_note("pushes     %" PRIu64 " accepted, %" PRIu64 " rejected%s%s", pushes[VERDICT_ACCEPTED],
             pushes[VERDICT_REJECTED], invalid, waited);
    if (all->work->set.compression != COMPRESSION_NONE || all->ranks)
        log_note("bytes      %s pushed, %s pulled", count_text(pushed, (double)own->total.bytes_pushed),
                 count_text(pulled, (double)own->total.bytes_pulled));
    show_staleness(&own->total.staleness, hub, total);
    warn_of_waste(outcome, all, hub);
}

void digest_show(const struct results *outcome, const struct run *all) {
    const struct job *work = all->work;
    const struct station *post = &all->post;
    char duration[FIGURE_BYTES], speed[FIGURE_BYTES];
    const uint64_t done = work->built_in ? post->samples : post->steps;
    log_note("%-10s %" PRIu64 " step%s in %s%s, %s %s/s", ending_names[outcome->status], post->steps,
             post->steps == 1 ? "" : "s", duration_text(duration, all->seconds),
             all->virtual_time ? " of virtual time" : "",
             count_text(speed, done ? (double)done / all->seconds : 0), work->built_in ? "samples" : "steps");
    if (post->steps == 0)
        return;
    show_scores(outcome, all);
    for (const struct queue *each = post->queues; each < post->queues + work->queue_count; each++)
        log_note("queue      %s: %" PRIu64 " records put, %" PRIu64 " taken, %" PRIu64 " dropped",
                 each->spec->name, each->put, each->taken, each->dropped);
    for (uint32_t i = 0; i < work->server_count; i++)
        show_server(outcome, all, &post->servers[i]);
    if (work->built_in)
        warn_of_growth(outcome, all);
    warn_of_stragglers(outcome, all);
}
