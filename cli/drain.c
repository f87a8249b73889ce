#include "cli/shared/remote.h"
#include "engine/base/log.h"

struct options {
    bool undo;
    const char *cluster;
};

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    const struct options *options = parsed;
    Spate__Request__Drain drain = SPATE__REQUEST__DRAIN__INIT;
    drain.worker = arguments[0];
    drain.has_undo = drain.undo = options->undo;
    int status = remote_await(options->cluster, REQUEST(DRAIN, .drain = &drain), "NAME", NULL, error);
    if (!status)
        log_line(options->undo ? "%s takes tasks again." : "%s has no tasks, and gets none.", drain.worker);
    return status;
}

static const struct flag flags[] = {
    {.name = "undo",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, undo),
     .help = "Let it take tasks again"},
    CLUSTER_FLAG(struct options, cluster),
    {0},
};

const struct command drain_command = {
    .name = "drain",
    .arguments = "WORKER",
    .summary = "Move every task off a worker, and give it no more",
    .details =
        "Returns once the handoffs are complete. A task that cannot move stays, and is named; the others\n"
        "move all the same. The worker takes tasks again once it is restarted, or after --undo.",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run,
};
