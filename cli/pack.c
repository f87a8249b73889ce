#include "cli/shared/submission.h"
#include "engine/base/base64.h"
#include "engine/net/package.h"

struct options {
    struct word_list definitions;
};

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    const struct options *options = parsed;
    struct submission submission;
    int status = submission_init(&submission, arguments[0], &options->definitions, false, error);
    if (status)
        return status;
    struct buffer package = {0}, text = {0};
    package_write(&submission.request, &package);
    base64_encode(package.data, package.size, &text);
    printf("{\"package\": \"%s\"}\n", buffer_text(&text));
    buffer_fini(&text);
    buffer_fini(&package);
    submission_fini(&submission);
    return 0;
}

static const struct flag flags[] = {DEFINE_FLAG(struct options, definitions), {0}};

const struct command pack_command = {
    .name = "pack",
    .arguments = "FILE",
    .summary = "Print a topology with its libraries and scripts, to submit over HTTP",
    .details = "The output is a body for POST /api/v1/topologies.",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run,
};
