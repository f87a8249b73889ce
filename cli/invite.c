#include <sys/stat.h>

#include "cli/shared/invitation.h"
#include "engine/base/log.h"

struct options {
    const char *path;
    const char *cluster;
};

/* A key cannot be made again, so the only file that may be replaced is the same member's earlier key. */
static int check_path_is_free(const char *path, const struct keyfile *key, struct error *error)
{
    struct stat found;
    if (stat(path, &found) != 0 || (S_ISREG(found.st_mode) && found.st_size == 0))
        return 0;
    struct keyfile earlier;
    if (S_ISREG(found.st_mode) && keyfile_read(path, &earlier, error) == 0 &&
        strcmp(earlier.name, key->name) == 0 && strcmp(earlier.coordinator_key, key->coordinator_key) == 0)
        return 0;
    return error_set(error, ERROR_INVALID, "%s already exists; remove it or name another file", path);
}

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    const struct options *options = parsed;
    enum role role;
    struct keyfile inviter, key;
    if (role_parse(arguments[0], &role, error) || member_name_check(arguments[1], error) ||
        remote_read_key(options->cluster, &inviter, error) ||
        keyfile_make(&inviter, arguments[1], role, &key, error) ||
        check_path_is_free(options->path, &key, error))
        return error->code;

    struct client *client;
    int status = client_new(&inviter, &client, error);
    if (status)
        return status;
    status = invitation_issue(client, &key, options->path, error);
    client_free(client);
    if (!status)
        log_line("Wrote the key of %s %s to %s. Keep it secret.", role_name(role), key.name, options->path);
    return status;
}

static const struct flag flags[] = {
    {.name = "output",
     .letter = 'o',
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, path),
     .value = "FILE",
     .required = true,
     .help = "Where to write the key"},
    CLUSTER_FLAG(struct options, cluster),
    {0},
};

const struct command invite_command = {
    .name = "invite",
    .arguments = "worker|admin|viewer NAME",
    .summary = "Make a key file for a new member of the cluster",
    .details = "A worker runs tasks, a viewer can only look, and an admin can do everything, which includes\n"
               "running code on the workers.",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run,
};
