/* A list of workers as a phrase. */
#include "core/run/id_list.h"

#include "core/base/error.h"

void id_list_add(struct id_list *list, uint32_t index) {
    if (list->count < LISTED_IDS)
        list->workers[list->count] = index;
    list->count++;
}

const char *id_list_text(struct id_list *list) {
    *list->text = 0;
    APPEND(list->text, "worker%s", list->count == 1 ? "" : "s");
    for (uint32_t i = 0; i < list->count && i < LISTED_IDS; i++)
        APPEND(list->text, "%s %u", i == 0 ? "" : i + 1 == list->count ? " and" : ",", list->workers[i]);
    if (list->count > LISTED_IDS)
        APPEND(list->text, " and %u more", list->count - LISTED_IDS);
    return list->text;
}
