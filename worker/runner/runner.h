/* A runner: the tasks of one attempt of one topology on one worker, in one node configuration. */
#ifndef WORKER_RUNNER_RUNNER_H
#define WORKER_RUNNER_RUNNER_H

#include <spate.h>

/* The descriptor of the control socket in a runner process. */
enum {
    RUNNER_CONTROL_DESCRIPTOR = 3
};

/* Runs until it is told to exit or `control` closes, and returns an exit status. `control` is a stream
 * socket, which it closes. It carries ToRunner and FromRunner messages, each after its size as four
 * little-endian bytes, and the first is a Boot.
 *
 * Rows for `path: "-"` go to standard output and messages to standard error. A runner that `owns_process`
 * names the operator at fault, in a Failure, when a signal kills it; one on a thread of `spate run` does so
 * on standard error. */
int runner_main(int control, const spate_operator *const *builtins, bool owns_process);

#endif
