/* Edit distance, in which letter case is free and swapping two neighbours is one edit. */
#include "core/base/spelling.h"

#include <ctype.h>
#include <string.h>

#include "core/base/minmax.h"

enum {
    MAX_LENGTH = 64
};

static bool same(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

static size_t distance(const char *a, const char *b) {
    const size_t rows = strnlen(a, MAX_LENGTH), columns = strnlen(b, MAX_LENGTH);
    size_t cost[MAX_LENGTH + 1][MAX_LENGTH + 1];
    for (size_t i = 0; i <= rows; i++)
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = min_u64(min_u64(cost[i - 1][j], cost[i][j - 1]) + 1,
                                 cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                cost[i][j] = min_u64(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[rows][columns];
}

void spelling_offer(struct spelling *search, const char *name) {
    size_t edits = distance(search->word, name);
    /* `batch` for `batch_size` is many edits, but a likely slip. */
    if (edits > 2 && strlen(search->word) >= 4 && strstr(name, search->word))
        edits = 2;
    if (!search->nearest || edits < search->distance) {
        search->nearest = name;
        search->distance = edits;
    }
}

bool spelling_is_close(const struct spelling *search) {
    return search->nearest && search->distance <= 1 + strlen(search->word) / 4;
}
