/* Savepoints: copies of checkpoints that stay until a person removes them. Within a file system segments are
 * linked, so a copy takes no time and no space. */
#include <errno.h>
#include <stdio.h>
#include <time.h>

#include "coordinator/core/shelving.h"
#include "engine/base/file.h"
#include "engine/data/json_value.h"

enum {
    MAX_NAME_PREFIX_BYTES = 200,
    MAX_ASKED_SAVEPOINTS = 64, /* of one topology */
};

struct asked_savepoint {
    uint64_t ticket;
    struct errand *errand;
};

struct copying {
    struct whereabouts from;
    Spate__Checkpoint *checkpoint; /* or NULL for the latest there */
    Spate__Board *board;           /* likewise */
    char *first_choice;
    char *path; /* once it is made */
};

char *savepoint_path(const char *root, const char *name)
{
    return string_format("%s/savepoints/%s", root, name);
}

static char *first_choice(const struct topology *topology, const char *root)
{
    char stamp[32];
    struct tm parts;
    time_t seconds = (time_t)(topology->core->now.wall_ns / SECOND_NS);
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &parts));
    char *name = string_format("%.*s-%s", MAX_NAME_PREFIX_BYTES, topology->graph->name, stamp);
    char *path = savepoint_path(root, name);
    free(name);
    return path;
}

static int choose_path(struct storage *storage, const char *first, char **path, struct error *error)
{
    for (unsigned count = 1;; count++) {
        char *candidate = count == 1 ? string_copy(first) : string_format("%s-%u", first, count);
        struct storage_listing listing;
        int status = storage_list(storage, candidate, &listing, error);
        bool is_free = listing.count == 0;
        storage_listing_fini(&listing);
        if (status == 0 && is_free) {
            *path = candidate;
            return 0;
        }
        free(candidate);
        if (status != 0)
            return ERROR_FAILED;
    }
}

/* ---- Copying ---- */

static int copy(struct storage *storage, void *data, struct error *error)
{
    struct copying *copying = data;
    struct shelf_top top = {0};
    const struct whereabouts *from = &copying->from;
    int status = copying->checkpoint ? 0 : shelf_read_top(storage, from->shelf, from->record, &top, error);
    const Spate__Checkpoint *checkpoint = copying->checkpoint ? copying->checkpoint : top.latest;
    char *path = NULL;
    if (status == 0 && checkpoint &&
        (status = choose_path(storage, copying->first_choice, &path, error)) == 0 &&
        (status = shelf_copy(storage, from->shelf, checkpoint, copying->board, path, 1, error))) {
        storage_remove_folder(storage, path, NULL);
        free(path);
        path = NULL;
    }
    copying->path = path;
    shelf_top_fini(&top);
    if (status != 0)
        error_prefix(error, "cannot make a savepoint");
    return status;
}

static void copying_free(void *data)
{
    struct copying *copying = data;
    whereabouts_fini(&copying->from);
    checkpoint_free(copying->checkpoint);
    protobuf_free(copying->board);
    free(copying->first_choice);
    free(copying->path);
    free(copying);
}

/* In the shelf's lane, so that no later checkpoint removes the segments meanwhile. */
static struct errand *begin_copying(const struct topology *named, uint64_t lane, struct copying given,
                                    enum storage_patience patience)
{
    struct vault *vault = named->core->vault;
    struct copying *copying = memory_copy(&given, sizeof given);
    copying->first_choice = first_choice(named, vault_root(vault));
    return vault_send(vault, (struct errand_order){.lane = lane,
                                                   .storage = {.patience = patience},
                                                   .is_quick = given.from.is_own_folder,
                                                   .data = copying,
                                                   .work = copy,
                                                   .free_data = copying_free});
}

struct errand *savepoint_begin(const struct topology *topology, enum storage_patience patience)
{
    struct copying copying = {.from = {.shelf = vault_shelf(topology->core->vault, topology->id),
                                       .is_own_folder = !topology->storage},
                              .checkpoint = checkpoint_copy(job_checkpoint(topology->job)),
                              .board = protobuf_copy(&job_board(topology->job)->base)};
    return begin_copying(topology, topology->id, copying, patience);
}

