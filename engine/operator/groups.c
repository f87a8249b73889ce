/* The key groups that a chain owns, and the parcels in which their state travels. */
#include "engine/operator/combiner.h"
#include "engine/operator/group_state.h"
#include "engine/operator/instance.h"

/* A parcel is a series of these, each followed by its image, which ends with any marks of changes. */
struct parcel_item {
    uint32_t member;
    uint32_t group;
    uint64_t size;
    uint32_t marks_size;
    uint32_t is_patch; /* for the group's preview, in place of an image */
};

enum {
    PREVIEW_GAIN = 2 /* a group is worth a preview if it is this many times its recent changes */
};

/* Stands for a member where the image is the watermark of a combiner, and `group` is its exit. The task that
 * takes the groups may not know how far the receivers' time has come. */
#define COMBINER_ITEM UINT32_MAX

static void append_combiners(struct buffer *parcel, const struct chain *chain)
{
    for (uint32_t exit = 0; exit < chain->exit_count; exit++) {
        if (!chain->combiners[exit])
            continue;
        int64_t watermark = combiner_watermark(chain->combiners[exit]);
        struct parcel_item item = {.member = COMBINER_ITEM, .group = exit, .size = sizeof watermark};
        buffer_append(parcel, &item, sizeof item);
        buffer_append(parcel, &watermark, sizeof watermark);
    }
}

static size_t preview_count(const struct chain *chain)
{
    return (size_t)chain->member_count * chain->space.group_count;
}

static size_t preview_index(const struct chain *chain, struct parcel_item item)
{
    return (size_t)item.member * chain->space.group_count + item.group;
}

void chain_drop_previews(struct chain *chain)
{
    for (size_t i = 0; chain->previews && i < preview_count(chain); i++)
        loaded_group_free(chain->previews[i]);
    free(chain->previews);
    free(chain->has_sent_preview);
    chain->previews = NULL;
    chain->has_sent_preview = NULL;
}

static void append_group(struct buffer *parcel, const spate_task *task, uint32_t group, bool is_preview)
{
    const struct chain *chain = task->chain;
    struct slot_place place = member_slot(task, group);
    if (state_group_bytes(place.state, place.group) == 0)
        return;
    bool is_keyed = group < chain->space.group_count, is_leaving = is_keyed && !is_preview;
    struct parcel_item item = {.member = (uint32_t)(task - chain->members), .group = group};
    item.is_patch =
        is_keyed && chain->has_sent_preview && chain->has_sent_preview[preview_index(chain, item)];
    size_t start = parcel->size;
    buffer_append(parcel, &item, sizeof item);
    if (is_leaving)
        saver_recall_changes(task, group);
    if (item.is_patch)
        state_save_changes(place.state, place.group, parcel);
    else
        state_save_group(place.state, place.group, parcel);
    size_t image_end = parcel->size;
    if (is_leaving)
        saver_append_marks(task, group, parcel);
    item.marks_size = (uint32_t)(parcel->size - image_end);
    item.size = parcel->size - start - sizeof item;
    memcpy(parcel->data + start, &item, sizeof item);
}

void chain_write_preview(struct chain *chain, const uint32_t *groups, uint32_t count, struct buffer *parcel)
{
    /* Changes are tracked only for checkpoints. */
    if (!chain->config.origin.has_checkpoints)
        return;
    bool *is_sent = memory_new(preview_count(chain), sizeof *is_sent);
    for (uint32_t member = 0; member < chain->member_count; member++) {
        const struct state *state = chain->members[member].state.keyed;
        for (uint32_t i = 0; i < count; i++) {
            if (state_changed_bytes(state, groups[i]) >= state_group_bytes(state, groups[i]) / PREVIEW_GAIN)
                continue;
            append_group(parcel, &chain->members[member], groups[i], true);
            is_sent[preview_index(chain, (struct parcel_item){.member = member, .group = groups[i]})] = true;
        }
    }
    chain->has_sent_preview = is_sent;
}

void chain_set_owned(struct chain *chain, const uint32_t *groups, uint32_t count, bool is_owned)
{
    for (uint32_t i = 0; i < count; i++) {
        /* A spout's spread follows its splits. */
        if (chain->owns_group[groups[i]] != is_owned && !chain_is_spout(chain))
            (is_owned ? spread_hold : spread_release)(chain->spread, groups[i]);
        chain->owns_group[groups[i]] = is_owned;
    }
}

int chain_adopt_groups(struct chain *chain, const uint32_t *groups, uint32_t count)
{
    chain_set_owned(chain, groups, count, true);
    spread_restart(chain->spread);
    for (uint32_t i = 0; i < chain->member_count; i++)
        state_access_publish_size(&chain->members[i]);
    return spout_open_owned_splits(&chain->members[0]);
}

void chain_release_groups(struct chain *chain, const uint32_t *groups, uint32_t count, struct buffer *parcel)
{
    chain_set_owned(chain, groups, count, false);
    spout_close_unowned_splits(&chain->members[0]);
    append_combiners(parcel, chain);
    for (uint32_t member = 0; member < chain->member_count; member++) {
        spate_task *task = &chain->members[member];
        for (uint32_t i = 0; i < count; i++) {
            append_group(parcel, task, groups[i], false);
            state_drop_group(task->state.keyed, groups[i]);
        }
        state_access_publish_size(task);
    }
    saver_forget_groups(chain, groups, count);
    chain_drop_previews(chain);
}

