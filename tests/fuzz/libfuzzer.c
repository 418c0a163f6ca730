/* libFuzzer's way in: runs the target that FUZZ_TARGET names, or lists them all if it is unset. */
#include "targets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct fuzz_target *chosen = fuzz_targets;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    const char *name = getenv("FUZZ_TARGET");
    for (; chosen->name && !(name && strcmp(chosen->name, name) == 0); chosen++)
        if (!name)
            puts(chosen->name);
    if (!chosen->name) {
        if (name)
            fprintf(stderr, "there is no fuzz target `%s`\n", name);
        exit(name ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    /* This loads the plugin: libFuzzer follows only code that is there before it starts. */
    chosen->run((const uint8_t *)"", 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    chosen->run(bytes, size);
    return 0;
}
