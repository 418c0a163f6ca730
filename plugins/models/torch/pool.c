/* Sharing children and slots between instances. */
#include "plugins/models/torch/pool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The lock guards the list, and each pool's members and counts. */
static pthread_mutex_t pools_lock = PTHREAD_MUTEX_INITIALIZER;
static struct pool *pools;

static bool out_of_memory(const sspfw_host *host) {
    host->fail(host, "there is no memory left");
    return false;
}

/* A copy starts at once and shares PyTorch's memory. It is safe to make only of a process that has one thread
 * and no GPU. */
static bool can_fork(const struct pool *pool) {
    return json_is_true(json_object_get(pool->description, "can_fork")) &&
           json_array_size(json_object_get(pool->settings, "devices")) == 1;
}

/* The children take the listed devices in turn. */
static bool add_member(struct pool *pool, const sspfw_host *host, struct member **link, bool forks) {
    struct member *member = *link = calloc(1, sizeof *member);
    if (!member)
        return out_of_memory(host);
    pthread_mutex_init(&member->lock, NULL);
    const json_t *devices = json_object_get(pool->settings, "devices");
    json_t *device = json_array_get(devices, pool->member_count++ % json_array_size(devices));
    if (forks) {
        pthread_mutex_lock(&pool->members->lock);
        const bool forked = child_fork(&member->child, host, &pool->members->child);
        pthread_mutex_unlock(&pool->members->lock);
        return forked;
    }
    if (!child_start(&member->child, host, json_string_value(json_object_get(pool->settings, "python"))))
        return false;
    json_t *settings = json_deep_copy(pool->settings);
    json_object_set_new(settings, "device", json_deep_copy(device));
    return child_send(&member->child, host, (struct request){.command = COMMAND_START}, settings, -1);
}

static bool await_member(struct pool *pool, const sspfw_host *host, struct member *member) {
    json_t *description = NULL;
    if (!child_receive(&member->child, host, NULL, &description))
        return false;
    if (!pool->description)
        pool->description = json_incref(description);
    const bool same =
        json_equal(json_object_get(description, "tensors"), json_object_get(pool->description, "tensors"));
    json_decref(description);
    if (!same)
        host->fail_at(host, NULL, "model `torch`: the module has other tensors each time that it is made");
    return same;
}

/* New children that are no copies import PyTorch at the same time. */
static bool grow(struct pool *pool, const sspfw_host *host, uint32_t children) {
    const bool forks = can_fork(pool);
    struct member **first_new = &pool->members;
    while (*first_new)
        first_new = &(*first_new)->next;
    for (struct member **link = first_new; pool->member_count < children; link = &(*link)->next)
        if (!add_member(pool, host, link, forks))
            return false;
    for (struct member *member = *first_new; member && !forks; member = member->next)
        if (!await_member(pool, host, member))
            return false;
    return true;
}

bool pool_join(struct pool **joined, const sspfw_host *host, json_t *settings, uint32_t children) {
    pthread_mutex_lock(&pools_lock);
    struct pool *pool = pools;
    while (pool && !(pool->description && json_equal(pool->settings, settings)))
        pool = pool->next;
    if (!pool && (pool = calloc(1, sizeof *pool))) {
        *pool = (struct pool){.settings = json_incref(settings), .next = pools};
        pools = pool;
    }
    json_decref(settings);
    *joined = pool;
    if (pool)
        pool->users++;
    const bool ok = pool ? grow(pool, host, children) : out_of_memory(host);
    pthread_mutex_unlock(&pools_lock);
    return ok;
}

static void free_member(struct member *member) {
    child_stop(&member->child);
    for (struct slot *slot = member->slots, *next = NULL; slot; slot = next) {
        next = slot->next;
        munmap(slot->parts[0], slot->size);
        free(slot);
    }
    pthread_mutex_destroy(&member->lock);
    free(member);
}

void pool_leave(struct pool *pool) {
    pthread_mutex_lock(&pools_lock);
    if (--pool->users == 0) {
        struct pool **link = &pools;
        while (*link != pool)
            link = &(*link)->next;
        *link = pool->next;
        for (struct member *member = pool->members, *next = NULL; member; member = next) {
            next = member->next;
            free_member(member);
        }
        json_decref(pool->settings);
        json_decref(pool->description);
        free(pool);
    }
    pthread_mutex_unlock(&pools_lock);
}

/* The memory has no name, so it goes when both processes have. */
static struct slot *add_slot(struct member *member, const sspfw_host *host, const struct slot_plan *plan) {
    static const char *const names[PARTS] = {"values",      "gradient", "inputs",          "targets",
                                             "row_weights", "outputs",  "output_gradient", "changed"};
    uint64_t starts[PARTS + 1] = {0};
    for (int part = 0; part < PARTS; part++)
        starts[part + 1] = starts[part] + (plan->sizes[part] / 64 + 1) * 64;
    const int descriptor = memfd_create("sspfw-torch", MFD_CLOEXEC);
    char *memory = descriptor < 0 || ftruncate(descriptor, (off_t)starts[PARTS]) != 0
                       ? MAP_FAILED
                       : mmap(NULL, starts[PARTS], PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    struct slot *slot = memory == MAP_FAILED ? NULL : calloc(1, sizeof *slot);
    bool attached = false;
    if (slot) {
        *slot = (struct slot){member,
                              member->slots ? member->slots->number + 1 : 0,
                              plan->max_rows,
                              plan->trains,
                              .size = starts[PARTS],
                              .next = member->slots};
        member->slots = slot;
        json_t *layout = json_deep_copy(plan->layout);
        for (int part = 0; part < PARTS; part++) {
            slot->parts[part] = memory + starts[part];
            json_object_set_new(
                layout, names[part],
                json_pack("[II]", (json_int_t)starts[part], (json_int_t)(starts[part + 1] - starts[part])));
        }
        attached = child_send(&member->child, host, (struct request){.command = COMMAND_ATTACH}, layout,
                              descriptor) &&
                   child_receive(&member->child, host, NULL, NULL);
    } else {
        host->fail(host, "cannot make %.3g GB of shared memory: %s", (double)starts[PARTS] / 1e9,
                   strerror(errno));
    }
    if (descriptor >= 0)
        close(descriptor);
    return attached ? slot : NULL;
}

struct slot *pool_take_slot(struct pool *pool, const sspfw_host *host, const struct slot_plan *plan) {
    pthread_mutex_lock(&pools_lock);
    struct member *member = pool->members;
    for (struct member *other = member->next; other; other = other->next)
        if (other->users[plan->trains] < member->users[plan->trains])
            member = other;
    member->users[plan->trains]++;
    pthread_mutex_unlock(&pools_lock);

    pthread_mutex_lock(&member->lock);
    struct slot *slot = member->slots;
    while (slot && (plan->trains || slot->trains || slot->max_rows < plan->max_rows))
        slot = slot->next;
    if (!slot)
        slot = add_slot(member, host, plan);
    pthread_mutex_unlock(&member->lock);
    return slot;
}
