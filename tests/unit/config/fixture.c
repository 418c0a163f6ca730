/* An option table for tests, and configs in memory. */
#include "tests/unit/config/fixture.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const sspfw_option sgd[] = {
    {.name = "lr", .type = SSPFW_NUMBER, .flags = SSPFW_ABOVE_MIN, .fallback = "1", .max = SSPFW_UNLIMITED},
    {.name = "momentum", .type = SSPFW_NUMBER, .flags = SSPFW_BELOW_MAX, .fallback = "0", .max = 1},
    {0},
};

static const sspfw_option train[] = {
    {.name = "batch_size",
     .type = SSPFW_INT,
     .fallback = "32",
     .min = 1,
     .max = 1000000,
     .help = "rows a step"},
    {.name = "shuffle", .type = SSPFW_BOOL, .fallback = "true"},
    {0},
};

static const sspfw_option cosine[] = {{.name = "warmup", .type = SSPFW_INT, .fallback = "0"}, {0}};
static const sspfw_option step[] = {
    {.name = "every", .type = SSPFW_INT, .flags = SSPFW_REQUIRED, .help = "versions between cuts"},
    {0},
};
static const sspfw_option schedules[] = {
    {.name = "constant", .type = SSPFW_SECTION},
    {.name = "cosine", .type = SSPFW_SECTION, .fields = cosine, .help = "half a wave"},
    {.name = "step", .type = SSPFW_SECTION, .fields = step},
    {0},
};

const sspfw_option rich_table[] = {
    {.name = "name", .type = SSPFW_TEXT},
    {.name = "seed", .type = SSPFW_INT},
    {.name = "scale", .type = SSPFW_NUMBER},
    {.name = "flag", .type = SSPFW_BOOL},
    {.name = "file", .type = SSPFW_PATH},
    {.name = "activation", .type = SSPFW_CHOICE, .choices = "relu|tanh|sigmoid", .fallback = "relu"},
    {.name = "every", .type = SSPFW_INT, .choices = "epoch|end", .min = 1, .max = SSPFW_UNLIMITED},
    {.name = "hidden", .type = SSPFW_INT, .flags = SSPFW_LIST},
    {.name = "betas", .type = SSPFW_NUMBER, .flags = SSPFW_PAIR},
    {.name = "points", .type = SSPFW_NUMBER, .flags = SSPFW_LIST | SSPFW_PAIR},
    {.name = "train", .type = SSPFW_SECTION, .fields = train, .fallback = "{}"},
    {.name = "extra", .type = SSPFW_SECTION, .fields = cosine},
    {.name = "schedule", .type = SSPFW_VARIANT, .fields = schedules, .fallback = "cosine"},
    {.name = "phases", .type = SSPFW_VARIANT, .flags = SSPFW_LIST, .fields = schedules},
    {.name = "optimizer",
     .type = SSPFW_PLUGIN,
     .kind = SSPFW_KIND_OPTIMIZER,
     .fallback = "{plugin: sgd, lr: 0.01}"},
    {.name = "model", .type = SSPFW_PLUGIN, .kind = SSPFW_KIND_MODEL},
    {.name = "any", .type = SSPFW_ANY},
    {0},
};

static bool find(void *context, uint32_t kind, const char *name, const sspfw_option **options,
                 struct error *error) {
    (void)context;
    *options = strcmp(name, "sgd") == 0 ? sgd : NULL;
    return *options || strcmp(name, "bare") == 0 || name[0] == '/' ||
           refuse(error, "no plugin `%s` of kind %u", name, kind);
}

const struct plugin_finder rich_plugins = {.find = find};

const sspfw_value *read_bytes(struct arena *arena, const void *bytes, size_t size, struct error *error) {
    const int file = memfd_create("config", 0);
    if (file < 0 || write(file, bytes, size) != (ssize_t)size)
        abort();
    const sspfw_value *root = config_read(arena, arena_printf(arena, "/proc/self/fd/%d", file), error);
    close(file);
    return root;
}

const char *written(struct arena *arena, const sspfw_value *root) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    config_write(stream, root);
    fclose(stream);
    const char *copy = arena_strdup(arena, text);
    free(text);
    return copy;
}
