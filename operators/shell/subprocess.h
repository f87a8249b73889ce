/* A script's process. It leads a session of its own, has no descriptor but its three pipes, and is killed
 * with all of its process group when this process ends in any way. */
#ifndef OPERATORS_SHELL_SUBPROCESS_H
#define OPERATORS_SHELL_SUBPROCESS_H

#include <sys/types.h>

#include "engine/base/common.h"

struct subprocess {
    pid_t pid;                 /* 0 while there is none */
    int input, output, errors; /* our ends, which do not block; -1 once closed */
    int lifeline[2];
};

/* Returns 0 or an errno. `words[0]` is looked for in the PATH unless it has a slash. */
int subprocess_start(struct subprocess *process, const char *const *words, const char *folder) MUST_CHECK;

bool subprocess_has_exited(const struct subprocess *process);

/* Kills what is left of its group, closes the pipes, and returns its status as waitpid does. */
int subprocess_end(struct subprocess *process);

/* Closes one of the pipes, unless it is closed. */
void subprocess_close(int *descriptor);

#endif
