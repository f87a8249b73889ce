#include "worker/runner/capacity.h"

#include <unistd.h>

#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "tests/support/suite.h"

static void put(const char *root, const char *folder, const char *name, const char *text)
{
    struct error error;
    char *parent = string_format("%s/%s", root, folder), *path = string_format("%s/%s", parent, name);
    ASSERT_OK(folder_make(parent, 0700, &error), &error);
    ASSERT_OK(file_replace(path, text, strlen(text), 0600, &error), &error);
    free(parent);
    free(path);
}

START_TEST(without_a_limit_it_is_the_machines)
{
    const char *root = scratch_folder();
    uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    ck_assert_uint_eq(capacity_bytes(root), machine);
    put(root, "proc/self", "cgroup", "4:memory:/\n0::/a\n");
    put(root, "sys/fs/cgroup/a", "memory.max", "max\n");
    put(root, "sys/fs/cgroup/memory", "memory.limit_in_bytes", "9223372036854771712\n");
    ck_assert_uint_eq(capacity_bytes(root), machine);
}
END_TEST

START_TEST(the_lowest_limit_above_the_process_counts)
{
    const char *root = scratch_folder();
    put(root, "proc/self", "cgroup", "0::/system.slice/spate.service\n");
    put(root, "sys/fs/cgroup/system.slice/spate.service", "memory.max", "3000000\n");
    put(root, "sys/fs/cgroup/system.slice", "memory.max", "2000000\n");
    put(root, "sys/fs/cgroup/user.slice", "memory.max", "1000000\n");
    ck_assert_uint_eq(capacity_bytes(root), 2000000);
}
END_TEST

START_TEST(a_container_may_see_its_group_at_the_top)
{
    const char *root = scratch_folder();
    put(root, "proc/self", "cgroup", "5:cpu:/other\n4:memory:/docker/abc\n");
    put(root, "sys/fs/cgroup/memory", "memory.limit_in_bytes", "5000000\n");
    ck_assert_uint_eq(capacity_bytes(root), 5000000);
}
END_TEST

TEST_SUITE("capacity", without_a_limit_it_is_the_machines, the_lowest_limit_above_the_process_counts,
           a_container_may_see_its_group_at_the_top)
