#include "operators/confidential/merging.h"

#include "engine/base/memory.h"

/* The groups that end together: those of one event time or, without windows, all. */
struct round {
    spate_map groups;
    uint64_t first_origin;
    bool has_parts, has_several_origins;
    bool has_denied_key; /* so nobody can tell which group that part belongs to */
    bool has_lost_part;  /* a damaged one, or the others of one that came late */
};

struct merge_state {
    spate_map rounds; /* by event time, or under 0 */
    int64_t due;      /* of the timer, if there are rounds */
};

void merger_fini(struct merger *merger)
{
    buffer_fini(&merger->key);
    group_scratch_fini(&merger->scratch);
}

static void load(spate_task *task, const spate_map *map, spate_string key, void *value, size_t size)
{
    spate_string stored = spate_map_get(task, map, key);
    if (stored.size == size)
        memcpy(value, stored.data, size);
    else
        memset(value, 0, size);
}

static int store(spate_task *task, spate_map *map, spate_string key, const void *value, size_t size)
{
    void *stored = spate_map_put(task, map, key, size);
    if (!stored)
        return SPATE_FAILED;
    memcpy(stored, value, size);
    return SPATE_OK;
}

/* With one origin, a group has one part even if its key is denied. */
static struct verdict verdict_on(const struct round *round)
{
    return (struct verdict){round->has_several_origins,
                            round->has_lost_part || (round->has_denied_key && round->has_several_origins)};
}

/* ---- Adding ---- */

/* Equal values give equal bytes. A field that is denied goes by its ciphertext, which equals no other
 * origin's, so that it is not taken for a null. */
static spate_string key_of_group(const struct decrypt_options *options, struct buffer *key,
                                 const struct opener *opener, uint32_t row, struct round *round)
{
    contender_begin(key, &options->grouping, opener->opened, row);
    for (uint32_t i = 0; i < options->grouping.by_count; i++) {
        uint32_t field = options->grouping.order[i].field;
        if (!opener_denied(opener, field, row))
            continue;
        round->has_denied_key = true;
        spate_string ciphertext = spate_column_string(opener->sealed->columns[field], row);
        uint64_t heading[] = {field, part_origin(options, opener->opened, row), ciphertext.size};
        buffer_append(key, heading, sizeof heading);
        buffer_append(key, ciphertext.data, ciphertext.size);
    }
    return spate_bytes(key->data + sizeof(struct contender), key->size - sizeof(struct contender));
}

static int add_to_round(spate_task *task, struct merger *merger, struct round *round,
                        const struct opener *opener, uint32_t row)
{
    const struct decrypt_options *options = spate_options(task);
    uint64_t origin = part_origin(options, opener->opened, row);
    round->has_several_origins |= round->has_parts && origin != round->first_origin;
    round->first_origin = round->has_parts ? round->first_origin : origin;
    round->has_parts = true;

    spate_string key = key_of_group(options, &merger->key, opener, row, round);
    struct group group;
    load(task, &round->groups, key, &group, sizeof group);
    if (group_add_part(task, &group, opener, row, &merger->scratch) ||
        store(task, &round->groups, key, &group, sizeof group))
        return SPATE_FAILED;
    return options->lineage.parts->arrival == PARTS_RUNNING
               ? group_emit_result(task, &group, verdict_on(round), merger->doubts, &merger->scratch)
               : SPATE_OK;
}

static void wake_after(spate_task *task, struct merge_state *state, int64_t time)
{
    state->due = time;
    spate_timer_set(task, SPATE_EVENT_TIME, MIN_OF(time, INT64_MAX - 1) + 1);
}

