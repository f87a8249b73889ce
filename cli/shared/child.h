/* Another process of this program, which is told to end if this one dies. */
#ifndef CLI_SHARED_CHILD_H
#define CLI_SHARED_CHILD_H

#include <sys/types.h>

#include "engine/base/error.h"
#include "engine/net/keyfile.h"

struct child {
    char name[MEMBER_NAME_BYTES];
    char *log_path; /* its standard output and error */
    pid_t pid;      /* 0 unless it is running */
    int end_signal; /* 0 for SIGTERM */
};

/* `words` is its command line, ended by NULL, and `input` becomes its standard input. Call it from the main
 * thread. */
int child_launch(struct child *child, const char *const *words, int input, struct error *error) MUST_CHECK;

/* Fails, once, when it finds that the child has ended; the error has the last line of its log. */
int child_check(struct child *child, struct error *error) MUST_CHECK;

/* Asks them all to end, and waits. Any that takes too long is killed. */
void children_end(struct child *children, size_t count);

#endif
