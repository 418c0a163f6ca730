/* Reading and writing safetensors. Every size in a header is checked against the file before it is used. */
#include "core/store/safetensors.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "stored numbers are little-endian");

enum {
    LENGTH_BYTES = 8,
    MAX_HEADER_BYTES = 100000000,
    CHUNK = 4096
};

const char *shape_text(struct arena *arena, uint32_t rank, const uint64_t *shape) {
    const char *text = "";
    for (uint32_t i = 0; i < rank; i++)
        text = arena_printf(arena, "%s%s%" PRIu64, text, i ? ", " : "", shape[i]);
    return arena_printf(arena, "[%s]", text);
}

/* 0 for a type that is not floating-point. */
static size_t float_bytes(const char *dtype) {
    if (strcmp(dtype, "F16") == 0 || strcmp(dtype, "BF16") == 0)
        return 2;
    return strcmp(dtype, "F32") == 0 ? 4 : strcmp(dtype, "F64") == 0 ? 8 : 0;
}

static bool read_entry(const struct safetensors *file, json_t *entry, uint64_t start, uint64_t size,
                       struct stored_tensor *tensor, struct error *error) {
    json_t *shape = NULL;
    json_int_t first = 0, end = 0;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &tensor->dtype, "shape", &shape, "data_offsets",
                    &first, &end) != 0 ||
        !json_is_array(shape) || json_array_size(shape) > SSPFW_MAX_RANK || first < 0 || end < first)
        return refuse(error, "%s: the header's entry for `%s` is damaged", file->path, tensor->name);
    if ((uint64_t)end > size - start)
        return refuse(error, "%s is cut short: `%s` lies beyond its end", file->path, tensor->name);
    tensor->offset = start + (uint64_t)first;
    tensor->rank = (uint32_t)json_array_size(shape);
    tensor->count = 1;
    bool ok = true;
    for (uint32_t i = 0; i < tensor->rank; i++) {
        const json_t *length = json_array_get(shape, i);
        tensor->shape[i] = (uint64_t)json_integer_value(length);
        ok = ok && json_is_integer(length) && json_integer_value(length) >= 0 &&
             !__builtin_mul_overflow(tensor->count, tensor->shape[i], &tensor->count);
    }
    const size_t width = float_bytes(tensor->dtype);
    if (!ok || (width && (tensor->count > size || tensor->count * width != (uint64_t)(end - first))))
        return refuse(error, "%s: the shape of `%s` does not match its size", file->path, tensor->name);
    return true;
}

static bool read_entries(struct safetensors *file, uint64_t start, uint64_t size, struct error *error) {
    file->tensors = arena_alloc(&file->arena, json_object_size(file->header), sizeof *file->tensors);
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(file->header, name, entry) {
        if (strcmp(name, "__metadata__") == 0) {
            file->metadata = entry;
            continue;
        }
        struct stored_tensor *tensor = &file->tensors[file->count++];
        tensor->name = name;
        if (!read_entry(file, entry, start, size, tensor, error))
            return false;
    }
    return true;
}

bool safetensors_open(struct safetensors *file, const char *path, struct error *error) {
    *file = (struct safetensors){.path = path};
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return refuse(error, "cannot read %s: it is not a plain file", path);
    file->stream = fopen(path, "rbe");
    if (!file->stream || fstat(fileno(file->stream), &status) != 0)
        return refuse(error, "cannot read %s: %s", path, strerror(errno));
    const uint64_t size = file->size = (uint64_t)status.st_size;
    uint64_t length = 0;
    if (fread(&length, LENGTH_BYTES, 1, file->stream) != 1 || length > MAX_HEADER_BYTES)
        return refuse(error, "%s is not a safetensors file%s", path,
                      memcmp(&length, "PK", 2) == 0 ? "; from PyTorch, use safetensors.torch.save_file" : "");
    if (length > size - LENGTH_BYTES)
        return refuse(error, "%s is cut short: its header lies beyond its end", path);
    char *text = arena_alloc(&file->arena, length, 1);
    json_error_t problem = {0};
    if (fread(text, 1, length, file->stream) == length)
        file->header = json_loadb(text, length, JSON_REJECT_DUPLICATES, &problem);
    if (!json_is_object(file->header))
        return refuse(error, "%s: the header is damaged: %s", path,
                      *problem.text ? problem.text : "not an object");
    return read_entries(file, LENGTH_BYTES + length, size, error);
}

