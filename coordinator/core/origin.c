/* Finds the saved state that a topology begins with, and fits it to the topology. */
#include <sys/stat.h>

#include "coordinator/core/shelving.h"
#include "coordinator/vault/adapt.h"

/* `spate run` has one topology in a new store each time. */
enum {
    LOCAL_TOPOLOGY = 1
};

void origin_fini(struct origin *origin)
{
    for (size_t i = 0; i < origin->dropped_count; i++)
        free(origin->dropped[i]);
    free(origin->dropped);
    free(origin->folder);
    protobuf_free(origin->board);
    free(origin->report);
    free(origin->displaced);
    checkpoint_free(origin->checkpoint);
    checkpoint_free(origin->earlier);
}

static struct adaptation adaptation_for(const struct topology *topology)
{
    return (struct adaptation){topology->graph, topology->origin.dropped, topology->origin.dropped_count};
}

int origin_adapt(struct topology *topology, const Spate__Checkpoint *saved, struct error *error)
{
    struct origin *origin = &topology->origin;
    struct adaptation adaptation = adaptation_for(topology);
    checkpoint_free(origin->checkpoint);
    origin->checkpoint = NULL;
    json_t *report;
    int status = checkpoint_adapt(saved, &adaptation, &origin->checkpoint, &report, error);
    free(origin->report);
    origin->report = reports_dump(report);
    return status;
}

static bool can_take_back(const Spate__Graph *graph)
{
    for (size_t i = 0; i < graph->n_operators; i++) {
        if (graph->operators[i]->commits)
            return false;
    }
    return true;
}

static int explain_damage(const struct shelf_top *top, const char *folder, struct error *error)
{
    error_format(error, ERROR_FAILED, "cannot restore the latest checkpoint: %s", top->damage.message);
    if (top->latest)
        error_append(error,
                     ". The one before it is kept in %s; to go back to it, remove the damaged file. What was "
                     "committed or acknowledged since will not be undone",
                     folder);
    return ERROR_FAILED;
}

int origin_take_top(struct topology *topology, const struct shelf_top *top, const char *folder,
                    struct error *error)
{
    struct origin *origin = &topology->origin;
    if (top->damage.code && (!top->latest || !can_take_back(topology->graph)))
        return explain_damage(top, folder, error);
    if (top->damage.code)
        error_format(&origin->warning, ERROR_FAILED, "going back to the checkpoint before the latest: %s",
                     top->damage.message);
    int status = top->latest ? origin_adapt(topology, top->latest, error) : 0;
    struct adaptation adaptation = adaptation_for(topology);
    if (status == 0 && top->latest && top->earlier && top->earlier->run == top->latest->run &&
        checkpoint_adapt(top->earlier, &adaptation, &origin->earlier, NULL, NULL) != 0)
        origin->earlier = NULL;
    return status;
}

/* ---- The search ---- */

struct search {
    char *from; /* as it was given, or NULL */
    char *root; /* of the shared storage, to see that it can be written to; or NULL */

    /* Where to look, in this order. Each may be NULL. */
    char *savepoints[2];
    struct whereabouts stored;
    uint64_t stored_id;

    /* Of a failed topology whose run this one goes on with; the attempt is 0 if there is none. */
    uint64_t failed_run;
    uint32_t failed_attempt;

    char *folder; /* where it was found, or NULL */
    struct shelf_top top;
    uint64_t last_shelf; /* under the root */
};

static void search_free(void *data)
{
    struct search *search = data;
    free(search->from);
    free(search->root);
    free(search->savepoints[0]);
    free(search->savepoints[1]);
    whereabouts_fini(&search->stored);
    free(search->folder);
    shelf_top_fini(&search->top);
    free(search);
}

static bool is_manifest(const char *address)
{
    struct stat found;
    uint64_t number;
    if (!storage_is_s3(address))
        return stat(address, &found) == 0 && S_ISREG(found.st_mode);
    const char *name = strrchr(address, '/') + 1;
    return shelf_parse_manifest_name(name, &number);
}

