#include "coordinator/core/shelving.h"

#include "coordinator/core/fleet.h"
#include "coordinator/vault/board_file.h"
#include "engine/data/json_value.h"
#include "engine/topology/parameters.h"

/* Runners repeat their trouble four times a second. */
#define TROUBLE_LASTS_NS (2 * SECOND_NS)

static bool has_manifest(const char *folder)
{
    struct shelf_listing listing;
    bool has_one = shelf_list(NULL, folder, &listing, NULL) == 0 && listing.manifest_count > 0;
    shelf_listing_fini(&listing);
    return has_one;
}

/* A backup has no records, and has its checkpoints in its own folder. */
struct whereabouts shelving_locate(const struct core *core, uint64_t id, const Spate__JobRecord *record)
{
    if (record && record->layout->storage)
        return (struct whereabouts){string_copy(record->layout->storage->url), protobuf_copy(&record->base),
                                    false};
    char *own = vault_shelf_in(vault_folder(core->vault), id);
    if (record || !vault_is_shared(core->vault) || has_manifest(own))
        return (struct whereabouts){own, NULL, true};
    free(own);
    return (struct whereabouts){vault_shelf(core->vault, id), NULL, false};
}

struct whereabouts shelving_locate_stored(const struct core *core, uint64_t id)
{
    struct store_submission stored;
    if (core->store->read_submission(core->store, id, &stored, NULL) != 0)
        return shelving_locate(core, id, NULL);
    struct whereabouts whereabouts = shelving_locate(core, id, stored.record);
    store_submission_fini(&stored);
    return whereabouts;
}

void whereabouts_fini(struct whereabouts *whereabouts)
{
    free(whereabouts->shelf);
    protobuf_free(whereabouts->record);
}

/* Where its runners are to put their segments, or NULL. */
static char *shared_shelf(const struct topology *topology)
{
    const struct vault *vault = topology->core->vault;
    return vault && vault_is_shared(vault) ? vault_shelf(vault, topology->id) : NULL;
}

/* ---- A new job ---- */

struct stocking {
    char *from, *shelf; /* the first may be NULL */
    Spate__Checkpoint *checkpoint;
    bool is_shared;
    uint32_t last_attempt;
    Spate__Board *board; /* that was found with it */
};

/* Manifests in shared storage are not removed here, where a deposed coordinator might remove its successor's.
 * The job's attempts are numbered past them instead. */
static int pass_old_manifests(struct storage *storage, struct stocking *stocking, struct error *error)
{
    struct shelf_listing listing;
    if (shelf_prepare(storage, stocking->shelf, error) ||
        shelf_list(storage, stocking->shelf, &listing, error))
        return ERROR_FAILED;
    if (listing.manifest_count > 0)
        stocking->last_attempt =
            MAX_OF(stocking->last_attempt, (uint32_t)(listing.manifests[listing.manifest_count - 1] >> 32));
    shelf_listing_fini(&listing);
    return 0;
}

static int stock(struct storage *storage, void *data, struct error *error)
{
    struct stocking *stocking = data;
    if (stocking->is_shared && pass_old_manifests(storage, stocking, error))
        return ERROR_FAILED;
    if (!stocking->from)
        return 0;
    uint64_t number = checkpoint_number(stocking->last_attempt, UINT32_MAX);
    if (board_file_read(storage, stocking->from, &stocking->board, error) ||
        shelf_copy(storage, stocking->from, stocking->checkpoint, stocking->board, stocking->shelf, number,
                   error))
        return ERROR_FAILED;
    if (!stocking->is_shared)
        shelf_remove_other_manifests(stocking->shelf, number);
    return 0;
}

static void stocking_free(void *data)
{
    struct stocking *stocking = data;
    free(stocking->from);
    free(stocking->shelf);
    checkpoint_free(stocking->checkpoint);
    protobuf_free(stocking->board);
    free(stocking);
}

static struct errand *begin_stocking(const struct topology *topology)
{
    struct vault *vault = topology->core->vault;
    const struct origin *origin = &topology->origin;
    struct stocking *stocking = memory_new(1, sizeof *stocking);
    *stocking = (struct stocking){.from = origin->folder ? string_copy(origin->folder) : NULL,
                                  .shelf = vault_shelf(vault, topology->id),
                                  .checkpoint = checkpoint_copy(origin->checkpoint),
                                  .is_shared = vault_is_shared(vault),
                                  .last_attempt = origin->last_attempt};
    enum storage_patience patience = origin->is_submitted ? STORAGE_THROUGH_OUTAGES : STORAGE_ENDLESS;
    return vault_send(vault,
                      (struct errand_order){.lane = topology->id,
                                            .storage = {.patience = patience},
                                            .is_quick = !origin->folder || !storage_is_s3(origin->folder),
                                            .data = stocking,
                                            .work = stock,
                                            .free_data = stocking_free});
}

