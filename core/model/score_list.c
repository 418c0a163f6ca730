/* Which scores apply to a model, and which way each improves. */
#include "core/model/score_list.h"

#include <string.h>

static void add(struct score_list *list, bool applies, struct score score) {
    if (applies)
        list->items[list->count++] = score;
}

struct score_list score_list(const struct model *model, const struct scores *scores) {
    const struct scores values = scores ? *scores : scores_none();
    struct score_list list = {0};
    add(&list, true, (struct score){"loss", false, values.loss});
    add(&list, model_classifies(model), (struct score){"accuracy", true, values.accuracy});
    add(&list, model_has_auc(model), (struct score){"auc", true, values.auc});
    add(&list, model_has_perplexity(model), (struct score){"perplexity", false, values.perplexity});
    add(&list, model_regresses(model), (struct score){"rmse", false, values.rmse});
    add(&list, model_regresses(model) && model->setup.outputs == 1, (struct score){"r2", true, values.r2});
    for (uint32_t i = 0; i < model->layout.metric_count; i++) {
        const struct model_metric *metric = &model->layout.metrics[i];
        add(&list, true, (struct score){metric->name, metric->higher_is_better, values.metrics[i]});
    }
    return list;
}

const struct score *score_find(const struct score_list *list, const char *name) {
    for (uint32_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].name, name) == 0)
            return &list->items[i];
    return NULL;
}

const char *score_title(const char *name) {
    return strcmp(name, "auc") == 0    ? "AUC"
           : strcmp(name, "rmse") == 0 ? "RMSE"
           : strcmp(name, "r2") == 0   ? "R2"
                                       : name;
}

bool score_is_extra(const char *name) {
    return strcmp(name, "loss") != 0 && strcmp(name, "accuracy") != 0;
}
