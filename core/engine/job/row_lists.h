/* The packed form of a sparse request's indices, which name whole rows of tensors. A dense tensor is one row.
 *
 * A list is a series of segments: a tensor's number and a count of rows, as two 32-bit integers, and then
 * each row's number in the fewest bytes that hold the tensor's last. It is padded to a multiple of 4 bytes.
 */
#pragma once

#include "core/engine/job/placement.h"

/* The size of the list of all these indices. */
uint64_t row_list_bytes(const struct layout *layout, const uint64_t *indices, uint64_t count);

/* Lists the rows that have a weight in the slice, and returns the list's size, which is at most
 * row_list_bytes. */
uint64_t row_list_pack(uint8_t *list, const struct layout *layout, const uint64_t *indices, uint64_t count,
                       struct slice slice);

/* Writes the `count` indices that the list at `*at` has in the slice, counted from its start, and moves `*at`
 * past the list. False if the bytes before `end` are no such list. */
bool row_list_unpack(const uint8_t **at, const uint8_t *end, const struct layout *layout, struct slice slice,
                     uint64_t *indices, uint64_t count);
