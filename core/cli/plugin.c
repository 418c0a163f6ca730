/* sspfw plugin list, show, new and check */
#include <string.h>

#include "core/base/log.h"
#include "core/cli/cli.h"
#include "core/kit/scaffold.h"
#include "core/probe/probe.h"

#define DEFAULT_TIMEOUT_SECONDS 20

void plugins_open_all(struct loader *loader, struct arena *arena) {
    for (const char *const *name = search_names(arena); *name; name++) {
        struct error problem = {0};
        if (!loader_open(loader, ANY_KIND, *name, &problem))
            log_warning("%s", problem.message);
    }
}

static void list(struct loader *loader, struct arena *arena) {
    plugins_open_all(loader, arena);
    for (uint32_t kind = SSPFW_KIND_MODEL; kind <= SSPFW_KIND_WORKER; kind++)
        for (const struct plugin *each = loader->plugins; each; each = each->next)
            if (each->kind == kind)
                printf("%-10s %-13s %s\n", plugin_kind_name(kind), each->name, each->help);
}

static void show(struct loader *loader, const char *name, struct error *error) {
    const struct plugin *found = loader_open(loader, ANY_KIND, name, error);
    if (!found)
        return;
    printf("%s %s: %s\n%s, revision %u\n\n", plugin_kind_name(found->kind), found->name, found->help,
           found->path, found->revision);
    config_describe(stdout, found->options);
}

static void start(struct arguments *arguments, struct error *error) {
    const struct scaffold scaffold = {.kind = arguments->operands[1],
                                      .name = arguments->operands[2],
                                      .hand_written = arguments->given & FLAG_HAND_WRITTEN};
    if (scaffold_make(&arguments->arena, &scaffold, error))
        scaffold_advise(stdout, &arguments->arena, &scaffold);
}

static void check(struct arguments *arguments, struct error *error) {
    arguments->operands++; /* so that the config is the first */
    const sspfw_value *config = arguments_config(arguments, error);
    if (config)
        probe_plugins(stdout, config, arguments->timeout ? arguments->timeout : DEFAULT_TIMEOUT_SECONDS,
                      error);
}

int command_plugin(struct arguments *arguments, struct error *error) {
    struct loader loader = {0};
    if (arguments->given & FLAG_HAND_WRITTEN && strcmp(arguments->operands[0], "new") != 0)
        refuse(error, "--hand-written goes only with `sspfw plugin new model NAME`");
    else if (arguments->operand_count == 2 && strcmp(arguments->operands[0], "check") == 0)
        check(arguments, error);
    else if (arguments->given & (FLAG_SET | FLAG_TIMEOUT))
        refuse(error, "%s goes only with `sspfw plugin check CONFIG`",
               arguments->given & FLAG_SET ? "--set" : "--timeout");
    else if (arguments->operand_count == 1 && strcmp(arguments->operands[0], "list") == 0)
        list(&loader, &arguments->arena);
    else if (arguments->operand_count == 2 && strcmp(arguments->operands[0], "show") == 0)
        show(&loader, arguments->operands[1], error);
    else if (arguments->operand_count == 3 && strcmp(arguments->operands[0], "new") == 0)
        start(arguments, error);
    else
        refuse(error, "usage: sspfw plugin list, sspfw plugin show NAME, sspfw plugin new KIND NAME, or "
                      "sspfw plugin check CONFIG");
    loader_close(&loader);
    return error->status;
}
