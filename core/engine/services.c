/* What a policy may do to the server. A call that makes no sense fails the policy, by name, and does nothing.
 */
#include "core/engine/services.h"

#include "core/base/prefetch.h"
#include "core/engine/vector.h"

#include <inttypes.h>
#include <string.h>

enum {
    MANY_WAITING = 256,
    AHEAD = 4
};

static struct server *behind(sspfw_server *face) {
    return (struct server *)face;
}

static const sspfw_peer *peer(const sspfw_server *face, uint32_t worker) {
    static const sspfw_peer nobody = {.left = 1};
    const struct server *hub = (const struct server *)face;
    if (worker < face->workers)
        return &hub->seats[worker].peer;
    instance_fail(&hub->policy, "it asked about worker %u, and there are %u", worker, face->workers);
    return &nobody;
}

static void optimize(sspfw_server *face, const sspfw_vector *gradient, double factor) {
    struct server *hub = behind(face);
    if (!hub->rule.plugin.self) {
        instance_fail(&hub->policy, "it called `optimize`, and its server has no optimizer");
    } else if (!gradient->indices && gradient->count != face->count) {
        instance_fail(&hub->policy, "it gave `optimize` %" PRIu64 " values for %" PRIu64 " weights",
                      gradient->count, face->count);
    } else {
        const double rate = hub->own_rate < 0 ? hub->rate : hub->own_rate;
        optimizer_step(&hub->rule, hub->values.weights, gradient, factor * rate, &hub->error);
        hub->changed = true;
    }
}

static float *edit(sspfw_server *face) {
    behind(face)->changed = true;
    return behind(face)->values.weights;
}

void send_weights(const struct request *asked, const struct answer *reply, const float *weights,
                  uint64_t count) {
    if (asked->wanted)
        floats_gather(reply->values.weights, weights, asked->wanted, asked->wanted_count);
    else
        memmove(reply->values.weights, weights, count * sizeof(float));
}

/* A round goes through the workers in order, adding each one's push and answering it. With thousands of them,
 * none is in the cache by then. */
static void fetch_ahead(const struct seat *present) {
    const struct seat *next = present + AHEAD, *soon = next + AHEAD;
    if (soon->peer.waiting) {
        prefetch(&soon->asked->vector, sizeof(sspfw_vector));
        prefetch(&soon->reply->head, sizeof(struct answer_header));
    }
    if (next->peer.push)
        prefetch(next->asked->vector.values, next->asked->vector.count * sizeof(float));
}

static void release(struct server *hub, uint32_t worker, const float *weights, bool kept) {
    if (!peer(&hub->face, worker)->waiting) {
        instance_fail(&hub->policy, "it answered worker %u, which was not waiting", worker);
        return;
    }
    struct seat *to = &hub->seats[worker];
    if (hub->face.waiting > MANY_WAITING && worker + 2 * AHEAD < hub->face.workers)
        fetch_ahead(to);
    to->peer.waiting = 0;
    to->peer.push = NULL;
    to->reply_has_weights = weights || kept;
    to->reply->head.kept = kept;
    if (weights)
        send_weights(to->asked, to->reply, weights, hub->face.count);
    hub->face.waiting--;
    roll_add(hub->due, to->worker);
}

static void answer_worker(sspfw_server *face, uint32_t worker, const float *weights) {
    release(behind(face), worker, weights, false);
}

static void dismiss(sspfw_server *face, uint32_t worker) {
    if (behind(face)->spec->sparse)
        instance_fail(&behind(face)->policy, "it called `dismiss`, which needs dense pushes");
    else
        release(behind(face), worker, NULL, true);
}

static void stop(sspfw_server *face) {
    behind(face)->stopped = true;
}

static sspfw_vector *new_sum(sspfw_server *face) {
    struct server *hub = behind(face);
    sspfw_vector *sum = sum_create(&hub->arena, face->count, hub->spec->sparse);
    if (!sum) {
        instance_fail(&hub->policy, "out of memory for the policy's sum of pushes");
        return NULL;
    }
    hub->sums = arena_grow(&hub->arena, hub->sums, &hub->sum_capacity, hub->sum_count + 1, sizeof *hub->sums);
    return hub->sums[hub->sum_count++] = sum;
}

static int32_t use_optimizer(sspfw_server *face, const sspfw_value *section) {
    struct server *hub = behind(face);
    const struct plugin *source = loader_find(&hub->spec->work->plugins, section->text ? section->text : "");
    if (!source || source->kind != SSPFW_KIND_OPTIMIZER || hub->rule.plugin.self)
        return instance_fail(
            &hub->policy, "a policy may call `use_optimizer` once, in `create`, with an optimizer's section");
    hub->own_rate = config_find(section, "lr")->number;
    return optimizer_create(&hub->rule, source, section, face->count, &hub->spec->work->shared, &hub->error)
               ? SSPFW_OK
               : SSPFW_FAILED;
}

void services_attach(struct server *hub) {
    sspfw_server *face = &hub->face;
    face->peer = peer;
    face->optimize = optimize;
    face->edit = edit;
    face->answer = answer_worker;
    face->dismiss = dismiss;
    face->stop = stop;
    face->new_sum = new_sum;
    face->add = sum_add;
    face->scale = sum_scale;
    face->clear = sum_clear;
    face->use_optimizer = use_optimizer;
}
