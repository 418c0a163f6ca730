/* What the tests and the fuzzer of configs share. */
#ifndef TESTS_UNIT_CONFIG_FIXTURE_H
#define TESTS_UNIT_CONFIG_FIXTURE_H

#include "core/config/config.h"

/* Has every type and flag. Its plugins are `sgd`, `bare`, which has no table, and any path. */
extern const sspfw_option rich_table[];
extern const struct plugin_finder rich_plugins;

/* config_read, on a file with these bytes. */
const sspfw_value *read_bytes(struct arena *arena, const void *bytes, size_t size, struct error *error);

/* What config_write writes. */
const char *written(struct arena *arena, const sspfw_value *root);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
