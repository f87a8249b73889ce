#include "worker/runner/runner.h"

#include <sys/stat.h>

#include "cli/command.h"
#include "operators/builtins.h"

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    (void)parsed, (void)arguments;
    struct stat control;
    if (fstat(RUNNER_CONTROL_DESCRIPTOR, &control) != 0 || !S_ISSOCK(control.st_mode))
        return error_set(error, ERROR_INVALID, "only a worker starts a runner; did you mean 'run'?");
    return runner_main(RUNNER_CONTROL_DESCRIPTOR, builtin_operators, true);
}

const struct command runner_command = {
    .name = "runner",
    .details = "The process in which a worker runs the tasks of one topology.",
    .run = run,
};
