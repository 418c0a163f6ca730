/* Rows are copied from the file to the weights a block at a time, when a batch first uses them. The file
 * cannot stand in for the weights: its tensors are not aligned, and a model may keep one in another order. */
#include "core/model/mapped_tables.h"

#include <errno.h>
#include <sys/mman.h>

#include "core/base/minmax.h"
#include "core/model/vector.h"
#include "core/model/weights.h"

enum {
    BLOCK_FLOATS = 1024,       /* a page of memory */
    MIN_TABLE_FLOATS = 1 << 18 /* a smaller tensor is read whole */
};

struct mapped_table {
    const struct tensor *tensor;
    uint64_t file_offset;
    bool in_file_order;
    uint64_t first_block; /* blocks are counted from the start of the weights */
    bool *fetched;        /* for each block, from `first_block` */
};

/* NULL for a tensor that must be read whole, or whose entry in the file weights_load will refuse. */
static const struct stored_tensor *find_mappable(const struct safetensors *file,
                                                 const struct tensor *tensor) {
    const sspfw_tensor *declared = &tensor->declared;
    if (!(declared->flags & SSPFW_TENSOR_SPARSE) || tensor->count < MIN_TABLE_FLOATS ||
        tensor->extent != tensor->count || tensor->aliases)
        return NULL;
    const struct stored_tensor *stored = safetensors_find(file, declared->name);
    return stored && strcmp(stored->dtype, "F32") == 0 && stored->rank == declared->rank &&
                   memcmp(stored->shape, declared->shape, stored->rank * sizeof *stored->shape) == 0
               ? stored
               : NULL;
}

/* The number in the file of the element at `position` in memory, for a tensor with no padding. */
static uint64_t element_at(const sspfw_tensor *view, uint64_t position) {
    uint64_t element = 0;
    for (uint32_t axis = 0; axis < view->view_rank; axis++)
        element = element * view->view_shape[axis] +
                  position / max_u64(view->view_strides[axis], 1) % view->view_shape[axis];
    return element;
}

/* A file that is replaced by a rename stays as it was for us. One that is written over would mix two models.
 */
static bool check_unchanged(struct mapped_tables *mapped) {
    struct stat now;
    mapped->file_checked = mapped->file_checked || (fstat(fileno(mapped->file->stream), &now) == 0 &&
                                                    now.st_size == mapped->opened.st_size &&
                                                    now.st_mtim.tv_sec == mapped->opened.st_mtim.tv_sec &&
                                                    now.st_mtim.tv_nsec == mapped->opened.st_mtim.tv_nsec);
    return mapped->file_checked ||
           fail(mapped->error,
                "%s was changed while it was in use; start again, and replace it only with `mv` meanwhile",
                mapped->file->path);
}

static bool fetch_block(struct mapped_tables *mapped, const struct mapped_table *table, uint64_t block) {
    if (!check_unchanged(mapped))
        return false;
    const struct tensor *tensor = table->tensor;
    const uint64_t first = max_u64(block * BLOCK_FLOATS, tensor->offset) - tensor->offset,
                   end = min_u64((block + 1) * BLOCK_FLOATS - tensor->offset, tensor->extent);
    const unsigned char *elements = mapped->file_bytes + table->file_offset;
    float *memory = mapped->weights + tensor->offset;
    if (table->in_file_order)
        memcpy(memory + first, elements + first * sizeof(float), (end - first) * sizeof(float));
    else
        for (uint64_t position = first; position < end; position++)
            memcpy(memory + position, elements + element_at(&tensor->declared, position) * sizeof(float),
                   sizeof(float));
    table->fetched[block - table->first_block] = true;
    return floats_finite(memory + first, end - first) ||
           refuse(mapped->error, "%s: `%s` holds a NaN or an infinity", mapped->file->path,
                  tensor->declared.name);
}

static bool fetch_rows(struct mapped_tables *mapped, const struct mapped_table *table, const uint32_t *rows,
                       uint64_t count) {
    const struct tensor *tensor = table->tensor;
    const uint64_t width = tensor->declared.row_width, row_count = tensor->extent / width;
    for (uint64_t i = 0; i < count; i++) {
        if (rows[i] >= row_count)
            return fail(mapped->error, "a batch uses row %u of `%s`, which is beyond its end", rows[i],
                        tensor->declared.name);
        const uint64_t start = tensor->offset + rows[i] * width;
        for (uint64_t block = start / BLOCK_FLOATS; block * BLOCK_FLOATS < start + width; block++)
            if (!table->fetched[block - table->first_block] && !fetch_block(mapped, table, block))
                return false;
    }
    return true;
}

