/* Using all cores for a piece of work outside training: loading, hashing, evaluation. */
#ifndef CORE_EXEC_PARALLEL_H
#define CORE_EXEC_PARALLEL_H

#include "core/loader/instance.h"

/* The cores that this process may use, by its affinity and its container's quota. */
uint32_t cores_available(void);

/* An environment with those cores. */
struct environment environment_here(void);

/* Makes this thread, and those that it starts, treat denormal floats as zero. They are many times slower to
 * compute with, and decaying momentum is full of them. */
void flush_denormals(void);

#endif
