#include "cli/shared/remote.h"
#include "engine/base/log.h"

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    const struct remote_options *options = parsed;
    char *name = arguments[0];
    int status = remote_await(options->cluster, REQUEST(PAUSE, .pause = TARGET(name)), name, NULL, error);
    if (!status)
        log_line("Paused %s. `spate resume %s` lets it go on.", name, name);
    return status;
}

const struct command pause_command = {
    .name = "pause",
    .arguments = "NAME",
    .summary = "Hold a topology's spouts and timers at a checkpoint",
    .details = "Returns once the rows in flight have reached the sinks. Its tasks keep their state.",
    .flags = remote_flags,
    .options_size = sizeof(struct remote_options),
    .run = run,
};
