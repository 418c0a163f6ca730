/* sspfw plugin list, show, new and check */
#include "core/cli/cli.h"

#include "core/base/log.h"
#include "core/kit/scaffold.h"
#include "core/loader/loader.h"
#include "core/probe/probe.h"

#include <string.h>

void plugins_open_all(struct loader *plugins, struct arena *arena) {
    for (const char *const *name = search_names(arena); *name; name++) {
        struct error problem = {0};
        if (!loader_open(plugins, ANY_KIND, *name, &problem))
            log_warning("%s", problem.message);
    }
}

static void list(struct loader *plugins, struct arena *arena) {
    plugins_open_all(plugins, arena);
    for (uint32_t kind = SSPFW_KIND_MODEL; kind <= SSPFW_KIND_WORKER; kind++)
        for (const struct plugin *each = plugins->opened; each; each = each->next)
            if (each->kind == kind)
                printf("%-10s %-13s %s\n", plugin_kind_name(kind), each->name, each->help);
}

static void show(struct loader *plugins, const char *name, struct error *error) {
    const struct plugin *found = loader_open(plugins, ANY_KIND, name, error);
    if (!found)
        return;
    printf("%s %s: %s\n%s, revision %u\n\n", plugin_kind_name(found->kind), found->name, found->help,
           found->path, found->revision);
    config_describe(stdout, found->options);
}

static void start(struct arena *arena, const char *kind, const char *name, struct error *error) {
    if (scaffold_make(arena, kind, name, error))
        scaffold_advise(stdout, arena, kind, name);
}

static void check(struct arguments *given, struct error *error) {
    given->operands++; /* so that the config is the first */
    const sspfw_value *config = arguments_config(given, error);
    if (config)
        probe_plugins(stdout, config, error);
}

int command_plugin(struct arguments *given, struct error *error) {
    struct loader plugins = {0};
    if (given->operand_count == 2 && strcmp(given->operands[0], "check") == 0)
        check(given, error);
    else if (given->assignment_count > 0)
        refuse(error, "--set goes only with `sspfw plugin check CONFIG`");
    else if (given->operand_count == 1 && strcmp(given->operands[0], "list") == 0)
        list(&plugins, &given->arena);
    else if (given->operand_count == 2 && strcmp(given->operands[0], "show") == 0)
        show(&plugins, given->operands[1], error);
    else if (given->operand_count == 3 && strcmp(given->operands[0], "new") == 0)
        start(&given->arena, given->operands[1], given->operands[2], error);
    else
        refuse(error, "usage: sspfw plugin list, sspfw plugin show NAME, sspfw plugin new KIND NAME, or "
                      "sspfw plugin check CONFIG");
    loader_close(&plugins);
    return error->status;
}
