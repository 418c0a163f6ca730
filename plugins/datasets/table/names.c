/* Column names, in the form in which they are compared. */
#include "plugins/datasets/table/names.h"

#include "plugins/datasets/common/number.h"
#include "plugins/datasets/table/cells.h"

#include <string.h>
#include <sys/param.h>
#include <utf8proc.h>

static bool fold(struct name_set *names, const char *name) {
    const char *end = name + strlen(name);
    struct buffer *folded = &names->scratch;
    folded->used = 0;
    if (!buffer_reserve(folded, names->host, 2 * (size_t)(end - name)))
        return false;
    for (ssize_t length = 0; name < end; name += MAX(length, 1)) {
        int32_t character = 0;
        length = utf8proc_iterate((const uint8_t *)name, end - name, &character);
        if (length > 0 && !blank_length(name) && character != '_')
            folded->used +=
                (size_t)utf8proc_encode_char(utf8proc_tolower(character), (uint8_t *)buffer_end(folded));
    }
    return true;
}

uint32_t names_add(struct name_set *names, const char *name) {
    return fold(names, name)
               ? vocabulary_add(&names->folded, names->host, names->scratch.start, names->scratch.used)
               : NO_WORD;
}

uint32_t names_find(struct name_set *names, const char *name) {
    return fold(names, name) ? vocabulary_find(&names->folded, names->scratch.start, names->scratch.used)
                             : NO_WORD;
}

void names_free(struct name_set *names) {
    vocabulary_free(&names->folded);
    buffer_free(&names->scratch);
}

bool names_select(const sspfw_host *host, const char *const *names, uint32_t width, const char *wanted,
                  uint32_t *position, uint32_t *matches) {
    struct name_set folded = {.host = host};
    double number = 0;
    const bool is_number = number_parse(wanted, &number), added = names_add(&folded, wanted) != NO_WORD;
    *matches = 0;
    for (enum match_rule rule = EXACT_NAME; added && rule < MATCH_RULES && *matches == 0; rule++)
        for (uint32_t index = 0; index < width; index++)
            if (rule == EXACT_NAME    ? strcmp(names[index], wanted) == 0
                : rule == FOLDED_NAME ? *names[index] && names_find(&folded, names[index]) != NO_WORD
                                      : is_number && number == index + 1) {
                *position = index;
                ++*matches;
            }
    names_free(&folded);
    return added;
}
