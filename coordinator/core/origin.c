/* Finds the saved state that a topology begins with, and fits it to the topology. */
#include <libgen.h>
#include <sys/stat.h>

#include "coordinator/core/internal.h"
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

int origin_read_shelf(struct topology *topology, const char *folder, struct error *error)
{
    struct origin *origin = &topology->origin;
    struct shelf_top top;
    int status = shelf_read_top(folder, &top, error);
    if (status == 0 && top.damage.code && (!top.latest || !can_take_back(topology->graph)))
        status = explain_damage(&top, folder, error);
    if (status == 0 && top.damage.code)
        error_format(&origin->warning, ERROR_FAILED, "going back to the checkpoint before the latest: %s",
                     top.damage.message);
    if (status == 0 && top.latest)
        status = origin_adapt(topology, top.latest, error);
    struct adaptation adaptation = adaptation_for(topology);
    if (status == 0 && top.latest && top.earlier && top.earlier->run == top.latest->run &&
        checkpoint_adapt(top.earlier, &adaptation, &origin->earlier, NULL, NULL) != 0)
        origin->earlier = NULL;
    shelf_top_fini(&top);
    return status;
}

static int read_manifest(struct topology *topology, const char *path, struct error *error)
{
    Spate__Checkpoint *saved;
    int status = shelf_read_manifest(path, &saved, error);
    if (status != 0)
        return status;
    status = origin_adapt(topology, saved, error);
    checkpoint_free(saved);
    char *copy = string_copy(path);
    topology->origin.folder = string_copy(dirname(copy));
    free(copy);
    return status;
}

/* Takes the path, which is a manifest or a shelf. */
static int read_path(struct topology *topology, char *path, struct error *error)
{
    struct origin *origin = &topology->origin;
    origin->is_savepoint = true;
    struct stat found;
    if (stat(path, &found) == 0 && S_ISREG(found.st_mode)) {
        int status = read_manifest(topology, path, error);
        free(path);
        return status;
    }
    origin->folder = path;
    int status = origin_read_shelf(topology, path, error);
    checkpoint_free(origin->earlier); /* only the latest is copied */
    origin->earlier = NULL;
    return status;
}

static int read_ended(struct topology *topology, const char *name, struct error *error)
{
    struct core *core = topology->core;
    struct ended ended;
    struct store_submission stored = {0};
    if (submit_find_ended(core, name, &ended, error))
        return ERROR_FAILED;
    if (ended.id == 0)
        return 0;
    int status = read_path(topology, vault_shelf_in(vault_folder(core->vault), ended.id), error);
    /* One that failed has left output after its checkpoint, which going on with its run undoes. */
    if (status == 0 && ended.failure.code && strcmp(name, topology->graph->name) == 0 &&
        core->store->read_submission(core->store, ended.id, &stored, NULL) == 0 && stored.record &&
        topology->origin.checkpoint && topology->origin.checkpoint->run == stored.record->layout->run) {
        topology->origin.is_savepoint = false;
        topology->origin.last_attempt = stored.record->layout->attempt;
    }
    store_submission_fini(&stored);
    return status;
}

static int read_named(struct topology *topology, const char *from, struct error *error)
{
    char *path = *from == '/' ? string_copy(from) : savepoint_path(topology->core, from);
    struct stat found;
    int status;
    if (stat(path, &found) == 0 && (*from == '/' || !strchr(from, '/'))) {
        status = read_path(topology, path, error);
    } else {
        free(path);
        status = read_ended(topology, from, error);
    }
    if (status == 0 && !topology->origin.checkpoint)
        return error_set(
            error, ERROR_INVALID,
            "'%s' is not a savepoint on the coordinator's machine, nor a stopped or failed topology "
            "that has a checkpoint",
            from);
    return status;
}

static int read_own_folder(struct topology *topology, struct error *error)
{
    struct origin *origin = &topology->origin;
    const char *folder = vault_folder(topology->core->vault);
    char *shelf = vault_shelf_in(folder, LOCAL_TOPOLOGY);
    struct shelf_top top;
    int status = shelf_read_top(shelf, &top, error);
    if (status == 0 && top.latest && strcmp(top.latest->name, topology->graph->name) != 0)
        status =
            error_set(error, ERROR_INVALID, "%s has the checkpoints of '%s', not of '%s'; use another folder",
                      folder, top.latest->name, topology->graph->name);
    shelf_top_fini(&top);
    if (status == 0 && (status = origin_read_shelf(topology, shelf, error)) == 0)
        status = vault_read_attempt(topology->core->vault, &origin->last_attempt, error);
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
    if (submit->from)
        return read_named(topology, submit->from, error);
    if (core->config.is_local && core->vault)
        return read_own_folder(topology, error);
    int status =
        submit->replace && !topology->predecessor ? read_ended(topology, topology->graph->name, error) : 0;
    if (!origin->checkpoint) {
        free(origin->folder);
        origin->folder = NULL;
    }
    return status;
}
