/* Spouts: their splits and their turns.
 *
 * A split is a key in the spout's state, and its position is that key's value. So splits are handed off with
 * their key groups, as any state is. */
#include "engine/base/clock.h"
#include "engine/operator/split.h"

enum {
    MAX_SPLITS = 1 << 20
};

#define DEFAULT_WAIT_NS (10 * MILLISECOND_NS)

static size_t stored_size(const spate_task *task)
{
    return sizeof(int64_t) + task->plan->descriptor.position_size;
}

static void *stored_part(spate_split *split)
{
    return (char *)split + offsetof(spate_split, latest_time);
}

struct spout *spout_of(spate_task *task, const char *caller)
{
    if (task->plan->descriptor.kind == SPATE_KIND_SPOUT)
        return &task->chain->spout;
    spate_give_up(task, "%s is for spouts", caller);
    return NULL;
}

void split_set_live(spate_task *task, spate_split *split, bool is_live)
{
    if (split->is_live == is_live)
        return;
    split->is_live = is_live;
    task->chain->live_splits += is_live ? 1 : -1;
    (is_live ? spread_hold : spread_release)(task->chain->spread, split->group);
}

static void add_split(spate_task *task, spate_string name, uint64_t number)
{
    struct spout *spout = &task->chain->spout;
    spate_split *split = memory_new(1, sizeof *split + task->plan->descriptor.position_size);
    split->name = string_format("%.*s", (int)name.size, name.data);
    split->number = number;
    split->group = (uint32_t)(number % task->chain->space.group_count);
    *ARRAY_PUSH(spout->splits, spout->split_count) = split;
}

void spate_split_offer(spate_task *task, const char *name, uint64_t number)
{
    struct spout *spout = spout_of(task, __func__);
    if (!spout || !member_has_argument(task, name, "the name of a split"))
        return;
    if ((task->phase != MEMBER_PREPARING && !task->is_ticking) || spout->split_count == MAX_SPLITS) {
        spate_give_up(task, "a spout offers its splits in `prepare` or `on_tick`, and at most %d of them",
                      MAX_SPLITS);
        return;
    }
    add_split(task, (spate_string){name, strlen(name)}, number);
    spout->has_new_splits |= task->is_ticking;
}

void spout_init(spate_task *task)
{
    struct error error;
    task->chain->spout.latest_time = INT64_MIN;
    if (task->chain->spout.split_count == 0)
        spate_split_offer(task, "", 0);
    if (state_use_value_size(task->state.keyed, stored_size(task), &error))
        spate_give_up(task, "%s", error.message);
}

void spout_fini(struct spout *spout)
{
    for (uint32_t i = 0; i < spout->split_count; i++) {
        free(spout->splits[i]->name);
        free(spout->splits[i]);
    }
    free(spout->splits);
}

void chain_forget_splits(struct chain *chain)
{
    spout_fini(&chain->spout);
    chain->spout = (struct spout){0};
}

static const struct key_batch *key_of(spate_task *task, const spate_split *split)
{
    state_access_name(task, &task->chain->space, (spate_string){split->name, strlen(split->name)});
    task->state.name_key->groups[0] = (uint16_t)split->group;
    return task->state.name_key;
}

static void load_position(spate_task *task, spate_split *split)
{
    struct state_entry entry;
    if (state_find(task->state.keyed, key_of(task, split), 0, &entry)) {
        memcpy(stored_part(split), state_value_view(task->state.keyed, entry), stored_size(task));
    } else {
        memset(stored_part(split), 0, stored_size(task));
        split->latest_time = INT64_MIN;
    }
}

static void save_position(spate_task *task, spate_split *split)
{
    struct state_entry entry;
    struct error error;
    const struct key_batch *key = key_of(task, split);
    const struct spout *spout = &task->chain->spout;
    if (!spout->selects_splits)
        split->latest_time = MAX_OF(split->latest_time, spout->latest_time);
    /* So that an idle spout gives a checkpoint nothing to write. */
    if (state_find(task->state.keyed, key, 0, &entry) &&
        memcmp(state_value_view(task->state.keyed, entry), stored_part(split), stored_size(task)) == 0)
        return;
    if (state_resolve(task->state.keyed, key, 0, &entry, &error))
        spate_give_up(task, "%s", error.message);
    else
        memcpy(state_value(task->state.keyed, entry), stored_part(split), stored_size(task));
}

