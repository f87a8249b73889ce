/* `spate backup`: a folder that a coordinator can start from. It has each topology's latest checkpoint, also
 * where that is in shared storage. Savepoints there stay where they are. */
#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

#include "coordinator/core/naming.h"
#include "coordinator/core/policies.h"
#include "coordinator/core/shelving.h"
#include "engine/base/file.h"
#include "engine/data/json_value.h"

enum {
    MAX_KEY_FILE_BYTES = 1 << 16
};

struct backup {
    uint64_t ticket;
    char *folder;
    char *draft; /* its name until it is whole */
    struct errand **copies;
    size_t copy_count;
    struct error failure; /* the first */
};

struct shelf_copying {
    struct whereabouts from;
    Spate__Checkpoint *checkpoint; /* or NULL for the latest there */
    Spate__Board *board;           /* likewise */
    char *to;
    bool is_optional;
    struct error omission; /* why an optional one is left out */
};

static int copy_shelf(struct storage *storage, void *data, struct error *error)
{
    struct shelf_copying *copying = data;
    const struct whereabouts *from = &copying->from;
    struct shelf_top top = {0};
    int status = copying->checkpoint ? 0 : shelf_read_top(storage, from->shelf, from->record, &top, error);
    const Spate__Checkpoint *checkpoint = copying->checkpoint ? copying->checkpoint : top.latest;
    if (status == 0 && checkpoint)
        status = shelf_copy(storage, from->shelf, checkpoint, copying->board, copying->to, 1, error);
    shelf_top_fini(&top);
    if (status == 0 || !copying->is_optional)
        return status;
    error_format(&copying->omission, ERROR_FAILED,
                 "the checkpoint of an ended topology, in %s, is left out: %s", from->shelf, error->message);
    folder_remove(copying->to);
    return 0;
}

static void shelf_copying_free(void *data)
{
    struct shelf_copying *copying = data;
    whereabouts_fini(&copying->from);
    checkpoint_free(copying->checkpoint);
    protobuf_free(copying->board);
    free(copying->to);
    free(copying);
}

static void begin_copy(struct core *core, uint64_t lane, struct shelf_copying copying)
{
    *ARRAY_PUSH(core->backup->copies, core->backup->copy_count) =
        vault_send(core->vault, (struct errand_order){.lane = lane,
                                                      .is_quick = copying.from.is_own_folder,
                                                      .data = memory_copy(&copying, sizeof copying),
                                                      .work = copy_shelf,
                                                      .free_data = shelf_copying_free});
}

static void copy_savepoints(struct core *core)
{
    const char *own = vault_folder(core->vault);
    char *folder = savepoint_path(own, "");
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (entry->d_type != DT_REG && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            begin_copy(core, 0,
                       (struct shelf_copying){.from = {savepoint_path(own, entry->d_name), NULL, true},
                                              .to = savepoint_path(core->backup->draft, entry->d_name)});
    }
    if (listing)
        closedir(listing);
    free(folder);
}

struct stored_list {
    const struct core *core;
    struct stored_topology {
        uint64_t id;
        const struct topology *running; /* or NULL */
    } * items;
    size_t count;
};

static void collect(void *context, const struct store_topology *stored)
{
    struct stored_list *list = context;
    if (strcmp(stored->state, "finished") == 0) /* it has no checkpoint */
        return;
    *ARRAY_PUSH(list->items, list->count) =
        (struct stored_topology){stored->id, index_find(&list->core->topologies, stored->name)};
}

static void copy_checkpoint(struct core *core, struct stored_topology stored)
{
    const struct topology *running = stored.running;
    bool has_job = running && running->is_launched && !running->awaits_checkpoints;
    if (has_job && !job_checkpoint(running->job))
        return;
    struct shelf_copying copying = {.to = vault_shelf_in(core->backup->draft, stored.id)};
    if (has_job) {
        /* What is on its shelf may be about to go, but not what its job knows as the latest. */
        copying.from = (struct whereabouts){vault_shelf(core->vault, stored.id), NULL, !running->storage};
        copying.checkpoint = checkpoint_copy(job_checkpoint(running->job));
        copying.board = protobuf_copy(&job_board(running->job)->base);
    } else if (running && running->is_taking_over && running->fallback.savepoint) {
        /* The store still has the old version, and the shelf is getting the new one's state. */
        copying.from = (struct whereabouts){string_copy(running->fallback.savepoint), NULL,
                                            !vault_is_shared(core->vault)};
    } else {
        copying.from = shelving_locate_stored(core, stored.id);
        /* The place of an ended one may be gone for good, which must not prevent all backups. */
        copying.is_optional = !running && !copying.from.is_own_folder;
    }
    begin_copy(core, stored.id, copying);
}

static int copy_checkpoints(struct core *core, struct error *error)
{
    struct stored_list list = {.core = core};
    int status = core->store->read_topologies(core->store, NULL, collect, &list, error);
    for (size_t i = 0; i < list.count && status == 0; i++)
        copy_checkpoint(core, list.items[i]);
    free(list.items);
    return status;
}

