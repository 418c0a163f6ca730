/* Augmented random search (Mania, Guy and Recht, 2018), in the form V1-t, which leaves observations as they
 * are. A manager hands out random directions. Workers play one episode a little way along a direction from
 * the weights of the model server `actor`, and one as far against it. The manager steps along the best, and
 * publishes the result. A direction travels as the key of its random numbers. */
#include "play.h"

#include <stdlib.h>
#include <string.h>

enum {
    TRY,
    MANAGE
};

enum {
    MAX_DIRECTIONS = 1024
};

static const sspfw_option options[] = {
    {"job", SSPFW_CHOICE, SSPFW_REQUIRED, .choices = "try|manage", .help = "what this role does"},
    {"noise", SSPFW_NUMBER, SSPFW_ABOVE_MIN, "0.1", .min = 0, .max = 1e6,
     .help = "the deviation of what a trying worker adds to each weight"},
    {"directions", SSPFW_INT, .fallback = "16", .min = 1, .max = MAX_DIRECTIONS,
     .help = "how many the manager hands out for each update"},
    {"best", SSPFW_INT, .fallback = "8", .min = 1, .max = MAX_DIRECTIONS, .help = "how many of them it uses"},
    {"optimizer", SSPFW_PLUGIN, .fallback = "{plugin: sgd, lr: 0.1}", .kind = SSPFW_KIND_OPTIMIZER,
     .help = "the manager's"},
    JUDGE_EVERY("5"),
    {0},
};

typedef struct {
    uint64_t direction;
    double along, against; /* the two returns */
} result;

typedef struct {
    int64_t job;
    sspfw_replica *actor;
    sspfw_queue *directions, *results;

    sspfw_metric *returns; /* a trying worker's */
    float *perturbed;      /* weights, made afresh for each episode */
    double noise;

    sspfw_updater *updater; /* the manager's, from here on */
    evaluator evaluation;
    uint64_t direction_count, best;
} agent;

static int32_t create(void *instance, const sspfw_host *host, sspfw_worker_setup *setup) {
    agent *self = instance;
    self->job = sspfw_integer(host, "job");
    const bool tries = self->job == TRY;
    self->actor = open_model(host, setup, "actor", ACTIONS, tries ? 0 : SSPFW_WILL_PUSH_WEIGHTS, 0);
    self->directions =
        setup->open_queue(setup, "directions", tries ? SSPFW_WILL_TAKE : SSPFW_WILL_PUT, sizeof(uint64_t));
    self->results =
        setup->open_queue(setup, "results", tries ? SSPFW_WILL_PUT : SSPFW_WILL_TAKE, sizeof(result));
    if (tries) {
        self->noise = sspfw_number(host, "noise");
        self->returns = setup->open_metric(setup, "return", SSPFW_MEAN);
        self->perturbed = host->allocate(host, self->actor->count, sizeof(float));
        return SSPFW_OK;
    }
    self->direction_count = (uint64_t)sspfw_integer(host, "directions");
    self->best = (uint64_t)sspfw_integer(host, "best");
    self->updater = setup->new_updater(setup, sspfw_get(host, "optimizer"), self->actor->count);
    self->evaluation = open_evaluator(host, setup, self->actor);
    if (self->best > self->direction_count)
        return host->fail_at(host, sspfw_get(host, "best"), "`best` cannot be more than `directions`");
    return setup->count == 1 ? SSPFW_OK : host->fail(host, "the role that manages needs `count: 1`");
}

static void add_direction(float *vector, uint64_t count, uint64_t direction, double factor) {
    for (uint64_t i = 0; i < count; i++)
        vector[i] += (float)(factor * sspfw_random_normal(&direction));
}

/* The start of the episode comes from the direction too, so it does not matter which worker plays it. */
static double play_perturbed(const agent *self, uint64_t direction, double distance) {
    memcpy(self->perturbed, self->actor->weights, self->actor->count * sizeof(float));
    add_direction(self->perturbed, self->actor->count, direction, distance);
    uint64_t stream = sspfw_random_key(direction, 0);
    cartpole cart;
    cartpole_reset(&cart, &stream);
    float scores[ACTIONS];
    do
        score_actions(self->actor, self->perturbed, &cart, scores);
    while (!cartpole_step(&cart, best_action(scores)).ended);
    self->returns->report(self->returns, (double)cart.steps);
    return (double)cart.steps;
}

/* The pull comes after the take, so it brings the weights that the direction was handed out for. */
static void try_direction(const agent *self) {
    if (self->directions->count > 0) {
        result outcome = {.direction = *(const uint64_t *)self->directions->records};
        outcome.along = play_perturbed(self, outcome.direction, self->noise);
        outcome.against = play_perturbed(self, outcome.direction, -self->noise);
        self->results->put(self->results, &outcome, 1);
    }
    self->directions->take(self->directions, 1, 1);
    self->actor->pull(self->actor);
}

/* Ties go by the key, not by who answered first. */
static int better_first(const void *left, const void *right) {
    const result *a = left, *b = right;
    const double lead = fmax(a->along, a->against) - fmax(b->along, b->against);
    if (lead != 0)
        return lead > 0 ? -1 : 1;
    return (a->direction > b->direction) - (a->direction < b->direction);
}

static double deviation_of_returns(const result *results, uint64_t count) {
    double sum = 0, squares = 0;
    for (const result *entry = results; entry < results + count; entry++) {
        sum += entry->along + entry->against;
        squares += entry->along * entry->along + entry->against * entry->against;
    }
    const double returns = 2 * (double)count;
    return sqrt(returns * squares - sum * sum) / returns;
}

static void update(const agent *self) {
    sspfw_replica *actor = self->actor;
    result results[MAX_DIRECTIONS];
    memcpy(results, self->results->records, self->direction_count * sizeof(result));
    qsort(results, self->direction_count, sizeof(result), better_first);
    const double deviation = deviation_of_returns(results, self->best);
    memset(actor->gradient, 0, actor->count * sizeof(float));
    for (uint64_t i = 0; deviation > 0 && i < self->best; i++)
        add_direction(actor->gradient, actor->count, results[i].direction,
                      (results[i].against - results[i].along) / ((double)self->best * deviation));
    self->updater->update(self->updater, actor->weights, actor->gradient, 1);
    actor->push_weights(actor, NAN);
}

static void manage(const agent *self, sspfw_step *step) {
    uint64_t stream = step->random, directions[MAX_DIRECTIONS];
    if (evaluate_and_stop(&self->evaluation, step, &stream))
        return;
    if (self->results->count == self->direction_count)
        update(self);
    for (uint64_t i = 0; i < self->direction_count; i++)
        directions[i] = sspfw_random_bits(&stream);
    self->directions->put(self->directions, directions, self->direction_count);
    self->results->take(self->results, self->direction_count, self->direction_count);
}

static int32_t take_step(void *instance, sspfw_step *step) {
    const agent *self = instance;
    if (self->job == TRY)
        try_direction(self);
    else
        manage(self, step);
    return SSPFW_OK;
}

static const sspfw_worker worker = {
    .help = "an example on CartPole: augmented random search, with workers that try directions and a manager",
    .options = options,
    .size = sizeof(agent),
    .create = create,
    .step = take_step,
};
SSPFW_WORKER(worker);
