/* The panes of the current key that take no more rows, but belong to overlapping windows still to come.
 *
 * They form a queue of two stacks, so that a result costs a few merges however many panes it covers. Each
 * pane in the front holds the total of itself and the later ones there, and one more total covers the back.
 * Accumulators that grow with their values stay out of this, since a total in each pane would multiply their
 * size; they are merged pane by pane. */
#ifndef OPERATORS_AGGREGATE_OVERLAP_H
#define OPERATORS_AGGREGATE_OVERLAP_H

#include "operators/aggregate/panes.h"

/* In the key's fixed state. A pane follows it, with the total of the back. */
struct overlap {
    int64_t next_window; /* its number; it means nothing while the queue is empty */
    spate_block panes;
    uint32_t first, back, end; /* the front is [first, back) */
};

static inline bool overlap_is_empty(const struct overlap *overlap)
{
    return overlap->first == overlap->end;
}

/* Takes over a pane that is later than all the others. */
int overlap_push(spate_task *task, struct overlap *overlap, const struct pane *pane) MUST_CHECK;

/* `spare` is room for two panes. The caller releases `total`, which may be a third. */
int overlap_total(spate_task *task, const struct overlap *overlap, struct pane *total,
                  struct pane *spare) MUST_CHECK;
int overlap_drop_before(spate_task *task, struct overlap *overlap, int64_t number,
                        struct pane *spare) MUST_CHECK;

#endif
