/* Adds a frame of each running topology to the history, once a second. */
#ifndef COORDINATOR_HISTORY_RECORDER_H
#define COORDINATOR_HISTORY_RECORDER_H

#include "coordinator/core/core.h"
#include "coordinator/history/archive.h"

struct recorder {
    struct archive *archive;
    struct store *store;
    uint64_t *round; /* the topologies that have yet to get this second's frame */
    size_t round_count;
    int64_t due_ns;
    uint64_t newest; /* the highest id that it has seen */
    bool is_failing;
};

/* Where the folder's history cannot be opened it says so, and keeps one in memory. */
int recorder_init(struct recorder *recorder, const char *folder, struct store *store,
                  struct error *error) MUST_CHECK;
void recorder_fini(struct recorder *recorder);

/* Call it every CORE_TICK_MS. With more topologies than it has time for, they get fewer frames. */
void recorder_tick(struct recorder *recorder, struct core *core);

#endif
