/* Dividing rows that are read from a disk: in long runs, and with no list of them. */
#pragma once

#include "core/data/partition.h"

/* Whether early stopping can take its rows with disk_hold_out. */
bool disk_can_hold_out(const struct partition *partition, const struct dataset *dataset);

/* Moves `held` rows from partition->dealt to partition->held_out: a run from each of many equal stretches. */
void disk_hold_out(struct partition *partition, struct arena *arena, uint64_t held, uint64_t stream);

/* Sets partition->blocks, if the dataset has `block_rows` and each worker has enough rows. */
void disk_plan_blocks(struct partition *partition, const struct settings *settings,
                      const struct dataset *dataset);
