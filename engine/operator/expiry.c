/* What has expired is decided when a key is used, from times that are stored with it. So nothing depends on
 * the sweep, which only frees memory, and which runs when the task is awake anyway. */
#include "engine/operator/instance.h"

enum {
    VISITS_PER_ROW = 4, /* a row adds at most one key, so the sweep outruns them */
    PASSES_PER_LIFE = 4,
};

/* It follows the operator's value, whose size is its own affair. */
struct __attribute__((packed)) trailer {
    int64_t used_at;
    int64_t trimmed_at;
    spate_block kinds; /* an enum collection for each block number, in a byte */
    uint8_t is_used;
    uint8_t has_items;
};

static bool is_on_event_time(const spate_task *task)
{
    return task->plan->streams[SPATE_DEFAULT_STREAM].has_times;
}

void expiry_init(spate_task *task)
{
    const spate_operator *descriptor = &task->plan->descriptor;
    if (descriptor->state_ttl_ns || descriptor->item_ttl_ns)
        task->state.expiry = (struct expiry){.trailer_bytes = sizeof(struct trailer),
                                             .stamp_bytes = descriptor->item_ttl_ns ? sizeof(int64_t) : 0,
                                             .floor = INT64_MIN,
                                             .next_pass_at = INT64_MIN};
}

static struct trailer trailer_of(const struct state *state, struct state_entry entry)
{
    struct trailer trailer = {0};
    size_t size = state_value_size(state);
    if (size >= sizeof trailer)
        memcpy(&trailer, (const char *)state_value_view(state, entry) + size - sizeof trailer,
               sizeof trailer);
    return trailer;
}

static struct trailer current_trailer(const spate_task *task)
{
    return trailer_of(task->state.keyed, task->state.current.entry);
}

static void store_trailer(spate_task *task, struct trailer trailer)
{
    char *value = state_value(task->state.keyed, task->state.current.entry);
    size_t size = state_value_size(task->state.keyed);
    if (size >= sizeof trailer)
        memcpy(value + size - sizeof trailer, &trailer, sizeof trailer);
}

static bool has_passed(int64_t duration_ns, int64_t since, int64_t now)
{
    return now >= since && (uint64_t)now - (uint64_t)since >= (uint64_t)duration_ns;
}

static bool has_expired(const spate_task *task, struct trailer trailer, int64_t now)
{
    int64_t life_ns = task->plan->descriptor.state_ttl_ns;
    return trailer.is_used && life_ns && has_passed(life_ns, trailer.used_at, now);
}

bool expiry_stamp_is_over(const spate_task *task, const char *stamp)
{
    int64_t written_at;
    memcpy(&written_at, stamp, sizeof written_at);
    return has_passed(task->plan->descriptor.item_ttl_ns, written_at, task->state.expiry.key_time);
}

/* The time of the current row, if there is one. It never falls below what a sweep has gone by. */
static int64_t present_time(spate_task *task)
{
    struct expiry *expiry = &task->state.expiry;
    if (!is_on_event_time(task)) {
        int64_t now_ns = spate_now(task);
        return expiry->floor = MAX_OF(expiry->floor, now_ns);
    }
    const spate_column *times = task->input_batch ? task->input_batch->times : NULL;
    return times ? MAX_OF(expiry->floor, times->ints[task->row]) : expiry->floor;
}

static void meet(spate_task *task, int64_t now, bool renews)
{
    struct trailer trailer = current_trailer(task);
    if (has_expired(task, trailer, now)) {
        state_clear(task->state.keyed, task->state.current.entry);
        trailer = (struct trailer){0};
    }
    now = trailer.is_used ? MAX_OF(now, trailer.used_at) : now;
    task->state.expiry.key_time = now;
    if (renews || !trailer.is_used) {
        trailer.used_at = now;
        trailer.is_used = true;
        store_trailer(task, trailer);
    }
}

void expiry_meet_row(spate_task *task)
{
    meet(task, present_time(task), true);
}

void expiry_meet_timer(spate_task *task, spate_clock clock, int64_t time)
{
    struct expiry *expiry = &task->state.expiry;
    if (clock == SPATE_EVENT_TIME && is_on_event_time(task))
        expiry->floor = MAX_OF(expiry->floor, time);
    meet(task, present_time(task), false);
}

bool expiry_meet_visit(spate_task *task)
{
    struct trailer trailer = current_trailer(task);
    int64_t now = present_time(task);
    task->state.expiry.key_time = MAX_OF(now, trailer.used_at);
    return trailer.is_used && !has_expired(task, trailer, now);
}