/* The address is a manifest or a shelf. */
static int look_at(struct storage *storage, struct search *search, const char *address,
                   const Spate__JobRecord *record, struct error *error)
{
    if (!address || search->folder)
        return 0;
    if (is_manifest(address)) {
        search->folder = string_format("%.*s", (int)(strrchr(address, '/') - address), address);
        return shelf_read_manifest(storage, address, &search->top.latest, error);
    }
    int status = shelf_read_top(storage, address, record, &search->top, error);
    if (search->top.latest || search->top.damage.code)
        search->folder = string_copy(address);
    return status;
}

static int carry_out_search(struct storage *storage, void *data, struct error *error)
{
    struct search *search = data;
    if (search->root && (shelf_prepare(storage, search->root, error) ||
                         vault_find_last_shelf(storage, search->root, &search->last_shelf, error))) {
        error_prefix(error, "the coordinator cannot use the storage");
        return ERROR_FAILED;
    }
    if (look_at(storage, search, search->savepoints[0], NULL, error) ||
        look_at(storage, search, search->savepoints[1], NULL, error))
        return ERROR_FAILED;
    if (search->folder)
        search->failed_attempt = 0;
    return look_at(storage, search, search->stored.shelf, search->stored.record, error);
}

static void send_search(struct topology *topology, struct search *search, enum storage_patience patience)
{
    bool is_far = search->stored.record || (search->from && storage_is_s3(search->from));
    topology->origin.is_sought = true;
    topology->errand =
        vault_send(topology->core->vault, (struct errand_order){.lane = search->stored_id,
                                                                .storage = {.patience = patience},
                                                                .is_quick = !is_far,
                                                                .data = search,
                                                                .work = carry_out_search,
                                                                .free_data = search_free});
}

static int add_ended(struct topology *topology, struct search *search, const char *name, struct error *error)
{
    struct core *core = topology->core;
    struct ended ended;
    struct store_submission stored = {0};
    if (submit_find_ended(core, name, &ended, error) ||
        (ended.id && core->store->read_submission(core->store, ended.id, &stored, error)))
        return ERROR_FAILED;
    const Spate__JobRecord *record = stored.record;
    search->stored_id = ended.id;
    if (ended.id && !(record && record->outcome == JOB_FINISHED))
        search->stored = shelving_locate(core, ended.id, record);
    /* One that failed has left output after its checkpoint, which going on with its run undoes. */
    if (record && ended.failure.code && strcmp(name, topology->graph->name) == 0) {
        search->failed_run = record->layout->run;
        search->failed_attempt = record->layout->attempt;
    }
    store_submission_fini(&stored);
    return 0;
}

static int add_named(struct topology *topology, struct search *search, const char *from, struct error *error)
{
    const struct vault *vault = topology->core->vault;
    search->from = string_copy(from);
    if (*from == '/' || strstr(from, "://")) {
        int size = (int)strlen(from);
        search->savepoints[0] = string_format("%.*s", size - (size > 1 && from[size - 1] == '/'), from);
        return storage_check_address(search->savepoints[0], error);
    }
    if (!strchr(from, '/')) {
        search->savepoints[0] = savepoint_path(vault_folder(vault), from);
        search->savepoints[1] = vault_is_shared(vault) ? savepoint_path(vault_root(vault), from) : NULL;
    }
    return add_ended(topology, search, from, error);
}

