/* Publishes checkpoints whose segments the runners have put in shared storage, and removes what is no longer
 * needed. Call it on the loop's thread. */
#ifndef COORDINATOR_VAULT_DEPOT_H
#define COORDINATOR_VAULT_DEPOT_H

#include "coordinator/vault/vault.h"

struct depot;

/* The vault is borrowed. Free the depot once the vault's errands are closed. It accepts NULL. */
struct depot *depot_new(struct vault *vault, vault_published *on_published, void *context);
void depot_free(struct depot *depot);

/* As vault_publish. */
void depot_publish(struct depot *depot, uint64_t topology, const Spate__Checkpoint *checkpoint,
                   const Spate__Checkpoint *previous, const Spate__Board *board);

/* For when the topology's job has gone. */
void depot_forget(struct depot *depot, uint64_t topology);

#endif
