/* Writes a chain's state into segments.
 *
 * At a barrier a group is saved as a patch of what changed, or whole if that is not much more. The rest is
 * spread over the time between barriers, a little at a time:
 *
 * - Groups are saved whole in turn, about as many bytes as the changes. After one such round no older segment
 * is needed, which bounds the space that checkpoints take and the work of restoring one.
 * - Where changes are many but sparse, they are saved as they come, which leaves the barrier only the latest.
 */
#include <errno.h>
#include <unistd.h>
#include <xxhash.h>

#include "engine/operator/instance.h"

enum slot_flags {
    SLOT_UNSAVED = 1 << 0,  /* a patch would have nothing to follow */
    SLOT_WRITTEN = 1 << 1,  /* the open segment has an item for it */
    SLOT_REPLACED = 1 << 2, /* that item is whole */
    SLOT_FRESH = 1 << 3,    /* the last segment has it whole */
    SLOT_BASELESS =
        1 << 4, /* it was unsaved since the last barrier, so only the open segment has a base for it */
    SLOT_INHERITED = 1 << 5, /* its base is in another task's segment, of which there is no copy here */
};

enum {
    /* Under light traffic a round still ends within this many checkpoints, and sooner for a small state. */
    MAX_ROUND_CHECKPOINTS = 256,
    MIN_WHOLE_BYTES = 256 << 10,

    PASS_BYTES = 2 << 20, /* of changes, for each pass over the groups between two barriers */
    MAX_PASSES = 16,
    SPARSE_SHARE = 16,
    INHERITANCE_CHECKPOINTS = 16, /* within which inherited groups are saved whole */
    MAX_LATENESS = 3,             /* passes go on for this many intervals if the barrier does not come */
};

#define WHOLE_DONE_BY 0.8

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
    chain->saver.trails = memory_new(slot_count(chain), sizeof *chain->saver.trails);
    chain->saver.sealer.key = chain->config.snapshot_key;
}

void saver_fini(struct chain *chain)
{
    struct saver *saver = &chain->saver;
    for (uint32_t slot = 0; slot < slot_count(chain); slot++)
        buffer_fini(&saver->trails[slot]);
    free(saver->trails);
    free(saver->flags);
    snapshot_piece_free(saver->piece);
    sealer_wipe(&saver->sealer);
    buffer_fini(&saver->unsealed);
}