static int copy_key_file(const struct core *core, const char *name, struct error *error)
{
    char *from = string_format("%s/%s", vault_folder(core->vault), name);
    char *to = string_format("%s/%s", core->backup->draft, name);
    struct buffer content = {0};
    int status = access(from, F_OK) == 0 && (file_read(from, MAX_KEY_FILE_BYTES, &content, error) ||
                                             file_replace(to, content.data, content.size, 0600, error));
    buffer_fini(&content);
    free(from);
    free(to);
    return status;
}

static int copy_policies(const struct core *core, struct error *error)
{
    if (core->store->read_policies)
        return core_export_policies(core->store, core->backup->draft, error);
    return boards_back_up(vault_folder(core->vault), core->backup->draft, error);
}

static int fill(struct core *core, struct error *error)
{
    const char *draft = core->backup->draft;
    char *database = string_format("%s/spate.db", draft);
    copy_savepoints(core);
    int status = copy_key_file(core, KEYFILE_OF_COORDINATOR, error) ||
                 copy_key_file(core, "admin.key", error) || copy_policies(core, error) ||
                 copy_checkpoints(core, error) || named_streams_save(core, error) ||
                 core->store->back_up(core->store, database, error) || file_sync_parent(database, error);
    free(database);
    return status ? ERROR_FAILED : 0;
}

static int begin(struct core *core, struct call *call, const char *folder, struct error *error)
{
    int length = (int)strlen(folder);
    while (folder[length - 1] == '/')
        length--;
    char *draft = string_format("%.*s.unfinished", length, folder);
    int status = access(draft, F_OK) == 0 ? error_set(error, ERROR_INVALID, "%s is in the way", draft)
                                          : folder_make(draft, 0700, error);
    if (status != 0) {
        free(draft);
        return status;
    }
    call->ticket = ++core->last_serial;
    core->backup = memory_new(1, sizeof *core->backup);
    *core->backup = (struct backup){.ticket = call->ticket, .folder = string_copy(folder), .draft = draft};
    if (fill(core, error) != 0)
        core->backup->failure = *error;
    backups_advance(core);
    return 0;
}

int handle_backup(struct core *core, struct call *call, Spate__Request *request, struct error *error)
{
    const char *folder = request->backup->folder;
    if (!core->vault || *folder != '/')
        return error_set(error, ERROR_INVALID,
                         "a backup needs an absolute path on the coordinator's machine");
    if (access(folder, F_OK) == 0)
        return error_set(error, ERROR_INVALID, "%s exists already; name a new folder", folder);
    if (core->backup)
        return error_set(error, ERROR_FAILED, "the backup %s is still being made", core->backup->folder);
    /* Its copies would wait behind whatever waits for the storage. */
    for (size_t i = 0; i < core->topologies.count; i++) {
        const struct topology *topology = core->topologies.entries[i].item;
        if (topology->id && errands_have_trouble(vault_errands(core->vault), topology->id, error))
            return ERROR_FAILED;
    }
    return begin(core, call, folder, error);
}

static int conclude(const struct backup *backup, struct error *error)
{
    *error = backup->failure;
    for (size_t i = 0; i < backup->copy_count && !error->code; i++) {
        if (errand_status(backup->copies[i], error))
            break;
    }
    if (error->code)
        return (int)error->code;
    if (rename(backup->draft, backup->folder) != 0)
        return error_from_errno(error, "cannot make %s", backup->folder);
    return file_sync_parent(backup->folder, error);
}

/* Logs them, and returns them as JSON for the caller; or NULL if there are none. */
static char *report_omissions(struct core *core)
{
    json_t *warnings = NULL;
    for (size_t i = 0; i < core->backup->copy_count; i++) {
        const struct shelf_copying *copying = errand_data(core->backup->copies[i]);
        if (!copying->omission.code)
            continue;
        core_note(core, "in the backup %s, %s", core->backup->folder, copying->omission.message);
        warnings = warnings ? warnings : json_array();
        json_array_append_new(warnings, json_repaired(copying->omission.message));
    }
    return warnings ? reports_dump(json_pack("{so}", "warnings", warnings)) : NULL;
}

void backups_advance(struct core *core)
{
    const struct backup *backup = core->backup;
    if (!backup)
        return;
    for (size_t i = 0; i < backup->copy_count; i++) {
        if (errand_is_under_way(backup->copies[i]))
            return;
    }
    struct error error;
    int status = conclude(backup, &error);
    char *json = status ? NULL : report_omissions(core);
    struct call *call = call_with_ticket(core, backup->ticket);
    backups_free(core);
    if (call)
        call_end_with_json(core, call, json, status ? &error : NULL);
    free(json);
}

void backups_free(struct core *core)
{
    struct backup *backup = core->backup;
    if (!backup)
        return;
    for (size_t i = 0; i < backup->copy_count; i++)
        errand_release(backup->copies[i]);
    folder_remove(backup->draft);
    free(backup->copies);
    free(backup->folder);
    free(backup->draft);
    free(backup);
    core->backup = NULL;
}
