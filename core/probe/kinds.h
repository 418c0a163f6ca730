/* The checks of each kind of plugin. The job's environment must be fenced. */
#pragma once

#include "core/engine/job/job.h"
#include "core/probe/findings.h"

/* These two return whether the plugin is sound, since other checks rely on it. */
bool probe_dataset(struct findings *found, const struct dataset *data);
bool probe_optimizer(struct findings *found, const struct plugin *source, const sspfw_value *section,
                     const struct environment *shared);

void probe_model(struct findings *found, const struct server_spec *spec);
void probe_policy(struct findings *found, const struct server_spec *spec);

/* All worker plugins together, since none can run without the others. */
void probe_workers(struct findings *found, const struct job *work);
