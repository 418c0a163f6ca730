/* The portable path: products gathered into plain matrices for OpenBLAS, which is loaded only if chosen. */
#include "plugins/nn/kernels/kernels.h"

#include <cblas.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define LIBRARY "libopenblas.so.0"

enum {
    BLOCK = 256,       /* the most rows, terms and columns in one call */
    MOST_CALLERS = 64, /* OpenBLAS crashes with a few hundred */

    /* Address space in MB. OpenBLAS reserves 128 for each caller, and spins for ever if it cannot. A thread
     * also needs a stack and a heap. */
    LIBRARY_SPACE = 128,
    CALLER_SPACE = 256
};

typedef struct {
    float a[BLOCK * BLOCK], b[BLOCK * BLOCK], c[BLOCK * BLOCK];
    int64_t rows_in_a[BLOCK], rows_in_c[BLOCK];
    __typeof__(cblas_sgemm) *sgemm;
} workspace;

/* Copies a's rows to [rows][terms], and some columns of b to [terms][columns]. */
static void gather(workspace *work, const product *part, int64_t rows, int64_t column, int64_t columns) {
    const axis *depth = part->depth, inner = depth[INNER];
    const int64_t terms = axes_count(depth);
    for (int64_t term = 0; term < terms; term += inner.count) {
        const int64_t i = term / inner.count / depth[1].count, j = term / inner.count % depth[1].count;
        const float *a = part->a + i * depth[0].a + j * depth[1].a;
        const float *b = part->b + i * depth[0].b + j * depth[1].b + column;
        for (int64_t k = 0; k < inner.count; k++)
            memcpy(work->b + (term + k) * columns, b + k * inner.b, (size_t)columns * sizeof(float));
        for (int64_t row = 0; row < rows && column == 0; row++)
            for (int64_t k = 0; k < inner.count; k++)
                work->a[row * terms + term + k] = a[work->rows_in_a[row] + k * inner.a];
    }
}

static void multiply_block(workspace *work, const product *part, int64_t rows) {
    const blasint terms = (blasint)axes_count(part->depth);
    for (int64_t column = 0, columns = 0; column < part->columns; column += columns) {
        columns = next_share(part->columns - column, BLOCK);
        gather(work, part, rows, column, columns);
        if (terms > 0)
            work->sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, (blasint)rows, (blasint)columns, terms, 1,
                        work->a, terms, work->b, (blasint)columns, 0, work->c, (blasint)columns);
        for (int64_t row = 0; row < rows; row++)
            for (int64_t j = 0; j < columns; j++)
                product_finish(part, work->rows_in_c[row], column + j,
                               terms ? work->c[row * columns + j] : 0);
    }
}

static void multiply(const kernels *table, const product *job) {
    workspace *work = table->context;
    const product whole = product_simplify(job);
    const int64_t all_rows = axes_count(whole.rows);
    for (int64_t first = 0, rows = 0; first < all_rows; first += rows) {
        rows = next_share(all_rows - first, BLOCK);
        product_find_rows(&whole, first, rows, work->rows_in_a, work->rows_in_c);
        product part;
        for (int64_t done = 0; product_next_part(&whole, BLOCK, &done, &part);)
            do
                multiply_block(work, &part, rows);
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

static int64_t callers_with_room(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return MOST_CALLERS;
    const int64_t callers =
        ((int64_t)(limit.rlim_cur >> 20) - megabytes_mapped() - LIBRARY_SPACE) / CALLER_SPACE;
    return callers < MOST_CALLERS ? callers : MOST_CALLERS;
}

int32_t openblas_start(kernels *table, const sspfw_host *host, sspfw_model_setup *setup) {
    const int64_t callers = callers_with_room();
    if (callers < 1)
        return host->fail(host, "OpenBLAS needs %d MB of free address space; raise `ulimit -v`",
                          LIBRARY_SPACE + CALLER_SPACE);

    /* Never closed: it keeps buffers for the threads that have called it. */
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    void *sgemm = library ? dlsym(library, "cblas_sgemm") : NULL;
    void *parallel = sgemm ? dlsym(library, "openblas_get_parallel") : NULL;
    if (!parallel)
        return host->fail(host, "cannot load OpenBLAS (%s); install it, or set the model's `kernels`",
                          dlerror());
    workspace *work = host->allocate(host, 1, sizeof *work);
    if (!work)
        return SSPFW_FAILED;
    int (*threading)(void) = NULL;
    memcpy(&threading, &parallel, sizeof threading);
    memcpy(&work->sgemm, &sgemm, sizeof work->sgemm);

    /* The serial build gives wrong products to two callers at once. */
    setup->max_threads = threading() == OPENBLAS_SEQUENTIAL ? 1 : (uint32_t)callers;
    table->multiply = multiply;
    table->context = work;
    return SSPFW_OK;
}
