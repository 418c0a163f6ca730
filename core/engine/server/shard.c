/* What the leader has each shard do to the weights that it holds. */
#include "core/engine/server/server.h"
#include "core/model/elements.h"
#include "core/model/vector.h"

bool server_create_copy(struct server *server, struct spare_copy *copy, struct error *error) {
    return spare_copy_create(copy, &server->arena, server->held, !server->spec->sparse, error);
}

static bool keep(struct server *server, struct spare_copy *copy, const struct parameters *values,
                 struct error *error) {
    return server_create_copy(server, copy, error) && spare_copy_keep(copy, values, error);
}

bool server_choose(struct server *server, const struct parameters *values, uint64_t version,
                   struct error *error) {
    server->chosen_version = version;
    return server->has_chosen = keep(server, &server->chosen, values, error);
}

/* A worker plugin may have changed frozen tensors in the copy that it chose to save. */
static bool restore_chosen(struct server *server, struct shard_report *report, struct error *error) {
    const struct groups *groups = &server->spec->groups;
    bool changed = false;
    const bool ok = spare_copy_restore(&server->chosen, &server->values,
                                       server->held.count == server->slice.count ? &server->frozen_weights
                                                                                 : &groups->frozen_weights,
                                       &groups->frozen_buffers, &changed, error);
    report->changed += changed;
    return ok;
}

bool server_command(struct server *server, enum shard_command command, struct shard_report *report,
                    struct error *error) {
    const struct parameters *values = &server->values;
    const struct group_map none = {0};
    switch (command) {
    case SHARD_FINISH:
        return server_finish(server, error);
    case SHARD_CHECK:
        report->not_finite += !floats_finite(values->weights, server->held.count) ||
                              !floats_finite(values->buffers, server->held.buffers);
        return true;
    case SHARD_MEASURE:
        report->squares += weights_squares(server->spec->layout, &server->held, values->weights);
        return true;
    case SHARD_KEEP_FINITE:
        server->divergence.last_finite_version = server->abi.version;
        return keep(server, &server->last_finite, values, error);
    case SHARD_CHOOSE:
        return server_choose(server, values, server->abi.version, error);
    case SHARD_RESTORE_FINITE:
        return spare_copy_restore(&server->last_finite, values, &none, &none, &(bool){false}, error);
    case SHARD_RESTORE_CHOSEN:
        return restore_chosen(server, report, error);
    default:
        return fail(error, "a shard was given an unknown command");
    }
}
