/* Where a topology's board is kept: on its shelf, and its providers' policies also under its name, where they
 * outlast it. */
#include <dirent.h>

#include "coordinator/core/policies.h"
#include "coordinator/vault/board_file.h"

static char *policies_in(const char *folder, const char *name)
{
    return string_format("%s/policies/%s", folder, name);
}

int boards_store(void *context, const Spate__Board *board, struct error *error)
{
    struct topology *topology = context;
    const char *folder = vault_folder(topology->core->vault);
    Spate__Board policies = SPATE__BOARD__INIT;
    for (size_t i = 0; i < board->n_notices; i++) {
        if (board->notices[i]->kind == NOTICE_POLICY_CHANGE)
            *ARRAY_PUSH(policies.notices, policies.n_notices) = board->notices[i];
    }
    char *shelf = vault_shelf_in(folder, topology->id), *named = policies_in(folder, topology->graph->name);
    int status =
        board_file_write(NULL, shelf, board, error) || (policies.n_notices != topology->stored_policy_count &&
                                                        board_file_write(NULL, named, &policies, error));
    if (!status)
        topology->stored_policy_count = policies.n_notices;
    free(policies.notices);
    free(named);
    free(shelf);
    return status ? ERROR_FAILED : 0;
}

static void adopt_notices(struct topology *topology, const Spate__Board *board, enum notice_kind last_kind)
{
    for (size_t i = 0; board && i < board->n_notices; i++) {
        if (board->notices[i]->kind <= last_kind)
            job_adopt_notice(topology->job, board->notices[i]);
    }
}

/* Takes the folder's name. */
static int adopt(struct topology *topology, char *folder, enum notice_kind last_kind, struct error *error)
{
    Spate__Board *board;
    int status = board_file_read(NULL, folder, &board, error);
    adopt_notices(topology, board, last_kind);
    protobuf_free(board);
    free(folder);
    return status;
}

int boards_take_up(struct topology *topology, struct error *error)
{
    return adopt(topology, vault_shelf_in(vault_folder(topology->core->vault), topology->id),
                 NOTICE_LAST_KIND, error);
}

int boards_begin(struct topology *topology, struct error *error)
{
    const struct origin *origin = &topology->origin;
    const char *folder = topology->core->vault ? vault_folder(topology->core->vault) : NULL;
    if (folder && adopt(topology, policies_in(folder, topology->graph->name), NOTICE_POLICY_CHANGE, error))
        return ERROR_FAILED;
    adopt_notices(topology, origin->board, NOTICE_POLICY_CHANGE);
    if (folder && origin->checkpoint && !origin->folder &&
        adopt(topology, vault_shelf_in(folder, topology->id), NOTICE_POLICY_CHANGE, error))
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
