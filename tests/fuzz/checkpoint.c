/* The fuzz target for a checkpoint's container. What the parts hold is guarded by the checksum alone. */
#include "core/base/hash.h"
#include "core/store/checkpoint_file.h"
#include "tests/fuzz/targets.h"

#include <stdlib.h>
#include <string.h>

/* Once a file is accepted, every part lies inside it. */
static bool decodes(const uint8_t *bytes, size_t size) {
    struct checkpoint state = {0};
    const bool accepted = checkpoint_decode(&state, bytes, size) == NULL;
    for (uint64_t i = 0; accepted && i < state.count; i++) {
        struct archive *part = state.parts[i];
        uint8_t last = 0;
        part->position = part->size - 1;
        archive_bytes(part, &last, part->size > 0);
        if (state.damaged || part->offset > size || part->size > size - part->offset)
            abort();
    }
    checkpoint_free(&state);
    return accepted;
}

/* The checksum is put right, or no mutation would reach the header. */
bool fuzz_checkpoint(const uint8_t *bytes, size_t size) {
    uint64_t checksum = 0;
    if (size < sizeof checksum)
        return decodes(bytes, size);
    struct arena arena = {0};
    uint8_t *sealed = memcpy(arena_alloc(&arena, size, 1), bytes, size);
    checksum = hash_bytes(sealed, size - sizeof checksum, 0);
    memcpy(sealed + size - sizeof checksum, &checksum, sizeof checksum);
    if (memcmp(sealed, bytes, size) != 0 && decodes(bytes, size))
        abort();
    const bool accepted = decodes(sealed, size);
    arena_free(&arena);
    return accepted;
}