static void set_flags(struct saver *saver, uint32_t slot, uint8_t flags)
{
    saver->unsaved_count += (flags & SLOT_UNSAVED) - (saver->flags[slot] & SLOT_UNSAVED);
    saver->flags[slot] = flags;
    if (!(flags & SLOT_WRITTEN))
        saver->trails[slot].size = 0;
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

static uint32_t slot_of(const spate_task *task, uint32_t group)
{
    return (uint32_t)(task - task->chain->members) * slots_per_member(task->chain) + group;
}

void saver_append_marks(const spate_task *task, uint32_t group, struct buffer *marks)
{
    const struct saver *saver = &task->chain->saver;
    uint32_t slot = slot_of(task, group);
    if (!task->chain->config.origin.has_checkpoints || saver->flags[slot] & (SLOT_UNSAVED | SLOT_BASELESS))
        return;
    state_save_marks(task->state.keyed, group, marks);
}

void saver_recall_changes(const spate_task *task, uint32_t group)
{
    const struct buffer *trail = &task->chain->saver.trails[slot_of(task, group)];
    if (state_load_marks(task->state.keyed, group, (spate_string){trail->data, trail->size}, NULL))
        abort(); /* they are the group's own, and it never shrinks */
}

int saver_inherit(spate_task *task, uint32_t group, spate_string marks, struct error *error)
{
    set_flags(&task->chain->saver, slot_of(task, group), SLOT_INHERITED);
    return state_load_marks(task->state.keyed, group, marks, error);
}

void saver_mark_group_unsaved(spate_task *task, uint32_t group)
{
    if (task->chain->config.origin.has_checkpoints)
        set_flags(&task->chain->saver, slot_of(task, group), SLOT_UNSAVED);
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
    chain->saver.whole_bytes_due = 0;
    snapshot_piece_free(chain->saver.piece);
    chain->saver.piece = NULL;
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

static void append_content(struct slot_place place, bool is_patch, struct buffer *bytes)
{
    if (is_patch)
        state_save_changes(place.state, place.group, bytes);
    else
        state_save_group(place.state, place.group, bytes);
}

static void append_clear_item(struct segment_item item, struct slot_place place, struct buffer *bytes)
{
    size_t start = bytes->size;
    buffer_append(bytes, &item, sizeof item);
    append_content(place, item.is_patch, bytes);
    item.size = bytes->size - start - sizeof item;
    memcpy(bytes->data + start, &item, sizeof item);
}

static void append_sealed_item(struct saver *saver, struct segment_item item, struct slot_place place,
                               struct buffer *bytes)
{
    saver->unsealed.size = 0;
    append_content(place, item.is_patch, &saver->unsealed);
    item.size = saver->unsealed.size + SEALING_OVERHEAD_BYTES;
    buffer_append(bytes, &item, sizeof item);
    sealer_seal(&saver->sealer, spate_bytes(&item, sizeof item),
                spate_bytes(saver->unsealed.data, saver->unsealed.size), bytes);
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
    struct segment_item item = {segment_hash_operator(task->plan->name), group_of(chain, slot), is_patch,
                                member_seals(task), 0};
    if (item.is_sealed)
        append_sealed_item(saver, item, place, bytes);
    else
        append_clear_item(item, place, bytes);
    if (barrier == chain->barrier && chain->config.origin.has_checkpoints)
        state_save_marks(place.state, place.group, &saver->trails[slot]);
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
    bool is_baseless = chain->saver.flags[slot] & (SLOT_UNSAVED | SLOT_BASELESS);
    set_flags(&chain->saver, slot,
              SLOT_REPLACED | (size > 0 ? SLOT_WRITTEN : 0) | (is_baseless ? SLOT_BASELESS : 0));
    return size;
}

static void save_patch(struct chain *chain, uint32_t slot, size_t changed, uint32_t barrier)
{
    write_item(chain, slot, true, barrier);
    chain->saver.flags[slot] |= SLOT_WRITTEN;
    chain->saver.patch_bytes += changed;
}

/* Returns how much it saved whole. */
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
    save_patch(chain, slot, changed, barrier);
    return 0;
}

/* ---- Between barriers ---- */

bool chain_can_save_ahead(const struct chain *chain)
{
    const struct saver *saver = &chain->saver;
    return saver->unsaved_count > 0 || saver->whole_bytes_done < saver->whole_bytes_due ||
           saver->visits_done < saver->visits_due * MAX_LATENESS;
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
    for (uint32_t slot = 0; slot < slot_count(chain); slot++) {
        if (saver->flags[slot] & SLOT_INHERITED) {
            size_t size = save_whole(chain, slot, chain->barrier);
            saver->whole_bytes_done += size;
            return size;
        }
    }
    for (uint32_t tried = 0; tried < slot_count(chain); tried++) {
        uint32_t slot = saver->next_in_turn = (saver->next_in_turn + 1) % slot_count(chain);
        struct slot_place place = member_slot(member_of(chain, slot), group_of(chain, slot));
        if (saver->flags[slot] & (SLOT_FRESH | SLOT_REPLACED) || !owns_slot(chain, slot) ||
            state_group_bytes(place.state, place.group) == 0)
            continue;
        size_t size = save_whole(chain, slot, chain->barrier);
        saver->whole_bytes_done += size;
        return size;
    }
    saver->whole_bytes_done = saver->whole_bytes_due;
    return 0;
}

/* A group in which much has changed would change as much again before the barrier. */
static size_t patch_next_if_sparse(struct chain *chain)
{
    struct saver *saver = &chain->saver;
    if (++saver->next_patched >= slot_count(chain))
        saver->next_patched = 0;
    uint32_t slot = saver->next_patched;
    struct slot_place place = member_slot(member_of(chain, slot), group_of(chain, slot));
    saver->visits_done++;
    size_t changed = owns_slot(chain, slot) ? state_changed_bytes(place.state, place.group) : 0;
    if (changed == 0 || changed > state_group_bytes(place.state, place.group) / SPARSE_SHARE)
        return 0;
    save_patch(chain, slot, changed, chain->barrier);
    return changed;
}

bool chain_save_ahead(struct chain *chain, double progress, bool is_handing_off)
{
    struct saver *saver = &chain->saver;
    double visits = (double)saver->visits_due * MIN_OF(progress, MAX_LATENESS);
    double due = (double)saver->whole_bytes_due;
    double whole_bytes = is_handing_off ? 0 : MIN_OF(MIN_WHOLE_BYTES + due * progress / WHOLE_DONE_BY, due);
    size_t size = 0;
    while (size < SEGMENT_CHUNK_BYTES / 2) {
        if (saver->unsaved_count > 0)
            size += save_next_unsaved(chain);
        else if ((double)saver->visits_done < visits)
            size += patch_next_if_sparse(chain);
        else if ((double)saver->whole_bytes_done < whole_bytes)
            size += save_next_in_turn(chain);
        else
            break;
    }
    if (saver->piece && saver->piece->bytes.size >= SEGMENT_CHUNK_BYTES / 8)
        hand_over(chain);
    return size >= SEGMENT_CHUNK_BYTES / 2;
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
        if (member_seals(&chain->members[i])) {
            saved->has_snapshot_key_id = true;
            saved->snapshot_key_id = chain->config.snapshot_key->id;
        }
        if (!chain->members[i].has_note)
            continue;
        spate_string content = note_as_stored(&chain->members[i]);
        Spate__Saved__Note *note = saved->notes[saved->n_notes++] = arena_new(&piece->arena, 1, sizeof *note);
        spate__saved__note__init(note);
        note->member = i;
        note->content.len = content.size;
        note->content.data = (uint8_t *)arena_string(&piece->arena, content.data, content.size);
    }
}

