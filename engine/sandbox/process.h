/* A sandbox's process, as its parent sees it. */
#ifndef ENGINE_SANDBOX_PROCESS_H
#define ENGINE_SANDBOX_PROCESS_H

#include <sys/types.h>

#include "engine/base/error.h"

struct sandbox_process {
    pid_t pid;
    int channel; /* a socket that does not block */
    int lifeline[2];
    clockid_t cpu_clock;
};

/* The child dies with this process, but may outlive the calling thread. */
int sandbox_process_start(struct sandbox_process *process, struct error *error) MUST_CHECK;

/* Kills it, without waiting for its end. */
void sandbox_process_end(struct sandbox_process *process);

int64_t sandbox_process_cpu_ns(const struct sandbox_process *process);

/* Once it has closed the channel: the signal that ended it, or 0. */
int sandbox_process_fatal_signal(const struct sandbox_process *process);

#endif
