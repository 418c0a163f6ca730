/* Folding names. */
#include "plugins/datasets/csv/names.h"

#include "plugins/datasets/common/utf8.h"
#include "plugins/datasets/csv/cells.h"

#include <string.h>
#include <wctype.h>

static uint32_t lower_case(struct name_set *names, uint32_t character) {
    if (character < 0x80)
        return character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character;
    if (!names->unicode)
        names->unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    return names->unicode ? towlower_l(character, names->unicode) : character;
}

static bool fold(struct name_set *names, const char *name) {
    const char *end = name + strlen(name);
    struct buffer *folded = &names->scratch;
    folded->used = 0;
    if (!buffer_reserve(folded, names->host, 2 * (size_t)(end - name)))
        return false;
    while (name < end) {
        uint32_t character = 0;
        const size_t length = utf8_decode(name, (size_t)(end - name), &character);
        if (length && !blank_length(name) && character != '_')
            folded->used += utf8_encode(lower_case(names, character), buffer_end(folded));
        name += length ? length : 1;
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
    if (names->unicode)
        freelocale(names->unicode);
    names->unicode = NULL;
}
