#include <sys/stat.h>
#include <unistd.h>

#include "cli/shared/remote.h"
#include "engine/base/log.h"
#include "engine/base/memory.h"

struct options {
    const char *cluster;
    const char *coordinator_folder;
};

/* So that root does not lock a service out of its own key. */
static int write_as_owner(const char *path, const struct keyfile *key, const struct stat *original,
                          struct error *error)
{
    if (geteuid() == 0 && (setegid(original->st_gid) != 0 || seteuid(original->st_uid) != 0))
        return error_from_errno(error, "cannot act as the owner of %s", path);
    return keyfile_write(path, key, error);
}

/* An earlier try may have left one, which the coordinator may even have taken. */
static int provide_next(const char *path, const struct keyfile *present, const struct stat *original,
                        struct keyfile *next, struct error *error)
{
    if (access(path, F_OK) == 0)
        return keyfile_read(path, next, error);
    *next = *present;
    if (curve_pair_generate(&next->pair, error))
        return ERROR_FAILED;
    if (present->role == ROLE_COORDINATOR) {
        memcpy(next->first_key, keyfile_cluster_id(present), sizeof next->first_key);
        memcpy(next->coordinator_key, next->pair.public_key, sizeof next->coordinator_key);
    }
    return write_as_owner(path, next, original, error);
}

static int read_present(const char *path, struct keyfile *key, struct stat *file, struct error *error)
{
    if (keyfile_read(path, key, error))
        return ERROR_INVALID;
    if (stat(path, file) != 0 || !S_ISREG(file->st_mode))
        return error_set(error, ERROR_INVALID, "%s is not a file that can be replaced", path);
    return 0;
}

static int prepare_coordinator(const char *folder, struct error *error)
{
    char *path = string_format("%s/" KEYFILE_OF_COORDINATOR, folder);
    char *next_path = string_format("%s/" KEYFILE_OF_NEXT_COORDINATOR, folder);
    struct keyfile present, next;
    struct stat file;
    int status = read_present(path, &present, &file, error);
    if (!status && !(status = provide_next(next_path, &present, &file, &next, error))) {
        log_line("The coordinator's next key is in %s. Copy it to any standby's folder.", next_path);
        log_line("Have every member run `spate rotate`. Then move it over %s, and restart the coordinator.",
                 path);
    }
    free(path);
    free(next_path);
    return status;
}

/* Makes `next` the member's key, and fills in the coordinator's. */
static int announce(const struct keyfile *speaker, struct keyfile *next, struct error *error)
{
    struct client *client;
    json_t *answer;
    int status = client_new(speaker, &client, error);
    if (status)
        return status;
    if (!(status = client_ask(client, REQUEST(ROTATE, .rotate = next->pair.public_key), &answer, error))) {
        snprintf(next->coordinator_key, sizeof next->coordinator_key, "%s",
                 member_text(answer, "coordinator_key"));
        snprintf(next->next_coordinator_key, sizeof next->next_coordinator_key, "%s",
                 member_text(answer, "next"));
        if (client_roster(client)->count > 0)
            next->coordinators = *client_roster(client);
        json_decref(answer);
    }
    client_free(client);
    return status;
}

/* The new key is on disk before the coordinator hears of it, and stays there until the file has it. */
static int rotate_member(const char *path, const char *next_path, struct error *error)
{
    struct keyfile present, stored, next;
    struct stat file;
    int status = read_present(path, &present, &file, error);
    if (!status && present.role == ROLE_COORDINATOR)
        return error_set(error, ERROR_INVALID, "for the coordinator's own key, give --coordinator DIR");
    if (status || (status = provide_next(next_path, &present, &file, &stored, error)))
        return status;
    next = present;
    next.pair = stored.pair;
    struct error second;
    if ((status = announce(&present, &next, error)) && announce(&next, &next, &second))
        return status;
    if ((status = write_as_owner(path, &next, &file, error)))
        return status;
    unlink(next_path);
    log_line("%s has a new key for %s, and the old one no longer works.%s", path, next.name,
             *next.next_coordinator_key ? " It also has the coordinator's next key." : "");
    return 0;
}

static int run(const void *parsed, char *const *arguments, struct error *error)
{
    (void)arguments;
    const struct options *options = parsed;
    if (options->coordinator_folder && options->cluster)
        return error_set(error, ERROR_INVALID, "give either --cluster or --coordinator");
    if (options->coordinator_folder)
        return prepare_coordinator(options->coordinator_folder, error);
    const char *named = remote_named_key(options->cluster);
    if (!named)
        return error_set(error, ERROR_INVALID, "rotate needs --cluster FILE, the key file to change");
    char *path = realpath(named, NULL); /* a link stays one, and a worker looks beside the file itself */
    if (!path) {
        error_format_errno(error, "cannot read %s", named);
        return error->code = ERROR_INVALID;
    }
    char *next_path = string_format("%s" KEYFILE_NEXT_SUFFIX, path);
    int status = rotate_member(path, next_path, error);
    free(path);
    free(next_path);
    return status;
}

static const struct flag flags[] = {
    {.name = "cluster",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, cluster),
     .value = "FILE",
     .help = "The key file to change, of any role (default: $SPATE_CLUSTER)"},
    {.name = "coordinator",
     .type = FLAG_TEXT,
     .offset = offsetof(struct options, coordinator_folder),
     .value = "DIR",
     .help = "Instead, make the next key of the coordinator that has this folder"},
    {0},
};

const struct command rotate_command = {
    .name = "rotate",
    .summary = "Replace a member's key, or prepare the coordinator's next one",
    .details =
        "A running worker takes its new key at once, and keeps its tasks. If the command is cut short,\n"
        "run it again.",
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = run,
};
