/* Takes what may quote protected rows out of a runner's reports, and leaves it in its worker's private log.
 */
#ifndef WORKER_RUNNER_DISCRETION_H
#define WORKER_RUNNER_DISCRETION_H

#include "engine/base/error.h"
#include "engine/base/memory.h"
#include "proto/runner.pb-c.h"

enum {
    DISCRETION_REMEMBERED_KEYS = 256
};

struct discretion {
    const char *log_place;                            /* where the private log is, for messages; borrowed */
    uint64_t logged_keys[DISCRETION_REMEMBERED_KEYS]; /* hashes of the latest */
    uint32_t logged_key_count;
};

/* Safe from any thread. */
struct error discretion_conceal_failure(const struct discretion *discretion, const char *operator_name,
                                        const struct error *failure);

/* For the runner's loop. It accepts a NULL `spread`. */
void discretion_conceal_hot_keys(struct discretion *discretion, const char *operator_name,
                                 Spate__TaskMetrics__Spread *spread, struct arena *arena);

#endif
