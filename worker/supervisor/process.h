/* A runner's process. libuv's own spawning cannot make a child die with its parent. */
#ifndef WORKER_SUPERVISOR_PROCESS_H
#define WORKER_SUPERVISOR_PROCESS_H

#include <sys/types.h>

#include "worker/supervisor/launch.h"

struct process {
    pid_t pid;
    int output; /* the reading ends of its standard output and error, which the caller closes */
    int errors;
    bool has_launcher;
};

/* Runs this executable as `spate runner`, in a session of its own so that a terminal's signals reach only the
 * worker. It is killed when the calling thread ends. The caller keeps its own copy of `control`.
 * Unless `launch` is NULL, the process is the launcher, with the runner's command as its last arguments. */
int process_start(int control, const struct launch *launch, struct process *process,
                  struct error *error) MUST_CHECK;
void process_kill(const struct process *process);

/* If it has exited: kills what is left of its process group, gives its wait status, and returns true. */
bool process_reap(const struct process *process, int *status);

/* NULL for success, else a phrase such as "it was killed by SIGSEGV", which the caller frees. */
char *process_describe_exit(const struct process *process, int status);

#endif