int shelving_stock(struct topology *topology, struct error *error)
{
    if (!topology->core->vault)
        return 0;
    if (!topology->errand)
        topology->errand = begin_stocking(topology);
    if (errand_is_under_way(topology->errand))
        return 0;
    struct stocking *stocking = errand_data(topology->errand);
    topology->origin.last_attempt = stocking->last_attempt;
    topology->origin.board = stocking->board;
    stocking->board = NULL;
    topology->storage = shared_shelf(topology);
    int status = errand_status(topology->errand, error);
    topology_release_errand(topology);
    return status;
}

/* ---- A job that is taken up ---- */

struct retrieval_order {
    struct whereabouts from;
    char *to; /* if they have to move; or NULL */
    bool is_shared;
    struct shelf_top top;
};

static int retrieve(struct storage *storage, void *data, struct error *error)
{
    struct retrieval_order *order = data;
    struct shelf_top *top = &order->top;
    if (shelf_read_top(storage, order->from.shelf, order->from.record, top, error) ||
        (order->to && order->is_shared && shelf_prepare(storage, order->to, error)))
        return ERROR_FAILED;
    if (!order->to || !top->latest)
        return 0;
    checkpoint_free(top->earlier); /* only the latest is copied */
    top->earlier = NULL;
    return shelf_copy(storage, order->from.shelf, top->latest, NULL, order->to, top->latest_number, error);
}

static void retrieval_order_free(void *data)
{
    struct retrieval_order *order = data;
    whereabouts_fini(&order->from);
    free(order->to);
    shelf_top_fini(&order->top);
    free(order);
}

int shelving_take_up(struct topology *topology, const Spate__JobRecord *record, struct error *error)
{
    struct vault *vault = topology->core->vault;
    struct retrieval_order *order = memory_new(1, sizeof *order);
    *order = (struct retrieval_order){.from = shelving_locate(topology->core, topology->id, record),
                                      .to = vault_shelf(vault, topology->id),
                                      .is_shared = vault_is_shared(vault)};
    if (strcmp(order->from.shelf, order->to) == 0) {
        free(order->to);
        order->to = NULL;
    }
    bool is_own_folder = order->from.is_own_folder;
    topology->storage = is_own_folder ? NULL : string_copy(order->from.shelf);
    char *landmark = is_own_folder ? NULL : shelf_landmark(order->from.shelf);
    topology->errand = vault_send(
        vault, (struct errand_order){.lane = topology->id,
                                     .storage = {.patience = STORAGE_ENDLESS, .landmark = landmark},
                                     .is_quick = is_own_folder,
                                     .data = order,
                                     .work = retrieve,
                                     .free_data = retrieval_order_free});
    free(landmark);
    if (errand_is_under_way(topology->errand)) {
        topology->awaits_checkpoints = true;
        job_await_checkpoints(topology->job);
        return 0;
    }
    int status = errand_status(topology->errand, error) ||
                 origin_take_top(topology, &order->top, order->from.shelf, error);
    topology_release_errand(topology);
    return status ? ERROR_FAILED : 0;
}

int shelving_advance(struct topology *topology, struct error *error)
{
    if (!topology->awaits_checkpoints || errand_is_under_way(topology->errand) ||
        job_state(topology->job) >= JOB_STOPPING)
        return 0;
    const struct retrieval_order *order = errand_data(topology->errand);
    if (errand_status(topology->errand, error) ||
        origin_take_top(topology, &order->top, order->from.shelf, error))
        return ERROR_FAILED;
    /* Its runners still write to the old place. */
    char *reason = order->to ? string_format("its checkpoints have moved to %s", order->to) : NULL;
    topology_release_errand(topology);
    topology->awaits_checkpoints = false;
    free(topology->storage);
    topology->storage = shared_shelf(topology);
    struct job_origin saved = {.checkpoint = topology->origin.checkpoint,
                               .earlier = topology->origin.earlier};
    job_adopt_checkpoints(topology->job, topology->core->now.steady_ns, &saved, reason);
    free(reason);
    return 0;
}

