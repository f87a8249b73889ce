/* Savepoints and backups: copies of checkpoints that stay until a person removes them. Segments are linked,
 * so on the same file system a copy takes no time and no space. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "coordinator/core/naming.h"
#include "coordinator/core/policies.h"
#include "engine/base/file.h"
#include "engine/data/json_value.h"

enum {
    MAX_NAME_PREFIX_BYTES = 200,
    MAX_KEY_FILE_BYTES = 1 << 16,
};

char *savepoint_path(const struct core *core, const char *name)
{
    return string_format("%s/savepoints/%s", vault_folder(core->vault), name);
}

static char *choose_path(const struct topology *topology)
{
    char stamp[32];
    struct tm parts;
    time_t seconds = (time_t)(topology->core->now.wall_ns / SECOND_NS);
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &parts));
    char *name = string_format("%.*s-%s", MAX_NAME_PREFIX_BYTES, topology->graph->name, stamp);
    char *first = savepoint_path(topology->core, name), *path = string_copy(first);
    for (unsigned count = 2; access(path, F_OK) == 0; count++) {
        free(path);
        path = string_format("%s-%u", first, count);
    }
    free(name);
    free(first);
    return path;
}

static int copy_latest(const struct topology *topology, const char *to, struct error *error)
{
    const Spate__Checkpoint *checkpoint = job_checkpoint(topology->job);
    char *from = vault_shelf_in(vault_folder(topology->core->vault), topology->id);
    int status = shelf_copy(from, checkpoint, to, 1, error);
    free(from);
    return status;
}

int savepoint_make(const struct topology *topology, char **path, struct error *error)
{
    *path = choose_path(topology);
    int status = copy_latest(topology, *path, error);
    if (status != 0) {
        error_prefix(error, "cannot make a savepoint");
        folder_remove(*path);
        free(*path);
        *path = NULL;
    }
    return status;
}

static int move_shelf(const char *shelf, const Spate__Checkpoint *latest, const char *to, struct error *error)
{
    if (folder_make(to, 0700, error))
        return ERROR_FAILED;
    if (rename(shelf, to) == 0)
        return 0;
    int status = errno == EXDEV ? shelf_copy(shelf, latest, to, 1, error)
                                : error_from_errno(error, "cannot move %s to %s", shelf, to);
    if (status != 0)
        folder_remove(to);
    return status;
}

int savepoint_from_shelf(const struct topology *heir, const char *shelf, char **path, struct error *error)
{
    struct shelf_top top;
    int status = shelf_read_top(shelf, &top, error);
    if (status == 0 && top.latest) {
        char *to = choose_path(heir);
        if ((status = move_shelf(shelf, top.latest, to, error)) == 0)
            *path = to;
        else
            free(to);
    }
    shelf_top_fini(&top);
    return status;
}

void savepoint_answer(struct topology *topology, struct call *call)
{
    struct core *core = topology->core;
    char *path;
    struct error error;
    if (savepoint_make(topology, &path, &error) != 0) {
        call_end(core, call, &error);
        return;
    }
    const Spate__Checkpoint *checkpoint = job_checkpoint(topology->job);
    json_int_t bytes = 0;
    for (size_t i = 0; i < checkpoint->n_segments; i++)
        bytes += (json_int_t)checkpoint->segments[i]->size;
    char *json = reports_dump(json_pack("{so so sI}", "name", json_repaired(strrchr(path, '/') + 1), "path",
                                        json_repaired(path), "bytes", bytes));
    reports_record_event(core, topology->id, topology->graph->name,
                         &(struct job_event){.kind = "savepoint", .reason = path});
    call_end_with_json(core, call, json, NULL);
    free(json);
    free(path);
}

/* ---- Backups ---- */

struct backup {
    struct core *core;
    const char *from, *to;
    struct error *error;
    int status;
};

static void copy_key_file(struct backup *backup, const char *name)
{
    char *from = string_format("%s/%s", backup->from, name), *to = string_format("%s/%s", backup->to, name);
    struct buffer content = {0};
    if (backup->status == 0 && access(from, F_OK) == 0)
        backup->status = file_read(from, MAX_KEY_FILE_BYTES, &content, backup->error) ||
                         file_replace(to, content.data, content.size, 0600, backup->error);
    buffer_fini(&content);
    free(from);
    free(to);
}

/* Takes both paths. */
static void copy_shelf(struct backup *backup, char *from, char *to)
{
    struct shelf_top top = {0};
    if (backup->status == 0 && (backup->status = shelf_read_top(from, &top, backup->error)) == 0 &&
        top.latest)
        backup->status = shelf_copy(from, top.latest, to, 1, backup->error);
    shelf_top_fini(&top);
    free(from);
    free(to);
}

static void copy_checkpoint(void *context, const struct store_topology *stored)
{
    struct backup *backup = context;
    const struct topology *running = index_find(&backup->core->topologies, stored->name);
    char *to = vault_shelf_in(backup->to, stored->id);
    /* What is on a running one's shelf may be about to go, but not what its job knows as the latest. */
    if (!running || !running->is_launched) {
        copy_shelf(backup, vault_shelf_in(backup->from, stored->id), to);
        return;
    }
    if (backup->status == 0 && job_checkpoint(running->job))
        backup->status = copy_latest(running, to, backup->error);
    free(to);
}

static void copy_savepoints(struct backup *backup)
{
    char *folder = savepoint_path(backup->core, "");
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (entry->d_type != DT_REG && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            copy_shelf(backup, savepoint_path(backup->core, entry->d_name),
                       string_format("%s/savepoints/%s", backup->to, entry->d_name));
    }
    if (listing)
        closedir(listing);
    free(folder);
}

static int fill_backup(struct core *core, const char *folder, struct error *error)
{
    struct backup backup = {core, vault_folder(core->vault), folder, error, 0};
    copy_key_file(&backup, "coordinator.key");
    copy_key_file(&backup, "admin.key");
    copy_savepoints(&backup);
    if (backup.status || boards_back_up(backup.from, folder, error) ||
        core->store->read_topologies(core->store, NULL, copy_checkpoint, &backup, error) || backup.status)
        return ERROR_FAILED;
    char *database = string_format("%s/spate.db", folder);
    int status = named_streams_save(core, error) || core->store->back_up(core->store, database, error) ||
                 file_sync_parent(database, error);
    free(database);
    return status ? ERROR_FAILED : 0;
}

int handle_backup(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    const char *folder = request->backup->folder;
    if (!core->vault || *folder != '/')
        return error_set(error, ERROR_INVALID,
                         "a backup needs an absolute path on the coordinator's machine");
    if (access(folder, F_OK) == 0)
        return error_set(error, ERROR_INVALID, "%s exists already; name a new folder", folder);
    /* Under another name until it is whole. */
    int length = (int)strlen(folder);
    while (folder[length - 1] == '/')
        length--;
    char *draft = string_format("%.*s.unfinished", length, folder);
    int status = access(draft, F_OK) == 0 ? error_set(error, ERROR_INVALID, "%s is in the way", draft)
                                          : folder_make(draft, 0700, error);
    if (status == 0) {
        status = fill_backup(core, draft, error);
        if (status == 0)
            status = rename(draft, folder) ? error_from_errno(error, "cannot make %s", folder)
                                           : file_sync_parent(folder, error);
        if (status != 0)
            folder_remove(draft);
    }
    free(draft);
    if (status == 0)
        call_end(core, call, NULL);
    return status;
}
