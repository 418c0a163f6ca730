/* sspfw prepare. A dataset with the option `cache` fills that as it starts, so this only starts it. */
#include "core/base/files.h"
#include "core/cli/cli.h"
#include "core/engine/setup/setup.h"

static bool require_cache(const struct job *job, struct error *error) {
    const sspfw_value *section = setting(&job->settings, "dataset");
    if (!section)
        return refuse_at(error, job->settings.config,
                         "there is no `dataset`, so there is nothing to prepare");
    if (!config_find(section, "cache"))
        return refuse_at(error, section,
                         "dataset `%s` has no option `cache`, so there is nothing to prepare; `csv`, "
                         "`parquet` and `libsvm` have one",
                         section->text);
    return section_value(section, "cache") ||
           refuse_at(error, section, "there is no cache to prepare; add `cache: FOLDER` under `dataset`");
}

int command_prepare(struct arguments *arguments, struct error *error) {
    const struct environment environment = environment_here();
    const sspfw_value *config = arguments_config(arguments, error);
    struct job job = {0};
    if (config &&
        job_read_config(&job, config, path_stem(&arguments->arena, arguments->operands[0]), &environment,
                        error) &&
        require_cache(&job, error))
        job_create_dataset(&job, error);
    job_destroy(&job);
    return error->status;
}
