/* Reading a target from its section. */
#include "core/settings/target.h"

#include "core/settings/settings.h"

bool target_read(struct target *target, const sspfw_value *section) {
    static const struct target forms[] = {{"accuracy", .is_score = true, .rising = true},
                                          {"loss", .is_score = true},
                                          {"auc", .is_score = true, .rising = true},
                                          {"rmse", .is_score = true},
                                          {"r2", .is_score = true, .rising = true},
                                          {"perplexity", .is_score = true},
                                          {"at_least", .rising = true},
                                          {"at_most", .rising = false}};
    size_t given = 0;
    for (const struct target *form = forms; form < forms + sizeof forms / sizeof *forms; form++) {
        const sspfw_value *level = section_value(section, form->name);
        if (!level)
            continue;
        *target = *form;
        target->level = level->number;
        given++;
    }
    const sspfw_value *metric = section_value(section, "metric");
    if (given != 1 || target->is_score != !metric)
        return false;
    if (metric)
        target->name = metric->text;
    return true;
}
