#include "operators/files/fence.h"

#include <fcntl.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "tests/support/suite.h"

static struct error error;

static bool takes(int descriptor, const char *path, uint64_t run, uint32_t attempt)
{
    spate_origin origin = {.run = run, .attempt = attempt};
    struct fence fence;
    if (fence_pass(descriptor, path, &origin, &fence, &error))
        return false;
    ASSERT_OK(fence_raise(descriptor, path, &origin, &fence, &error), &error);
    return true;
}

static void try_attempts(int descriptor, const char *path)
{
    ck_assert(takes(descriptor, path, 7, 1));
    ck_assert(takes(descriptor, path, 7, 3));
    ck_assert(!takes(descriptor, path, 7, 2));
    ASSERT_CONTAINS(error.message, "since attempt 3 has written it");
    for (uint64_t run = 100; run < 100 + FENCE_RUNS - 1; run++)
        ck_assert(takes(descriptor, path, run, 2));
    ck_assert(!takes(descriptor, path, 7, 1));
    ck_assert(takes(descriptor, path, 7, 4));
    ck_assert(!takes(descriptor, path, 100, 1));
}

START_TEST(an_earlier_attempt_is_kept_out_even_after_other_runs)
{
    char *path = string_format("%s/out.csv", scratch_folder());
    int descriptor = open(path, O_RDWR | O_CREAT, 0600);
    try_attempts(descriptor, path);
    close(descriptor);
    free(path);
}
END_TEST

/* A pipe has no extended attributes, so it stands in for a file system without them. */
START_TEST(a_hidden_file_serves_where_there_are_no_attributes)
{
    const char *folder = scratch_folder();
    char *path = string_format("%s/out.csv", folder), *side = string_format("%s/.out.csv.fence", folder);
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    ck_assert(takes(ends[0], path, 7, 1));
    ck_assert_int_ne(access(side, F_OK), 0);
    try_attempts(ends[0], path);
    ASSERT_OK(file_replace(side, "junk", 4, 0600, &error), &error);
    ck_assert(!takes(ends[0], path, 7, 5));
    ASSERT_CONTAINS(error.message, "is damaged");
    close(ends[0]);
    close(ends[1]);
    free(path);
    free(side);
}
END_TEST

TEST_SUITE("fence", an_earlier_attempt_is_kept_out_even_after_other_runs,
           a_hidden_file_serves_where_there_are_no_attributes)
