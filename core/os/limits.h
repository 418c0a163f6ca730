/* The share of the machine that this process may use. */
#pragma once

#include <stdint.h>

/* The cores that the CPU affinity and the container's quota allow. */
uint32_t cores_available(void);
