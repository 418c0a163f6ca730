/* `sspfw plugin check`: tests the plugins that a config names, to find mistakes before a long run does. */
#pragma once

#include "core/config/config.h"

/* Prints a line for each check. Fails with STATUS_FAILED if one found a fault, and with STATUS_BAD_INPUT if
 * the config cannot run. If a call to a plugin outlasts the timeout, it prints that fault and ends the
 * process. */
bool probe_plugins(FILE *stream, const sspfw_value *config, uint64_t timeout_seconds, struct error *error);
