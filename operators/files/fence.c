#include "operators/files/fence.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/base/memory.h"

#define ATTRIBUTE "user.spate.fence"

enum {
    FENCE_VERSION = 1,
    SIDE_FILE_MODE = 0644,
};

/* ".out.csv.fence" beside a file, and ".fence" in a folder. */
static char *side_file_of(const char *path)
{
    if (path[strlen(path) - 1] == '/')
        return string_format("%s.fence", path);
    char *real = realpath(path, NULL);
    const char *whole = real ? real : path, *slash = strrchr(whole, '/'), *name = slash ? slash + 1 : whole;
    char *side = string_format("%.*s.%s.fence", (int)(name - whole), whole, name);
    free(real);
    return side;
}

static ssize_t read_side_file(const char *path, struct fence *fence)
{
    char *side = side_file_of(path);
    int descriptor = open(side, O_RDONLY | O_CLOEXEC);
    ssize_t size = descriptor < 0 ? -1 : read(descriptor, fence, sizeof *fence);
    int problem = errno;
    if (descriptor >= 0)
        close(descriptor);
    free(side);
    errno = problem;
    return size;
}

int fence_read(int descriptor, const char *path, struct fence *fence, struct error *error)
{
    *fence = (struct fence){0};
    ssize_t size = fgetxattr(descriptor, ATTRIBUTE, fence, sizeof *fence);
    if (size < 0 && (errno == ENOTSUP || errno == ENODATA))
        size = read_side_file(path, fence);
    if (size < 0 && (errno == ENOENT || errno == ENAMETOOLONG))
        return 0;
    if (size < 0)
        return error_from_errno(error, "cannot read the fence of %s", path);
    if ((size_t)size != sizeof *fence || fence->version != FENCE_VERSION)
        return error_set(error, ERROR_INVALID,
                         "the fence of %s is damaged or from a later Spate; remove its attribute " ATTRIBUTE
                         " or its hidden .fence file",
                         path);
    return 0;
}

static size_t entry_of(const struct fence *fence, uint64_t run)
{
    size_t index = 0;
    while (index < FENCE_RUNS && fence->entries[index].run != run)
        index++;
    return index;
}

uint64_t fence_attempt(const struct fence *fence, uint64_t run)
{
    size_t index = entry_of(fence, run);
    return index < FENCE_RUNS ? fence->entries[index].attempt : 0;
}

int fence_pass(int descriptor, const char *path, const spate_origin *origin, struct fence *fence,
               struct error *error)
{
    int status = fence_read(descriptor, path, fence, error);
    uint64_t latest = fence_attempt(fence, origin->run);
    if (status == 0 && latest > origin->attempt)
        return error_set(error, ERROR_FAILED, "attempt %u leaves %s alone, since attempt %llu has written it",
                         origin->attempt, path, (unsigned long long)latest);
    return status;
}

int fence_raise(int descriptor, const char *path, const spate_origin *origin, struct fence *fence,
                struct error *error)
{
    if (origin->attempt <= 1)
        return 0;
    size_t index = entry_of(fence, origin->run);
    memmove(fence->entries + 1, fence->entries, MIN_OF(index, FENCE_RUNS - 1) * sizeof *fence->entries);
    fence->entries[0] = (struct fence_entry){origin->run, origin->attempt};
    fence->version = FENCE_VERSION;
    if (fsetxattr(descriptor, ATTRIBUTE, fence, sizeof *fence, 0) == 0)
        return 0;
    /* Only its owner may set the attributes of a sticky folder. */
    if (errno != ENOTSUP && errno != EPERM)
        return error_from_errno(error, "cannot write the fence of %s", path);
    char *side = side_file_of(path);
    int status = file_replace(side, fence, sizeof *fence, SIDE_FILE_MODE, error);
    free(side);
    return status;
}
