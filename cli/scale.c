#include <inttypes.h>

#include "cli/shared/remote.h"
#include "engine/base/log.h"

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    const struct remote_options *options = parsed;
    int64_t parallelism;
    if (parse_number("the number of tasks", arguments[2], 1, INT32_MAX, &parallelism, error))
        return ERROR_INVALID;
    Spate__Request__Scale scale = SPATE__REQUEST__SCALE__INIT;
    scale.target = TARGET(arguments[0]);
    scale.operator_name = arguments[1];
    scale.parallelism = parallelism;
    int status = remote_await(options->cluster, REQUEST(SCALE, .scale = &scale), arguments[0], NULL, error);
    if (!status)
        log_line("%s now runs as %" PRId64 " task%s.", arguments[1], parallelism,
                 parallelism == 1 ? "" : "s");
    return status;
}

const struct command scale_command = {
    .name = "scale",
    .arguments = "NAME OPERATOR N",
    .summary = "Change an operator's number of tasks while it runs",
    .details = "Returns once the handoff is complete. The operator's whole chain scales with it.",
    .flags = remote_flags,
    .options_size = sizeof(struct remote_options),
    .run = run,
};
