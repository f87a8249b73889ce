#include "operators/files/sighting.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "engine/base/clock.h"

/* It wraps for dates beyond 2262, which still tell one moment from another. */
static int64_t nanoseconds(struct statx_timestamp time)
{
    return (int64_t)((uint64_t)time.tv_sec * SECOND_NS + time.tv_nsec);
}

static struct sighting sight(int descriptor, const char *path, int flags)
{
    struct statx found;
    if (statx(descriptor, path, flags, STATX_BASIC_STATS | STATX_BTIME, &found) != 0)
        return (struct sighting){0};
    errno = 0;
    if (!S_ISREG(found.stx_mode))
        return (struct sighting){0};
    return (struct sighting){
        .identity = {found.stx_ino, found.stx_mask & STATX_BTIME ? nanoseconds(found.stx_btime) : 0},
        .device = makedev(found.stx_dev_major, found.stx_dev_minor),
        .size = found.stx_size,
        .modified_ns = nanoseconds(found.stx_mtime),
        .links = found.stx_nlink};
}

struct sighting sight_path(const char *path)
{
    return sight(AT_FDCWD, path, 0);
}

struct sighting sight_descriptor(int descriptor)
{
    return sight(descriptor, "", AT_EMPTY_PATH);
}
