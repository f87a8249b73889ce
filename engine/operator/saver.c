/* Writes a chain's state into segments.
 *
 * At a barrier a group is saved as a patch of what changed, or whole if that is not much more. Between
 * barriers, groups are saved whole in turn, about as many bytes as the last checkpoint wrote. After one such
 * round no older segment is needed, which bounds the space that checkpoints take and the work of restoring
 * one. */
#include <errno.h>
#include <unistd.h>
#include <xxhash.h>

#include "engine/operator/instance.h"

enum slot_flags {
    SLOT_UNSAVED = 1 << 0,  /* a patch would have nothing to follow */
    SLOT_WRITTEN = 1 << 1,  /* the open segment has an item for it */
    SLOT_REPLACED = 1 << 2, /* that item is whole */
    SLOT_FRESH = 1 << 3,    /* the last segment has it whole */
};

enum {
    /* Under light traffic a round still ends within this many checkpoints, and sooner for a small state. */
    MAX_ROUND_CHECKPOINTS = 256,
    MIN_CREDIT_BYTES = 256 << 10,
};

static uint32_t slots_per_member(const struct chain *chain)
{
    return chain->space.group_count + 1;
}

static uint32_t slot_count(const struct chain *chain)
{
    return chain->member_count * slots_per_member(chain);
}

static spate_task *member_of(const struct chain *chain, uint32_t slot)
{
    return &chain->members[slot / slots_per_member(chain)];
}

static uint32_t group_of(const struct chain *chain, uint32_t slot)
{
    return slot % slots_per_member(chain);
}

/* Every task has the same broadcast state at a barrier, so the owner of the first group saves it for all. */
static bool owns_slot(const struct chain *chain, uint32_t slot)
{
    return chain->owns_group[group_of(chain, slot) % chain->space.group_count];
}

void saver_init(struct chain *chain)
{
    chain->saver.flags = memory_new(slot_count(chain), sizeof *chain->saver.flags);
}

void saver_fini(struct saver *saver)
{
    free(saver->flags);
    snapshot_piece_free(saver->piece);
}

static void set_flags(struct saver *saver, uint32_t slot, uint8_t flags)
{
    saver->unsaved_count += (flags & SLOT_UNSAVED) - (saver->flags[slot] & SLOT_UNSAVED);
    saver->flags[slot] = flags;
}

static void set_flags_of_groups(struct chain *chain, const uint32_t *groups, uint32_t count, uint8_t flags)
{
    for (uint32_t first = 0; first < slot_count(chain); first += slots_per_member(chain)) {
        for (uint32_t i = 0; i < count; i++) {
            set_flags(&chain->saver, first + groups[i], flags);
            if (groups[i] == 0)
                set_flags(&chain->saver, first + chain->space.group_count, flags);
        }
    }
}

void chain_mark_unsaved(struct chain *chain, const uint32_t *groups, uint32_t count)
{
    if (chain->config.origin.has_checkpoints)
        set_flags_of_groups(chain, groups, count, SLOT_UNSAVED);
}

void saver_forget_groups(struct chain *chain, const uint32_t *groups, uint32_t count)
{
    set_flags_of_groups(chain, groups, count, 0);
}

void saver_mark_member_unsaved(spate_task *task)
{
    struct chain *chain = task->chain;
    for (uint32_t slot = 0; chain->config.origin.has_checkpoints && slot < slot_count(chain); slot++) {
        if (member_of(chain, slot) == task && owns_slot(chain, slot))
            set_flags(&chain->saver, slot, SLOT_UNSAVED);
    }
}

void chain_rebase(struct chain *chain, uint32_t barrier)
{
    chain->barrier = barrier;
    chain->saver.segment_size = 0;
    chain->saver.credit_bytes = 0;
    for (uint32_t i = 0; i < chain->member_count; i++)
        saver_mark_member_unsaved(&chain->members[i]);
}

bool chain_has_unsaved_groups(const struct chain *chain)
{
    return chain->saver.unsaved_count > 0;
}

/* ---- Writing ---- */

static uint64_t segment_id(const struct chain *chain)
{
    const uint64_t parts[] = {chain->config.origin.run, chain->config.origin.attempt, chain->config.task,
                              chain->saver.segment_count};
    return XXH3_64bits(parts, sizeof parts);
}

static struct snapshot_piece *current_piece(struct chain *chain)
{
    if (!chain->saver.piece)
        chain->saver.piece = memory_new(1, sizeof *chain->saver.piece);
    return chain->saver.piece;
}

