/* The current key's shortlists, in order of time. A pane is a stretch that no window begins or ends within,
 * or a whole session. The top of a window is the top of its panes' shortlists. */
#ifndef OPERATORS_TOP_PANES_H
#define OPERATORS_TOP_PANES_H

#include "operators/top/shortlist.h"

struct pane {
    int64_t start, end;
    struct shortlist shortlist;
};

/* A member of the key's state. Zero is empty. */
struct panes {
    spate_block block;
    uint32_t count;
};

/* It lasts until the state changes. */
static inline const struct pane *top_panes_view(spate_task *task, const struct panes *panes)
{
    return (const void *)spate_block_read(task, panes->block).data;
}

/* Finds or makes the pane that holds [start, end), joining those that overlap it, and sets its index. */
int top_panes_cover(spate_task *task, struct panes *panes, int64_t start, int64_t end,
                    struct ranking *scratch, uint32_t *index) MUST_CHECK;
int top_panes_store(spate_task *task, const struct panes *panes, uint32_t index, struct pane pane) MUST_CHECK;
int top_panes_drop_before(spate_task *task, struct panes *panes, int64_t start) MUST_CHECK;

#endif
