/* Limits of cgroups, from made-up trees of both versions. */
#include "core/base/files.h"
#include "core/os/limits.h"
#include "tests/unit/datasets/harness.h"
#include "tests/unit/unit.h"

#include <math.h>

/* `files` has pairs of a path and its text, and then NULL. The tree's `cgroup` stands for /proc/self/cgroup.
 */
static struct cgroup_limits limits_of(const char *tree, const char *const *files) {
    struct arena arena = {0};
    struct error error = {0};
    const char *root = arena_strdup(&arena, scratch_path(tree));
    for (; *files; files += 2) {
        const char *path = arena_printf(&arena, "%s/%s", root, files[0]);
        CU_ASSERT(folder_make(path_parent(&arena, path), &error) && file_write_text(path, files[1], &error));
    }
    const struct cgroup_limits limits = cgroup_limits_read(arena_printf(&arena, "%s/cgroup", root), root);
    arena_free(&arena);
    return limits;
}

static void version_2_takes_the_tightest_ancestor(void) {
    const struct cgroup_limits limits = limits_of(
        "nested",
        (const char *[]){"cgroup", "0::/job/step/task\n", "job/cpu.max", "250000 100000\n", "job/memory.max",
                         "8000\n", "job/step/cpu.max", "max 100000\n", "job/step/memory.max", "3000\n",
                         "job/step/task/cpu.max", "400000 100000\n", "job/step/task/memory.max", "max\n",
                         "other/memory.max", "1\n", NULL});
    CU_ASSERT(limits.cores == 2.5 && limits.bytes == 3000);
}

static void version_1_in_a_container_has_only_the_root(void) {
    const struct cgroup_limits limits = limits_of(
        "container",
        (const char *[]){"cgroup", "5:pids:/docker/a\n4:cpu,cpuacct:/docker/a\n3:memory:/docker/a\n",
                         "cpu,cpuacct/cpu.cfs_quota_us", "150000\n", "cpu,cpuacct/cpu.cfs_period_us",
                         "50000\n", "memory/memory.limit_in_bytes", "4096\n", NULL});
    CU_ASSERT(limits.cores == 3 && limits.bytes == 4096);
}

static void no_limit_is_infinite(void) {
    const struct cgroup_limits limits = limits_of(
        "free", (const char *[]){"cgroup", "4:cpu:/\n0::/\nnonsense\n", "cpu/cpu.cfs_quota_us", "-1\n",
                                 "cpu/cpu.cfs_period_us", "100000\n", "memory.max", "max\n", NULL});
    CU_ASSERT(isinf(limits.cores) && isinf(limits.bytes));
    CU_ASSERT(isinf(limits_of("absent", (const char *[]){NULL}).bytes));
}

CU_TestInfo unit_tests[] = {UNIT_TEST(version_2_takes_the_tightest_ancestor),
                            UNIT_TEST(version_1_in_a_container_has_only_the_root),
                            UNIT_TEST(no_limit_is_infinite), CU_TEST_INFO_NULL};