static int add_part(spate_task *task, struct merger *merger, const struct opener *opener, uint32_t row)
{
    const struct decrypt_options *options = spate_options(task);
    bool has_windows = options->lineage.parts->arrival == PARTS_BY_WATERMARK;
    int64_t time = has_windows ? opener->opened->times->ints[row] : 0;
    spate_select_row(task, row);
    struct merge_state *state = spate_state(task, sizeof *state);
    if (has_windows && (spate_map_count(task, &state->rounds) == 0 || time < state->due))
        wake_after(task, state, time);
    struct round round;
    load(task, &state->rounds, spate_bytes(&time, sizeof time), &round, sizeof round);
    round.has_lost_part |=
        opener->fates[row] == ROW_DAMAGED || (has_windows && spate_is_late(task, opener->opened, row));
    if (opener->fates[row] == ROW_GOOD && add_to_round(task, merger, &round, opener, row))
        return SPATE_FAILED;
    return store(task, &state->rounds, spate_bytes(&time, sizeof time), &round, sizeof round);
}

int merger_add(spate_task *task, struct merger *merger, const struct opener *opener)
{
    for (uint32_t row = 0; row < opener->opened->rows; row++) {
        if (opener->fates[row] != ROW_UNTRUSTED && add_part(task, merger, opener, row))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

/* ---- Emitting ---- */

/* Emits its groups and forgets them. */
static int close_round(spate_task *task, struct merger *merger, struct merge_state *state, int64_t time)
{
    struct round round;
    load(task, &state->rounds, spate_bytes(&time, sizeof time), &round, sizeof round);
    for (spate_cursor at = {0}; spate_map_next(task, &round.groups, &at);) {
        struct group group;
        memcpy(&group, at.value.data, sizeof group);
        if (group_emit_result(task, &group, verdict_on(&round), merger->doubts, &merger->scratch))
            return SPATE_FAILED;
        spate_list_clear(task, &group.parts);
    }
    spate_map_clear(task, &round.groups);
    spate_map_remove(task, &state->rounds, spate_bytes(&time, sizeof time));
    return SPATE_OK;
}

static int compare_times(const void *one, const void *other)
{
    int64_t a = *(const int64_t *)one, b = *(const int64_t *)other;
    return (a > b) - (a < b);
}

int merger_on_timer(spate_task *task, struct merger *merger)
{
    struct merge_state *state = spate_state(task, sizeof *state);
    int64_t *times = memory_new(spate_map_count(task, &state->rounds) + 1, sizeof *times);
    size_t count = 0, closed = 0;
    for (spate_cursor at = {0}; spate_map_next(task, &state->rounds, &at);)
        memcpy(&times[count++], at.key.data, sizeof *times);
    qsort(times, count, sizeof *times, compare_times);
    int status = SPATE_OK;
    int64_t watermark = spate_watermark(task);
    while (status == SPATE_OK && closed < count && (times[closed] < watermark || watermark == INT64_MAX))
        status = close_round(task, merger, state, times[closed++]);
    if (closed < count)
        wake_after(task, state, times[closed]);
    else
        spate_state_delete(task);
    free(times);
    return status;
}

static int finish_state(spate_task *task, void *untyped)
{
    struct merger *merger = spate_context(task);
    struct merge_state *state = untyped;
    struct round round;
    load(task, &state->rounds, spate_bytes(&(int64_t){0}, sizeof(int64_t)), &round, sizeof round);
    merger->has_results = round.has_parts;
    merger->has_lost_part = round.has_lost_part;
    return close_round(task, merger, state, 0);
}

int merger_finish(spate_task *task, struct merger *merger)
{
    const struct parts *parts = ((const struct decrypt_options *)spate_options(task))->lineage.parts;
    if (parts->arrival != PARTS_AT_END)
        return SPATE_OK;
    if (spate_state_each(task, finish_state))
        return SPATE_FAILED;
    if (!parts->has_empty_group || merger->has_results)
        return SPATE_OK;
    return group_emit_result(task, &(struct group){0},
                             (struct verdict){.may_lack_parts = merger->has_lost_part}, merger->doubts,
                             &merger->scratch);
}