void spout_save_positions(spate_task *task)
{
    const struct spout *spout = &task->chain->spout;
    for (uint32_t i = 0; i < spout->split_count; i++) {
        if (spout->splits[i]->is_open)
            save_position(task, spout->splits[i]);
    }
}

static int compare_entries(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(struct state_entry));
}

static void add_splits_no_longer_offered(spate_task *task)
{
    const struct spout *spout = &task->chain->spout;
    struct state_entry *offered = memory_new(spout->split_count, sizeof *offered);
    size_t count = 0;
    for (uint32_t i = 0; i < spout->split_count; i++)
        count += state_find(task->state.keyed, key_of(task, spout->splits[i]), 0, &offered[count]);
    qsort(offered, count, sizeof *offered, compare_entries);
    for (struct state_entry entry = {0}; state_seek(task->state.keyed, &entry); entry.index++) {
        if (bsearch(&entry, offered, count, sizeof *offered, compare_entries))
            continue;
        struct key_value name;
        state_key(task->state.keyed, entry, &(spate_schema){1, &(spate_field){"name", SPATE_STRING, NULL}},
                  &name);
        add_split(task, name.text, entry.group);
    }
    free(offered);
}

int spout_open_owned_splits(spate_task *task)
{
    struct spout *spout = &task->chain->spout;
    /* A bolt has no splits, and nor has a spout that had finished. */
    if (spout->split_count > 0 && task->plan->descriptor.flags & SPATE_REOPENS_SPLITS)
        add_splits_no_longer_offered(task);
    spate_task *outer = member_enter(task);
    int status = SPATE_OK;
    for (uint32_t i = 0; i < spout->split_count && status == SPATE_OK; i++) {
        spate_split *split = spout->splits[i];
        if (split->is_open || !task->chain->owns_group[split->group])
            continue;
        load_position(task, split);
        split->is_exhausted = split->is_absent = split->is_idle = spout->is_idle = false;
        split->heard_ns = spout->heard_ns = spate_now(task);
        spout->latest_time =
            spout->open_count ? MIN_OF(spout->latest_time, split->latest_time) : split->latest_time;
        if (task->plan->descriptor.open_split)
            status = task->plan->descriptor.open_split(task, split);
        split->is_open = status == SPATE_OK;
        spout->open_count += split->is_open;
        split_set_live(task, split, split->is_open && !split->is_exhausted && !split->is_absent);
    }
    return member_leave(task, outer, "open_split", status);
}

bool chain_open_new_splits(struct chain *chain)
{
    struct spout *spout = &chain->spout;
    if (!spout->has_new_splits)
        return false;
    spout->has_new_splits = false;
    uint32_t before = spout->open_count;
    return spout_open_owned_splits(&chain->members[0]) == SPATE_OK && spout->open_count > before;
}

static void close_split(spate_task *task, spate_split *split)
{
    struct spout *spout = &task->chain->spout;
    if (task->plan->descriptor.close_split)
        task->plan->descriptor.close_split(task, split);
    split->is_open = false;
    split_set_live(task, split, false);
    spout->open_count--;
    if (spout->selected == split)
        spout->selected = NULL;
}

/* Until the spout next tells its backlog, the splits are taken to have had equal parts of it. */
static void give_up_backlog(spate_task *task)
{
    const struct chain *chain = task->chain;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < chain->spout.split_count; i++)
        kept += chain->spout.splits[i]->is_live && chain->owns_group[chain->spout.splits[i]->group];
    backlog_keep_part(task, kept ? (double)kept / chain->live_splits : 0);
}

void spout_close_unowned_splits(spate_task *task)
{
    struct spout *spout = &task->chain->spout;
    give_up_backlog(task);
    spate_task *outer = member_enter(task);
    for (uint32_t i = 0; i < spout->split_count; i++) {
        spate_split *split = spout->splits[i];
        if (split->is_open && !task->chain->owns_group[split->group]) {
            close_split(task, split);
            save_position(task, split);
        }
    }
    member_leave(task, outer, "close_split", SPATE_OK);
}

