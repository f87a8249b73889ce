/* Where a coordinator keeps checkpoints: a shelf for each topology. Call it on the loop's thread. Publishing,
 * which waits for the disk, runs on another. */
#ifndef COORDINATOR_VAULT_VAULT_H
#define COORDINATOR_VAULT_VAULT_H

#include <uv.h>

#include "coordinator/vault/shelf.h"

struct vault;

/* `error` is NULL on success. */
typedef void vault_published(void *context, uint64_t topology, const struct error *error);

/* `folder` is the coordinator's, and is absolute. */
struct vault *vault_new(uv_loop_t *loop, const char *folder, vault_published *on_published, void *context);

/* What is being published is finished without a word, and the memory goes as the loop runs. It accepts NULL.
 */
void vault_close(struct vault *vault);

/* Before any other call: keeps checkpoints and savepoints in that shared place instead. `cluster` is the same
 * for all coordinators of one cluster, and for no other. */
int vault_use_storage(struct vault *vault, const char *place, const char *cluster,
                      struct error *error) MUST_CHECK;

const char *vault_folder(const struct vault *vault);

/* The topology's shelf under a coordinator's folder. The caller frees it. */
char *vault_shelf_in(const char *folder, uint64_t topology);

/* A failure shows when a checkpoint that needs the segment is published. */
void vault_append(struct vault *vault, uint64_t topology, uint32_t attempt, const Spate__Chunk *chunk);

/* Appends what there is of these bytes. */
int vault_fetch(const struct vault *vault, uint64_t topology, const Spate__FromRunner__Fetch *fetch,
                struct buffer *bytes, struct error *error) MUST_CHECK;

/* Makes the checkpoint durable, and then removes all that neither it nor `previous`, which may be NULL,
 * needs. A topology publishes one at a time. */
void vault_publish(struct vault *vault, uint64_t topology, const Spate__Checkpoint *checkpoint,
                   const Spate__Checkpoint *previous);

/* Removes the segments that were on their way into a checkpoint, for a topology that has ended. */
void vault_abandon_uploads(struct vault *vault, uint64_t topology);
void vault_remove(struct vault *vault, uint64_t topology);

/* Removes the shelves of all topologies but these. */
void vault_sweep(struct vault *vault, const uint64_t *kept, size_t count);

/* For `spate run`, which has no database to keep it in: the highest attempt that may have run. */
int vault_read_attempt(const struct vault *vault, uint32_t *attempt, struct error *error) MUST_CHECK;
int vault_write_attempt(const struct vault *vault, uint32_t attempt, struct error *error) MUST_CHECK;

#endif
