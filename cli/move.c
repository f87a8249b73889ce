#include "cli/shared/remote.h"
#include "engine/base/log.h"

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    const struct remote_options *options = parsed;
    Spate__Request__Move move = SPATE__REQUEST__MOVE__INIT;
    move.target = TARGET(arguments[0]);
    move.operator_name = arguments[1];
    move.worker = arguments[2];
    int status = remote_await(options->cluster, REQUEST(MOVE, .move = &move), arguments[0], NULL, error);
    if (!status)
        log_line("%s now runs on %s.", move.operator_name, move.worker);
    return status;
}

const struct command move_command = {
    .name = "move",
    .arguments = "NAME OPERATOR WORKER",
    .summary = "Move an operator's tasks to a worker while it runs",
    .details = "Returns once the handoff is complete. The operator's whole chain moves with it.",
    .flags = remote_flags,
    .options_size = sizeof(struct remote_options),
    .run = run,
};
