/* The arithmetic of examples/rl: CartPole, V-trace, the policy gradient and prioritized draws. */
#include "examples/rl/cartpole.h"
#include "examples/rl/softmax.h"
#include "examples/rl/sum_tree.h"
#include "examples/rl/vtrace.h"
#include "tests/unit/unit.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

static cartpole cart_at(const json_t *state, uint64_t steps) {
    double parts[OBSERVATIONS];
    for (size_t i = 0; i < OBSERVATIONS; i++)
        parts[i] = json_number_value(json_array_get(state, i));
    return (cartpole){parts[0], parts[1], parts[2], parts[3], steps};
}

static void follow_episode(const json_t *episode) {
    const json_t *legs = json_object_get(episode, "legs");
    cartpole cart = cart_at(json_object_get(episode, "start"), 0);
    transition last = {0};
    double earned = 0;
    for (size_t i = 0; i < json_array_size(legs); i++) {
        const json_t *leg = json_array_get(legs, i);
        for (const char *action = json_string_value(json_object_get(leg, "actions")); *action; action++) {
            CU_ASSERT(!last.ended && !last.fell);
            last = cartpole_step(&cart, *action == '1');
            earned += last.reward;
        }
        const cartpole wanted = cart_at(json_object_get(leg, "state"), cart.steps);
        const double parts[] = {wanted.position, wanted.velocity, wanted.angle, wanted.spin};
        const double found[] = {cart.position, cart.velocity, cart.angle, cart.spin};
        for (int part = 0; part < OBSERVATIONS; part++) {
            CU_ASSERT_DOUBLE_EQUAL(found[part], parts[part], 1e-12);
            CU_ASSERT_DOUBLE_EQUAL(last.after[part], parts[part], 1e-6);
        }
        cart = wanted;
    }
    CU_ASSERT(last.ended);
    CU_ASSERT_EQUAL(last.fell, json_is_true(json_object_get(episode, "fell")));
    CU_ASSERT_EQUAL(earned, json_number_value(json_object_get(episode, "return")));
}

static void cartpole_follows_gymnasium(void) {
    const char *source = getenv("SSPFW_SOURCE");
    char path[4096];
    snprintf(path, sizeof path, "%s/tests/fixtures/rl/cartpole.json", source ? source : ".");
    json_t *episodes = json_load_file(path, 0, NULL);
    CU_ASSERT_EQUAL(json_array_size(episodes), 6);
    for (size_t i = 0; i < json_array_size(episodes); i++)
        follow_episode(json_array_get(episodes, i));
    json_decref(episodes);
}

static void episodes_start_within_a_twentieth_of_rest(void) {
    float lowest[OBSERVATIONS] = {0}, highest[OBSERVATIONS] = {0}, seen[OBSERVATIONS];
    uint64_t stream = 1;
    for (int i = 0; i < 2000; i++) {
        cartpole cart;
        cartpole_reset(&cart, &stream);
        cartpole_observe(&cart, seen);
        for (int part = 0; part < OBSERVATIONS; part++) {
            lowest[part] = fminf(lowest[part], seen[part]);
            highest[part] = fmaxf(highest[part], seen[part]);
        }
    }
    for (int part = 0; part < OBSERVATIONS; part++) {
        CU_ASSERT_DOUBLE_EQUAL(lowest[part], -0.0495, 0.0005);
        CU_ASSERT_DOUBLE_EQUAL(highest[part], 0.0495, 0.0005);
    }
}

/* With a discount of 1/2, the errors are 1 + 2 - 2 = 1, 2 + 0 - 4 = -2 and 3 + 3 - 1 = 5.
 * Clipped, rho is 2, 1/2 and 3/2, and the first c is 1. The second step ends an episode.
 *
 *     targets      2 + 2 * 1 + 1/2 * 1 * (1/2 * -2)     4 + 1/2 * -2         1 + 3/2 * 5
 *     advantages   2 * (1 + 1/2 * 3 - 2)                1/2 * (2 + 0 - 4)    3/2 * (3 + 1/2 * 6 - 1) */
static void vtrace_gives_a_worked_example(void) {
    vtrace_step steps[] = {{.reward = 1, .value = 2, .next_value = 4, .ratio = 3},
                           {.reward = 2, .value = 4, .next_value = 0, .ratio = 0.5F, .ended = true},
                           {.reward = 3, .value = 1, .next_value = 6, .ratio = 1.5F}};
    const float targets[] = {3.5F, 3, 8.5F}, advantages[] = {1, -1, 7.5F};
    vtrace(&(vtrace_settings){.discount = 0.5F, .most_rho = 2, .most_c = 1}, steps, 3);
    for (int t = 0; t < 3; t++) {
        CU_ASSERT_EQUAL(steps[t].target, targets[t]);
        CU_ASSERT_EQUAL(steps[t].advantage, advantages[t]);
    }
}

enum {
    STEPS = 12
};

/* The paper's equation 1, to the end of the episode: V(x_s) + sum_t discount^(t-s) (c_s ... c_(t-1)) delta_t.
 */
