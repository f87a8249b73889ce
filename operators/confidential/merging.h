/* Gathers opened parts into groups, and emits each group when it is complete. The groups are in keyed state,
 * under the one key of a single task. */
#ifndef OPERATORS_CONFIDENTIAL_MERGING_H
#define OPERATORS_CONFIDENTIAL_MERGING_H

#include "operators/confidential/groups.h"

/* Zero at first, but for `doubts`. It must come first in the task's context. */
struct merger {
    const struct doubts *doubts;
    struct buffer key;
    struct group_scratch scratch;
    bool has_results, has_lost_part; /* found at the end */
};

/* Takes the batch that has just been opened. */
int merger_add(spate_task *task, struct merger *merger, const struct opener *opener) MUST_CHECK;
int merger_on_timer(spate_task *task, struct merger *merger) MUST_CHECK;
int merger_finish(spate_task *task, struct merger *merger) MUST_CHECK;
void merger_fini(struct merger *merger);

#endif
