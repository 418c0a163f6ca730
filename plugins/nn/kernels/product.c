/* Reshapes products and cuts them into blocks, for every implementation of `multiply`. */
#include "plugins/nn/kernels/product.h"

#include <stddef.h>

/* An inner loop shorter than this costs more in overhead than another order does in locality. */
enum {
    SHORT_LOOP = 4
};

static bool continues(const axis *outer, const axis *inner) {
    return outer->a == inner->count * inner->a && outer->b == inner->count * inner->b &&
           outer->c == inner->count * inner->c;
}

static void merge_axes(const axis *given, axis *merged) {
    int last = AXES;
    for (int i = INNER; i >= 0; i--) {
        if (given[i].count == 1)
            continue;
        if (last < AXES && continues(&given[i], &merged[last]))
            merged[last].count *= given[i].count;
        else
            merged[--last] = given[i];
    }
    while (last > 0)
        merged[--last] = (axis){.count = 1};
}

product product_simplify(const product *given) {
    product simple = *given;
    merge_axes(given->rows, simple.rows);
    merge_axes(given->depth, simple.depth);
    for (int i = INNER - 1; i >= 0; i--) {
        const axis inner = simple.depth[INNER];
        if (inner.count < SHORT_LOOP && simple.depth[i].count > inner.count) {
            simple.depth[INNER] = simple.depth[i];
            simple.depth[i] = inner;
        }
    }
    return simple;
}

void product_find_rows(const product *whole, int64_t first, int64_t count, int64_t *in_a, int64_t *in_c) {
    const axis outer = whole->rows[0], middle = whole->rows[1], inner = whole->rows[INNER];
    const int64_t line = first / inner.count;
    int64_t i = line / middle.count, j = line % middle.count, k = first % inner.count;
    for (int64_t row = 0; row < count; k = 0) {
        for (; k < inner.count && row < count; k++, row++) {
            in_a[row] = i * outer.a + j * middle.a + k * inner.a;
            in_c[row] = i * outer.c + j * middle.c + k * inner.c;
        }
        if (++j == middle.count) {
            j = 0;
            i++;
        }
    }
}

bool product_next_part(const product *whole, int64_t most, int64_t *done, product *part) {
    const int64_t terms = axes_count(whole->depth);
    if (*done > 0 && *done >= terms)
        return false;
    *part = *whole;
    if (terms <= most) {
        *done = most;
        return true;
    }

    /* Inner axes go in whole while they fit, the next gives a share, and the rest one position each. */
    int64_t position = *done, room = most;
    for (int i = INNER; i >= 0; i--) {
        const axis *cut = &whole->depth[i];
        const int64_t start = position % cut->count, taken = next_share(cut->count - start, room);
        position /= cut->count;
        part->a += start * cut->a;
        part->b += start * cut->b;
        part->depth[i].count = taken;
        room = taken == cut->count ? room / taken : 1;
    }
    if (*done > 0) {
        part->bias = NULL;
        part->addend = part->c;
    }
    *done += axes_count(part->depth);
    if (*done < terms) {
        part->relu = false;
        part->gate = NULL;
    }
    return true;
}
