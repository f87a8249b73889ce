#include "engine/checkpoint/snapshot.h"

#include <unistd.h>

#include "engine/base/protobuf.h"
#include "engine/topology/plan.h"

void snapshot_piece_free(struct snapshot_piece *piece)
{
    if (!piece)
        return;
    for (uint32_t i = 0; i < piece->descriptor_count; i++)
        close(piece->descriptors[i]);
    free(piece->descriptors);
    buffer_fini(&piece->bytes);
    arena_fini(&piece->arena);
    free(piece);
}

static bool all_below(const uint32_t *numbers, size_t count, uint32_t limit)
{
    for (size_t i = 0; i < count; i++) {
        if (numbers[i] >= limit)
            return false;
    }
    return true;
}

bool checkpoint_is_well_formed(const Spate__Checkpoint *checkpoint)
{
    uint32_t groups = checkpoint->key_groups;
    bool is_sound =
        groups >= 1 && groups <= PLAN_MAX_KEY_GROUPS && checkpoint->n_operators <= PLAN_MAX_OPERATORS;
    for (size_t i = 0; is_sound && i < checkpoint->n_operators; i++)
        is_sound = all_below(checkpoint->operators[i]->finished_groups,
                             checkpoint->operators[i]->n_finished_groups, groups);
    for (size_t i = 0; is_sound && i < checkpoint->n_segments; i++)
        is_sound = all_below(checkpoint->segments[i]->slots, checkpoint->segments[i]->n_slots,
                             segment_slot(groups, (uint32_t)checkpoint->n_operators, 0));
    return is_sound;
}

Spate__Checkpoint *checkpoint_copy(const Spate__Checkpoint *checkpoint)
{
    return checkpoint ? protobuf_copy(&checkpoint->base) : NULL;
}

void checkpoint_free(Spate__Checkpoint *checkpoint)
{
    protobuf_free(checkpoint);
}

bool checkpoint_lists_segment(const Spate__Checkpoint *checkpoint, uint64_t segment)
{
    for (size_t i = 0; checkpoint && i < checkpoint->n_segments; i++) {
        if (checkpoint->segments[i]->id == segment)
            return true;
    }
    return false;
}
