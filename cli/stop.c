#include "cli/shared/ending.h"
#include "engine/base/log.h"

static int run(const void *options, char *const *arguments, struct error *error)
{
    Spate__Reply *ending;
    int status = ending_await(options, REQUEST(STOP, .stop = TARGET(arguments[0])), &ending, error);
    if (status)
        return status;
    /* It has ended, as asked, even if that was by failing. */
    struct error failure;
    if (ending_result(ending, &failure))
        log_line("%s", failure.message);
    client_reply_free(ending);
    return 0;
}

const struct command stop_command = {
    .name = "stop",
    .arguments = "NAME",
    .summary = "Stop a topology at a checkpoint, once the rows in flight have reached its sinks",
    .details =
        "A second `spate stop` does not wait for those rows. `spate submit FILE --from NAME` goes on from\n"
        "the checkpoint.",
    .flags = remote_report_flags,
    .options_size = sizeof(struct remote_options),
    .run = run,
};
