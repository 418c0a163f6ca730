/* Carrying the position in the data over to another number of workers. The new workers first visit the rows
 * that the former ones had not yet seen in their present epoch, and then take whole epochs. */
#pragma once

#include "core/data/partition.h"

/* Sets partition->first_epoch and partition->unseen, from the partition of the former workers and the steps
 * that each of them took. `former` are the settings with their number. With a budget of epochs, the rows of a
 * worker that was whole epochs behind are made up for too, up to 255 epochs. */
void unseen_count(struct partition *partition, struct arena *arena, const struct partition *former_partition,
                  const struct settings *former, const uint64_t *steps, uint64_t train_rows);

/* Sets partition->leftovers from partition->unseen. */
void unseen_assign(struct partition *partition, struct arena *arena, const struct settings *settings,
                   uint64_t train_rows);
