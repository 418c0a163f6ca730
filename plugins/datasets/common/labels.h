/* The targets of the training rows: whether they are classes or quantities, and the number of each class. */
#pragma once

#include "plugins/datasets/common/schema.h"
#include "plugins/datasets/common/vocabulary.h"

enum {
    FEW_CLASSES = 20,
    MAX_CLASSES = 100000
};

/* Labels that were taken for a class with a slightly different spelling. */
struct respellings {
    uint64_t count;
    struct phrase label, class_name; /* of the first */
};

static inline void respellings_merge(struct respellings *into, const struct respellings *later) {
    const uint64_t count = into->count + later->count;
    *into = into->count ? *into : *later;
    into->count = count;
}

/* Either all labels are text, or all are numbers, for which `1`, `+1` and `1.0` are the same. */
struct labels {
    const sspfw_host *host;
    uint32_t task; /* 0 until it is known */
    bool is_text;
    struct vocabulary keys;      /* each label's text, or the bytes of its double */
    struct vocabulary spellings; /* each numeric label as it was first written, numbered as in `keys` */
    double *values;              /* each numeric class's value, ascending; set by labels_finish */
    uint32_t classes;

    struct phrase last_unknown; /* the latest label that was of no class */
    struct respellings respellings;
};

/* Gives an empty set of labels, with the task that the option `task` names. */
struct labels labels_create(const sspfw_host *host);

/* Both may be called in a parallel task. */
bool labels_add_number(struct labels *labels, double value, const char *spelling, size_t length);
bool labels_add_text(struct labels *labels, const char *text);

/* Adds the numeric labels that another thread gathered from later rows. */
bool labels_merge(struct labels *labels, const struct labels *later);

/* Removes one occurrence of a number, because its row was held out. */
void labels_remove_number(struct labels *labels, double value);

/* Decides the task, and sets it in `data` with the outputs and classes. Messages call the targets `what`. */
bool labels_finish(struct labels *labels, const char *path, const char *what, sspfw_data *data);

/* Both give a target as a batch holds it: a quantity, a class number, or NaN for an unknown class. */
float labels_of_number(struct labels *labels, double value);
float labels_of_text(struct labels *labels, const char *text);

/* Tells the user of the labels in `path` that labels_of_text took for another spelling, if there were any. */
void labels_report_respelled(struct labels *labels, const char *path);

/* These write a schema's field `class_values`, and restore the labels from it. */
json_t *labels_to_json(const struct labels *labels);
bool labels_restore(struct labels *labels, const sspfw_host *host, const sspfw_data *data,
                    const json_t *schema);

/* Requires that the option `task`, if it is given, agrees with restored labels. */
bool labels_check_task(const struct labels *labels);

void labels_free(struct labels *labels);
