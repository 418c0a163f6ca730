/* Parameter groups: which tensors are frozen, and which have a rate or a weight decay of their own. */
#pragma once

#include "core/loader/loader.h"
#include "core/model/layout.h"
#include "core/model/patterns.h"

/* The numbers of groups. Entry i of the config's `groups` has the number GROUP_FIRST_GIVEN + i. */
enum {
    GROUP_DEFAULT,
    GROUP_FROZEN,
    GROUP_FIRST_GIVEN
};

struct group {
    double lr_factor;
    const sspfw_value *optimizer_section; /* with the group's `lr` and `weight_decay` */
};

/* Consecutive floats of one group. They start where the range before ends. */
struct group_range {
    uint64_t end;
    uint32_t group;
};

/* The group of each float of a vector. It has no ranges if all floats are in GROUP_DEFAULT. */
struct group_map {
    struct group_range *ranges;
    uint64_t count;
    const struct group *groups; /* by number */
    uint32_t group_count;
};

/* The groups of one server's model. Zeros mean that all its tensors are treated alike. */
struct groups {
    struct group_map weights;
    struct group_map frozen_weights, frozen_buffers; /* these have only GROUP_DEFAULT and GROUP_FROZEN */
    uint64_t frozen_parameters;                      /* elements of frozen weights, without padding */
    const sspfw_value *given;                        /* the list `groups`, or NULL if it has no entry */
    bool has_factors;                                /* some weight has an `lr_factor` other than 1 */
};

/* `section` is the checked one that has `freeze` and `groups`. */
bool groups_read(struct groups *groups, struct arena *arena, const struct layout *layout,
                 const sspfw_value *section, const sspfw_value *optimizer_section, struct loader *loader,
                 struct error *error);

/* The map of just a slice's floats. */
struct group_map group_map_of_slice(const struct group_map *map, const struct slice *slice,
                                    struct arena *arena);

/* A walk over a vector that has some of a map's floats, a span of one group at a time. Element i of the
 * vector is float `first` + i, or `first` + indices[i]. Set the first four members, and leave the rest zero.
 */
struct group_span {
    const struct group_map *map;
    uint64_t first, count;
    const uint64_t *indices; /* NULL if the vector is dense */
    uint64_t start, length;  /* of the present span, in elements of the vector */
    uint32_t group;          /* of the present span */
};

/* Moves to the next span. False at the end. */
bool group_span_next(struct group_span *span);

/* For the frozen elements of the vector that `span` is to walk: to[i] = from[i], or 0 if `from` is NULL. */
void copy_frozen(struct group_span span, float *to, const float *from);
