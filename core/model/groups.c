/* Reading the config's parameter groups, and walking vectors group by group. */
#include "core/model/groups.h"

#include <string.h>

#include "core/base/minmax.h"
#include "core/settings/settings.h"

/* Gives the optimizer's section the values of one entry of `groups`, and checks it against its table. */
static bool read_group(struct group *group, struct arena *arena, const sspfw_value *entry,
                       const sspfw_value *optimizer, struct loader *loader, struct error *error) {
    static const sspfw_option table[] = {{"optimizer", SSPFW_PLUGIN, .kind = SSPFW_KIND_OPTIMIZER}, {0}};
    const sspfw_value *decay = section_value(entry, "weight_decay");
    if (decay && !config_find(optimizer, "weight_decay"))
        return refuse_at(error, decay,
                         "optimizer `%s` has no `weight_decay`; remove it here, or use an optimizer that has "
                         "one, such as `adamw`",
                         optimizer->text);
    if (section_value(entry, "match")->count == 0)
        return refuse_at(error, entry, "`match` needs at least one pattern");
    group->lr_factor = section_number(entry, "lr_factor", 1);
    const char *rate = arena_printf(arena, "%.17g", group->lr_factor * section_number(optimizer, "lr", 0));
    const sspfw_value *root = config_parse(arena, "{}", "groups", error);
    const sspfw_value *scaled = config_parse(arena, rate, "`lr` times `lr_factor`", error);
    root = root && scaled ? config_with(arena, root, "optimizer", optimizer, error) : NULL;
    root = root ? config_with(arena, root, "optimizer.lr", scaled, error) : NULL;
    root = root && decay ? config_with(arena, root, "optimizer.weight_decay", decay, error) : root;
    const struct plugin_finder finder = loader_finder(loader);
    root = root ? config_check(arena, root, table, &finder, error) : NULL;
    group->optimizer_section = section_value(root, "optimizer");
    return root != NULL;
}

static uint32_t group_of(const struct tensor *tensor, const sspfw_value *given) {
    if (tensor->declared.flags & SSPFW_TENSOR_FROZEN)
        return GROUP_FROZEN;
    for (uint32_t i = 0; given && i < given->count; i++)
        if (patterns_match_tensor(section_value(given->items[i], "match"), tensor))
            return GROUP_FIRST_GIVEN + i;
    return GROUP_DEFAULT;
}

/* The padding after a tensor is in that tensor's group. */
static void make_ranges(struct group_map *map, struct arena *arena, const struct layout *layout,
                        bool of_buffers, const sspfw_value *given) {
    map->ranges = arena_alloc(arena, layout->tensor_count, sizeof *map->ranges);
    for (const struct tensor *tensor = layout->tensors; tensor < layout->tensors + layout->tensor_count;
         tensor++) {
        const uint32_t group = group_of(tensor, given);
        if (tensor_is_buffer(tensor) != of_buffers ||
            (map->count > 0 && map->ranges[map->count - 1].group == group))
            continue;
        if (map->count > 0)
            map->ranges[map->count - 1].end = tensor->offset;
        map->ranges[map->count++] = (struct group_range){UINT64_MAX, group};
    }
    if (map->count == 1 && map->ranges[0].group == GROUP_DEFAULT)
        map->count = 0;
}

bool groups_read(struct groups *groups, struct arena *arena, const struct layout *layout,
                 const sspfw_value *section, const sspfw_value *optimizer_section, struct loader *loader,
                 struct error *error) {
    const sspfw_value *freeze = section_value(section, "freeze"), *given = section_value(section, "groups");
    const uint32_t entries = given ? (uint32_t)given->count : 0;
    struct group *table = arena_alloc(arena, GROUP_FIRST_GIVEN + entries, sizeof *table);
    table[GROUP_DEFAULT].lr_factor = 1;
    if (!patterns_check(freeze, layout, true, error))
        return false;
    for (uint32_t i = 0; i < entries; i++)
        if (!patterns_check(section_value(given->items[i], "match"), layout, false, error) ||
            !read_group(&table[GROUP_FIRST_GIVEN + i], arena, given->items[i], optimizer_section, loader,
                        error))
            return false;
    *groups = (struct groups){.weights = {.groups = table, .group_count = GROUP_FIRST_GIVEN + entries},
                              .frozen_weights = {.groups = table, .group_count = GROUP_FIRST_GIVEN},
                              .given = entries > 0 ? given : NULL};
    make_ranges(&groups->weights, arena, layout, false, given);
    make_ranges(&groups->frozen_weights, arena, layout, false, NULL);
    make_ranges(&groups->frozen_buffers, arena, layout, true, NULL);
    for (const struct tensor *tensor = layout->tensors; tensor < layout->tensors + layout->tensor_count;
         tensor++) {
        const uint32_t group = tensor_is_buffer(tensor) ? GROUP_DEFAULT : group_of(tensor, given);
        groups->frozen_parameters += group == GROUP_FROZEN ? tensor->count : 0;
        groups->has_factors |= group != GROUP_FROZEN && table[group].lr_factor != 1;
    }
    return groups->frozen_parameters < layout->parameters ||
           refuse_at(error, freeze ? freeze : section, "%s, so nothing is left to learn",
                     freeze ? "`freeze` matches every trained tensor"
                            : "the model declares all its weights frozen");
}

struct group_map group_map_of_slice(const struct group_map *map, const struct slice *slice,
                                    struct arena *arena) {
    struct group_map part = *map;
    part.ranges = arena_alloc(arena, map->count, sizeof *part.ranges);
    for (uint64_t i = 0; i < map->count; i++)
        part.ranges[i] = (struct group_range){
            map->ranges[i].end == UINT64_MAX ? UINT64_MAX : slice_position(slice, map->ranges[i].end),
            map->ranges[i].group};
    return part;
}

bool group_span_next(struct group_span *span) {
    span->start += span->length;
    span->length = span->count - span->start;
    if (span->length == 0 || span->map->count == 0)
        return span->length > 0;
    const struct group_range *ranges = span->map->ranges;
    const uint64_t index = span->first + (span->indices ? span->indices[span->start] : span->start);
    uint64_t low = 0;
    for (uint64_t high = span->map->count - 1; low < high;) {
        const uint64_t middle = (low + high) / 2;
        if (ranges[middle].end > index)
            high = middle;
        else
            low = middle + 1;
    }
    span->group = ranges[low].group;
    if (!span->indices) {
        span->length = min_u64(span->length, ranges[low].end - index);
        return true;
    }
    const uint64_t begin = low > 0 ? ranges[low - 1].end : 0, size = ranges[low].end - begin;
    uint64_t end = span->start + 1;
    while (end < span->count && span->first + span->indices[end] - begin < size)
        end++;
    span->length = end - span->start;
    return true;
}

void copy_frozen(struct group_span span, float *to, const float *from) {
    while (group_span_next(&span))
        if (span.group == GROUP_FROZEN && from)
            memcpy(to + span.start, from + span.start, span.length * sizeof(float));
        else if (span.group == GROUP_FROZEN)
            memset(to + span.start, 0, span.length * sizeof(float));
}
