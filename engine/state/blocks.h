/* A key's tail and its blocks: runs of bytes in its group's heap.
 *
 * An entry refers to its tail directly until the key gets a block. From then on it refers to a table of
 * spans, in which a block's number is its place. */
#ifndef ENGINE_STATE_BLOCKS_H
#define ENGINE_STATE_BLOCKS_H

#include "engine/state/group.h"

/* In an entry's `tail_size`. */
#define HAS_BLOCK_TABLE (UINT32_C(1) << 31)

enum {
    SPAN_OF_FREE_PLACES, /* its offset is the first free place, whose offset is the next; 0 ends the list */
    SPAN_OF_TAIL,
    FIRST_BLOCK,
};

struct span {
    uint32_t offset;
    uint32_t size; /* 0 for none */
};

/* The tail's or a block's span. It is empty if there is no such block. */
struct span blocks_find(const struct group *group, const struct entry *entry, uint32_t place);

/* Keeps the old bytes and zeroes new ones. With `*place` 0 it adds a block; a size of 0 frees one, and sets
 * `*place` to 0. */
int blocks_resize(struct group *group, const struct group_layout *layout, uint32_t index, uint32_t *place,
                  size_t size, struct error *error) MUST_CHECK;
void blocks_release_all(struct group *group, const struct entry *entry);

/* Gives an entry that has none the blocks of another group's, under the same numbers. */
int blocks_copy(struct group *group, const struct group_layout *layout, uint32_t index,
                const struct group *from, const struct entry *old, struct error *error) MUST_CHECK;
bool blocks_claim_all(const struct entry *entry, struct heap_audit *audit);

#endif
