/* A server's weights as the leader sees them, wherever they are. The leader gathers all of a dense model. A
 * sparse model stays on its shards, and the leader asks them for what it needs. All return false only if the
 * run has failed. */
#pragma once

#include "core/model/elements.h"
#include "core/run/run.h"

/* Carries out a command on all the weights. `report` may be NULL. */
bool shards_command(struct run *run, struct server *server, enum shard_command command,
                    struct shard_report *report);

/* Checks that a server's weights are finite. They then become the last finite ones, and the two calls below
 * see them. Otherwise the server has diverged. */
bool shards_check(struct run *run, struct server *server);

/* The Euclidean norm of the trained weights; NaN if the run fails. */
double shards_norm(struct run *run, struct server *server);

struct shards_reader {
    struct values_reader reader; /* first, so that `fetch` can cast it */
    struct run *run;
    struct server *server;
};

struct shards_reader shards_reader(struct run *run, struct server *server);
