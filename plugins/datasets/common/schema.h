/* Schemas: what a dataset learnt in training and needs for prediction, as a JSON object. */
#ifndef DATASETS_COMMON_SCHEMA_H
#define DATASETS_COMMON_SCHEMA_H

#include "plugins/datasets/common/failure.h"

#include <jansson.h>

/* Stamps `fields` with the format and the dataset's name, and releases it. It may be NULL for lack of memory.
 */
bool schema_store(const sspfw_host *host, const char *dataset, json_t *fields, sspfw_dataset_setup *setup);

/* Parses a schema and checks its stamp. The caller checks the rest, and releases it. NULL on failure. */
json_t *schema_load(const sspfw_host *host, const char *dataset, const sspfw_input *input);

/* Fails because of a field that is missing or makes no sense. */
#define schema_damaged(host, what)                                                                           \
    refuse(host, "the description of the data that is stored with the weights is damaged: %s", what)

#endif
