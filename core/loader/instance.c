/* The services of sspfw_host. */
#include "core/loader/instance.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/log.h"
#include "core/os/parallel.h"

enum {
    MESSAGE_BYTES = 1600
};

/* The first failure stands, whichever of the plugin's threads reports it. */
static int32_t record_failure(const sspfw_host *host, const char *text) {
    char *none = NULL, *copy = strdup(text);
    if (!copy)
        memory_exhausted();
    if (!atomic_compare_exchange_strong(&((struct instance *)host)->failure, &none, copy))
        free(copy);
    return SSPFW_FAILED;
}

PRINTF_LIKE(2, 3) static int32_t host_fail(const sspfw_host *host, const char *format, ...) {
    char text[MESSAGE_BYTES];
    FORMAT_ARGUMENTS(text, format);
    return record_failure(host, text);
}

PRINTF_LIKE(3, 4)
static int32_t host_fail_at(const sspfw_host *host, const sspfw_value *where, const char *format, ...) {
    char text[MESSAGE_BYTES];
    FORMAT_ARGUMENTS(text, format);
    struct error located = {0};
    config_error_at(&located, where ? where : host->options, "%s", text);
    return record_failure(host, located.message);
}

PRINTF_LIKE(3, 4) static void host_log(const sspfw_host *host, uint32_t level, const char *format, ...) {
    (void)host;
    char text[MESSAGE_BYTES];
    FORMAT_ARGUMENTS(text, format);
    log_once(level == SSPFW_WARNING, text);
}

static const sspfw_value *host_get(const sspfw_host *host, const sspfw_value *section, const char *name) {
    const sspfw_value *value = config_find(section, name);
    if (value)
        return value;
    struct instance *instance = (struct instance *)host;
    host_fail(host, "%s `%s` asks for the option `%s`, which its table lacks",
              plugin_kind_name(instance->plugin->kind), instance->plugin->name, name);
    return config_parse(&instance->arena, "null", instance->plugin->name, &(struct error){0});
}

static void *host_allocate(const sspfw_host *host, uint64_t count, uint64_t size) {
    struct instance *instance = (struct instance *)host;
    void *memory = instance->environment.redzones
                       ? redzone_allocate(&instance->arena, &instance->redzones,
                                          "memory from host->allocate or host->keep", count, size)
                       : arena_try_alloc(&instance->arena, count, size);
    const struct plugin *plugin = instance->plugin;
    if (!memory)
        host_fail(host, "%s `%s` needs %.3g GB of memory in one piece, and that is not to be had",
                  plugin_kind_name(plugin->kind), plugin->name, (double)count * (double)size / 1e9);
    return memory;
}

static void *host_keep(const sspfw_host *host, const char *name, uint64_t count, uint64_t size,
                       uint32_t flags) {
    struct instance *instance = (struct instance *)host;
    const uint32_t kind = instance->plugin->kind;
    if (instance->created || (kind != SSPFW_KIND_POLICY && kind != SSPFW_KIND_WORKER) ||
        flags & ~(uint32_t)(SSPFW_PER_WEIGHT | SSPFW_OF_WORKERS)) {
        host_fail(host,
                  "`%s` cannot keep `%s`: only a policy or a worker can, as it is created, with the flags in "
                  "plugin.h",
                  instance->plugin->name, name);
        return NULL;
    }
    for (const struct saved_memory *other = instance->saved; other; other = other->next)
        if (strcmp(other->name, name) == 0) {
            host_fail(host, "`%s` keeps two things under the name `%s`", instance->plugin->name, name);
            return NULL;
        }
    void *bytes = host_allocate(host, count, size);
    if (!bytes)
        return NULL;
    struct saved_memory *saved = arena_alloc(&instance->arena, 1, sizeof *saved);
    *saved = (struct saved_memory){arena_strdup(&instance->arena, name), bytes, count * size, flags,
                                   instance->saved};
    instance->saved = saved;
    return bytes;
}

static void host_parallel(const sspfw_host *host, uint64_t count, void (*task)(void *context, uint64_t index),
                          void *context) {
    parallel_run(host->cores, count, task, context);
}

void instance_start(struct instance *instance, const struct plugin *plugin, const sspfw_value *options,
                    uint64_t size, const struct environment *environment) {
    *instance = (struct instance){.host = {.revision = SSPFW_REVISION,
                                           .cores = environment->cores ? environment->cores : 1,
                                           .seed = environment->seed,
                                           .options = options,
                                           .get = host_get,
                                           .fail = host_fail,
                                           .fail_at = host_fail_at,
                                           .log = host_log,
                                           .allocate = host_allocate,
                                           .keep = host_keep,
                                           .parallel = host_parallel},
                                  .plugin = plugin,
                                  .environment = *environment};
    instance->self = arena_alloc(&instance->arena, size, 1);
}

bool instance_check_setup(const struct instance *instance, struct error *error) {
    return !instance_failed(instance) || refuse(error, "%s", atomic_load(&instance->failure));
}

bool instance_created(struct instance *instance, int32_t result, struct error *error) {
    instance->created = true;
    if (!instance_check_setup(instance, error))
        return false;
    return result == SSPFW_OK || refuse(error, "%s `%s` failed to start, and gave no reason",
                                        plugin_kind_name(instance->plugin->kind), instance->plugin->name);
}

bool instance_report_failure(const struct instance *instance, struct error *error) {
    const char *reason = atomic_load(&instance->failure);
    return fail(error, "%s `%s` failed: %s", plugin_kind_name(instance->plugin->kind), instance->plugin->name,
                reason ? reason : "it gave no reason");
}

void instance_stop(struct instance *instance) {
    free(atomic_exchange(&instance->failure, NULL));
    arena_free(&instance->arena);
    instance->self = NULL;
}
