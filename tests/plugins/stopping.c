/* The model in the file $STOPPING_MODEL, which raises SIGTERM in the process's forward pass number
 * $STOPPING_PASS. So a test can stop any run at a moment of its choice, in a step or in an evaluation. */
#include <sspfw/graph.h>

#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const sspfw_model *inner;
static sspfw_model table;
static atomic_long passes_left;

static void count_pass(void) {
    if (--passes_left != 0)
        return;
    raise(SIGTERM);
    if (getenv("STOPPING_PAUSES")) /* or a short run could end before another thread acts on the signal */
        nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    count_pass();
    return inner->forward(self, pass);
}

static void copy_forward(const sspfw_operands *operands) {
    count_pass();
    memcpy(operands->output, operands->inputs[0], operands->count * sizeof(float));
}

static void copy_backward(const sspfw_operands *operands) {
    memcpy(operands->input_gradients[0], operands->output_gradient, operands->count * sizeof(float));
}

static sspfw_node *build(const sspfw_host *host, sspfw_graph *g) {
    sspfw_node *output = inner->build(host, g);
    return output ? sspfw_custom(g, "count", copy_forward, copy_backward, {output}) : NULL;
}

/* With no model to stand in for, it is one that refuses to be made. */
static int32_t refuse(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    (void)self, (void)setup;
    return host->fail(host, "STOPPING_MODEL names no model");
}

__attribute__((constructor)) static void wrap(void) {
    table = (sspfw_model){
        .help = "another model, with a signal", .create = refuse, .forward = forward, .backward = forward};
    const char *path = getenv("STOPPING_MODEL"), *pass = getenv("STOPPING_PASS");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    const void *symbol = library ? dlsym(library, "sspfw_plugin_entry") : NULL;
    if (!symbol)
        return;
    const sspfw_plugin *(*entry)(void) = NULL;
    memcpy(&entry, &symbol, sizeof entry);
    inner = entry()->table;
    table = *inner;
    table.forward = inner->forward ? forward : NULL;
    table.build = inner->build ? build : NULL;
    passes_left = pass ? strtol(pass, NULL, 10) : 0;
}

SSPFW_MODEL(table);
