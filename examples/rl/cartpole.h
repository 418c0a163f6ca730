/* A pole on a cart, with the constants and limits of Gymnasium's CartPole-v1. The equations are those of
 * Barto, Sutton and Anderson (1983) without friction, in Euler steps. */
#ifndef EXAMPLES_RL_CARTPOLE_H
#define EXAMPLES_RL_CARTPOLE_H

#include <sspfw/random.h>

#include <stdbool.h>

enum {
    OBSERVATIONS = 4,
    ACTIONS = 2, /* push left, push right */
    MAX_EPISODE_STEPS = 500
};

typedef struct {
    double position, velocity, angle, spin;
    uint64_t steps; /* in this episode, and so its return: each earns 1 */
} cartpole;

typedef struct {
    float before[OBSERVATIONS], after[OBSERVATIONS];
    uint32_t action;
    float reward;
    uint32_t fell;  /* the pole or the cart is past its limit, so no reward can follow */
    uint32_t ended; /* it fell, or time is up */
} transition;

static inline void cartpole_reset(cartpole *cart, uint64_t *stream) {
    double start[OBSERVATIONS];
    for (int i = 0; i < OBSERVATIONS; i++)
        start[i] = 0.1 * sspfw_random_open(stream) - 0.05;
    *cart = (cartpole){.position = start[0], .velocity = start[1], .angle = start[2], .spin = start[3]};
}

static inline void cartpole_observe(const cartpole *cart, float *observation) {
    observation[0] = (float)cart->position;
    observation[1] = (float)cart->velocity;
    observation[2] = (float)cart->angle;
    observation[3] = (float)cart->spin;
}

static inline void cartpole_move(cartpole *cart, double force) {
    const double gravity = 9.8, pole_mass = 0.1, whole_mass = 1.1, half_length = 0.5, seconds = 0.02;
    const double sine = sin(cart->angle), cosine = cos(cart->angle), share = pole_mass / whole_mass;
    const double drive = force / whole_mass + share * half_length * cart->spin * cart->spin * sine;
    const double turning =
        (gravity * sine - drive * cosine) / (half_length * (4.0 / 3 - share * cosine * cosine));
    cart->position += seconds * cart->velocity;
    cart->velocity += seconds * (drive - share * half_length * turning * cosine);
    cart->angle += seconds * cart->spin;
    cart->spin += seconds * turning;
}

static inline transition cartpole_step(cartpole *cart, uint32_t action) {
    const double newtons = 10, track_end = 2.4, twelve_degrees = 0.20943951023931953;
    transition result = {.action = action, .reward = 1};
    cartpole_observe(cart, result.before);
    cartpole_move(cart, action == 1 ? newtons : -newtons);
    cartpole_observe(cart, result.after);
    cart->steps++;
    result.fell = fabs(cart->position) > track_end || fabs(cart->angle) > twelve_degrees;
    result.ended = result.fell || cart->steps == MAX_EPISODE_STEPS;
    return result;
}

#endif
