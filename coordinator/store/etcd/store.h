/* The store of a cluster with standbys, for one leader's term. docs/standby.md says what is kept where. */
#ifndef COORDINATOR_STORE_ETCD_STORE_H
#define COORDINATOR_STORE_ETCD_STORE_H

#include "coordinator/election/term.h"
#include "coordinator/etcd/settings.h"
#include "coordinator/store/store.h"

enum {
    ETCD_STORE_MAX_SUBMISSION_BYTES = 32 << 20
};

/* A new leader reads all events before it serves, so there are fewer than in SQLite. */
#define ETCD_STORE_LIMITS ((struct store_limits){100, 256, 256 << 20})

struct etcd_store_config {
    const struct etcd_settings *settings; /* borrowed */
    struct term term;
    const char *log_path; /* of this coordinator's own database of logs */
    struct store_limits limits;
    bool may_found; /* may make the store if etcd has none yet */

    /* Gives a new store its first records, or is NULL. With it, it is an error if etcd has a store. */
    int (*fill)(void *context, struct store *store, struct error *error);
    void *context;
};

int etcd_store_new(const struct etcd_store_config *config, struct store **result,
                   struct error *error) MUST_CHECK;

#endif