/* Assumes that the next checkpoint will be like this one. */
static void plan_ahead(struct chain *chain, size_t whole_bytes, bool has_inherited)
{
    struct saver *saver = &chain->saver;
    size_t total = 0, written = whole_bytes + saver->patch_bytes;
    for (uint32_t i = 0; i < chain->member_count; i++)
        total += chain->members[i].state_bytes;
    size_t least = MAX_OF(total / MAX_ROUND_CHECKPOINTS, MIN_WHOLE_BYTES);
    if (has_inherited)
        written = MAX_OF(written, total / INHERITANCE_CHECKPOINTS + 1);
    /* What was not done is not made up for, but a large group is paid off. */
    saver->whole_bytes_done -= MIN_OF(saver->whole_bytes_done, saver->whole_bytes_due);
    saver->whole_bytes_due = written > 0 && chain->config.origin.has_checkpoints ? MAX_OF(written, least) : 0;
    size_t pass_bytes = chain->config.saving_pass_bytes ? chain->config.saving_pass_bytes : PASS_BYTES;
    saver->visits_due = MIN_OF(saver->patch_bytes / pass_bytes, MAX_PASSES) * slot_count(chain);
    saver->visits_done = saver->patch_bytes = 0;
}

void chain_save(struct chain *chain, Spate__Saved summary)
{
    struct saver *saver = &chain->saver;
    size_t whole_bytes = 0;
    for (uint32_t slot = 0; slot < slot_count(chain); slot++)
        whole_bytes += owns_slot(chain, slot) ? save_changes(chain, slot) : 0;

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
    bool has_inherited = false;
    for (uint32_t slot = 0; slot < slot_count(chain); slot++) {
        has_inherited |= saver->flags[slot] & SLOT_INHERITED;
        set_flags(saver, slot,
                  saver->flags[slot] & SLOT_REPLACED ? SLOT_FRESH : saver->flags[slot] & SLOT_INHERITED);
    }
    plan_ahead(chain, whole_bytes, has_inherited);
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
