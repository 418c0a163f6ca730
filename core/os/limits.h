/* The share of the machine that this process may use. */
#ifndef CORE_OS_LIMITS_H
#define CORE_OS_LIMITS_H

#include <stdint.h>

/* The cores that the CPU affinity and the container's quota allow. */
uint32_t cores_available(void);

#endif
