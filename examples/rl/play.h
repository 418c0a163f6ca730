/* The episodes that all the examples play: those to learn from, and the greedy ones that end a run. */
#ifndef EXAMPLES_RL_PLAY_H
#define EXAMPLES_RL_PLAY_H

#include "cartpole.h"

#include <sspfw/worker.h>

#include <inttypes.h>

/* Opens a server whose model takes observations, and fails the worker if it has another shape. */
static inline sspfw_replica *open_model(const sspfw_host *host, sspfw_worker_setup *setup, const char *name,
                                        uint64_t outputs, uint32_t uses, uint64_t max_rows) {
    sspfw_replica *model = setup->open_server(setup, name, uses, max_rows);
    if (model->inputs != OBSERVATIONS || model->outputs != outputs)
        host->fail(host, "the model of server `%s` needs `inputs: %d, outputs: %" PRIu64 "`", name,
                   OBSERVATIONS, outputs);
    return model;
}

/* `weights` is as for `infer`. */
static inline void score_actions(sspfw_replica *actor, const float *weights, const cartpole *cart,
                                 float *scores) {
    float observation[OBSERVATIONS];
    cartpole_observe(cart, observation);
    actor->infer(actor, weights, observation, 1, scores);
}

static inline uint32_t best_action(const float *scores) {
    return scores[1] > scores[0];
}

/* ---- Training episodes, which go on from one step of a worker to the next ---- */

typedef struct {
    cartpole *cart; /* saved in checkpoints */
    sspfw_metric *returns;
} player;

static inline player open_player(const sspfw_host *host, sspfw_worker_setup *setup) {
    const player result = {host->keep(host, "cart", 1, sizeof(cartpole), 0),
                           setup->open_metric(setup, "return", SSPFW_MEAN)};
    uint64_t stream = setup->random;
    if (result.cart)
        cartpole_reset(result.cart, &stream);
    return result;
}

/* After an episode's last action, reports its return and starts the next. */
static inline transition play(const player *self, uint32_t action, uint64_t *stream) {
    const transition result = cartpole_step(self->cart, action);
    if (result.ended) {
        self->returns->report(self->returns, (double)self->cart->steps);
        cartpole_reset(self->cart, stream);
    }
    return result;
}

/* ---- Greedy episodes ---- */

/* A policy is good enough at a mean return of 475. Among many weaker policies one would reach that by luck,
 * so the evaluator asks for more, in several trials. */
enum {
    TRIAL_EPISODES = 100,
    TRIALS = 5,
    PASS_MARK = 490
};

#define JUDGE_EVERY(steps)                                                                                   \
    {                                                                                                        \
        "judge_every", SSPFW_INT, .fallback = (steps), .min = 1, .max = 1e15,                                \
                                  .help = "steps of the judging worker between greedy evaluations"           \
    }

typedef struct {
    sspfw_replica *actor;
    sspfw_metric *returns;
    uint64_t every; /* 0 in all but a role's first worker */
} evaluator;

static inline evaluator open_evaluator(const sspfw_host *host, sspfw_worker_setup *setup,
                                       sspfw_replica *actor) {
    return (evaluator){actor, setup->open_metric(setup, "greedy_return", SSPFW_LATEST),
                       setup->index == 0 ? (uint64_t)sspfw_integer(host, "judge_every") : 0};
}

/* The mean return of episodes that are played side by side, so that the model gets them as one batch. */
static inline double greedy_trial(sspfw_replica *actor, uint64_t *stream) {
    cartpole carts[TRIAL_EPISODES];
    float observations[TRIAL_EPISODES][OBSERVATIONS], scores[TRIAL_EPISODES][ACTIONS];
    for (int i = 0; i < TRIAL_EPISODES; i++)
        cartpole_reset(&carts[i], stream);
    uint64_t total = 0;
    for (uint64_t playing = TRIAL_EPISODES; playing > 0;) {
        for (uint64_t i = 0; i < playing; i++)
            cartpole_observe(&carts[i], observations[i]);
        actor->infer(actor, NULL, (const float *)observations, playing, (float *)scores);
        total += playing;
        for (uint64_t i = playing; i-- > 0;)
            if (cartpole_step(&carts[i], best_action(scores[i])).ended)
                carts[i] = carts[--playing];
    }
    return (double)total / TRIAL_EPISODES;
}

/* When it is time, plays trials until one fails, and reports their mean. If none fails, it saves the weights
 * that played them, stops the run and returns true. */
static inline bool evaluate_and_stop(const evaluator *self, sspfw_step *step, uint64_t *stream) {
    if (self->every == 0 || (step->number + 1) % self->every != 0)
        return false;
    double total = 0;
    int trials = 0;
    bool passes = true;
    for (; passes && trials < TRIALS; trials++) {
        const double mean = greedy_trial(self->actor, stream);
        total += mean;
        passes = mean >= PASS_MARK;
    }
    self->returns->report(self->returns, total / trials);
    if (passes) {
        self->actor->save(self->actor);
        step->stop(step);
    }
    return passes;
}

#endif
