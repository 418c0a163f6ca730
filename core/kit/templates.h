/* The files of core/kit/templates, which the build puts into the program. */
#ifndef CORE_KIT_TEMPLATES_H
#define CORE_KIT_TEMPLATES_H

struct kit_template {
    const char *path; /* from that folder, as in "model/config.yaml" */
    const char *text; /* @NAME@ and @HEADERS@ in it are to be filled in */
};

/* One with no path ends it. */
extern const struct kit_template kit_templates[];

#endif
