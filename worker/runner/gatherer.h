/* Gathers the segments that a runner's tasks restore from: local copies where they are whole, and the rest
 * from the coordinator or from shared storage. */
#ifndef WORKER_RUNNER_GATHERER_H
#define WORKER_RUNNER_GATHERER_H

#include "engine/checkpoint/snapshot.h"
#include "engine/net/frames.h"

struct gatherer;

struct gatherer_config {
    uv_loop_t *loop;
    struct frames *control;              /* borrowed until gatherer_close */
    const char *copy_folder;             /* or NULL */
    const Spate__Checkpoint *checkpoint; /* copied; NULL if it is only to find the storage */
    const Spate__Storage *storage;       /* or NULL */
    const bool *is_needed;               /* for each of its segments */

    /* Called once, from the loop, unless it is closed first. An error says what is damaged or missing,
     * or why the storage refuses this worker. */
    void *context;
    void (*on_done)(void *context, const struct error *error, bool is_damage);
};

struct gatherer *gatherer_new(const struct gatherer_config *config);

/* No task may still be restoring. The memory goes as the loop runs. */
void gatherer_close(struct gatherer *gatherer);

/* Its segments are there once it is done. */
const struct snapshot *gatherer_snapshot(const struct gatherer *gatherer);

/* Whether it is waiting for the storage, and why. */
bool gatherer_has_trouble(const struct gatherer *gatherer, struct error *trouble);
void gatherer_take_chunk(struct gatherer *gatherer, const Spate__Chunk *chunk);

#endif