const struct stored_tensor *safetensors_find(const struct safetensors *file, const char *name) {
    for (size_t i = 0; i < file->count; i++)
        if (strcmp(file->tensors[i].name, name) == 0)
            return &file->tensors[i];
    return NULL;
}

static float from_half(uint16_t bits) {
    const int exponent = bits >> 10 & 31;
    const float fraction = (float)(bits & 1023);
    float size = exponent == 0 ? ldexpf(fraction, -24) : ldexpf(fraction + 1024, exponent - 25);
    if (exponent == 31)
        size = fraction == 0 ? INFINITY : NAN;
    return bits >> 15 ? -size : size;
}

static float to_float(const unsigned char *bytes, size_t width, bool brain) {
    float value = 0;
    if (width == sizeof(double)) {
        double wide = 0;
        memcpy(&wide, bytes, sizeof wide);
        return (float)wide;
    }
    if (width == 2 && !brain)
        return from_half((uint16_t)(bytes[0] | bytes[1] << 8));
    memcpy((char *)&value + sizeof value - width, bytes, width); /* BF16 is the upper half of a float */
    return value;
}

bool safetensors_read(const struct safetensors *file, const struct stored_tensor *tensor, uint64_t first,
                      uint64_t count, float *values, struct error *error) {
    const size_t width = float_bytes(tensor->dtype);
    if (width == 0)
        return refuse(error, "%s: `%s` has type %s; it must be F32, F64, F16 or BF16", file->path,
                      tensor->name, tensor->dtype);
    unsigned char bytes[CHUNK * sizeof(double)];
    bool ok = fseeko(file->stream, (off_t)(tensor->offset + first * width), SEEK_SET) == 0;
    for (uint64_t done = 0; ok && done < count; done += CHUNK) {
        const size_t length = count - done < CHUNK ? count - done : CHUNK;
        ok = fread(width == sizeof(float) ? (void *)(values + done) : bytes, width, length, file->stream) ==
             length;
        for (size_t i = 0; ok && width != sizeof(float) && i < length; i++)
            values[done + i] = to_float(bytes + i * width, width, tensor->dtype[0] == 'B');
    }
    return ok || refuse(error, "%s: cannot read `%s`", file->path, tensor->name);
}

void safetensors_fill_schema(const struct safetensors *file, json_t *object) {
    const struct stored_tensor *tensor = safetensors_find(file, SCHEMA_TENSOR);
    if (!tensor || !json_is_object(object) || json_object_get(object, "schema") || tensor->count > file->size)
        return;
    struct arena scratch = {0};
    char *text = arena_alloc(&scratch, tensor->count, 1);
    if (fseeko(file->stream, (off_t)tensor->offset, SEEK_SET) == 0 &&
        fread(text, 1, tensor->count, file->stream) == tensor->count)
        json_object_set_new(object, "schema", json_stringn(text, tensor->count));
    arena_free(&scratch);
}

void safetensors_close(struct safetensors *file) {
    if (file->stream)
        fclose(file->stream);
    json_decref(file->header);
    arena_free(&file->arena);
    *file = (struct safetensors){0};
}

void safetensors_write_header(FILE *stream, const struct stored_tensor *tensors, size_t count,
                              json_t *metadata) {
    json_t *header = json_pack("{s:O}", "__metadata__", metadata);
    json_int_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        json_t *shape = json_array();
        for (uint32_t axis = 0; axis < tensors[i].rank; axis++)
            json_array_append_new(shape, json_integer((json_int_t)tensors[i].shape[axis]));
        const json_int_t end =
            offset + (json_int_t)(tensors[i].count * (tensors[i].dtype ? 1 : sizeof(float)));
        json_object_set_new(header, tensors[i].name,
                            json_pack("{s:s, s:o, s:[II]}", "dtype",
                                      tensors[i].dtype ? tensors[i].dtype : "F32", "shape", shape,
                                      "data_offsets", offset, end));
        offset = end;
    }
    char *text = json_dumps(header, JSON_COMPACT);
    if (!text)
        memory_exhausted();
    /* Spaces pad the header, so that readers which map the file find the floats aligned. */
    const uint64_t length = (strlen(text) + 7) / 8 * 8;
    fwrite(&length, LENGTH_BYTES, 1, stream);
    fprintf(stream, "%-*s", (int)length, text);
    free(text);
    json_decref(header);
}
