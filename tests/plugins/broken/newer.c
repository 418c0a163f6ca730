/* A policy built with the headers of a later release. */
#include <sspfw/policy.h>

#undef SSPFW_REVISION
#define SSPFW_REVISION 9999

static const sspfw_policy policy = {.help = "from a later release", .push = sspfw_accept};
SSPFW_POLICY(policy);
