/* The safetensors format: eight bytes of length, a JSON header, then the tensors' bytes. */
#pragma once

#include <jansson.h>
#include <sspfw/data.h>

#include "core/base/arena.h"

/* A schema that is too long for a header is stored as a tensor of bytes with this name. */
#define SCHEMA_TENSOR "sspfw.schema"

struct stored_tensor {
    const char *name;
    uint32_t rank;
    uint64_t shape[SSPFW_MAX_RANK];
    uint64_t count;
    const char *dtype; /* for writing, NULL for F32, or "U8" */
    uint64_t offset;   /* from the start of the file; set only by reading */
};

struct safetensors {
    const char *path;
    FILE *stream;
    uint64_t size; /* in bytes */
    json_t *header;
    const json_t *metadata; /* an object of strings, or NULL */
    struct stored_tensor *tensors;
    size_t count;
    struct arena arena;
};

/* Reads and checks the header. Close the file whatever the result. */
bool safetensors_open(struct safetensors *file, const char *path, struct error *error);

/* NULL if there is none. */
const struct stored_tensor *safetensors_find(const struct safetensors *file, const char *name);

/* Reads the `count` values from `first` on as floats, from F32, F64, F16 or BF16. */
bool safetensors_read(const struct safetensors *file, const struct stored_tensor *tensor, uint64_t first,
                      uint64_t count, float *values, struct error *error);

/* If `object` lacks the member `schema`, adds the text of SCHEMA_TENSOR as that, if the file has it. */
void safetensors_fill_schema(const struct safetensors *file, json_t *object);

void safetensors_close(struct safetensors *file);

/* Writes a header. The caller then writes each tensor's elements, in this order. */
void safetensors_write_header(FILE *stream, const struct stored_tensor *tensors, size_t count,
                              json_t *metadata);

/* "[256, 784]" */
const char *shape_text(struct arena *arena, uint32_t rank, const uint64_t *shape);
