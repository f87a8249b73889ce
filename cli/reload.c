#include "cli/shared/remote.h"
#include "engine/base/log.h"

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    (void)arguments;
    const struct remote_options *options = parsed;
    int status = remote_call(options->cluster, REQUEST(RELOAD, .reload = EMPTY), NULL, error);
    if (!status)
        log_line("The coordinator has read its access rules again.");
    return status;
}

const struct command reload_command = {
    .name = "reload",
    .summary = "Have the coordinator read `access` from its --config file again",
    .details = "Running topologies follow the new rules at once. A file with a mistake changes nothing.",
    .flags = remote_flags,
    .options_size = sizeof(struct remote_options),
    .run = run,
};
