/* Writing schemas, and reading them back. */
#include "plugins/datasets/common/schema.h"

#include <stdlib.h>
#include <string.h>

enum {
    SCHEMA_FORMAT = 1
};

bool schema_store(const sspfw_host *host, const char *dataset, json_t *fields, sspfw_dataset_setup *setup) {
    json_t *schema = json_pack("{si ss}", "format", SCHEMA_FORMAT, "dataset", dataset);
    char *text = json_object_update(schema, fields) == 0 ? json_dumps(schema, JSON_COMPACT) : NULL;
    json_decref(schema);
    json_decref(fields);
    char *kept = text ? host->allocate(host, strlen(text) + 1, 1) : NULL;
    setup->schema = kept ? memcpy(kept, text, strlen(text) + 1) : NULL;
    free(text);
    return kept || refuse(host, "there is not enough memory to describe the data");
}

static bool check_origin(const sspfw_host *host, const char *dataset, json_t *schema) {
    json_int_t format = 0;
    const char *writer = NULL;
    if (json_unpack(schema, "{sI ss}", "format", &format, "dataset", &writer) != 0 || format < 1)
        return schema_damaged(host, "it has no `format` and `dataset`");
    if (format > SCHEMA_FORMAT)
        return refuse(host, "the weights describe their data in format %lld, which needs a newer sspfw",
                      format);
    return strcmp(writer, dataset) == 0 ||
           refuse(host, "the weights were trained on the dataset `%.40s`, not `%s`", writer, dataset);
}

json_t *schema_load(const sspfw_host *host, const char *dataset, const sspfw_input *input) {
    json_t *schema = json_loadb(input->schema, strcspn(input->schema, "\n"), JSON_REJECT_DUPLICATES, NULL);
    if (check_origin(host, dataset, schema))
        return schema;
    json_decref(schema);
    return NULL;
}

void schema_report_initial(const sspfw_host *host, const sspfw_dataset_setup *setup, const char *what) {
    log_note(host, "the data is read as it was for the weights in %s, which fix its %s", setup->initial->path,
             what);
}
