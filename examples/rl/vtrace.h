/* V-trace (Espeholt et al., 2018, section 4): what to learn from actions that an older policy chose. */
#ifndef EXAMPLES_RL_VTRACE_H
#define EXAMPLES_RL_VTRACE_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    float discount;
    float most_rho, most_c; /* where the ratio is clipped: in a step's own error, and in the trace */
} vtrace_settings;

typedef struct {
    float reward;
    float value, next_value; /* the critic's, before and after the action; a terminal state's is 0 */
    float ratio;             /* the action's probability now, over that when it was chosen */
    bool ended;              /* the next step is of another episode */

    float target, advantage; /* the results: for the critic, and for the policy gradient */
} vtrace_step;

static inline void vtrace(const vtrace_settings *settings, vtrace_step *steps, uint64_t count) {
    float correction = 0; /* target - value, of the step after */
    for (uint64_t t = count; t-- > 0;) {
        vtrace_step *step = &steps[t];
        const float rho = fminf(settings->most_rho, step->ratio), c = fminf(settings->most_c, step->ratio);
        const float error = step->reward + settings->discount * step->next_value - step->value;
        const float later = step->ended ? 0 : settings->discount * correction;
        correction = rho * error + c * later;
        step->target = step->value + correction;
        step->advantage = rho * (error + later);
    }
}

#endif
