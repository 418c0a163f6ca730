/* Reshapes products and cuts them into blocks, for every implementation of `multiply`. */
#include "core/kernels/product.h"

#include <stddef.h>

/* An inner loop shorter than this costs more in overhead than another order does in locality. */
enum {
    SHORT_LOOP = 4
};

static void merge_axes(const struct axis *given, struct axis *merged) {
    int last = AXES;
    for (int i = INNER; i >= 0; i--) {
        if (given[i].count == 1)
            continue;
        if (last < AXES && axes_are_contiguous(&given[i], &merged[last]))
            merged[last].count *= given[i].count;
        else
            merged[--last] = given[i];
    }
    while (last > 0)
        merged[--last] = (struct axis){.count = 1};
}

struct product product_simplify(const struct product *original) {
    struct product simplified = *original;
    merge_axes(original->rows, simplified.rows);
    merge_axes(original->depth, simplified.depth);
    for (int i = INNER - 1; i >= 0; i--) {
        const struct axis inner = simplified.depth[INNER];
        if (inner.count < SHORT_LOOP && simplified.depth[i].count > inner.count) {
            simplified.depth[INNER] = simplified.depth[i];
            simplified.depth[i] = inner;
        }
    }
    return simplified;
}

void product_find_rows(const struct product *simplified, int64_t first, int64_t count, int64_t *a_offsets,
                       int64_t *c_offsets) {
    const struct axis outer = simplified->rows[0], middle = simplified->rows[1],
                      inner = simplified->rows[INNER];
    const int64_t line = first / inner.count;
    int64_t i = line / middle.count, j = line % middle.count, k = first % inner.count;
    for (int64_t row = 0; row < count; k = 0) {
        for (; k < inner.count && row < count; k++, row++) {
            a_offsets[row] = i * outer.a + j * middle.a + k * inner.a;
            c_offsets[row] = i * outer.c + j * middle.c + k * inner.c;
        }
        if (++j == middle.count) {
            j = 0;
            i++;
        }
    }
}

bool product_next_part(const struct product *simplified, int64_t max_terms, int64_t *done,
                       struct product *part) {
    const int64_t terms = axes_count(simplified->depth);
    if (*done > 0 && *done >= terms)
        return false;
    *part = *simplified;
    if (terms <= max_terms) {
        *done = max_terms;
        return true;
    }

    /* Inner axes are taken whole while they fit. The next is taken in part, and the outer ones one position
     * each. */
    int64_t position = *done, capacity = max_terms;
    for (int i = INNER; i >= 0; i--) {
        const struct axis *cut = &simplified->depth[i];
        const int64_t start = position % cut->count, taken = next_block_size(cut->count - start, capacity);
        position /= cut->count;
        part->a += start * cut->a;
        part->b += start * cut->b;
        part->depth[i].count = taken;
        capacity = taken == cut->count ? capacity / taken : 1;
    }
    if (*done > 0) {
        part->bias = NULL;
        part->addend = part->c;
    }
    *done += axes_count(part->depth);
    if (*done < terms) {
        part->relu = false;
        part->relu_output = NULL;
    }
    return true;
}
