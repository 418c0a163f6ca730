/* The file of `train.partition: {type: file}`, which has a worker's number for each training row. */
#pragma once

#include "core/settings/settings.h"

/* The worker of each of `rows` rows. NULL with an error. */
const uint32_t *partition_file_read(const sspfw_value *path, uint64_t rows, uint32_t workers,
                                    struct arena *arena, struct error *error);