int expiry_begin_migration(spate_task *task, const Spate__Checkpoint__Operator *saved, struct error *error)
{
    struct expiry *expiry = &task->state.expiry;
    const char *layout = saved->shape->layout;
    bool had_items = strstr(layout, LAYOUT_OF_EXPIRING_ITEMS),
         had_times = had_items || strstr(layout, LAYOUT_OF_EXPIRING_KEYS);
    expiry->old_trailer_bytes = had_times ? sizeof(struct trailer) : 0;
    expiry->keeps_old_times = had_times && strstr(layout, is_on_event_time(task) ? LAYOUT_OF_EVENT_TIME
                                                                                 : LAYOUT_OF_PROCESSING_TIME);
    if (had_items != (expiry->stamp_bytes > 0) || (had_items && !expiry->keeps_old_times))
        return error_set(error, ERROR_FAILED,
                         "`migrate` cannot give items a time to live, take it away or change its clock");
    if (is_on_event_time(task) && saved->has_watermark)
        expiry->floor = saved->watermark;
    return 0;
}

void expiry_meet_migrated(spate_task *task, struct state_entry old_entry)
{
    struct trailer trailer = task->state.expiry.keeps_old_times
                                 ? trailer_of(task->state.old, old_entry)
                                 : (struct trailer){.used_at = present_time(task), .is_used = true};
    store_trailer(task, trailer);
    task->state.expiry.key_time = trailer.used_at;
}

int expiry_note_collection(spate_task *task, spate_block block, enum collection kind)
{
    struct trailer trailer = current_trailer(task);
    spate_block kinds = trailer.kinds;
    spate_string known = spate_block_read(task, kinds);
    int noted = block < known.size ? known.data[block] : COLLECTION_NONE;
    if (noted == (int)kind && (kind == COLLECTION_NONE || trailer.has_items))
        return SPATE_OK;
    if (block >= known.size && spate_block_resize(task, &kinds, 2 * (size_t)block))
        return SPATE_FAILED;
    uint8_t *stored = spate_block_write(task, kinds, block, 1);
    if (!stored)
        return SPATE_FAILED;
    *stored = (uint8_t)kind;
    trailer.kinds = kinds;
    trailer.trimmed_at = trailer.has_items ? trailer.trimmed_at : task->state.expiry.key_time;
    trailer.has_items = true;
    store_trailer(task, trailer);
    return SPATE_OK;
}

/* ---- The sweep ---- */

static void trim_items(spate_task *task, struct trailer trailer)
{
    trailer.has_items = false;
    trailer.trimmed_at = task->state.expiry.key_time = task->state.expiry.floor;
    for (spate_block block = 1; block < spate_block_read(task, trailer.kinds).size; block++) {
        char kind = spate_block_read(task, trailer.kinds).data[block];
        if (kind == COLLECTION_LIST ? list_trim(task, block)
                                    : kind == COLLECTION_MAP && map_trim(task, block))
            trailer.has_items = true;
    }
    store_trailer(task, trailer);
}

static void sweep_key(spate_task *task, struct state_entry entry)
{
    struct state *state = task->state.keyed;
    struct trailer trailer = trailer_of(state, entry);
    int64_t now = task->state.expiry.floor;
    if (!trailer.is_used || has_expired(task, trailer, now)) {
        if (!state_has_timer(state, entry))
            state_delete(state, entry);
        else if (trailer.is_used)
            state_clear(state, entry);
    } else if (trailer.has_items && has_passed(task->plan->descriptor.item_ttl_ns, trailer.trimmed_at, now)) {
        task->state.current = (struct current_key){KEY_RESOLVED, entry};
        trim_items(task, trailer);
        task->state.current.kind = KEY_NONE;
    }
}

static void begin_pass(spate_task *task)
{
    struct expiry *expiry = &task->state.expiry;
    int64_t state_ns = task->plan->descriptor.state_ttl_ns, item_ns = task->plan->descriptor.item_ttl_ns;
    int64_t shortest_ns = state_ns && item_ns ? MIN_OF(state_ns, item_ns) : MAX_OF(state_ns, item_ns);
    if (__builtin_add_overflow(expiry->floor, shortest_ns / PASSES_PER_LIFE + 1, &expiry->next_pass_at))
        expiry->next_pass_at = INT64_MAX;
    expiry->next_to_sweep = (struct state_entry){0};
    expiry->is_sweeping = true;
}

void expiry_sweep(spate_task *task, uint32_t rows)
{
    struct expiry *expiry = &task->state.expiry;
    if (!expiry->trailer_bytes || chain_status(task->chain))
        return;
    int64_t now = present_time(task);
    if (!expiry->is_sweeping && now < expiry->next_pass_at)
        return;
    if (!expiry->is_sweeping)
        begin_pass(task);
    size_t visits = (size_t)rows * VISITS_PER_ROW;
    struct state_entry *next = &expiry->next_to_sweep;
    for (; state_seek_within(task->state.keyed, next, &visits); next->index++)
        sweep_key(task, *next);
    expiry->is_sweeping = next->group < task->chain->space.group_count;
}

void expiry_advance(spate_task *task)
{
    struct expiry *expiry = &task->state.expiry;
    if (!expiry->trailer_bytes || !is_on_event_time(task))
        return;
    expiry->floor = MAX_OF(expiry->floor, task->watermark);
    expiry_sweep(task, SPATE_BATCH_ROWS / 8);
}