static void drop_groups(spate_task *task, bool drops_keys)
{
    struct state *state = task->state.keyed;
    for (uint32_t group = 0; group < task->chain->space.group_count; group++) {
        if (state_group_bytes(state, group) == 0 || (!drops_keys && state_group_has_keys(state, group)))
            continue;
        state_drop_group(state, group);
        saver_mark_group_unsaved(task, group);
    }
    state_access_publish_size(task);
}

void member_drop_vacant_groups(spate_task *task)
{
    drop_groups(task, false);
}

void groups_delete_all_keys(spate_task *task)
{
    drop_groups(task, true);
}

void chain_copy_broadcast_state(const struct chain *chain, struct buffer *parcel)
{
    for (uint32_t member = 0; member < chain->member_count; member++)
        append_group(parcel, &chain->members[member], chain->space.group_count, false);
}

/* Takes the preview that the patch is for. */
static int load_patch(struct chain *chain, struct parcel_item item, spate_string patch, struct error *error)
{
    struct state *state = chain->members[item.member].state.keyed;
    struct loaded_group **preview = chain->previews && item.group < chain->space.group_count
                                        ? &chain->previews[preview_index(chain, item)]
                                        : NULL;
    if (!preview || !*preview)
        return error_set(error, ERROR_FAILED, "it was handed changes to a key group that it has no copy of");
    if (state_patch_loaded(state, *preview, patch, error))
        return ERROR_FAILED;
    struct loaded_group *loaded = *preview;
    *preview = NULL;
    return state_install_group(state, item.group, loaded, error);
}

static int load_group(struct chain *chain, struct parcel_item item, const char *bytes, struct error *error)
{
    spate_task *task = &chain->members[item.member];
    struct slot_place place = member_slot(task, item.group);
    spate_string image = {bytes, item.size - item.marks_size}, marks = {bytes + image.size, item.marks_size};
    if (item.is_patch ? load_patch(chain, item, image, error)
                      : state_load_group(place.state, place.group, image, error))
        return ERROR_FAILED;
    return marks.size > 0 && item.group < chain->space.group_count
               ? saver_inherit(task, item.group, marks, error)
               : 0;
}

static int stage_group(struct chain *chain, struct parcel_item item, const char *bytes, struct error *error)
{
    if (item.group == chain->space.group_count || chain->previews[preview_index(chain, item)])
        return error_set(error, ERROR_FAILED, "it was handed a key group out of turn");
    return state_read_group(chain->members[item.member].state.keyed, (spate_string){bytes, item.size},
                            &chain->previews[preview_index(chain, item)], error);
}

typedef int group_loader(struct chain *chain, struct parcel_item item, const char *bytes,
                         struct error *error);

static int load_item(struct chain *chain, struct parcel_item item, spate_string rest, group_loader *load)
{
    int64_t watermark;
    struct error error;
    if (item.size <= rest.size && item.marks_size <= item.size && item.member < chain->member_count &&
        item.group <= chain->space.group_count)
        return load(chain, item, rest.data, &error)
                   ? spate_fail(&chain->members[item.member], "cannot load its state: %s", error.message)
                   : SPATE_OK;
    if (item.size > rest.size || item.member != COMBINER_ITEM || item.group >= chain->exit_count ||
        item.size != sizeof watermark)
        return chain_fail(chain, "the state that it was handed is damaged");
    memcpy(&watermark, rest.data, sizeof watermark);
    return combiners_advance_one(chain, item.group, watermark);
}

static int load_items(struct chain *chain, spate_string parcel, group_loader *load)
{
    struct parcel_item item;
    for (size_t at = 0; at < parcel.size; at += item.size) {
        if (parcel.size - at < sizeof item)
            return chain_fail(chain, "the state that it was handed is cut short");
        memcpy(&item, parcel.data + at, sizeof item);
        at += sizeof item;
        if (load_item(chain, item, (spate_string){parcel.data + at, parcel.size - at}, load))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

int chain_load_preview(struct chain *chain, spate_string parcel)
{
    chain->previews = memory_new(preview_count(chain), sizeof *chain->previews);
    return load_items(chain, parcel, stage_group);
}

int chain_load_parcel(struct chain *chain, spate_string parcel)
{
    int status = load_items(chain, parcel, load_group);
    chain_drop_previews(chain);
    return status;
}

bool chain_owns_every_group(const struct chain *chain)
{
    return !memchr(chain->owns_group, false, chain->space.group_count);
}

uint32_t chain_mark_owned_rows(struct chain *chain, uint32_t input, const spate_batch *batch, bool *is_owned)
{
    spate_task *head = &chain->members[0];
    state_access_fill_keys(head, input, batch);
    uint32_t count = 0;
    for (uint32_t row = 0; row < batch->rows; row++) {
        is_owned[row] = chain->owns_group[head->state.keys->groups[row]];
        count += is_owned[row];
    }
    return count;
}
