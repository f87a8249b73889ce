/* Moves a cluster's records between kinds of store. */
#ifndef COORDINATOR_STORE_COPY_H
#define COORDINATOR_STORE_COPY_H

#include "coordinator/store/store.h"

/* `to` is empty. Topologies keep their ids, which name their checkpoints. Logs begin at position 0. */
int store_copy(struct store *from, struct store *to, bool with_jobs, struct error *error) MUST_CHECK;

#endif
