/* Ape-X DQN (Horgan et al., 2018), without the dueling head. Each sampler explores at a rate of its own, and
 * puts experience with a first priority in a queue. One learner keeps it in a prioritized replay memory, and
 * trains the action values of the model server `actor` by double Q-learning on returns of several steps. */
#include "play.h"
#include "sum_tree.h"

#include <string.h>

enum {
    SAMPLE,
    LEARN
};

enum {
    UNROLL = 32,
    MAX_BATCH = 512
};

static const sspfw_option options[] = {
    {"job", SSPFW_CHOICE, SSPFW_REQUIRED, .choices = "sample|learn", .help = "what this role does"},
    {"epsilon", SSPFW_NUMBER, .fallback = "0.4", .min = 0, .max = 1,
     .help = "the first sampler's share of random actions"},
    {"epsilon_spread", SSPFW_NUMBER, .fallback = "7", .min = 0, .max = 100,
     .help = "the last sampler's is `epsilon` to the power of 1 + this"},
    {"discount", SSPFW_NUMBER, .fallback = "0.99", .min = 0, .max = 1,
     .help = "of each later reward; the samplers apply it"},
    {"lookahead", SSPFW_INT, .fallback = "3", .min = 1, .max = UNROLL,
     .help = "the most rewards that a sampler sums in a record"},
    {"memory", SSPFW_INT, .fallback = "50000", .min = 1, .max = 1e9,
     .help = "records in the learner's replay memory"},
    {"warmup", SSPFW_INT, .fallback = "1000", .min = 1, .max = 1e9, .help = "records before learning starts"},
    {"intake", SSPFW_INT, .fallback = "16", .min = 1, .max = 1e6,
     .help = "new records that the learner waits for in each step"},
    {"batch_size", SSPFW_INT, .fallback = "64", .min = 1, .max = MAX_BATCH,
     .help = "records that it replays in each step"},
    {"alpha", SSPFW_NUMBER, .fallback = "0.6", .min = 0, .max = 1,
     .help = "a record's priority is its error to this power"},
    {"beta", SSPFW_NUMBER, .fallback = "0.4", .min = 0, .max = 1,
     .help = "the power of the importance weights"},
    {"target_every", SSPFW_INT, .fallback = "50", .min = 1, .max = 1e15,
     .help = "the learner's steps between copies to the target network"},
    JUDGE_EVERY("100"),
    {0},
};

/* The queue's record. The action is worth `reward` plus `discount` times the value of `after`. */
typedef struct {
    float before[OBSERVATIONS], after[OBSERVATIONS];
    uint32_t action;
    float reward, discount;
    float error; /* by the sampler's weights */
} experience;

typedef struct {
    int64_t job;
    sspfw_replica *actor;
    sspfw_queue *queue;

    player game; /* a sampler's */
    float epsilon, discount;
    uint64_t lookahead;

    evaluator evaluation; /* the learner's, from here on */
    uint64_t warmup, intake, batch_size, target_every;
    double alpha, beta;
    experience *memory; /* a ring of priorities.size records; checkpoints save it and the rest */
    uint64_t *stored;   /* records so far */
    sum_tree priorities;
    float *target; /* the target network's weights */
} agent;

static int32_t create_sampler(agent *self, const sspfw_host *host, sspfw_worker_setup *setup) {
    const double place = setup->count > 1 ? (double)setup->index / (setup->count - 1) : 0;
    self->epsilon =
        (float)pow(sspfw_number(host, "epsilon"), 1 + place * sspfw_number(host, "epsilon_spread"));
    self->discount = (float)sspfw_number(host, "discount");
    self->lookahead = (uint64_t)sspfw_integer(host, "lookahead");
    self->actor = open_model(host, setup, "actor", ACTIONS, 0, 0);
    self->queue = setup->open_queue(setup, "experience", SSPFW_WILL_PUT, sizeof(experience));
    self->game = open_player(host, setup);
    return SSPFW_OK;
}

static int32_t create_learner(agent *self, const sspfw_host *host, sspfw_worker_setup *setup) {
    const uint64_t size = (uint64_t)sspfw_integer(host, "memory");
    self->warmup = (uint64_t)sspfw_integer(host, "warmup");
    self->intake = (uint64_t)sspfw_integer(host, "intake");
    self->batch_size = (uint64_t)sspfw_integer(host, "batch_size");
    self->target_every = (uint64_t)sspfw_integer(host, "target_every");
    self->alpha = sspfw_number(host, "alpha");
    self->beta = sspfw_number(host, "beta");
    self->actor = open_model(host, setup, "actor", ACTIONS, SSPFW_WILL_PUSH_GRADIENTS, self->batch_size);
    self->queue = setup->open_queue(setup, "experience", SSPFW_WILL_TAKE, sizeof(experience));
    self->evaluation = open_evaluator(host, setup, self->actor);
    self->memory = host->keep(host, "memory", size, sizeof(experience), 0);
    self->stored = host->keep(host, "stored", 1, sizeof(uint64_t), 0);
    self->priorities = (sum_tree){host->keep(host, "priorities", 2 * size, sizeof(double), 0), size};
    self->target = host->keep(host, "target", self->actor->count, sizeof(float), 0);
    return SSPFW_OK;
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_worker_setup *setup) {
    agent *self = instance;
    self->job = sspfw_integer(host, "job");
    return self->job == SAMPLE ? create_sampler(self, host, setup) : create_learner(self, host, setup);
}

