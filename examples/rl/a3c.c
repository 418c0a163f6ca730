/* A3C (Mnih et al., 2016, algorithm S3). Each agent plays a few actions with the newest weights that it has,
 * and pushes gradients to the servers `actor` and `critic`. It waits for no other agent. */
#include "play.h"
#include "softmax.h"

#include <string.h>

enum {
    MAX_UNROLL = 256
};

static const sspfw_option options[] = {
    {"unroll", SSPFW_INT, .fallback = "32", .min = 1, .max = MAX_UNROLL,
     .help = "the most actions in a step; the end of an episode cuts it short"},
    {"discount", SSPFW_NUMBER, .fallback = "0.99", .min = 0, .max = 1, .help = "of each later reward"},
    {"entropy", SSPFW_NUMBER, .fallback = "0.01", .min = 0, .max = 1e6,
     .help = "the weight of the bonus for an undecided policy"},
    JUDGE_EVERY("100"),
    {0},
};

typedef struct {
    sspfw_replica *actor, *critic;
    player game;
    evaluator evaluation;
    uint64_t unroll;
    float discount, entropy;
} agent;

static int32_t create(void *instance, const sspfw_host *host, sspfw_worker_setup *setup) {
    agent *self = instance;
    self->unroll = (uint64_t)sspfw_integer(host, "unroll");
    self->discount = (float)sspfw_number(host, "discount");
    self->entropy = (float)sspfw_number(host, "entropy");
    self->actor = open_model(host, setup, "actor", ACTIONS, SSPFW_WILL_PUSH_GRADIENTS, self->unroll);
    self->critic = open_model(host, setup, "critic", 1, SSPFW_WILL_PUSH_GRADIENTS, self->unroll);
    self->game = open_player(host, setup);
    self->evaluation = open_evaluator(host, setup, self->actor);
    return SSPFW_OK;
}

/* Returns the number of actions. */
static uint64_t unroll(const agent *self, transition *played, uint64_t *stream) {
    uint64_t count = 0;
    do {
        float scores[ACTIONS];
        score_actions(self->actor, NULL, self->game.cart, scores);
        played[count++] = play(&self->game, draw_action(scores, stream), stream);
    } while (count < self->unroll && !played[count - 1].ended);
    return count;
}

static void learn(const agent *self, const transition *played, uint64_t count) {
    sspfw_replica *actor = self->actor, *critic = self->critic;
    float observations[MAX_UNROLL][OBSERVATIONS];
    float scores[MAX_UNROLL][ACTIONS], score_gradient[MAX_UNROLL][ACTIONS];
    float values[MAX_UNROLL], value_gradient[MAX_UNROLL];
    for (uint64_t t = 0; t < count; t++)
        memcpy(observations[t], played[t].before, sizeof observations[t]);

    /* Unless the pole fell, the critic stands in for the rewards still to come. */
    float discounted_return = 0;
    if (!played[count - 1].fell)
        critic->infer(critic, NULL, played[count - 1].after, 1, &discounted_return);

    actor->forward(actor, (const float *)observations, count, (float *)scores);
    critic->forward(critic, (const float *)observations, count, values);
    float actor_loss = 0, critic_loss = 0;
    for (uint64_t t = count; t-- > 0;) {
        discounted_return = played[t].reward + self->discount * discounted_return;
        const float advantage = discounted_return - values[t];
        actor_loss += policy_loss(scores[t], played[t].action, advantage, self->entropy, score_gradient[t]);
        critic_loss += advantage * advantage;
        value_gradient[t] = -2 * advantage;
    }
    actor->backward(actor, (const float *)score_gradient);
    critic->backward(critic, value_gradient);
    actor->push_gradient(actor, actor_loss);
    critic->push_gradient(critic, critic_loss);
}

static int32_t take_step(void *instance, sspfw_step *step) {
    const agent *self = instance;
    uint64_t stream = step->random;
    transition played[MAX_UNROLL];
    if (!evaluate_and_stop(&self->evaluation, step, &stream))
        learn(self, played, unroll(self, played, &stream));
    return SSPFW_OK;
}

static const sspfw_worker worker = {
    .help = "an example on CartPole: A3C, with an actor and a critic on two gradient servers",
    .options = options,
    .size = sizeof(agent),
    .create = create,
    .step = take_step,
};
SSPFW_WORKER(worker);
