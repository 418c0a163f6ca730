/* The functions that both ends of a ZeroMQ connection use. */
#include "core/exec/net/protocol.h"

#include <limits.h>
#include <malloc.h>
#include <math.h>

#include "core/loader/loader.h"

/* Frames come from malloc. By default it would hand those of a large message back to the system, and the next
 * message would take a page fault for every page. */
static void keep_freed_memory(void) {
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
}

const struct zeromq *zeromq_load(struct error *error) {
    keep_freed_memory();
    struct error problem = {0};
    const struct zeromq *zeromq = module_open("zeromq", "sspfw_zeromq", &problem);
    if (!zeromq)
        refuse(error,
               "%s. Run `./bootstrap zeromq` in the source folder, or install libzmq3-dev and build again",
               problem.message);
    return zeromq;
}

double heartbeat_interval_for(double timeout) {
    return fmin(1, timeout / 8);
}

int poll_milliseconds(double seconds) {
    return (int)fmin(fmax(ceil(seconds * 1000), 0), INT_MAX);
}

bool secrets_equal(const void *a, const void *b, size_t size) {
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < size; i++)
        difference |= ((const uint8_t *)a)[i] ^ ((const uint8_t *)b)[i];
    return difference == 0;
}
