/* Schemas: what a dataset learnt in training and needs for prediction, as a JSON object on one line. A
 * dataset may add lines of its own. */
#pragma once

#include "plugins/datasets/common/messages.h"

#include <jansson.h>

/* Stores `fields` in `setup` with the format's version and the dataset's name, and releases it. A NULL
 * `fields` counts as a lack of memory. */
bool schema_store(const sspfw_host *host, const char *dataset, json_t *fields, sspfw_dataset_setup *setup);

/* Parses a schema and checks its version and dataset. The caller releases it. Gives NULL on failure. */
json_t *schema_load(const sspfw_host *host, const char *dataset, const sspfw_input *input);

/* Tells the user that the weights in setup->initial decide `what`, and not the options or the new rows. */
void schema_report_initial(const sspfw_host *host, const sspfw_dataset_setup *setup, const char *what);

/* Fails because of a field that is missing or makes no sense. */
#define schema_damaged(host, what)                                                                           \
    refuse(host, "the description of the data that is stored with the weights is damaged: %s", what)