/* ---- Runners ---- */

Spate__Layout shelving_add_storage(const struct topology *topology, const Spate__Layout *layout,
                                   Spate__Storage *storage)
{
    spate__storage__init(storage);
    storage->url = topology->storage;
    storage->has_is_first_use = storage->is_first_use =
        layout->attempt == topology->first_attempt && layout->version == 1;
    Spate__Layout completed = *layout;
    completed.storage = topology->storage ? storage : NULL;
    return completed;
}

void shelving_list_paths(const struct topology *topology, struct arena *arena, Spate__ToWorker__Start *start)
{
    if (!topology->storage)
        return;
    Spate__LocalPath *path = *ARRAY_PUSH(start->paths, start->n_paths) = arena_new(arena, 1, sizeof *path);
    spate__local_path__init(path);
    if (storage_is_s3(topology->storage)) {
        path->path = (char *)"${env:AWS_CA_BUNDLE}"; /* passed over where it is not set */
        return;
    }
    struct buffer pattern = {0};
    pattern_append_literal(&pattern, topology->storage, strlen(topology->storage));
    path->path = arena_format(arena, "%s/", buffer_text(&pattern));
    path->use = SPATE__LOCAL_PATH__USE__WRITE;
    buffer_fini(&pattern);
}

/* ---- The end ---- */

struct last_board {
    char *shelf;
    Spate__Board *board;
};

static int write_last_board(struct storage *storage, void *data, struct error *error)
{
    const struct last_board *last = data;
    return board_file_write(storage, last->shelf, last->board, error);
}

static void last_board_free(void *data)
{
    struct last_board *last = data;
    free(last->shelf);
    protobuf_free(last->board);
    free(last);
}

/* A policy that has changed since the last checkpoint holds for whoever starts from that. */
void shelving_leave(struct topology *topology)
{
    const Spate__Board *board = job_board(topology->job);
    if (!topology->storage || board->n_notices == 0)
        return;
    struct last_board *last = memory_new(1, sizeof *last);
    *last = (struct last_board){string_copy(topology->storage), protobuf_copy(&board->base)};
    errand_detach(vault_send(topology->core->vault,
                             (struct errand_order){.lane = topology->id,
                                                   .storage = {.patience = STORAGE_THROUGH_OUTAGES},
                                                   .data = last,
                                                   .work = write_last_board,
                                                   .free_data = last_board_free}));
}

/* ---- Trouble ---- */

static bool has_trouble(const struct topology *topology)
{
    return topology->trouble.code && topology->core->now.steady_ns < topology->troubled_ns + TROUBLE_LASTS_NS;
}

static bool are_rows_flowing(const struct topology *topology)
{
    return topology->is_launched && job_state(topology->job) == JOB_RUNNING;
}

void shelving_note_trouble(struct topology *topology, const char *worker, const char *reason)
{
    bool is_news = !has_trouble(topology);
    topology->troubled_ns = topology->core->now.steady_ns;
    if (worker)
        error_format(&topology->trouble, ERROR_FAILED, "worker '%s' is waiting for the storage: %s", worker,
                     reason);
    else
        error_format(&topology->trouble, ERROR_FAILED, "the coordinator is waiting for the storage: %s",
                     reason);
    if (is_news)
        room_record(topology, are_rows_flowing(topology) ? "checkpoint-failed" : "wait",
                    topology->trouble.message);
}

void shelving_describe(const struct topology *topology, json_t *status)
{
    bool has_ended = job_state(topology->job) > JOB_STOPPING;
    if (has_ended && errand_is_under_way(topology->errand) && topology->successor)
        json_object_set_new(status, "state", json_string("recovering"));
    else if (has_ended)
        return;
    if (has_trouble(topology))
        json_object_set_new(status, are_rows_flowing(topology) ? "checkpoint_error" : "waiting_for",
                            json_repaired(topology->trouble.message));
}

void shelving_tick(struct topology *topology)
{
    if (!topology->core->vault || topology->id == 0)
        return;
    struct errands *errands = vault_errands(topology->core->vault);
    struct error trouble;
    if (errands_have_trouble(errands, topology->id, &trouble))
        shelving_note_trouble(topology, NULL, trouble.message);
    /* A job cannot end while its checkpoint is being published. */
    if (job_state(topology->job) == JOB_STOPPING)
        errands_lose_patience(errands, topology->id);
}