static void mark(sspfw_rows *marker, uint64_t offset, const uint32_t *rows, uint64_t count) {
    struct mapped_tables *mapped = (struct mapped_tables *)marker;
    for (uint64_t i = 0; i < mapped->count; i++)
        if (mapped->tables[i].tensor->offset == offset)
            fetch_rows(mapped, &mapped->tables[i], rows, count);
}

bool mapped_tables_fetch(struct mapped_tables *mapped, struct error *error) {
    if (mapped->count == 0)
        return true;
    struct model *model = mapped->model;
    const sspfw_batch *batch = &model->batch;
    mapped->error = error;
    mapped->file_checked = false;
    if (model->callbacks.touch)
        model->callbacks.touch(model->self, batch, &mapped->marker);
    else
        for (uint64_t i = 0; i < mapped->count; i++)
            for (uint64_t row = 0; row < batch->rows; row++)
                fetch_rows(mapped, &mapped->tables[i], batch->columns[row], batch->lengths[row]);
    return error->status == STATUS_DONE && instance_succeeded(&model->instance, SSPFW_OK, error);
}

/* The weights take memory only where they are written, a small page at a time. */
static bool map_file_and_weights(struct mapped_tables *mapped, struct error *error) {
    const int descriptor = fileno(mapped->file->stream);
    void *bytes = fstat(descriptor, &mapped->opened) == 0
                      ? mmap(NULL, mapped->file->size, PROT_READ, MAP_SHARED, descriptor, 0)
                      : MAP_FAILED;
    if (bytes == MAP_FAILED)
        return refuse(error, "cannot map %s: %s", mapped->file->path, strerror(errno));
    mapped->file_bytes = bytes;
    const size_t size = mapped->weight_count * sizeof(float);
    void *weights =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (weights == MAP_FAILED)
        return refuse(error, "there is no room for the weights, of %.3g GB", (double)size * 1e-9);
    madvise(weights, size, MADV_NOHUGEPAGE);
    mapped->weights = weights;
    return true;
}

bool mapped_tables_open(struct mapped_tables *mapped, struct model *model, const struct safetensors *file,
                        struct parameters *values, struct error *error) {
    const struct layout *layout = &model->layout;
    *mapped = (struct mapped_tables){
        .marker = {mark}, .model = model, .file = file, .weight_count = layout->weights};
    mapped->tables = arena_alloc(&mapped->arena, layout->tensor_count, sizeof *mapped->tables);
    bool *is_mapped = arena_alloc(&mapped->arena, layout->tensor_count, sizeof *is_mapped);
    for (uint64_t i = 0; i < layout->tensor_count; i++) {
        const struct tensor *tensor = &layout->tensors[i];
        const struct stored_tensor *stored = find_mappable(file, tensor);
        is_mapped[i] = stored != NULL;
        if (stored)
            mapped->tables[mapped->count++] = (struct mapped_table){
                .tensor = tensor,
                .file_offset = stored->offset,
                .in_file_order = tensor_in_file_order(tensor),
                .first_block = tensor->offset / BLOCK_FLOATS,
                .fetched = arena_alloc(&mapped->arena, tensor->extent / BLOCK_FLOATS + 2, sizeof(bool))};
    }
    if (mapped->count == 0)
        return parameters_allocate(values, &mapped->arena, layout, error) &&
               weights_load(&(struct weights_target){layout, layout_whole(layout), *values, 0}, file, NULL,
                            NULL, error);
    if (!map_file_and_weights(mapped, error))
        return false;
    *values = (struct parameters){mapped->weights, floats_allocate(&mapped->arena, layout->buffers, error)};
    return values->buffers && weights_load_except(layout, file, is_mapped, values, error);
}

void mapped_tables_close(struct mapped_tables *mapped) {
    if (mapped->file_bytes)
        munmap((void *)mapped->file_bytes, mapped->file->size);
    if (mapped->weights)
        munmap(mapped->weights, mapped->weight_count * sizeof(float));
    arena_free(&mapped->arena);
}
