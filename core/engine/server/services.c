/* The calls of sspfw_server. An invalid call does nothing, and fails the policy with a message. */
#include <inttypes.h>
#include <string.h>

#include "core/data/sampler.h"
#include "core/engine/server/arguments.h"
#include "core/model/accumulator.h"
#include "core/model/vector.h"

static const uint32_t many_waiting = 256, ahead = 4; /* see prefetch_next_workers */

static struct server *server_of(sspfw_server *abi) {
    return (struct server *)abi;
}

static const sspfw_peer *peer(const sspfw_server *abi, uint32_t pusher) {
    static const sspfw_peer nobody = {.left = 1};
    const struct server *server = (const struct server *)abi;
    return server_has_worker(server, pusher) ? &server->workers[pusher].peer : &nobody;
}

static void optimize(sspfw_server *abi, const sspfw_vector *gradient, double factor) {
    struct server *server = server_of(abi);
    if (!server->optimizer.instance.self) {
        instance_fail(&server->policy, "it called `optimize`, and its server has no optimizer");
    } else if (!gradient->indices && gradient->count != abi->count) {
        instance_fail(&server->policy, "it gave `optimize` %" PRIu64 " values for %" PRIu64 " weights",
                      gradient->count, abi->count);
    } else {
        const double rate = server->own_rate < 0 ? abi->rate : server->own_rate;
        optimizer_step(&server->optimizer, server->values.weights, gradient, factor * rate, &server->error);
        server->changed = true;
    }
}

static float *edit(sspfw_server *abi) {
    struct server *server = server_of(abi);
    if (!server->edited)
        copy_frozen(server->frozen, server->unedited, server->values.weights);
    server->changed = server->edited = true;
    return server->values.weights;
}

/* A synchronous policy goes through the workers in order, adding each one's push and answering it. With
 * thousands of workers none is still in the cache, so the next few are prefetched. */
static void prefetch_next_workers(const struct server_worker *present) {
    const struct server_worker *next = present + ahead, *soon = next + ahead;
    if (soon->peer.waiting) {
        prefetch(&soon->request->vector, sizeof(sspfw_vector));
        prefetch(&soon->answer->header, sizeof(struct answer_header));
    }
    if (next->peer.push)
        prefetch(next->request->vector.values, next->request->vector.count * sizeof(float));
}

/* Puts the server's frozen weights into an answer that has weights of the policy's choice. */
static void answer_with_frozen(const struct server *server, const struct server_worker *worker) {
    const float *weights = server->edited ? server->unedited : server->values.weights;
    struct group_span span = server->frozen;
    span.indices = worker->request->wanted_indices;
    span.count = span.indices ? worker->request->wanted_count : span.count;
    while (group_span_next(&span))
        for (uint64_t i = span.start; span.group == GROUP_FROZEN && i < span.start + span.length; i++)
            worker->answer->values.weights[i] = weights[span.indices ? span.indices[i] : i];
}

/* Lets a waiting worker go on: with the policy's own `weights`, with `unchanged` ones, or else with the
 * server's, which server_answer copies once the new version is made. */
static void unblock(struct server *server, uint32_t pusher, const float *weights, bool unchanged) {
    if (!peer(&server->abi, pusher)->waiting) {
        instance_fail(&server->policy, "it answered worker %u, which was not waiting", pusher);
        return;
    }
    struct server_worker *worker = &server->workers[pusher];
    if (server->abi.waiting > many_waiting && pusher + 2 * ahead < server->abi.workers)
        prefetch_next_workers(worker);
    worker->peer.waiting = 0;
    worker->peer.push = NULL;
    worker->policy_chose_weights = weights || unchanged;
    worker->answer->header.unchanged = unchanged;
    if (weights)
        copy_weights_to_answer(worker->request, worker->answer, weights, server->abi.count);
    if (weights && server->unedited)
        answer_with_frozen(server, worker);
    server->abi.waiting--;
    ready_list_add(server->ready, worker->index);
}

static void answer_worker(sspfw_server *abi, uint32_t pusher, const float *weights) {
    unblock(server_of(abi), pusher, weights, false);
}

static void dismiss(sspfw_server *abi, uint32_t pusher) {
    if (server_of(abi)->spec->sparse)
        instance_fail(&server_of(abi)->policy, "it called `dismiss`, which needs dense pushes");
    else
        unblock(server_of(abi), pusher, NULL, true);
}

static void stop(sspfw_server *abi) {
    server_of(abi)->stopped = true;
}

