/* Preloaded into a worker, it stands for a disk that has stopped. Once the file $STALL_IF exists, a sync of a
 * spool makes the file $STALL_SIGN and never returns. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_spool(int descriptor)
{
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".spool");
}

static int sync_or_stall(int descriptor)
{
    const char *stall = getenv("STALL_IF"), *stalled = getenv("STALL_SIGN");
    if (!stall || !stalled || !is_spool(descriptor) || access(stall, F_OK) != 0)
        return (int)syscall(SYS_fdatasync, descriptor);
    close(creat(stalled, 0600));
    for (;;)
        pause();
}

__typeof__(fdatasync) fdatasync __attribute__((alias("sync_or_stall")));
