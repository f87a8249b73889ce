#include "cli/shared/remote.h"
#include "engine/base/log.h"

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    const struct remote_options *options = parsed;
    char *name = arguments[0];
    Spate__Reply *reply;
    int status =
        remote_await(options->cluster, REQUEST(SAVEPOINT, .savepoint = TARGET(name)), name, &reply, error);
    if (status)
        return status;
    json_t *savepoint;
    status = reply_json(reply, &savepoint, error);
    client_reply_free(reply);
    if (status)
        return status;
    log_line("Saved %s of state. `spate submit FILE --from %s` starts from it.",
             format_size_rounded(member_int(savepoint, "bytes")).text, member_text(savepoint, "name"));
    if (options->json)
        print_json(json_incref(savepoint), stdout);
    else
        puts(member_text(savepoint, "path"));
    json_decref(savepoint);
    return 0;
}

const struct command savepoint_command = {
    .name = "savepoint",
    .arguments = "NAME",
    .summary = "Save a topology's state, to start from it later",
    .details = "Prints the savepoint's folder, which is on the coordinator's machine or in its --storage,\n"
               "and stays until you remove it. The topology goes on.",
    .flags = remote_report_flags,
    .options_size = sizeof(struct remote_options),
    .run = run,
};
