/* Column names, in the form in which they are compared. */
#include "plugins/datasets/csv/names.h"

#include "plugins/datasets/csv/cells.h"

#include <string.h>
#include <utf8proc.h>

static bool fold(struct name_set *names, const char *name) {
    const char *end = name + strlen(name);
    struct buffer *folded = &names->scratch;
    folded->used = 0;
    if (!buffer_reserve(folded, names->host, 2 * (size_t)(end - name)))
        return false;
    for (ssize_t length = 0; name<end; name += length> 0 ? length : 1) {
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
