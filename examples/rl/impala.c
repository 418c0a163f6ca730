/* IMPALA (Espeholt et al., 2018). Samplers play with the weights of the model server `actor`, and put
 * trajectories in a queue. Learners train the servers `policy` and `critic` on them, with V-trace to correct
 * for the samplers' lag, and publish the policy to `actor`.
 *
 * The learners train in rounds, so all have the same weights, and they take turns to publish them. Nothing is
 * learned on `actor` itself: a push that it rejects only leaves the samplers one round further behind. */
#include "play.h"
#include "softmax.h"
#include "vtrace.h"

#include <string.h>

enum {
    SAMPLE,
    LEARN
};

enum {
    UNROLL = 20,
    MAX_BATCH = 32,
    MAX_ROWS = UNROLL * MAX_BATCH
};

static const sspfw_option options[] = {
    {"job", SSPFW_CHOICE, SSPFW_REQUIRED, .choices = "sample|learn", .help = "what this role does"},
    {"batch_size", SSPFW_INT, .fallback = "4", .min = 1, .max = MAX_BATCH,
     .help = "trajectories of 20 actions in a learner's step"},
    {"discount", SSPFW_NUMBER, .fallback = "0.99", .min = 0, .max = 1, .help = "of each later reward"},
    {"entropy", SSPFW_NUMBER, .fallback = "0.01", .min = 0, .max = 1e6,
     .help = "the weight of the bonus for an undecided policy"},
    {"most_rho", SSPFW_NUMBER, .fallback = "1", .min = 0, .max = 1e6,
     .help = "where V-trace clips the importance weight of a step's own error"},
    {"most_c", SSPFW_NUMBER, .fallback = "1", .min = 0, .max = 1e6,
     .help = "where it clips those of the trace"},
    JUDGE_EVERY("50"),
    {0},
};

/* The queue's record. It may run over the end of an episode. */
typedef struct {
    transition played[UNROLL];
    float log_probabilities[UNROLL]; /* of the actions, when they were chosen */
} trajectory;

typedef struct {
    int64_t job;
    sspfw_replica *actor;
    sspfw_queue *queue;

    player game; /* a sampler's */

    sspfw_replica *policy, *critic; /* a learner's, from here on */
    evaluator evaluation;
    uint64_t turn, learners, batch_size;
    vtrace_settings settings;
    float entropy;
} agent;

static int32_t create_learner(agent *self, const sspfw_host *host, sspfw_worker_setup *setup) {
    self->turn = setup->index;
    self->learners = setup->count;
    self->batch_size = (uint64_t)sspfw_integer(host, "batch_size");
    self->entropy = (float)sspfw_number(host, "entropy");
    self->settings = (vtrace_settings){.discount = (float)sspfw_number(host, "discount"),
                                       .most_rho = (float)sspfw_number(host, "most_rho"),
                                       .most_c = (float)sspfw_number(host, "most_c")};
    const uint64_t rows = self->batch_size * UNROLL;
    self->actor = open_model(host, setup, "actor", ACTIONS, SSPFW_WILL_PUSH_WEIGHTS, 0);
    self->policy = open_model(host, setup, "policy", ACTIONS, SSPFW_WILL_PUSH_GRADIENTS, rows);
    self->critic = open_model(host, setup, "critic", 1, SSPFW_WILL_PUSH_GRADIENTS, rows);
    self->queue = setup->open_queue(setup, "trajectories", SSPFW_WILL_TAKE, sizeof(trajectory));
    self->evaluation = open_evaluator(host, setup, self->actor);
    if (self->policy->count != self->actor->count)
        return host->fail(host, "the servers `policy` and `actor` need the same model");
    return SSPFW_OK;
}

static int32_t create(void *instance, const sspfw_host *host, sspfw_worker_setup *setup) {
    agent *self = instance;
    self->job = sspfw_integer(host, "job");
    if (self->job == LEARN)
        return create_learner(self, host, setup);
    self->actor = open_model(host, setup, "actor", ACTIONS, 0, 0);
    self->queue = setup->open_queue(setup, "trajectories", SSPFW_WILL_PUT, sizeof(trajectory));
    self->game = open_player(host, setup);
    return SSPFW_OK;
}

