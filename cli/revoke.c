#include "cli/shared/invitation.h"
#include "engine/base/log.h"

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    const struct remote_options *options = parsed;
    struct client *client;
    int status = remote_connect(options->cluster, &client, error);
    if (status)
        return status;
    status = invitation_revoke(client, arguments[0], error);
    client_free(client);
    if (!status)
        log_line("Revoked the key of %s.", arguments[0]);
    return status;
}

const struct command revoke_command = {
    .name = "revoke",
    .arguments = "NAME",
    .summary = "Withdraw a member's key, at once",
    .flags = remote_flags,
    .options_size = sizeof(struct remote_options),
    .run = run,
};
