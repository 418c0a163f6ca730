/* A policy with the shapes of option that no bundled plugin has. It applies every push. */
#include <sspfw/policy.h>

static const sspfw_option member[] = {
    {"size", SSPFW_INT, SSPFW_REQUIRED, .min = 1, .max = 9, .help = "how large"},
    {"tuner", SSPFW_PLUGIN, .kind = SSPFW_KIND_OPTIMIZER},
    {0},
};

static const sspfw_option plain[] = {{"note", SSPFW_TEXT, .help = "any text"}, {0}};

static const sspfw_option options[] = {
    {"members", SSPFW_SECTION, SSPFW_NAMED, .fields = member, .help = "who takes part"},
    {"labels", SSPFW_SECTION, SSPFW_NAMED, .fields = plain},
    {"shares", SSPFW_NUMBER, SSPFW_NAMED | SSPFW_LIST | SSPFW_BELOW_MAX, .min = 0, .max = 1},
    {"level", SSPFW_CHOICE, .choices = "off|1|2"},
    {"inner", SSPFW_PLUGIN, .kind = SSPFW_KIND_POLICY},
    {"extra", SSPFW_ANY, .help = "unchecked"},
    {0},
};

static int32_t apply(void *self, sspfw_server *server, const sspfw_push *push) {
    (void)self;
    server->optimize(server, push->vector, 1);
    return SSPFW_ACCEPTED;
}

static const sspfw_policy table = {.help = "has every shape of option", .options = options, .push = apply};
SSPFW_POLICY(table);
