/* A policy with no `push`. */
#include <sspfw/policy.h>

static const sspfw_policy policy = {.help = "does nothing"};
SSPFW_POLICY(policy);
