/* A sparse embedding of sparse rows. As a model of scripts does, it needs a file and a device that are there.
 */
#include <sspfw/graph.h>

#include <string.h>
#include <unistd.h>

static const sspfw_option options[] = {
    {"script", SSPFW_TEXT, .flags = SSPFW_MAY_BE_PATH, .help = "a file that must exist"},
    {"device", SSPFW_TEXT, .flags = SSPFW_MAY_CHANGE, .fallback = "cpu", .help = "anything but `absent`"},
    {"count", SSPFW_INT, .fallback = "0", .help = "the rows of the table"},
    {0}};

static sspfw_node *build(const sspfw_host *host, sspfw_graph *g) {
    const char *script = sspfw_text(host, "script");
    if (script && access(script, F_OK) != 0)
        host->fail(host, "there is no script %s", script);
    if (strcmp(sspfw_text(host, "device"), "absent") == 0)
        host->fail(host, "there is no such device");
    return sspfw_embedding(g, "bag", sspfw_features(g), (int64_t)g->setup->outputs,
                           .count = sspfw_integer(host, "count"), .sparse = 1);
}

static const sspfw_model model = {
    .help = "the sum of the rows of a row's features", .options = options, .build = build};
SSPFW_MODEL(model);
