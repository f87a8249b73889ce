/* Saved state on its way out of a task, and on its way back in. */
#ifndef ENGINE_CHECKPOINT_SNAPSHOT_H
#define ENGINE_CHECKPOINT_SNAPSHOT_H

#include "engine/base/memory.h"
#include "engine/checkpoint/segment.h"
#include "proto/runner.pb-c.h"

/* The next bytes of a task's segment. A piece at offset 0 begins one, and abandons any that was open. */
struct snapshot_piece {
    struct snapshot_piece *next;
    uint32_t task;
    uint64_t segment;
    uint32_t barrier; /* the last before the segment was begun */
    uint64_t offset;
    struct buffer bytes;

    /* Only the piece that ends a task's part of a checkpoint has these. Whoever takes it fills in the
     * segment's checksum, and syncs the descriptors before passing `saved` on. */
    Spate__Saved *saved;
    int *descriptors;
    uint32_t descriptor_count;
    struct arena arena;
};

void snapshot_piece_free(struct snapshot_piece *piece);

/* A checkpoint with the verified bytes of its segments, of those at least that have the reader's slots. */
struct snapshot {
    const Spate__Checkpoint *checkpoint;
    const spate_string *segments;
};

/* Whether every slot and group that the manifest lists is within its own bounds. */
bool checkpoint_is_well_formed(const Spate__Checkpoint *checkpoint);

static inline uint64_t checkpoint_number_of(const Spate__Checkpoint *checkpoint)
{
    return checkpoint_number(checkpoint->attempt, checkpoint->barrier);
}

/* Accepts NULL. */
bool checkpoint_lists_segment(const Spate__Checkpoint *checkpoint, uint64_t segment);

/* Free it with checkpoint_free, which accepts NULL. */
Spate__Checkpoint *checkpoint_copy(const Spate__Checkpoint *checkpoint);
void checkpoint_free(Spate__Checkpoint *checkpoint);

#endif
