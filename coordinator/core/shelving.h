/* A topology's dealings with its shelf. Shared storage may be slow or away, so all work on it is an errand,
 * and the topology goes on from topology_settle once that has ended. */
#ifndef COORDINATOR_CORE_SHELVING_H
#define COORDINATOR_CORE_SHELVING_H

#include "coordinator/core/internal.h"

/* ---- shelving.c ---- */

/* Where a stored topology's checkpoints are, which need not be where this coordinator would put them. */
struct whereabouts {
    char *shelf;
    Spate__JobRecord *record; /* for shelf_read_top; NULL unless they are in shared storage */
    bool is_own_folder;
};

struct whereabouts shelving_locate(const struct core *core, uint64_t id, const Spate__JobRecord *record);
struct whereabouts shelving_locate_stored(const struct core *core, uint64_t id);
void whereabouts_fini(struct whereabouts *whereabouts);

/* Fills a new job's shelf from its origin. Call it again until no errand is under way. */
int shelving_stock(struct topology *topology, struct error *error) MUST_CHECK;

/* Reads the checkpoints of a job that is about to be taken up, or has the job wait for them. */
int shelving_take_up(struct topology *topology, const Spate__JobRecord *record,
                     struct error *error) MUST_CHECK;

/* Gives a waiting job its checkpoints, if they have come. */
int shelving_advance(struct topology *topology, struct error *error) MUST_CHECK;

/* The same layout, with the storage that its runners use. */
Spate__Layout shelving_add_storage(const struct topology *topology, const Spate__Layout *layout,
                                   Spate__Storage *storage);

/* What a launcher must let a runner reach. */
void shelving_list_paths(const struct topology *topology, struct arena *arena, Spate__ToWorker__Start *start);

/* For a topology that has ended and keeps its checkpoints. */
void shelving_leave(struct topology *topology);

/* Why it waits for the storage. `worker` is NULL for the coordinator. */
void shelving_note_trouble(struct topology *topology, const char *worker, const char *reason);
void shelving_describe(const struct topology *topology, json_t *status);
void shelving_tick(struct topology *topology);

/* ---- savepoints.c. The caller frees the paths. ---- */

char *savepoint_path(const char *root, const char *name);

/* Copies its job's latest checkpoint; or the latest of an ended topology, if that has one. */
struct errand *savepoint_begin(const struct topology *topology, enum storage_patience patience);
struct errand *savepoint_begin_of_ended(const struct topology *heir, uint64_t id);

/* Releases the errand, which has ended. `path` is NULL if there is no savepoint. */
int savepoint_conclude(struct errand **errand, char **path, struct error *error) MUST_CHECK;

/* Turns a shelf in the coordinator's folder into a savepoint there. `path` stays NULL if it has no
 * checkpoint. */
int savepoint_from_shelf(const struct topology *heir, const char *shelf, char **path,
                         struct error *error) MUST_CHECK;

/* Makes the savepoint that the call has asked for. It is answered from savepoints_advance. */
void savepoint_answer(struct topology *topology, struct call *call);
void savepoints_advance(struct topology *topology);
void savepoints_fini(struct topology *topology);

/* ---- backups.c ---- */

void backups_advance(struct core *core);
void backups_free(struct core *core);

#endif
