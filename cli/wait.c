#include "cli/shared/ending.h"

static int run(const void *options, char *const *arguments, struct error *error)
{
    Spate__Reply *ending;
    int status = ending_await(options, REQUEST(WAIT, .wait = TARGET(arguments[0])), &ending, error);
    if (status)
        return status;
    status = ending_result(ending, error) ? ERROR_FAILED : 0;
    client_reply_free(ending);
    return status;
}

const struct command wait_command = {
    .name = "wait",
    .arguments = "NAME",
    .summary = "Wait until a topology ends",
    .details = "The exit status is 0 if it finished or was stopped, and 1 if it failed. It goes on\n"
               "waiting while the coordinator restarts.",
    .flags = remote_report_flags,
    .options_size = sizeof(struct remote_options),
    .run = run,
};