void spout_close_all_splits(spate_task *task)
{
    struct spout *spout = &task->chain->spout;
    for (uint32_t i = 0; i < spout->split_count; i++) {
        if (spout->splits[i]->is_open)
            close_split(task, spout->splits[i]);
    }
}

const char *spate_split_name(const spate_split *split)
{
    return split->name;
}

uint64_t spate_split_number(const spate_split *split)
{
    return split->number;
}

void *spate_split_position(spate_split *split)
{
    return split->position;
}

uint32_t spate_rows_wanted(const spate_task *task)
{
    return MAX_OF(task->chain->spout.rows_wanted, 1);
}

void spate_wake_at(spate_task *task, int64_t time)
{
    struct spout *spout = spout_of(task, __func__);
    if (spout)
        spout->turn.wake_at_ns = MIN_OF(spout->turn.wake_at_ns, MIN_OF(time, NEVER_NS - 1));
}

void spate_wake_on_readable(spate_task *task, int descriptor)
{
    struct spout *spout = spout_of(task, __func__);
    if (spout)
        spout->turn.descriptor = descriptor;
}

void spate_report_table(spate_task *task, int64_t edition, bool is_whole)
{
    struct spout *spout = spout_of(task, __func__);
    if (spout)
        spout->turn.table = (struct table_news){edition, is_whole};
}

uint64_t spout_rows_produced(const spate_task *task)
{
    uint64_t rows = task->rows_out + task->rejected;
    for (uint32_t i = 0; i + 1 < task->plan->stream_count; i++)
        rows += task->streams[i].batch ? task->streams[i].batch->rows : 0;
    return rows;
}

void spout_count_rows(spate_task *task)
{
    struct spout *spout = &task->chain->spout;
    uint64_t rows = MAX_OF(spout_rows_produced(task), spout->counted_rows);
    spread_count(task->chain->spread, spout->selected ? spout->selected->group : SPREAD_ANY_GROUP,
                 rows - spout->counted_rows);
    spout->counted_rows = rows;
}

/* A spout that emits a tuple a call is called until a batch has collected. */
static int call_until_enough(spate_task *task, uint32_t rows_wanted)
{
    struct spout *spout = &task->chain->spout;
    uint64_t start = spout_rows_produced(task);
    for (;;) {
        uint32_t before = spout->turn.rows;
        spout->rows_wanted = rows_wanted - before;
        int status = task->plan->descriptor.next_tuple(task);
        spout->turn.rows = (uint32_t)MIN_OF(spout_rows_produced(task) - start, UINT32_MAX);
        uint32_t emitted = spout->turn.rows - before;
        if (status != SPATE_OK || emitted == 0 || spout->turn.rows + (uint64_t)emitted > rows_wanted ||
            !task->streams[SPATE_DEFAULT_STREAM].batch || chain_status(task->chain))
            return status;
    }
}

int chain_pull(struct chain *chain, uint32_t rows_wanted, struct spout_turn *turn)
{
    spate_task *task = &chain->members[0];
    struct spout *spout = &chain->spout;
    spout->turn = (struct spout_turn){.wake_at_ns = NEVER_NS, .descriptor = -1};
    spate_task *outer = member_enter(task);
    int status = spout->open_count ? call_until_enough(task, rows_wanted) : SPATE_END;
    if (member_leave(task, outer, "next_tuple",
                     status == SPATE_WAIT || status == SPATE_END ? SPATE_OK : status))
        return SPATE_FAILED;
    spout_count_rows(task);
    if (!task->origin.has_checkpoints)
        pending_acknowledge_all(task);
    if (status == SPATE_WAIT && spout->turn.wake_at_ns == NEVER_NS && spout->turn.descriptor < 0)
        spout->turn.wake_at_ns = spate_now(task) + DEFAULT_WAIT_NS;
    for (uint32_t i = 0; status == SPATE_END && i < spout->split_count; i++)
        split_set_live(task, spout->splits[i], false);
    if (status == SPATE_END) {
        spate_set_backlog(task, 0);
        spate_set_rows_left(task, 0);
    }
    *turn = spout->turn;
    spout_tell_time(task, status == SPATE_WAIT, turn);
    return status;
}
