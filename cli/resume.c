#include "cli/shared/remote.h"
#include "engine/base/log.h"

struct options {
    bool accepts_loss;
    const char *cluster;
};

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    const struct options *options = parsed;
    char *name = arguments[0];
    Spate__Request__Resume resume = SPATE__REQUEST__RESUME__INIT;
    resume.target = TARGET(name);
    resume.has_accepts_loss = resume.accepts_loss = options->accepts_loss;
    int status = remote_await(options->cluster, REQUEST(RESUME, .resume = &resume), name, NULL, error);
    if (!status)
        log_line("%s is running.", name);
    return status;
}

static const struct flag flags[] = {
    {.name = "accept-loss",
     .type = FLAG_SWITCH,
     .offset = offsetof(struct options, accepts_loss),
     .help = "Stop waiting for a lost worker, and go on without the files that it has"},
    CLUSTER_FLAG(struct options, cluster),
    {0},
};

const struct command resume_command = {
    .name = "resume",
    .arguments = "NAME",
    .summary = "Let a paused topology go on",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run,
};