static void hand_over(struct chain *chain)
{
    struct saver *saver = &chain->saver;
    struct snapshot_piece *piece = saver->piece;
    saver->piece = NULL;
    piece->task = chain->config.task;
    piece->segment = segment_id(chain);
    piece->barrier = saver->segment_barrier;
    piece->offset = saver->segment_size;
    saver->segment_size += piece->bytes.size;
    chain->config.host.save(chain->config.host.context, piece);
}

/* `barrier` is the last before the checkpoint that the item is for. */
static void write_item(struct chain *chain, uint32_t slot, bool is_patch, uint32_t barrier)
{
    struct saver *saver = &chain->saver;
    struct buffer *bytes = &current_piece(chain)->bytes;
    if (saver->segment_size == 0 && bytes->size == 0) {
        saver->segment_count++;
        saver->segment_barrier = barrier;
        segment_append_header(bytes);
    }
    const spate_task *task = member_of(chain, slot);
    struct slot_place place = member_slot(task, group_of(chain, slot));
    struct segment_item item = {segment_hash_operator(task->plan->name), group_of(chain, slot), is_patch, 0};
    size_t start = bytes->size;
    buffer_append(bytes, &item, sizeof item);
    if (is_patch)
        state_save_changes(place.state, place.group, bytes);
    else
        state_save_group(place.state, place.group, bytes);
    item.size = bytes->size - start - sizeof item;
    memcpy(bytes->data + start, &item, sizeof item);
    state_forget_changes(place.state, place.group);
    if (bytes->size >= SEGMENT_CHUNK_BYTES / 2)
        hand_over(chain);
}

/* Returns the group's size. */
static size_t save_whole(struct chain *chain, uint32_t slot, uint32_t barrier)
{
    struct slot_place place = member_slot(member_of(chain, slot), group_of(chain, slot));
    size_t size = state_group_bytes(place.state, place.group);
    if (size > 0)
        write_item(chain, slot, false, barrier);
    set_flags(&chain->saver, slot, size > 0 ? SLOT_REPLACED | SLOT_WRITTEN : SLOT_REPLACED);
    return size;
}

/* Returns about how much it wrote. */
static size_t save_changes(struct chain *chain, uint32_t slot)
{
    struct slot_place place = member_slot(member_of(chain, slot), group_of(chain, slot));
    uint32_t barrier = chain->barrier - 1;
    if (!chain->config.origin.has_checkpoints || chain->saver.flags[slot] & SLOT_UNSAVED)
        return save_whole(chain, slot, barrier);
    size_t changed = state_changed_bytes(place.state, place.group);
    if (changed == 0)
        return 0;
    if (2 * changed >= state_group_bytes(place.state, place.group))
        return save_whole(chain, slot, barrier);
    write_item(chain, slot, true, barrier);
    chain->saver.flags[slot] |= SLOT_WRITTEN;
    return changed;
}

/* ---- Between barriers ---- */

bool chain_can_save_ahead(const struct chain *chain)
{
    return chain->saver.unsaved_count > 0 || chain->saver.credit_bytes > 0;
}

static size_t save_next_unsaved(struct chain *chain)
{
    struct saver *saver = &chain->saver;
    while (!(saver->flags[saver->next_unsaved] & SLOT_UNSAVED))
        saver->next_unsaved = (saver->next_unsaved + 1) % slot_count(chain);
    return save_whole(chain, saver->next_unsaved, chain->barrier);
}

static size_t save_next_in_turn(struct chain *chain)
{
    struct saver *saver = &chain->saver;
    for (uint32_t tried = 0; tried < slot_count(chain); tried++) {
        uint32_t slot = saver->next_in_turn = (saver->next_in_turn + 1) % slot_count(chain);
        struct slot_place place = member_slot(member_of(chain, slot), group_of(chain, slot));
        if (saver->flags[slot] & (SLOT_FRESH | SLOT_REPLACED) || !owns_slot(chain, slot) ||
            state_group_bytes(place.state, place.group) == 0)
            continue;
        size_t size = save_whole(chain, slot, chain->barrier);
        saver->credit_bytes -= (int64_t)size;
        return size;
    }
    saver->credit_bytes = 0;
    return 0;
}