static void sample(const agent *self, uint64_t *stream) {
    trajectory record;
    for (int t = 0; t < UNROLL; t++) {
        float scores[ACTIONS];
        score_actions(self->actor, NULL, self->game.cart, scores);
        record.played[t] = play(&self->game, draw_action(scores, stream), stream);
        record.log_probabilities[t] = log_probability(scores, record.played[t].action);
    }
    self->queue->put(self->queue, &record, 1);
    self->actor->pull(self->actor);
}

static void learn(const agent *self, const trajectory *batch, uint64_t count) {
    sspfw_replica *policy = self->policy, *critic = self->critic;
    const uint64_t rows = count * UNROLL;
    float before[MAX_ROWS][OBSERVATIONS], after[MAX_ROWS][OBSERVATIONS];
    float scores[MAX_ROWS][ACTIONS], score_gradient[MAX_ROWS][ACTIONS];
    float values[MAX_ROWS], next_values[MAX_ROWS], value_gradient[MAX_ROWS];
    for (uint64_t row = 0; row < rows; row++) {
        memcpy(before[row], batch[row / UNROLL].played[row % UNROLL].before, sizeof before[row]);
        memcpy(after[row], batch[row / UNROLL].played[row % UNROLL].after, sizeof after[row]);
    }
    critic->infer(critic, NULL, (const float *)after, rows, next_values);
    critic->forward(critic, (const float *)before, rows, values);
    policy->forward(policy, (const float *)before, rows, (float *)scores);

    float actor_loss = 0, critic_loss = 0;
    for (uint64_t i = 0; i < count; i++) {
        const transition *played = batch[i].played;
        vtrace_step steps[UNROLL];
        for (uint64_t t = 0, row = i * UNROLL; t < UNROLL; t++, row++)
            steps[t] = (vtrace_step){
                .reward = played[t].reward,
                .value = values[row],
                .next_value = played[t].fell ? 0 : next_values[row],
                .ratio = expf(log_probability(scores[row], played[t].action) - batch[i].log_probabilities[t]),
                .ended = played[t].ended};
        vtrace(&self->settings, steps, UNROLL);
        for (uint64_t t = 0, row = i * UNROLL; t < UNROLL; t++, row++) {
            actor_loss += policy_loss(scores[row], played[t].action, steps[t].advantage, self->entropy,
                                      score_gradient[row]);
            value_gradient[row] = values[row] - steps[t].target;
            critic_loss += value_gradient[row] * value_gradient[row] / 2;
        }
    }
    policy->backward(policy, (const float *)score_gradient);
    critic->backward(critic, value_gradient);
    policy->push_gradient(policy, actor_loss);
    critic->push_gradient(critic, critic_loss);
}

static void publish(const agent *self) {
    memcpy(self->actor->weights, self->policy->weights, self->actor->count * sizeof(float));
    self->actor->push_weights(self->actor, NAN);
}

static int32_t take_step(void *instance, sspfw_step *step) {
    const agent *self = instance;
    uint64_t stream = step->random;
    if (self->job == SAMPLE) {
        sample(self, &stream);
    } else if (!evaluate_and_stop(&self->evaluation, step, &stream)) {
        if (step->number % self->learners == self->turn)
            publish(self);
        if (self->queue->count > 0)
            learn(self, self->queue->records, self->queue->count);
        self->queue->take(self->queue, self->batch_size, self->batch_size);
        self->actor->pull(self->actor); /* the next to publish must build on this round's version */
    }
    return SSPFW_OK;
}

static const sspfw_worker worker = {
    .help = "an example on CartPole: IMPALA, with samplers, a queue and learners that use V-trace",
    .options = options,
    .size = sizeof(agent),
    .create = create,
    .step = take_step,
};
SSPFW_WORKER(worker);
