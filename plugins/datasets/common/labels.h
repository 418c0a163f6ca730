/* The targets of the training rows: whether they are classes or quantities, and the number of each class. */
#ifndef DATASETS_COMMON_LABELS_H
#define DATASETS_COMMON_LABELS_H

#include "plugins/datasets/common/schema.h"
#include "plugins/datasets/common/vocabulary.h"

enum {
    MAX_CLASSES = 100000
};

/* Either all labels are text, or all are numbers, for which `1`, `+1` and `1.0` are the same. */
struct labels {
    const sspfw_host *host;
    uint32_t task; /* 0 while it is open */
    bool is_text;
    struct vocabulary keys;      /* the text, or the bytes of the double */
    struct vocabulary spellings; /* of the numbers, each as first written; numbered as `keys` */
    double *values;              /* of the classes, in order, once concluded */
    uint32_t classes;
};

/* Starts with the option `task`. */
struct labels labels_create(const sspfw_host *host);

/* Both may be called in a parallel task. */
bool labels_add_number(struct labels *labels, double value, const char *spelling, size_t length);
bool labels_add_text(struct labels *labels, const char *text);

/* Adds numbers that were gathered apart, from later rows. */
bool labels_merge(struct labels *labels, const struct labels *later);

/* Takes back one addition of a number, whose row was held out. */
void labels_remove_number(struct labels *labels, double value);

/* Settles the task, and sets that, the outputs and the classes in `data`. `what` names the targets. */
bool labels_finish(struct labels *labels, const char *path, const char *what, sspfw_data *data);

/* A target as a batch holds it: a class number, or NaN for an unknown class. A quantity stays as it is. */
float labels_of_number(const struct labels *labels, double value);
float labels_of_text(const struct labels *labels, const char *text);

/* Tells the user what was understood. */
void labels_report(const struct labels *labels, const sspfw_dataset_setup *setup);

/* A schema's field `class_values`, and the way back from it. */
json_t *labels_to_json(const struct labels *labels);
bool labels_restore(struct labels *labels, const sspfw_host *host, const sspfw_data *data,
                    const json_t *schema);

void labels_free(struct labels *labels);

#endif
