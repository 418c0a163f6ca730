/* Packing indices as rows, and back. Numbers are little-endian, as all of a request is. */
#include "core/engine/job/row_lists.h"

#include <string.h>

#include "core/base/minmax.h"

enum {
    SCAN_BLOCK = 32 /* indices that are compared at once */
};

struct segment_header {
    uint32_t tensor, rows;
};

/* The rows of one tensor. */
struct tensor_rows {
    uint64_t offset, extent, width;
    uint32_t number_bytes;
};

static struct tensor_rows rows_of(const struct tensor *tensor) {
    const uint64_t width =
        tensor->declared.flags & SSPFW_TENSOR_SPARSE ? tensor->declared.row_width : tensor->extent;
    struct tensor_rows rows = {tensor->offset, tensor->extent, width, 0};
    for (uint64_t last = tensor->extent / width - 1; last > 0; last >>= 8)
        rows.number_bytes++;
    return rows;
}

/* The number of the trained tensor that has this weight, or the count of tensors. */
static uint32_t tensor_at(const struct layout *layout, uint64_t index) {
    uint32_t number = 0;
    for (const struct tensor *tensor = layout->tensors; number < layout->tensor_count; number++, tensor++)
        if (!tensor_is_buffer(tensor) && index - tensor->offset < tensor->extent)
            break;
    return number;
}

/* Whether SCAN_BLOCK indices are all in the tensor. A difference below 0 has its top bit set. */
static bool has_block(struct tensor_rows rows, const uint64_t *indices) {
    const uint64_t last = rows.offset + rows.extent - 1;
    uint64_t differences = 0;
    for (uint64_t i = 0; i < SCAN_BLOCK; i++)
        differences |= (indices[i] - rows.offset) | (last - indices[i]);
    return differences >> 63 == 0;
}

/* Where the rows of one tensor that start at position `first` end. */
SSPFW_VECTORIZED static uint64_t segment_end(struct tensor_rows rows, const uint64_t *indices, uint64_t first,
                                             uint64_t count) {
    while (rows.width == 1 && first + SCAN_BLOCK <= count && has_block(rows, indices + first))
        first += SCAN_BLOCK;
    while (first < count && indices[first] - rows.offset < rows.extent)
        first += rows.width;
    return first;
}

static uint64_t padded(uint64_t size) {
    return (size + 3) / 4 * 4;
}

uint64_t row_list_bytes(const struct layout *layout, const uint64_t *indices, uint64_t count) {
    uint64_t size = 0;
    for (uint64_t first = 0, end = 0; first < count; first = end) {
        const uint32_t tensor = tensor_at(layout, indices[first]);
        if (tensor == layout->tensor_count)
            break;
        const struct tensor_rows rows = rows_of(&layout->tensors[tensor]);
        end = segment_end(rows, indices, first, count);
        size += sizeof(struct segment_header) + (end - first) / rows.width * rows.number_bytes;
    }
    return padded(size);
}

uint64_t row_list_pack(uint8_t *list, const struct layout *layout, const uint64_t *indices, uint64_t count,
                       struct slice slice) {
    uint64_t size = 0;
    for (uint64_t first = 0, end = 0; first < count; first = end) {
        struct segment_header header = {.tensor = tensor_at(layout, indices[first])};
        if (header.tensor == layout->tensor_count)
            break;
        const struct tensor_rows rows = rows_of(&layout->tensors[header.tensor]);
        uint8_t *numbers = list + size + sizeof header;
        end = segment_end(rows, indices, first, count);
        for (uint64_t at = first; at < end; at += rows.width) {
            if (slice_position(&slice, indices[at]) == slice_position(&slice, indices[at] + rows.width))
                continue;
            const uint64_t row =
                rows.width == 1 ? indices[at] - rows.offset : (indices[at] - rows.offset) / rows.width;
            for (uint32_t byte = 0; byte < rows.number_bytes; byte++)
                *numbers++ = (uint8_t)(row >> 8 * byte);
            header.rows++;
        }
        if (header.rows == 0)
            continue;
        memcpy(list + size, &header, sizeof header);
        size = (uint64_t)(numbers - list);
    }
    while (size < padded(size))
        list[size++] = 0;
    return size;
}

bool row_list_unpack(const uint8_t **at, const uint8_t *end, const struct layout *layout, struct slice slice,
                     uint64_t *indices, uint64_t count) {
    const uint8_t *next = *at;
    while (count > 0) {
        struct segment_header header;
        if ((uint64_t)(end - next) < sizeof header)
            return false;
        memcpy(&header, next, sizeof header);
        next += sizeof header;
        if (header.tensor >= layout->tensor_count || tensor_is_buffer(&layout->tensors[header.tensor]))
            return false;
        const struct tensor_rows rows = rows_of(&layout->tensors[header.tensor]);
        if ((uint64_t)(end - next) < (uint64_t)header.rows * rows.number_bytes)
            return false;
        for (uint32_t i = 0; i < header.rows; i++) {
            uint64_t row = 0;
            for (uint32_t byte = 0; byte < rows.number_bytes; byte++)
                row |= (uint64_t)*next++ << 8 * byte;
            const uint64_t start = rows.offset + row * rows.width, first = slice_position(&slice, start);
            const uint64_t last = slice_position(&slice, start + rows.width);
            if (start - rows.offset >= rows.extent || first >= last || last - first > count)
                return false;
            for (uint64_t index = first; index < last; index++)
                *indices++ = index;
            count -= last - first;
        }
    }
    const uint64_t size = padded((uint64_t)(next - *at));
    if (size > (uint64_t)(end - *at))
        return false;
    *at += size;
    return true;
}
