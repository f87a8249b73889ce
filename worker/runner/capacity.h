/* How much memory this process could have before the kernel ends it. */
#ifndef WORKER_RUNNER_CAPACITY_H
#define WORKER_RUNNER_CAPACITY_H

#include "engine/base/common.h"

/* The machine's RAM, or the lowest limit of the process's cgroup and those above it, in either version of
 * cgroups. `root` goes before /proc and /sys, and is "" outside tests. */
uint64_t capacity_bytes(const char *root);

#endif
