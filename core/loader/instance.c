/* The services of sspfw_host. */
#include "core/loader/instance.h"

#include "core/base/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MESSAGE_BYTES = 1600
};

static struct instance *owner(const sspfw_host *host) {
    return (struct instance *)host;
}

static int32_t complain(const sspfw_host *host, const char *text) {
    char *none = NULL;
    char *copy = strdup(text);
    if (!copy)
        memory_exhausted();
    if (!atomic_compare_exchange_strong(&owner(host)->complaint, &none, copy))
        free(copy);
    return SSPFW_FAILED;
}

PRINTF_LIKE(2, 3) static int32_t host_fail(const sspfw_host *host, const char *format, ...) {
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return complain(host, text);
}

PRINTF_LIKE(3, 4)
static int32_t host_fail_at(const sspfw_host *host, const sspfw_value *where, const char *format, ...) {
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct error located = {0};
    config_error_at(&located, where ? where : host->options, "%s", text);
    return complain(host, located.message);
}

PRINTF_LIKE(3, 4) static void host_log(const sspfw_host *host, uint32_t level, const char *format, ...) {
    (void)host;
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    log_once(level == SSPFW_WARNING, text);
}

static const sspfw_value *host_get(const sspfw_host *host, const sspfw_value *section, const char *name) {
    const sspfw_value *value = config_find(section, name);
    if (value)
        return value;
    const struct plugin *source = owner(host)->source;
    host_fail(host, "%s `%s` asks for the option `%s`, which its table lacks", plugin_kind_name(source->kind),
              source->name, name);
    struct error unused = {0};
    return config_parse(&owner(host)->arena, "null", source->name, &unused);
}

static void *host_allocate(const sspfw_host *host, uint64_t count, uint64_t size) {
    struct instance *asker = owner(host);
    void *memory = asker->shared.fenced
                       ? fence_allocate(&asker->arena, &asker->fences,
                                        "memory from host->allocate or host->keep", count, size)
                       : arena_try_alloc(&asker->arena, count, size);
    const struct plugin *source = asker->source;
    if (!memory)
        host_fail(host, "%s `%s` needs %.3g GB of memory in one piece, and that is not to be had",
                  plugin_kind_name(source->kind), source->name, (double)count * (double)size / 1e9);
    return memory;
}

static void *host_keep(const sspfw_host *host, const char *name, uint64_t count, uint64_t size,
                       uint32_t flags) {
    struct instance *keeper = owner(host);
    const uint32_t kind = keeper->source->kind;
    if (keeper->created || (kind != SSPFW_KIND_POLICY && kind != SSPFW_KIND_WORKER) ||
        flags & ~(uint32_t)(SSPFW_PER_WEIGHT | SSPFW_OF_WORKERS)) {
        host_fail(host,
                  "`%s` cannot keep `%s`: only a policy or a worker can, as it is created, with the flags in "
                  "plugin.h",
                  keeper->source->name, name);
        return NULL;
    }
    for (const struct kept_memory *other = keeper->kept; other; other = other->next)
        if (strcmp(other->name, name) == 0) {
            host_fail(host, "`%s` keeps two things under the name `%s`", keeper->source->name, name);
            return NULL;
        }
    void *bytes = host_allocate(host, count, size);
    if (!bytes)
        return NULL;
    struct kept_memory *kept = arena_alloc(&keeper->arena, 1, sizeof *kept);
    *kept =
        (struct kept_memory){arena_strdup(&keeper->arena, name), bytes, count * size, flags, keeper->kept};
    keeper->kept = kept;
    return bytes;
}

void environment_run(const struct environment *shared, uint32_t threads, uint64_t count,
                     void (*task)(void *context, uint64_t index), void *context) {
    if (shared->parallel) {
        shared->parallel(threads, count, task, context);
        return;
    }
    for (uint64_t index = 0; index < count; index++)
        task(context, index);
}

static void host_parallel(const sspfw_host *host, uint64_t count, void (*task)(void *context, uint64_t index),
                          void *context) {
    environment_run(&owner(host)->shared, host->cores, count, task, context);
}

void instance_start(struct instance *made, const struct plugin *source, const sspfw_value *options,
                    uint64_t size, const struct environment *shared) {
    *made = (struct instance){.host = {.revision = SSPFW_REVISION,
                                       .cores = shared->parallel ? shared->cores : 1,
                                       .seed = shared->seed,
                                       .options = options,
                                       .get = host_get,
                                       .fail = host_fail,
                                       .fail_at = host_fail_at,
                                       .log = host_log,
                                       .allocate = host_allocate,
                                       .keep = host_keep,
                                       .parallel = host_parallel},
                              .source = source,
                              .shared = *shared};
    made->self = arena_alloc(&made->arena, size, 1);
}

bool instance_content(const struct instance *made, struct error *error) {
    return !instance_failed(made) || refuse(error, "%s", atomic_load(&made->complaint));
}

bool instance_created(struct instance *made, int32_t result, struct error *error) {
    made->created = true;
    if (!instance_content(made, error))
        return false;
    return result == SSPFW_OK || refuse(error, "%s `%s` failed to start, and gave no reason",
                                        plugin_kind_name(made->source->kind), made->source->name);
}

bool instance_blame(const struct instance *running, struct error *error) {
    const char *reason = atomic_load(&running->complaint);
    return fail(error, "%s `%s` failed: %s", plugin_kind_name(running->source->kind), running->source->name,
                reason ? reason : "it gave no reason");
}

void instance_stop(struct instance *running) {
    free(atomic_exchange(&running->complaint, NULL));
    arena_free(&running->arena);
    running->self = NULL;
}