void chain_save_ahead(struct chain *chain)
{
    for (size_t size = 0; size < SEGMENT_CHUNK_BYTES / 2 && chain_can_save_ahead(chain);)
        size += chain->saver.unsaved_count ? save_next_unsaved(chain) : save_next_in_turn(chain);
    if (chain->saver.piece)
        hand_over(chain);
}

/* ---- At a barrier ---- */

static uint32_t *list_slots(const struct chain *chain, uint8_t flag, struct arena *arena, size_t *count)
{
    for (uint32_t slot = 0; slot < slot_count(chain); slot++)
        *count += (chain->saver.flags[slot] & flag) != 0;
    uint32_t *slots = arena_new(arena, *count, sizeof *slots), *next = slots;
    for (uint32_t slot = 0; slot < slot_count(chain); slot++) {
        if (chain->saver.flags[slot] & flag)
            *next++ = segment_slot(chain->space.group_count, member_operator_index(member_of(chain, slot)),
                                   group_of(chain, slot));
    }
    return slots;
}

static void describe_segment(const struct chain *chain, struct snapshot_piece *piece)
{
    Spate__Saved *saved = piece->saved;
    saved->replaced_slots = list_slots(chain, SLOT_REPLACED, &piece->arena, &saved->n_replaced_slots);
    uint64_t size = chain->saver.segment_size + piece->bytes.size;
    if (size == 0)
        return;
    Spate__Segment *segment = saved->segment = arena_new(&piece->arena, 1, sizeof *segment);
    spate__segment__init(segment);
    segment->id = segment_id(chain);
    segment->size = size;
    segment->slots = list_slots(chain, SLOT_WRITTEN, &piece->arena, &segment->n_slots);
}

static void describe_members(const struct chain *chain, struct snapshot_piece *piece)
{
    Spate__Saved *saved = piece->saved;
    saved->n_operators = chain->member_count;
    saved->operators = chain_describe_members(chain, &piece->arena);
    saved->notes = arena_new(&piece->arena, chain->member_count, sizeof *saved->notes);
    for (uint32_t i = 0; i < chain->member_count; i++) {
        const struct buffer *content = &chain->members[i].note;
        if (!chain->members[i].has_note)
            continue;
        Spate__Saved__Note *note = saved->notes[saved->n_notes++] = arena_new(&piece->arena, 1, sizeof *note);
        spate__saved__note__init(note);
        note->member = i;
        note->content.len = content->size;
        note->content.data = (uint8_t *)arena_string(&piece->arena, content->data, content->size);
    }
}

static void grant_credit(struct chain *chain, size_t written)
{
    size_t total = 0;
    for (uint32_t i = 0; i < chain->member_count; i++)
        total += chain->members[i].state_bytes;
    size_t least = MAX_OF(total / MAX_ROUND_CHECKPOINTS, MIN_CREDIT_BYTES);
    /* What was not used is not saved up, but a large group is paid off. */
    chain->saver.credit_bytes = MIN_OF(chain->saver.credit_bytes, 0);
    if (written > 0 && chain->config.origin.has_checkpoints)
        chain->saver.credit_bytes += (int64_t)MAX_OF(written, least);
}

void chain_save(struct chain *chain, Spate__Saved summary)
{
    struct saver *saver = &chain->saver;
    size_t written = 0;
    for (uint32_t slot = 0; slot < slot_count(chain); slot++)
        written += owns_slot(chain, slot) ? save_changes(chain, slot) : 0;

    struct snapshot_piece *piece = current_piece(chain);
    piece->saved = arena_new(&piece->arena, 1, sizeof *piece->saved);
    *piece->saved = summary;
    describe_segment(chain, piece);
    describe_members(chain, piece);
    piece->descriptors = chain->descriptors;
    piece->descriptor_count = chain->descriptor_count;
    chain->descriptors = NULL;
    chain->descriptor_count = 0;
    hand_over(chain);

    saver->segment_size = 0;
    for (uint32_t slot = 0; slot < slot_count(chain); slot++)
        set_flags(saver, slot, saver->flags[slot] & SLOT_REPLACED ? SLOT_FRESH : 0);
    grant_credit(chain, written);
}

void chain_skip_saving(struct chain *chain)
{
    while (chain->descriptor_count > 0) {
        int descriptor = chain->descriptors[--chain->descriptor_count];
        /* This is when some file systems first report that they are full. */
        if (fdatasync(descriptor) != 0 && errno != EINVAL)
            chain_fail(chain, "its chain cannot get its output onto the disk: %s", strerror(errno));
        close(descriptor);
    }
}
