/* The portable path: products gathered into plain matrices for OpenBLAS, which is loaded only if chosen. */
#include "core/kernels/kernels.h"

#include <cblas.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define LIBRARY "libopenblas.so.0"

enum {
    BLOCK = 256,      /* the most rows, terms and columns in one call */
    MAX_CALLERS = 64, /* OpenBLAS crashes with a few hundred */

    /* Address space in MB. OpenBLAS reserves 128 for each caller, and spins for ever if it cannot. A thread
     * also needs a stack and a heap. */
    LIBRARY_MB = 128,
    CALLER_MB = 256
};

struct workspace {
    float a[BLOCK * BLOCK], b[BLOCK * BLOCK], c[BLOCK * BLOCK];
    int64_t a_offsets[BLOCK], c_offsets[BLOCK];
    __typeof__(cblas_sgemm) *sgemm;
};

/* Copies a's rows to [rows][terms], and some columns of b to [terms][columns]. */
static void gather(struct workspace *workspace, const struct product *part, int64_t rows, int64_t column,
                   int64_t columns) {
    const struct axis *depth = part->depth, inner = depth[INNER];
    const int64_t terms = axes_count(depth);
    for (int64_t term = 0; term < terms; term += inner.count) {
        const int64_t i = term / inner.count / depth[1].count, j = term / inner.count % depth[1].count;
        const float *a = part->a + i * depth[0].a + j * depth[1].a;
        const float *b = part->b + i * depth[0].b + j * depth[1].b + column;
        for (int64_t k = 0; k < inner.count; k++)
            memcpy(workspace->b + (term + k) * columns, b + k * inner.b, (size_t)columns * sizeof(float));
        for (int64_t row = 0; row < rows && column == 0; row++)
            for (int64_t k = 0; k < inner.count; k++)
                workspace->a[row * terms + term + k] = a[workspace->a_offsets[row] + k * inner.a];
    }
}

static void multiply_block(struct workspace *workspace, const struct product *part, int64_t rows) {
    const blasint terms = (blasint)axes_count(part->depth);
    for (int64_t column = 0, columns = 0; column < part->columns; column += columns) {
        columns = next_block_size(part->columns - column, BLOCK);
        gather(workspace, part, rows, column, columns);
        if (terms > 0)
            workspace->sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, (blasint)rows, (blasint)columns,
                             terms, 1, workspace->a, terms, workspace->b, (blasint)columns, 0, workspace->c,
                             (blasint)columns);
        for (int64_t row = 0; row < rows; row++)
            for (int64_t j = 0; j < columns; j++)
                product_store(part, workspace->c_offsets[row], column + j,
                              terms ? workspace->c[row * columns + j] : 0);
    }
}

static void multiply(const struct kernels *kernels, const struct product *product) {
    struct workspace *workspace = kernels->context;
    const struct product simplified = product_simplify(product);
    const int64_t all_rows = axes_count(simplified.rows);
    for (int64_t first = 0, rows = 0; first < all_rows; first += rows) {
        rows = next_block_size(all_rows - first, BLOCK);
        product_find_rows(&simplified, first, rows, workspace->a_offsets, workspace->c_offsets);
        struct product part;
        for (int64_t done = 0; product_next_part(&simplified, BLOCK, &done, &part);)
            do
                multiply_block(workspace, &part, rows);
            while (product_repeat(&part));
    }
}

static int64_t megabytes_mapped(void) {
    char pages[64] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file)
        return 0;
    const bool found = fgets(pages, sizeof pages, file) != NULL;
    (void)fclose(file);
    return found ? strtoll(pages, NULL, 10) * sysconf(_SC_PAGESIZE) >> 20 : 0;
}

static int64_t max_callers(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return MAX_CALLERS;
    const int64_t free_mb = (int64_t)(limit.rlim_cur >> 20) - megabytes_mapped() - LIBRARY_MB;
    return MIN(free_mb / CALLER_MB, MAX_CALLERS);
}

int32_t openblas_start(struct kernels *kernels, const sspfw_host *host, sspfw_model_setup *setup) {
    const int64_t callers = max_callers();
    if (callers < 1)
        return host->fail(host, "OpenBLAS needs %d MB of free address space; raise `ulimit -v`",
                          LIBRARY_MB + CALLER_MB);

    /* The library is never closed, since it keeps buffers for the threads that have called it. */
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    void *sgemm = library ? dlsym(library, "cblas_sgemm") : NULL;
    void *parallel = sgemm ? dlsym(library, "openblas_get_parallel") : NULL;
    if (!parallel)
        return host->fail(host, "cannot load OpenBLAS (%s); install it, or set the model's `kernels`",
                          dlerror());
    struct workspace *workspace = host->allocate(host, 1, sizeof *workspace);
    if (!workspace)
        return SSPFW_FAILED;
    int (*get_parallel)(void) = NULL;
    memcpy(&get_parallel, &parallel, sizeof get_parallel);
    memcpy(&workspace->sgemm, &sgemm, sizeof workspace->sgemm);

    /* OpenBLAS's serial build gives wrong products if two threads call it at once. */
    setup->max_threads = get_parallel() == OPENBLAS_SEQUENTIAL ? 1 : (uint32_t)callers;
    kernels->multiply = multiply;
    kernels->context = workspace;
    return SSPFW_OK;
}
