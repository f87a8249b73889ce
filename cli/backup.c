#include <unistd.h>

#include "cli/shared/remote.h"
#include "engine/base/log.h"
#include "engine/base/memory.h"
#include "engine/base/protobuf.h"

static int make_absolute(const char *path, char **absolute, struct error *error)
{
    if (!*path)
        return error_set(error, ERROR_INVALID, "backup needs FOLDER");
    if (*path == '/') {
        *absolute = string_copy(path);
        return 0;
    }
    char *here = getcwd(NULL, 0);
    if (!here)
        return error_from_errno(error, "cannot find the current folder");
    *absolute = string_format("%s/%s", here, path);
    free(here);
    return 0;
}

static void print_warnings(const Spate__Reply *reply)
{
    json_t *answer = reply->json ? json_loads(reply->json, 0, NULL) : NULL;
    const json_t *warnings = json_object_get(answer, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        log_line("Warning: %s", json_string_value(json_array_get(warnings, i)));
    json_decref(answer);
}

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    const struct remote_options *options = parsed;
    Spate__Request__Backup backup = SPATE__REQUEST__BACKUP__INIT;
    int status = make_absolute(arguments[0], &backup.folder, error);
    if (status)
        return status;
    Spate__Reply *reply;
    status = remote_call(options->cluster, REQUEST(BACKUP, .backup = &backup), &reply, error);
    if (!status) {
        print_warnings(reply);
        protobuf_free(reply);
        log_line("The backup is complete. `spate coordinator --dir %s` restores it.", backup.folder);
    }
    free(backup.folder);
    return status;
}

const struct command backup_command = {
    .name = "backup",
    .arguments = "FOLDER",
    .summary = "Copy all that the coordinator keeps, while it runs",
    .details =
        "FOLDER is made on the coordinator's machine, and holds the cluster's secret key. A coordinator\n"
        "that is started on it starts the running topologies again from their checkpoints.",
    .flags = remote_flags,
    .options_size = sizeof(struct remote_options),
    .run = run,
};
