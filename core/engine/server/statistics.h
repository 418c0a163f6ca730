/* Counts of one worker's pushes to one server, or their sum over workers. */
#pragma once

#include "core/engine/job/message.h"
#include "core/engine/server/staleness.h"
#include "core/store/tables.h"

struct push_statistics {
    uint64_t steps;
    uint64_t invalid_steps;  /* their gradient was not finite */
    uint64_t rejected_steps; /* they were in a push that the policy rejected */
    uint64_t pushes[VERDICT_KINDS];
    uint64_t bytes_pushed, bytes_pulled;
    struct histogram staleness;
};

static inline void statistics_add_push(struct push_statistics *statistics,
                                       const struct request_header *header, enum verdict verdict,
                                       uint64_t staleness) {
    statistics->steps += header->steps;
    statistics->invalid_steps += header->steps - header->finite_steps;
    statistics->rejected_steps += verdict == VERDICT_REJECTED ? header->steps : 0;
    statistics->pushes[verdict]++;
    statistics->bytes_pushed += header->bytes;
    histogram_add(&statistics->staleness, staleness, 1);
}

static inline void statistics_merge(struct push_statistics *total, const struct push_statistics *other) {
    total->steps += other->steps;
    total->invalid_steps += other->invalid_steps;
    total->rejected_steps += other->rejected_steps;
    total->bytes_pushed += other->bytes_pushed;
    total->bytes_pulled += other->bytes_pulled;
    for (size_t kind = 0; kind < VERDICT_KINDS; kind++)
        total->pushes[kind] += other->pushes[kind];
    histogram_merge(&total->staleness, &other->staleness);
}
