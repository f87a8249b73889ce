/* The key groups that a chain owns, and the parcels in which their state travels. */
#include "engine/operator/combiner.h"
#include "engine/operator/instance.h"

/* A parcel is a series of these, each followed by its image, which ends with any marks of changes. */
struct parcel_item {
    uint32_t member;
    uint32_t group;
    uint64_t size;
    uint64_t marks_size;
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
        struct parcel_item item = {COMBINER_ITEM, exit, sizeof watermark, 0};
        buffer_append(parcel, &item, sizeof item);
        buffer_append(parcel, &watermark, sizeof watermark);
    }
}

static void append_image(struct buffer *parcel, const spate_task *task, uint32_t group)
{
    struct slot_place place = member_slot(task, group);
    if (state_group_bytes(place.state, place.group) == 0)
        return;
    struct parcel_item item = {.member = (uint32_t)(task - task->chain->members), .group = group};
    size_t start = parcel->size;
    buffer_append(parcel, &item, sizeof item);
    state_save_group(place.state, place.group, parcel);
    size_t image_end = parcel->size;
    if (group < task->chain->space.group_count)
        saver_append_marks(task, group, parcel);
    item.marks_size = parcel->size - image_end;
    item.size = parcel->size - start - sizeof item;
    memcpy(parcel->data + start, &item, sizeof item);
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
            append_image(parcel, task, groups[i]);
            state_drop_group(task->state.keyed, groups[i]);
        }
        state_access_publish_size(task);
    }
    saver_forget_groups(chain, groups, count);
}

void chain_copy_broadcast_state(const struct chain *chain, struct buffer *parcel)
{
    for (uint32_t member = 0; member < chain->member_count; member++)
        append_image(parcel, &chain->members[member], chain->space.group_count);
}

static int load_image(spate_task *task, struct parcel_item item, const char *bytes)
{
    struct error error;
    struct slot_place place = member_slot(task, item.group);
    spate_string image = {bytes, item.size - item.marks_size}, marks = {bytes + image.size, item.marks_size};
    int status = state_load_group(place.state, place.group, image, &error);
    if (status == 0 && marks.size > 0 && item.group < task->chain->space.group_count)
        status = saver_inherit(task, item.group, marks, &error);
    return status ? spate_fail(task, "cannot load its state: %s", error.message) : SPATE_OK;
}

static int load_item(struct chain *chain, struct parcel_item item, spate_string rest)
{
    int64_t watermark;
    if (item.size <= rest.size && item.marks_size <= item.size && item.member < chain->member_count && item.group <= chain->space.group_count)
        return load_image(&chain->members[item.member], item, rest.data);
    if (item.size > rest.size || item.member != COMBINER_ITEM || item.group >= chain->exit_count ||
        item.size != sizeof watermark)
        return chain_fail(chain, "the state that it was handed is damaged");
    memcpy(&watermark, rest.data, sizeof watermark);
    return combiners_advance_one(chain, item.group, watermark);
}

int chain_load_parcel(struct chain *chain, spate_string parcel)
{
    struct parcel_item item;
    for (size_t at = 0; at < parcel.size; at += item.size) {
        if (parcel.size - at < sizeof item)
            return chain_fail(chain, "the state that it was handed is cut short");
        memcpy(&item, parcel.data + at, sizeof item);
        at += sizeof item;
        if (load_item(chain, item, (spate_string){parcel.data + at, parcel.size - at}))
            return SPATE_FAILED;
    }
    return SPATE_OK;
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
