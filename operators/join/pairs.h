/* Collects pairs of a row of one batch, the probe, and a kept row of the other input. It tests them by
 * `where` and emits them a batch at a time, so memory does not depend on how many rows match. */
#ifndef OPERATORS_JOIN_PAIRS_H
#define OPERATORS_JOIN_PAIRS_H

#include "operators/join/options.h"
#include "operators/join/timeline.h"

struct pairs {
    spate_task *task;
    const struct join_options *options;
    const spate_batch *probe; /* with the fields of its side's schema */
    uint32_t probe_side;
    bool has_matched[SPATE_BATCH_ROWS]; /* by row of the probe, as of the last flush */

    spate_batch *batch; /* NULL while there are no pairs; the probe's columns are set by the flush */
    size_t bytes;
    uint16_t probe_rows[SPATE_BATCH_ROWS];
    bool is_alone[SPATE_BATCH_ROWS];
    struct place marks[SPATE_BATCH_ROWS];
};

/* The probe is borrowed until the last flush. Rows may be added to it meanwhile. */
void pairs_begin(struct pairs *pairs, spate_task *task, const spate_batch *probe, uint32_t probe_side);
void pairs_fini(struct pairs *pairs);

/* `kept` is NULL for a left row that has no partner. If the pair matches and `mark` is not zero, the row
 * there, under the key of the probe's row, is marked as matched. Returns whether it is time to flush. */
bool pairs_add(struct pairs *pairs, uint32_t probe_row, const struct kept_row *kept, struct place mark);

/* It can change the current key. */
int pairs_flush(struct pairs *pairs) MUST_CHECK;

#endif
