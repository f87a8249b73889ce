/* Blocks for a group's long keys and tails, in a region. The region opens with the first free block of each
 * size class, and a free block opens with the next, so the bytes are all there is to save. A block has no
 * header: its owner knows its size. Offset 0 means none. */
#ifndef ENGINE_STATE_HEAP_H
#define ENGINE_STATE_HEAP_H

#include "engine/state/region.h"

enum {
    HEAP_CHANGE_UNIT = 64,
    HEAP_MAX_BLOCK_BYTES = 1 << 30,
};

/* What a block for `size` bytes really holds: a multiple of 8, with at most a fifth to spare beyond 128. */
size_t heap_block_bytes(size_t size);

/* `size` is not 0. The block's bytes are initialised, to anything, and count as changed. It may move the
 * heap. */
int heap_allocate(struct region *heap, size_t size, bool tracks_changes, uint32_t *offset,
                  struct error *error) MUST_CHECK;
void heap_release(struct region *heap, uint32_t offset, size_t size);
void heap_mark(struct region *heap, size_t offset, size_t size);

/* Proves that the blocks in use and the free ones fill a loaded heap exactly, without overlapping. */
struct heap_audit {
    const struct region *heap;
    uint64_t *claimed; /* a bit per 8 bytes */
    size_t claimed_bytes;
};

int heap_audit_init(struct heap_audit *audit, const struct region *heap, struct error *error) MUST_CHECK;
bool heap_audit_claim(struct heap_audit *audit, uint32_t offset, size_t size);

/* After every block in use has been claimed. */
bool heap_audit_rest_is_free(struct heap_audit *audit);
void heap_audit_fini(struct heap_audit *audit);

#endif
