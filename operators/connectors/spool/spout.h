/* A spout that reads its own spool. All that it adds is a receiver:
 *
 *     struct my_options { struct spooled_options spooled; ... };    both must come first
 *     struct my_context { struct spooled_spout spooled; ... };
 *
 *     plan:     spooled_plan(plan, &options->spooled, kinds), then spate_plan_guarantee
 *     prepare:  spooled_prepare(task), then start the receiver on context->spooled.spool
 *     cleanup:  spooled_stop(task), then stop and join the receiver, then spooled_cleanup(task)
 *
 *     CONNECTOR_SPOUT(my_read, "my-read", SPOOLED_SPOUT_MEMBERS, .plan = plan, ...);
 */
#ifndef OPERATORS_CONNECTORS_SPOOL_SPOUT_H
#define OPERATORS_CONNECTORS_SPOOL_SPOUT_H

#include "operators/connectors/spool/spool.h"

struct spooled_options {
    const char *folder;
    int64_t size;
    struct payload_options payload;
    uint64_t place; /* planned, as in the position */
};

struct spooled_spout {
    struct spool *spool;
    uint64_t identity; /* random, and the same for as long as the spool's folder lasts */
    struct spooled_reading *reading;
};

struct spool_position {
    uint64_t identity;
    uint64_t place;  /* a digest of the option `spool` */
    uint64_t number; /* of the next message */
};

// clang-format off
/* Rows of the option table, with those of PAYLOAD_READING_OPTIONS. */
#define SPOOLED_OPTIONS(kinds)                                                                          \
    PAYLOAD_READING_OPTIONS(offsetof(struct spooled_options, payload), kinds),                          \
    {"spool", SPATE_OPTION_PATH, offsetof(struct spooled_options, folder),                              \
     .help = "The folder where messages wait for a checkpoint; by default one of the worker's own."},   \
    {"spool_size", SPATE_OPTION_SIZE, offsetof(struct spooled_options, size), .fallback = "1GiB",       \
     .minimum = "4KiB", .help = "How much the spool holds before it pushes back."}

#define SPOOLED_SPOUT_MEMBERS                                                                           \
    .emits = "`fields`, then `metadata`; for text, `line`",                                             \
    .position_size = sizeof(struct spool_position), .open_split = spooled_open_split,                   \
    .next_tuple = spooled_next_tuple, .checkpoint = spooled_checkpoint, .commit = spooled_commit
// clang-format on

/* Plans the payload, and one task that stays on its worker. Kinds may only ever be added at the end. */
int spooled_plan(spate_plan *plan, struct spooled_options *options,
                 const struct metadata_kind *kinds) MUST_CHECK;

/* It waits for an earlier attempt to let go of the spool, so listen only after it. */
int spooled_prepare(spate_task *task) MUST_CHECK;

/* Both also follow a failed spooled_prepare. After the first, appends fail, but a sync still works. */
void spooled_stop(spate_task *task);
void spooled_cleanup(spate_task *task);

int spooled_open_split(spate_task *task, spate_split *split);
int spooled_next_tuple(spate_task *task);
int spooled_checkpoint(spate_task *task, uint64_t number);
int spooled_commit(spate_task *task, uint64_t number);

#endif