static int take_result(struct topology *topology, const struct search *search, struct error *error)
{
    struct origin *origin = &topology->origin;
    int status = errand_status(topology->errand, error);
    if (status != 0 || (status = origin_take_top(topology, &search->top, search->folder, error)))
        return status;
    origin->last_shelf = search->last_shelf;
    checkpoint_free(origin->earlier); /* only the latest is copied */
    origin->earlier = NULL;
    if (!origin->checkpoint && topology->id)
        return error_set(error, ERROR_FAILED, "the coordinator was restarted before it had a checkpoint");
    if (!origin->checkpoint && search->from)
        return error_set(error, ERROR_INVALID,
                         "'%s' is not a savepoint %s, nor a stopped or failed topology that has a checkpoint",
                         search->from,
                         vault_is_shared(topology->core->vault) || storage_is_s3(search->from)
                             ? "that the coordinator can see"
                             : "on the coordinator's machine");
    if (!origin->checkpoint)
        return 0;
    origin->folder = string_copy(search->folder);
    origin->is_savepoint = !search->failed_attempt || origin->checkpoint->run != search->failed_run;
    origin->last_attempt = origin->is_savepoint ? 0 : search->failed_attempt;
    return 0;
}

bool origin_advance(struct topology *topology)
{
    struct origin *origin = &topology->origin;
    if (!origin->is_sought || errand_is_under_way(topology->errand))
        return true;
    struct error error;
    int status = take_result(topology, errand_data(topology->errand), &error);
    origin->is_sought = false;
    topology_release_errand(topology);
    if (status != 0 && topology->id) {
        topology->failure = error;
        topology_finish(topology);
    } else if (status != 0 || (origin->is_dry_run && (!topology->predecessor || origin->is_given))) {
        topology_withdraw(topology, status ? &error : NULL);
    } else {
        return true;
    }
    return false;
}

/* Without a record, as in a backup, nothing says how old the checkpoint is. So it counts as a savepoint. */
void origin_find_again(struct topology *topology)
{
    struct search *search = memory_new(1, sizeof *search);
    search->stored = shelving_locate(topology->core, topology->id, NULL);
    search->stored_id = topology->id;
    send_search(topology, search, STORAGE_ENDLESS);
}

/* ---- Submissions ---- */

static int read_own_folder(struct topology *topology, struct error *error)
{
    struct origin *origin = &topology->origin;
    const char *folder = vault_folder(topology->core->vault);
    char *shelf = vault_shelf_in(folder, LOCAL_TOPOLOGY);
    struct shelf_top top;
    int status = shelf_read_top(NULL, shelf, NULL, &top, error);
    if (status == 0 && top.latest && strcmp(top.latest->name, topology->graph->name) != 0)
        status =
            error_set(error, ERROR_INVALID, "%s has the checkpoints of '%s', not of '%s'; use another folder",
                      folder, top.latest->name, topology->graph->name);
    if (status == 0 && (status = origin_take_top(topology, &top, shelf, error)) == 0)
        status = vault_read_attempt(topology->core->vault, &origin->last_attempt, error);
    shelf_top_fini(&top);
    /* Here, where a failure can still be told. It has this one attempt, unless its checkpoint is damaged. */
    if (status == 0)
        status = vault_write_attempt(topology->core->vault, origin->last_attempt + 2, error);
    free(shelf);
    return status;
}

int origin_find(struct topology *topology, const Spate__Request__Submit *submit, struct error *error)
{
    struct core *core = topology->core;
    struct origin *origin = &topology->origin;
    origin->is_dry_run = submit->dry_run;
    origin->is_given = submit->from != NULL;
    origin->report = submit->dry_run ? string_copy("[]") : NULL;
    for (size_t i = 0; i < submit->n_dropped; i++)
        *ARRAY_PUSH(origin->dropped, origin->dropped_count) = string_copy(submit->dropped[i]);
    origin->is_submitted = true;
    if (!core->vault)
        return 0;
    if (core->config.is_local && !submit->from)
        return read_own_folder(topology, error);
    struct search *search = memory_new(1, sizeof *search);
    search->root =
        vault_is_shared(core->vault) && !submit->dry_run ? string_copy(vault_root(core->vault)) : NULL;
    int status = 0;
    if (submit->from)
        status = add_named(topology, search, submit->from, error);
    else if (submit->replace && !topology->predecessor)
        status = add_ended(topology, search, topology->graph->name, error);
    if (status == 0)
        send_search(topology, search, STORAGE_BRIEF);
    else
        search_free(search);
    return status;
}