static double target_by_the_sum(const vtrace_settings *settings, const vtrace_step *steps, int s) {
    const double discount = settings->discount;
    double sum = steps[s].value;
    for (int t = s; t < STEPS && (t == s || !steps[t - 1].ended); t++) {
        double trace = 1;
        for (int i = s; i < t; i++)
            trace *= fminf(settings->most_c, steps[i].ratio);
        const double delta = fminf(settings->most_rho, steps[t].ratio) *
                             (steps[t].reward + discount * steps[t].next_value - steps[t].value);
        sum += pow(discount, t - s) * trace * delta;
    }
    return sum;
}

/* Episodes end both in a terminal state and at a time limit. */
static void draw_steps(vtrace_step *steps, uint64_t *stream) {
    for (int t = 0; t < STEPS; t++) {
        const uint64_t ending = sspfw_random_below(stream, 10);
        steps[t].value =
            t > 0 && !steps[t - 1].ended ? steps[t - 1].next_value : sspfw_random_uniform(stream);
        steps[t].next_value = ending == 0 ? 0 : (float)sspfw_random_normal(stream);
        steps[t].reward = (float)sspfw_random_normal(stream);
        steps[t].ratio = 2.5F * sspfw_random_uniform(stream);
        steps[t].ended = ending < 2;
    }
}

static void vtrace_matches_the_papers_sum(void) {
    const vtrace_settings cases[] = {{0.99F, 1, 1}, {0.9F, 2, 0.7F}, {0.5F, 100, 100}, {1, 1, 0}};
    uint64_t stream = 2;
    for (int trial = 0; trial < 200; trial++) {
        const vtrace_settings *settings = &cases[trial % 4];
        vtrace_step steps[STEPS];
        draw_steps(steps, &stream);
        vtrace(settings, steps, STEPS);
        for (int s = 0; s < STEPS; s++) {
            const vtrace_step *step = &steps[s];
            const double next =
                step->ended || s == STEPS - 1 ? step->next_value : target_by_the_sum(settings, steps, s + 1);
            const double rho = fminf(settings->most_rho, step->ratio);
            CU_ASSERT_DOUBLE_EQUAL(step->target, target_by_the_sum(settings, steps, s), 1e-4);
            CU_ASSERT_DOUBLE_EQUAL(step->advantage,
                                   rho * (step->reward + settings->discount * next - step->value), 1e-4);
        }
    }
}

static double loss_by_definition(double left, double right, uint32_t action, double advantage, double bonus) {
    const double chances[] = {exp(left) / (exp(left) + exp(right)), exp(right) / (exp(left) + exp(right))};
    return -advantage * log(chances[action]) +
           bonus * (chances[0] * log(chances[0]) + chances[1] * log(chances[1]));
}

static void the_policy_gradient_matches_differences(void) {
    const float cases[][ACTIONS] = {{0, 0}, {0.25F, -1}, {-2, 1.5F}, {100, -100}};
    const double nudge = 1e-5;
    for (uint32_t i = 0; i < 8; i++) {
        const uint32_t action = i % 2;
        const double left = cases[i / 2][0], right = cases[i / 2][1];
        const double loss = loss_by_definition(left, right, action, -1.5, 0.25);
        float gradient[ACTIONS];
        CU_ASSERT_DOUBLE_EQUAL(policy_loss(cases[i / 2], action, -1.5F, 0.25F, gradient), loss, 1e-4);
        CU_ASSERT_DOUBLE_EQUAL(
            gradient[0], (loss_by_definition(left + nudge, right, action, -1.5, 0.25) - loss) / nudge, 1e-4);
        CU_ASSERT_DOUBLE_EQUAL(
            gradient[1], (loss_by_definition(left, right + nudge, action, -1.5, 0.25) - loss) / nudge, 1e-4);
    }
}

static void draws_follow_the_priorities(void) {
    const double priorities[] = {1, 0, 4, 2, 0, 3};
    double nodes[12] = {0}, shares[6] = {0};
    const sum_tree tree = {nodes, 6};
    sum_tree_set(&tree, 1, 50); /* to be replaced */
    for (uint64_t i = 0; i < 6; i++)
        sum_tree_set(&tree, i, priorities[i]);
    uint64_t stream = 3;
    for (int i = 0; i < 100000; i++)
        shares[sum_tree_draw(&tree, &stream)] += 1e-5;
    for (uint64_t i = 0; i < 6; i++) {
        CU_ASSERT_EQUAL(sum_tree_get(&tree, i), priorities[i]);
        CU_ASSERT_DOUBLE_EQUAL(shares[i], priorities[i] / 10, priorities[i] > 0 ? 0.01 : 0);
    }
}

CU_TestInfo unit_tests[] = {UNIT_TEST(cartpole_follows_gymnasium),
                            UNIT_TEST(episodes_start_within_a_twentieth_of_rest),
                            UNIT_TEST(vtrace_gives_a_worked_example),
                            UNIT_TEST(vtrace_matches_the_papers_sum),
                            UNIT_TEST(the_policy_gradient_matches_differences),
                            UNIT_TEST(draws_follow_the_priorities),
                            CU_TEST_INFO_NULL};
