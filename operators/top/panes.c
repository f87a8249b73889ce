#include "operators/top/panes.h"

int top_panes_store(spate_task *task, const struct panes *panes, uint32_t index, struct pane pane)
{
    struct pane *stored = spate_block_write(task, panes->block, index * sizeof pane, sizeof pane);
    if (!stored)
        return SPATE_FAILED;
    *stored = pane;
    return SPATE_OK;
}

/* Puts `added` places, for the caller to fill, where `removed` panes were. */
static int splice(spate_task *task, struct panes *panes, uint32_t index, uint32_t removed, uint32_t added)
{
    size_t after = panes->count - index - removed, count = panes->count - removed + added;
    size_t room = spate_block_read(task, panes->block).size / sizeof(struct pane);
    size_t roomy_bytes = (count + count / 2) * sizeof(struct pane);
    if (count > room && spate_block_resize(task, &panes->block, roomy_bytes))
        return SPATE_FAILED;
    if (after > 0 && added != removed) {
        struct pane *from = spate_block_write(task, panes->block, index * sizeof *from,
                                              (MAX_OF(removed, added) + after) * sizeof *from);
        if (!from)
            return SPATE_FAILED;
        memmove(from + added, from + removed, after * sizeof *from);
    }
    panes->count = (uint32_t)count;
    return count < room / 4 ? spate_block_resize(task, &panes->block, roomy_bytes) : SPATE_OK;
}

static uint32_t first_ending_after(const struct pane *panes, uint32_t count, int64_t time)
{
    uint32_t low = 0;
    for (uint32_t high = count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (panes[middle].end > time)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

int top_panes_cover(spate_task *task, struct panes *panes, int64_t start, int64_t end,
                    struct ranking *scratch, uint32_t *index)
{
    const struct pane *all = top_panes_view(task, panes);
    uint32_t first = *index = first_ending_after(all, panes->count, start), next = first;
    if (first < panes->count && all[first].start <= start && end <= all[first].end)
        return SPATE_OK;
    struct pane joined = {.start = start, .end = end};
    for (; next < panes->count && top_panes_view(task, panes)[next].start < end; next++) {
        struct pane part = top_panes_view(task, panes)[next];
        joined.start = MIN_OF(joined.start, part.start);
        joined.end = MAX_OF(joined.end, part.end);
        if (next == first)
            joined.shortlist = part.shortlist;
        else if (shortlist_merge(task, &joined.shortlist, &part.shortlist, scratch))
            return SPATE_FAILED;
    }
    return splice(task, panes, first, next - first, 1) ? SPATE_FAILED
                                                       : top_panes_store(task, panes, first, joined);
}

int top_panes_drop_before(spate_task *task, struct panes *panes, int64_t start)
{
    uint32_t count = 0;
    for (; count < panes->count && top_panes_view(task, panes)[count].start < start; count++) {
        struct pane dropped = top_panes_view(task, panes)[count];
        spate_list_clear(task, &dropped.shortlist.contenders);
    }
    return splice(task, panes, 0, count, 0);
}