/* The last records of an unroll look ahead only as far as its end. */
static void sample(const agent *self, uint64_t *stream) {
    transition played[UNROLL];
    float values[UNROLL + 1][ACTIONS];
    uint64_t count = 0;
    do {
        score_actions(self->actor, NULL, self->game.cart, values[count]);
        const bool explores = sspfw_random_uniform(stream) < self->epsilon;
        const uint32_t action =
            explores ? (uint32_t)sspfw_random_below(stream, ACTIONS) : best_action(values[count]);
        played[count++] = play(&self->game, action, stream);
    } while (count < UNROLL && !played[count - 1].ended);
    self->actor->infer(self->actor, NULL, played[count - 1].after, 1, values[count]);

    experience records[UNROLL];
    for (uint64_t t = 0; t < count; t++) {
        experience record = {.action = played[t].action, .discount = 1};
        const uint64_t end = t + self->lookahead < count ? t + self->lookahead : count;
        memcpy(record.before, played[t].before, sizeof record.before);
        for (uint64_t next = t; next < end; next++) {
            record.reward += record.discount * played[next].reward;
            record.discount *= played[next].fell ? 0 : self->discount;
            memcpy(record.after, played[next].after, sizeof record.after);
        }
        record.error = values[t][record.action] - record.reward -
                       record.discount * values[end][best_action(values[end])];
        records[t] = record;
    }
    self->queue->put(self->queue, records, count);
    self->actor->pull(self->actor);
}

/* The constant leaves every record some chance. */
static void prioritize(const agent *self, uint64_t slot, float error) {
    sum_tree_set(&self->priorities, slot, pow(fabs((double)error) + 1e-3, self->alpha));
}

static void remember(const agent *self, const experience *records, uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t slot = (*self->stored)++ % self->priorities.size;
        self->memory[slot] = records[i];
        prioritize(self, slot, records[i].error);
    }
}

/* The importance weights make up for how often a record is drawn. The largest in the batch is 1. */
static void draw_batch(const agent *self, uint64_t *slots, float *importance, uint64_t *stream) {
    double lowest = INFINITY;
    for (uint64_t i = 0; i < self->batch_size; i++) {
        slots[i] = sum_tree_draw(&self->priorities, stream);
        lowest = fmin(lowest, sum_tree_get(&self->priorities, slots[i]));
    }
    for (uint64_t i = 0; i < self->batch_size; i++)
        importance[i] = (float)pow(lowest / sum_tree_get(&self->priorities, slots[i]), self->beta);
}

static void learn(const agent *self, uint64_t *stream) {
    sspfw_replica *actor = self->actor;
    const uint64_t rows = self->batch_size;
    uint64_t slots[MAX_BATCH];
    float before[MAX_BATCH][OBSERVATIONS], after[MAX_BATCH][OBSERVATIONS] = {{0}};
    float importance[MAX_BATCH], values[MAX_BATCH][ACTIONS], gradient[MAX_BATCH][ACTIONS] = {{0}};
    float next_values[MAX_BATCH][ACTIONS], target_values[MAX_BATCH][ACTIONS];
    draw_batch(self, slots, importance, stream);
    for (uint64_t i = 0; i < rows; i++) {
        memcpy(before[i], self->memory[slots[i]].before, sizeof before[i]);
        memcpy(after[i], self->memory[slots[i]].after, sizeof after[i]);
    }
    actor->infer(actor, NULL, (const float *)after, rows, (float *)next_values);
    actor->infer(actor, self->target, (const float *)after, rows, (float *)target_values);
    actor->forward(actor, (const float *)before, rows, (float *)values);

    float loss = 0;
    for (uint64_t i = 0; i < rows; i++) {
        /* The newest weights choose the next action, and the target network says what it is worth. */
        const experience *record = &self->memory[slots[i]];
        const float target =
            record->reward + record->discount * target_values[i][best_action(next_values[i])];
        const float error = values[i][record->action] - target;
        gradient[i][record->action] = importance[i] * error / (float)rows;
        loss += gradient[i][record->action] * error / 2;
        prioritize(self, slots[i], error);
    }
    actor->backward(actor, (const float *)gradient);
    actor->push_gradient(actor, loss);
}

static int32_t take_step(void *instance, sspfw_step *step) {
    const agent *self = instance;
    uint64_t stream = step->random;
    if (self->job == SAMPLE) {
        sample(self, &stream);
    } else if (!evaluate_and_stop(&self->evaluation, step, &stream)) {
        if (step->number % self->target_every == 0)
            memcpy(self->target, self->actor->weights, self->actor->count * sizeof(float));
        remember(self, self->queue->records, self->queue->count);
        if (*self->stored >= self->warmup)
            learn(self, &stream);
        self->queue->take(self->queue, self->intake, self->intake);
    }
    return SSPFW_OK;
}

static const sspfw_worker worker = {
    .help = "an example on CartPole: Ape-X, with samplers and a Q-learner that has prioritized replay",
    .options = options,
    .size = sizeof(agent),
    .create = create,
    .step = take_step,
};
SSPFW_WORKER(worker);