struct errand *savepoint_begin_of_ended(const struct topology *heir, uint64_t id)
{
    return begin_copying(heir, id, (struct copying){.from = shelving_locate_stored(heir->core, id)},
                         STORAGE_BRIEF);
}

int savepoint_conclude(struct errand **errand, char **path, struct error *error)
{
    struct copying *copying = errand_data(*errand);
    int status = errand_status(*errand, error);
    *path = copying->path;
    copying->path = NULL;
    errand_release(*errand);
    *errand = NULL;
    return status;
}

/* ---- Moving ---- */

static int move_shelf(const char *shelf, const Spate__Checkpoint *latest, const char *to, struct error *error)
{
    if (folder_make(to, 0700, error))
        return ERROR_FAILED;
    if (rename(shelf, to) == 0)
        return 0;
    int status = errno == EXDEV ? shelf_copy(NULL, shelf, latest, NULL, to, 1, error)
                                : error_from_errno(error, "cannot move %s to %s", shelf, to);
    if (status != 0)
        folder_remove(to);
    return status;
}

int savepoint_from_shelf(const struct topology *heir, const char *shelf, char **path, struct error *error)
{
    struct shelf_top top;
    char *first = first_choice(heir, vault_folder(heir->core->vault)), *to = NULL;
    int status = shelf_read_top(NULL, shelf, NULL, &top, error);
    if (status == 0 && top.latest && (status = choose_path(NULL, first, &to, error)) == 0 &&
        (status = move_shelf(shelf, top.latest, to, error)) == 0)
        *path = to;
    else
        free(to);
    shelf_top_fini(&top);
    free(first);
    return status;
}

/* ---- `spate savepoint` ---- */

void savepoint_answer(struct topology *topology, struct call *call)
{
    if (topology->savepoint_count < MAX_ASKED_SAVEPOINTS) {
        *ARRAY_PUSH(topology->savepoints, topology->savepoint_count) =
            (struct asked_savepoint){call->ticket, savepoint_begin(topology, STORAGE_BRIEF)};
        return;
    }
    struct error error;
    error_format(&error, ERROR_FAILED, "%d savepoints of '%s' are being made already", MAX_ASKED_SAVEPOINTS,
                 topology->graph->name);
    call_end(topology->core, call, &error);
}

static void answer(struct topology *topology, struct asked_savepoint asked)
{
    struct core *core = topology->core;
    const struct copying *copying = errand_data(asked.errand);
    json_int_t bytes = 0;
    for (size_t i = 0; i < copying->checkpoint->n_segments; i++)
        bytes += (json_int_t)copying->checkpoint->segments[i]->size;
    char *path, *json = NULL;
    struct error error;
    int status = savepoint_conclude(&asked.errand, &path, &error);
    if (path) {
        json = reports_dump(json_pack("{so so sI}", "name", json_repaired(strrchr(path, '/') + 1), "path",
                                      json_repaired(path), "bytes", bytes));
        reports_record_event(core, topology->id, topology->graph->name,
                             &(struct job_event){.kind = "savepoint", .reason = path});
    }
    struct call *call = call_with_ticket(core, asked.ticket);
    if (call)
        call_end_with_json(core, call, json, status ? &error : NULL);
    free(json);
    free(path);
}

void savepoints_advance(struct topology *topology)
{
    while (topology->savepoint_count > 0 && !errand_is_under_way(topology->savepoints[0].errand)) {
        struct asked_savepoint asked = topology->savepoints[0];
        ARRAY_REMOVE(topology->savepoints, topology->savepoint_count, 0);
        answer(topology, asked);
    }
}

void savepoints_fini(struct topology *topology)
{
    for (size_t i = 0; i < topology->savepoint_count; i++)
        errand_release(topology->savepoints[i].errand);
    free(topology->savepoints);
}
