/* The policy of A3C and IMPALA: a softmax over the actor's two scores. */
#ifndef EXAMPLES_RL_SOFTMAX_H
#define EXAMPLES_RL_SOFTMAX_H

#include <sspfw/random.h>

static inline float log_probability(const float *scores, uint32_t action) {
    const float gap = scores[1 - action] - scores[action];
    return -fmaxf(gap, 0) - log1pf(expf(-fabsf(gap)));
}

static inline uint32_t draw_action(const float *scores, uint64_t *stream) {
    return sspfw_random_uniform(stream) < expf(log_probability(scores, 1));
}

/* Returns the loss -advantage * log p(action) - bonus * entropy, and writes its gradient by the scores. */
static inline float policy_loss(const float *scores, uint32_t action, float advantage, float bonus,
                                float *gradient) {
    const float logs[] = {log_probability(scores, 0), log_probability(scores, 1)};
    const float probabilities[] = {expf(logs[0]), expf(logs[1])};
    const float entropy = -probabilities[0] * logs[0] - probabilities[1] * logs[1];
    for (uint32_t i = 0; i < 2; i++)
        gradient[i] = advantage * (probabilities[i] - (float)(i == action)) +
                      bonus * probabilities[i] * (logs[i] + entropy);
    return -advantage * logs[action] - bonus * entropy;
}

#endif
