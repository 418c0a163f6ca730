/* What going offline does to a simulated worker. */
#include "core/exec/sim/simulator.h"

/* The run fails after this many spells online in a row that are too short for a worker's next push. */
static const uint32_t max_spells = 1000000;

bool outages_find_spell(struct simulator *sim, uint32_t index, double seconds, double step_seconds,
                        struct spell *spell) {
    const double end = fmax(sim->now, sim->run->job->settings.seconds);
    double from = sim->now, needed = 0;
    for (uint32_t tried = 0; tried < max_spells; tried++) {
        const double start = conditions_next_online(sim->conditions, index, from);
        *spell = (struct spell){fmin(isinf(start) ? from : start, end), isinf(start)};
        if (start >= end)
            return true;
        needed = seconds + step_seconds * conditions_at(sim->conditions, index, start).slowdown;
        from = conditions_next_offline(sim->conditions, index, start);
        if (start + needed <= from)
            return true;
    }
    return fail(&sim->run->error,
                "worker %u must stay online for %g s to go on, and %u spells in a row were shorter; lengthen "
                "them, or take fewer steps in a push",
                index, needed, max_spells);
}

void outages_watch_slot(struct simulator *sim, uint32_t index) {
    const struct participant *participant = sim->run->dispatcher.main_server->workers[index].participant;
    sim->offline_at[index] = participant && participant->peer.busy
                                 ? conditions_next_offline(sim->conditions, participant->number, sim->now)
                                 : (double)INFINITY;
}

void outages_plan_wake(struct simulator *sim) {
    const struct server *server = sim->run->dispatcher.main_server;
    sim->wake_at = INFINITY;
    for (uint32_t number = 0; server->population->starved && number < server->abi.workers; number++) {
        const double online_at = conditions_next_online(sim->conditions, number, sim->now);
        if (online_at > sim->now)
            sim->wake_at = fmin(sim->wake_at, online_at);
    }
}
