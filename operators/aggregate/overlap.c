#include "operators/aggregate/overlap.h"

#include <string.h>

#include "operators/aggregate/accumulators.h"

/* Merges either the accumulators that the stacks keep totals of, or the others. */
static int merge_some(spate_task *task, void *into, const void *from, bool growing)
{
    const struct aggregate_options *options = spate_options(task);
    for (uint32_t i = 0; i < options->count; i++) {
        const struct aggregate *aggregate = &options->aggregates[i];
        if (aggregate_grows(aggregate) == growing &&
            aggregate->function->merge(task, aggregate, (char *)into + aggregate->offset,
                                       (const char *)from + aggregate->offset) != SPATE_OK)
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

static int load(spate_task *task, const struct overlap *overlap, uint32_t index, void *copy)
{
    size_t size = ((const struct aggregate_options *)spate_options(task))->pane_bytes;
    spate_string panes = spate_block_read(task, overlap->panes);
    if (panes.size < (index + 1) * size)
        return spate_give_up(task, "the state of a window is damaged");
    memcpy(copy, panes.data + index * size, size);
    return SPATE_OK;
}

static int store(spate_task *task, const struct overlap *overlap, uint32_t index, const void *copy)
{
    size_t size = ((const struct aggregate_options *)spate_options(task))->pane_bytes;
    void *pane = spate_block_write(task, overlap->panes, index * size, size);
    if (!pane)
        return SPATE_FAILED;
    memcpy(pane, copy, size);
    return SPATE_OK;
}

int overlap_push(spate_task *task, struct overlap *overlap, const struct pane *pane)
{
    const struct aggregate_options *options = spate_options(task);
    if (spate_block_resize(task, &overlap->panes, (overlap->end + 1) * options->pane_bytes) ||
        store(task, overlap, overlap->end++, pane))
        return SPATE_FAILED;
    return merge_some(task, overlap + 1, pane, false);
}

int overlap_total(spate_task *task, const struct overlap *overlap, struct pane *total, struct pane *spare)
{
    const struct aggregate_options *options = spate_options(task);
    memset(total, 0, options->pane_bytes);
    if (overlap->first < overlap->back &&
        (load(task, overlap, overlap->first, spare) || merge_some(task, total, spare, false)))
        return SPATE_FAILED;
    for (uint32_t i = overlap->first; options->has_growing && i < overlap->end; i++)
        if (load(task, overlap, i, spare) || merge_some(task, total, spare, true))
            return SPATE_FAILED;
    return merge_some(task, total, overlap + 1, false);
}

/* With the front used up, the back becomes the front, at the start of the block. */
static int turn_over(spate_task *task, struct overlap *overlap, struct pane *spare)
{
    const struct aggregate_options *options = spate_options(task);
    size_t size = options->pane_bytes;
    uint32_t count = overlap->end - overlap->back;
    char *panes = spate_block_write(task, overlap->panes, 0, overlap->end * size);
    if (!panes)
        return SPATE_FAILED;
    memmove(panes, panes + overlap->back * size, count * size);
    overlap->first = 0;
    overlap->back = overlap->end = count;
    if (spate_block_resize(task, &overlap->panes, count * size))
        return SPATE_FAILED;
    accumulators_release(task, overlap + 1);
    memset(overlap + 1, 0, size);

    void *later = (char *)spare + size;
    for (uint32_t i = count; i > 1; i--)
        if (load(task, overlap, i - 1, later) || load(task, overlap, i - 2, spare) ||
            merge_some(task, spare, later, false) || store(task, overlap, i - 2, spare))
            return SPATE_FAILED;
    return SPATE_OK;
}

int overlap_drop_before(spate_task *task, struct overlap *overlap, int64_t number, struct pane *spare)
{
    bool has_cut_back = false;
    for (; !overlap_is_empty(overlap); overlap->first++) {
        if (load(task, overlap, overlap->first, spare))
            return SPATE_FAILED;
        if (spare->number >= number)
            break;
        accumulators_release(task, spare);
        has_cut_back = overlap->first >= overlap->back;
    }
    overlap->back = MAX_OF(overlap->back, overlap->first);
    return has_cut_back || overlap_is_empty(overlap) ? turn_over(task, overlap, spare) : SPATE_OK;
}
