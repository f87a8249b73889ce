/* The tree is a treap, whose priorities are hashes of the panes' numbers. A pane's place, and a link's, is
 * its offset in the block. */
#include "operators/aggregate/panes.h"

#include <string.h>

#include "operators/aggregate/options.h"

/* It opens the block. */
struct tree {
    uint32_t root;
    uint32_t free; /* a list of unused places, linked by their first child */
};

enum {
    ROOT_LINK = offsetof(struct tree, root),
    FREE_LINK = offsetof(struct tree, free),
};

static size_t pane_bytes(const spate_task *task)
{
    return ((const struct aggregate_options *)spate_options(task))->pane_bytes;
}

static const struct pane *pane_at(const char *tree, uint32_t place)
{
    return (const struct pane *)(tree + place);
}

static uint32_t follow(const char *tree, uint32_t link)
{
    return *(const uint32_t *)(tree + link);
}

static uint32_t child_link(uint32_t place, bool is_later)
{
    return place + (uint32_t)(offsetof(struct pane, children) + is_later * sizeof(uint32_t));
}

/* A failure has failed the task, which is then stopped. */
static void set_link(spate_task *task, spate_block block, uint32_t link, uint32_t place)
{
    uint32_t *target = spate_block_write(task, block, link, sizeof *target);
    if (target)
        *target = place;
}

static uint64_t priority(int64_t number)
{
    uint64_t bits = (uint64_t)number * UINT64_C(0x9e3779b97f4a7c15);
    return (bits ^ bits >> 32) * UINT64_C(0xbf58476d1ce4e5b9);
}

/* Returns 0 on failure. */
static uint32_t take_place(spate_task *task, spate_block *block)
{
    spate_string tree = spate_block_read(task, *block);
    uint32_t place = tree.size ? follow(tree.data, FREE_LINK) : 0;
    if (place) {
        set_link(task, *block, FREE_LINK, pane_at(tree.data, place)->children[0]);
        return place;
    }
    size_t end = MAX_OF(tree.size, sizeof(struct tree));
    return spate_block_resize(task, block, end + pane_bytes(task)) == SPATE_OK ? (uint32_t)end : 0;
}

/* Returns the place of the copy that it adds, or 0 on failure. */
static uint32_t insert(spate_task *task, spate_block *block, const struct pane *pane)
{
    uint32_t place = take_place(task, block);
    void *copy = place ? spate_block_write(task, *block, place, pane_bytes(task)) : NULL;
    if (!copy)
        return 0;
    memcpy(copy, pane, pane_bytes(task));

    const char *tree = spate_block_read(task, *block).data;
    uint32_t link = ROOT_LINK, below;
    while ((below = follow(tree, link)) && priority(pane_at(tree, below)->number) > priority(pane->number))
        link = child_link(below, pane->number > pane_at(tree, below)->number);
    set_link(task, *block, link, place);

    /* What hung there is split between the new pane's two sides. */
    uint32_t sides[] = {child_link(place, false), child_link(place, true)};
    while (below) {
        bool is_later = pane_at(tree, below)->number > pane->number;
        set_link(task, *block, sides[is_later], below);
        sides[is_later] = child_link(below, !is_later);
        below = follow(tree, sides[is_later]);
    }
    set_link(task, *block, sides[0], 0);
    set_link(task, *block, sides[1], 0);
    return place;
}

static void clear_accumulators(const spate_task *task, struct pane *pane)
{
    memset(pane + 1, 0, pane_bytes(task) - sizeof *pane);
}

int panes_begin(spate_task *task, struct pane *newest, int64_t number)
{
    if (newest->is_open) {
        if (!insert(task, &newest->older, newest))
            return SPATE_FAILED;
        clear_accumulators(task, newest);
    }
    newest->number = number;
    newest->is_open = true;
    return SPATE_OK;
}

uint32_t panes_load(spate_task *task, struct pane *newest, int64_t number, struct pane *copy, bool *is_new)
{
    spate_string tree = spate_block_read(task, newest->older);
    uint32_t place = tree.size ? follow(tree.data, ROOT_LINK) : 0;
    while (place && pane_at(tree.data, place)->number != number)
        place = pane_at(tree.data, place)->children[number > pane_at(tree.data, place)->number];
    *is_new = place == 0;
    if (place) {
        memcpy(copy, pane_at(tree.data, place), pane_bytes(task));
        return place;
    }
    copy->number = number;
    clear_accumulators(task, copy);
    return insert(task, &newest->older, copy);
}

int panes_store(spate_task *task, const struct pane *newest, uint32_t place, const struct pane *copy)
{
    size_t size = pane_bytes(task) - sizeof *copy;
    void *accumulators = spate_block_write(task, newest->older, place + sizeof *copy, size);
    if (!accumulators)
        return SPATE_FAILED;
    memcpy(accumulators, copy + 1, size);
    return SPATE_OK;
}

static uint32_t link_to_oldest(const char *tree)
{
    uint32_t link = ROOT_LINK;
    while (pane_at(tree, follow(tree, link))->children[0])
        link = child_link(follow(tree, link), false);
    return link;
}

const struct pane *panes_oldest(spate_task *task, const struct pane *newest)
{
    spate_string tree = spate_block_read(task, newest->older);
    if (tree.size == 0)
        return newest->is_open ? newest : NULL;
    return pane_at(tree.data, follow(tree.data, link_to_oldest(tree.data)));
}

int panes_take_oldest(spate_task *task, struct pane *newest, struct pane *taken)
{
    spate_string tree = spate_block_read(task, newest->older);
    if (tree.size == 0) {
        memcpy(taken, newest, pane_bytes(task));
        memset(newest, 0, pane_bytes(task));
        return SPATE_OK;
    }
    uint32_t link = link_to_oldest(tree.data), place = follow(tree.data, link);
    memcpy(taken, pane_at(tree.data, place), pane_bytes(task));
    if (link == ROOT_LINK && !taken->children[1])
        return spate_block_resize(task, &newest->older, 0);
    set_link(task, newest->older, link, taken->children[1]);
    set_link(task, newest->older, child_link(place, false), follow(tree.data, FREE_LINK));
    set_link(task, newest->older, FREE_LINK, place);
    return SPATE_OK;
}
