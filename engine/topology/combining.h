/* Combining before the shuffle: the tasks that send to a bolt add up the rows of each key, and send partials
 * in their place. It adds nothing to the graph, and partials share their channels with plain rows. */
#ifndef ENGINE_TOPOLOGY_COMBINING_H
#define ENGINE_TOPOLOGY_COMBINING_H

#include <spate.h>

enum {
    COMBINING_MAX_BYTES = 1024
};

/* What a bolt offers. The order of rows must not matter to it. */
struct combining {
    size_t bytes; /* of one partial's accumulators, which start as zero; a multiple of 8 */

    /* For a bolt that diverts late rows: only rows between the same multiples of this are combined, and their
     * partial has the last event time of that pane. Otherwise 0. */
    int64_t pane_ns;

    /* That one partial can take, or 0 for any number. With a limit, a partial that turns a row away is taken
     * to be full, since it may turn away all that follow. */
    uint32_t most_rows;

    /* On a sender's thread: adds each row to its entry of `targets`. It sets the entry to NULL for a row
     * that must go on as it is, and leaves out those that are NULL already. */
    void (*fold)(const void *options, const spate_batch *batch, int64_t now_ns, void **targets);

    /* Stands in for execute_batch. Of the batch, only keys and event times mean anything. The accumulators
     * lie end to end. It is NULL if `fold` keeps only rows that the bolt has no use for. */
    int (*merge)(spate_task *task, const spate_batch *batch, const char *accumulators);
};

/* In `plan`. It is taken up for those inputs where it cannot change a result. */
void plan_offer_combining(spate_plan *plan, const struct combining *combining);

/* A batch of partials has its stream's fields, so that it is routed as rows are, but with a bool for each
 * that is not in the key. These follow them. */
enum {
    PARTIAL_ROWS,         /* int: how many it stands for */
    PARTIAL_ACCUMULATORS, /* bytes */
    PARTIAL_EXTRA_FIELDS,
};

#endif