static sspfw_vector *new_sum(sspfw_server *abi) {
    struct server *server = server_of(abi);
    sspfw_vector *sum = accumulator_create(&server->arena, abi->count, server->spec->sparse);
    if (!sum) {
        instance_fail(&server->policy, "out of memory for the policy's sum of pushes");
        return NULL;
    }
    server->accumulators = arena_grow(&server->arena, server->accumulators, &server->accumulator_capacity,
                                      server->accumulator_count + 1, sizeof *server->accumulators);
    return server->accumulators[server->accumulator_count++] = sum;
}

static int32_t use_optimizer(sspfw_server *abi, const sspfw_value *section) {
    struct server *server = server_of(abi);
    const struct plugin *plugin = loader_find(&server->spec->job->loader, section->text ? section->text : "");
    if (!plugin || plugin->kind != SSPFW_KIND_OPTIMIZER || server->optimizer.instance.self)
        return instance_fail(
            &server->policy,
            "a policy may call `use_optimizer` once, in `create`, with an optimizer's section");
    server->own_rate = config_find(section, "lr")->number;
    const bool ok = optimizer_create(&server->optimizer, plugin, section, abi->count,
                                     &server->spec->job->environment, &server->error) &&
                    optimizer_use_groups(&server->optimizer, &server->frozen_weights, &server->error);
    return ok ? SSPFW_OK : SSPFW_FAILED;
}

/* The rows of a built-in worker, and none for any other. */
static struct row_set rows_of(const sspfw_server *abi, uint32_t number) {
    const struct server *server = (const struct server *)abi;
    const struct job *job = server->spec->job;
    if (!server_has_worker(server, number) || !job->built_in_role || server->spec != job->main_server)
        return (struct row_set){0};
    const uint32_t index = number - job->built_in_role->first_pusher[server->spec->index];
    return index < job->partition.workers ? partition_rows(&job->partition, index) : (struct row_set){0};
}

static uint64_t count_rows(const sspfw_server *abi, uint32_t number) {
    return rows_of(abi, number).count;
}

static uint64_t count_batches(const sspfw_server *abi, uint32_t number) {
    const struct row_set rows = rows_of(abi, number);
    return batches_per_pass(&((const struct server *)abi)->spec->job->settings, &rows);
}

static void report(sspfw_server *abi, uint32_t metric, double value) {
    struct server *server = server_of(abi);
    if (metric < server->spec->metric_count)
        metric_add(&server->metrics[metric], &(struct metric_report){.count = 1, .sum = value, .last = value},
                   false);
    else
        instance_fail(&server->policy, "it reported metric %u, which its `metrics` lack", metric);
}

static void set_timer(sspfw_server *abi, double time) {
    struct server *server = server_of(abi);
    if (!server_policy(server)->timer || isnan(time))
        instance_fail(&server->policy, "it called `set_timer` %s",
                      isnan(time) ? "with a NaN" : "and has no `timer`");
    else
        server->timer = fmax(time, abi->time);
}

/* population.c replaces the next four calls for a policy that chooses. */
static void fail_without_choose(sspfw_server *abi) {
    instance_fail(&server_of(abi)->policy,
                  "`draw`, `start`, `abandon` and `active` are for a policy with `choose`");
}

static uint32_t draw(sspfw_server *abi) {
    fail_without_choose(abi);
    return SSPFW_NOBODY;
}

static uint32_t start(sspfw_server *abi, uint32_t number, uint64_t steps) {
    (void)number, (void)steps;
    fail_without_choose(abi);
    return 0;
}

static void abandon(sspfw_server *abi, uint32_t number) {
    (void)number;
    fail_without_choose(abi);
}

static const uint32_t *active(sspfw_server *abi) {
    static const uint32_t nobody = SSPFW_NOBODY;
    fail_without_choose(abi);
    return &nobody;
}

void services_attach(struct server *server) {
    sspfw_server *abi = &server->abi;
    abi->peer = peer;
    abi->optimize = optimize;
    abi->edit = edit;
    abi->answer = answer_worker;
    abi->dismiss = dismiss;
    abi->stop = stop;
    abi->new_sum = new_sum;
    abi->add = accumulator_add;
    abi->scale = accumulator_scale;
    abi->clear = accumulator_clear;
    abi->use_optimizer = use_optimizer;
    abi->rows = count_rows;
    abi->batches = count_batches;
    abi->report = report;
    abi->set_timer = set_timer;
    abi->draw = draw;
    abi->start = start;
    abi->abandon = abandon;
    abi->active = active;
}
