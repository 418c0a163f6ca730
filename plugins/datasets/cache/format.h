/* The file of a cache: a header, and then its sections in order. docs/formats.md describes it. */
#pragma once

#include <stdint.h>

#define CACHE_MAGIC "SSPFWROW"

enum {
    CACHE_VERSION = 1,
    CACHE_ALIGNMENT = 64 /* of each section */
};

/* Add a split to CACHE_ROWS or CACHE_OFFSETS. A dataset leaves the sections empty that it has no use for. */
enum cache_section {
    CACHE_ROWS,
    CACHE_OFFSETS = CACHE_ROWS + 2, /* for rows of varying size: where each starts, and the last ends */
    CACHE_ONES = CACHE_OFFSETS + 2, /* the values of sparse rows that store none */
    CACHE_TARGETS,                  /* a float for each training row */
    CACHE_CLASSES,                  /* these last three hold texts, each ended by a zero byte */
    CACHE_SCHEMA,
    CACHE_MESSAGES,
    CACHE_SECTIONS
};

struct cache_extent {
    uint64_t offset, bytes;
};

/* Its members have eight bytes each, so there is no padding. */
struct cache_header {
    char magic[8];
    uint64_t version;
    uint64_t sources;     /* as in struct cache_keys */
    uint64_t fingerprint; /* a hash of the sections before CACHE_CLASSES */
    uint64_t checksum;    /* of all that follows the header */
    uint64_t rows[2];     /* by split */
    uint64_t block_rows;  /* as in sspfw_dataset_setup */

    /* These are as in sspfw_data. */
    uint64_t task, sparse, weighted, features, outputs, categorical_fields, numeric_fields;
    double target_mean, target_scale;

    struct cache_extent sections[CACHE_SECTIONS];
    uint64_t header_checksum; /* of the members above */
};
