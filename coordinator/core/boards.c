/* Where a topology's board is kept: on its shelf, and its providers' policies also under its name, where they
 * outlast it. With standbys both are in the store instead. */
#include <dirent.h>

#include "coordinator/core/policies.h"
#include "coordinator/vault/board_file.h"

static char *policies_in(const char *folder, const char *name)
{
    return string_format("%s/policies/%s", folder, name);
}

/* The topology's board, or for the id 0 the policies of that name. */
static char *folder_of(const char *root, uint64_t id, const char *name)
{
    return id ? vault_shelf_in(root, id) : policies_in(root, name);
}

static int write_board(const struct topology *topology, uint64_t id, const Spate__Board *board,
                       struct error *error)
{
    struct store *store = topology->core->store;
    if (store->save_board)
        return store->save_board(store, id, topology->graph->name, board, error);
    char *folder = folder_of(vault_folder(topology->core->vault), id, topology->graph->name);
    int status = board_file_write(NULL, folder, board, error);
    free(folder);
    return status;
}

static int read_board(const struct topology *topology, uint64_t id, Spate__Board **board, struct error *error)
{
    struct store *store = topology->core->store;
    if (store->read_board)
        return store->read_board(store, id, topology->graph->name, board, error);
    char *folder = folder_of(vault_folder(topology->core->vault), id, topology->graph->name);
    int status = board_file_read(NULL, folder, board, error);
    free(folder);
    return status;
}

int boards_store(void *context, const Spate__Board *board, struct error *error)
{
    struct topology *topology = context;
    Spate__Board policies = SPATE__BOARD__INIT;
    for (size_t i = 0; i < board->n_notices; i++) {
        if (board->notices[i]->kind == NOTICE_POLICY_CHANGE)
            *ARRAY_PUSH(policies.notices, policies.n_notices) = board->notices[i];
    }
    int status =
        write_board(topology, topology->id, board, error) ||
        (policies.n_notices != topology->stored_policy_count && write_board(topology, 0, &policies, error));
    if (!status)
        topology->stored_policy_count = policies.n_notices;
    free(policies.notices);
    return status ? ERROR_FAILED : 0;
}

static void adopt_notices(struct topology *topology, const Spate__Board *board, enum notice_kind last_kind)
{
    for (size_t i = 0; board && i < board->n_notices; i++) {
        if (board->notices[i]->kind <= last_kind)
            job_adopt_notice(topology->job, board->notices[i]);
    }
}

static int adopt(struct topology *topology, uint64_t id, enum notice_kind last_kind, struct error *error)
{
    Spate__Board *board;
    int status = read_board(topology, id, &board, error);
    adopt_notices(topology, board, last_kind);
    protobuf_free(board);
    return status;
}

int boards_take_up(struct topology *topology, struct error *error)
{
    return adopt(topology, topology->id, NOTICE_LAST_KIND, error);
}

int boards_begin(struct topology *topology, struct error *error)
{
    const struct origin *origin = &topology->origin;
    bool keeps_boards = topology->core->vault != NULL;
    if (keeps_boards && adopt(topology, 0, NOTICE_POLICY_CHANGE, error))
        return ERROR_FAILED;
    adopt_notices(topology, origin->board, NOTICE_POLICY_CHANGE);
    if (keeps_boards && origin->checkpoint && !origin->folder &&
        adopt(topology, topology->id, NOTICE_POLICY_CHANGE, error))
        return ERROR_FAILED;
    return policies_bring_access(topology, error);
}

int boards_back_up(const char *from, const char *to, struct error *error)
{
    char *folder = policies_in(from, "");
    DIR *listing = opendir(folder);
    int status = 0;
    for (const struct dirent *entry; !status && listing && (entry = readdir(listing));) {
        char *source = policies_in(from, entry->d_name), *target = policies_in(to, entry->d_name);
        if (entry->d_name[0] != '.' && entry->d_type != DT_REG)
            status = board_file_copy(NULL, source, target, error);
        free(source);
        free(target);
    }
    if (listing)
        closedir(listing);
    free(folder);
    return status;
}

/* ---- Between a folder and a store that keeps boards ---- */

struct transfer {
    const char *root;
    struct store *store;
    struct error *error;
    int status;
};

static void write_policies(void *context, const char *name, const Spate__Board *board)
{
    struct transfer *transfer = context;
    char *folder = policies_in(transfer->root, name);
    transfer->status = transfer->status || board_file_write(NULL, folder, board, transfer->error);
    free(folder);
}

int core_export_policies(struct store *store, const char *folder, struct error *error)
{
    struct transfer transfer = {folder, store, error, 0};
    return store->read_policies(store, write_policies, &transfer, error) || transfer.status ? ERROR_FAILED
                                                                                            : 0;
}

static void import(struct transfer *transfer, uint64_t id, const char *name)
{
    struct store *store = transfer->store;
    char *folder = folder_of(transfer->root, id, name);
    Spate__Board *board = NULL;
    transfer->status = transfer->status || board_file_read(NULL, folder, &board, transfer->error) ||
                       (board && store->save_board(store, id, name, board, transfer->error));
    protobuf_free(board);
    free(folder);
}

static void import_board(void *context, const struct store_topology *topology)
{
    import(context, topology->id, topology->name);
}

int core_import_boards(const char *folder, struct store *earlier, struct store *store, struct error *error)
{
    struct transfer transfer = {folder, store, error, 0};
    char *named = policies_in(folder, "");
    DIR *listing = opendir(named);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 && entry->d_type != DT_REG)
            import(&transfer, 0, entry->d_name);
    }
    if (listing)
        closedir(listing);
    free(named);
    return earlier->read_topologies(earlier, NULL, import_board, &transfer, error) || transfer.status
               ? ERROR_FAILED
               : 0;
}
