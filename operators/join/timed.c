/* Joins by `within` and `window`. A row is paired with the other input's kept rows when it arrives, and is
 * then kept itself until time has passed its last possible partner. */
#include "engine/data/batch.h"
#include "operators/join/joiner.h"

struct timed_key {
    struct timeline sides[SIDE_COUNT];
    int64_t timer; /* when its first row expires, if it has any */
};

/* ---- The times of a row's partners ---- */

static int64_t first_partner(const struct join_options *options, int64_t at)
{
    return options->method == JOIN_WINDOW ? window_floor(at, options->window.length)
                                          : window_add(at, -options->reach_ns);
}

static int64_t last_partner(const struct join_options *options, int64_t at)
{
    if (options->method != JOIN_WINDOW)
        return window_add(at, options->reach_ns);
    int64_t length = options->window.length, rest = at % length;
    return window_add(at, rest < 0 ? -rest - 1 : length - rest - 1);
}

static int64_t expiry(const struct join_options *options, int64_t at)
{
    return window_add(last_partner(options, at), 1);
}

static bool is_empty(const struct timed_key *key)
{
    return timeline_is_empty(&key->sides[LEFT]) && timeline_is_empty(&key->sides[RIGHT]);
}

/* ---- Left rows without a match ---- */

/* Its own time may be behind the watermark by now. Only `within` holds back the watermark of what follows. */
static int64_t unmatched_time(spate_task *task, const struct kept_row *row)
{
    const struct join_options *options = spate_options(task);
    if (options->clock != SPATE_EVENT_TIME)
        return MAX_OF(row->event_time, spate_watermark(task));
    return options->method == JOIN_WINDOW ? last_partner(options, row->at) : row->at;
}

/* Row by row, since the engine then makes batches of what many keys' timers emit. */
static int emit_unmatched(spate_task *task, const struct kept_row *row)
{
    const struct join_options *options = spate_options(task);
    const spate_schema *left = &options->sides[LEFT].schema;
    struct joiner *joiner = spate_context(task);
    if (!joiner->read_back)
        joiner->read_back = spate_batch_new_for(left, 1);
    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    stored_row_put(out, kept_row_fields(row), joiner->read_back->columns, left->count);
    for (uint32_t i = 0; i < options->sides[RIGHT].schema.count; i++)
        spate_put_null(out, left->count + i);
    spate_put_event_time(out, unmatched_time(task, row));
    return spate_emit(out);
}

/* ---- Rows that arrive ---- */

static int pair_row(spate_task *task, const struct arrival *arrival, uint32_t row, int64_t at,
                    const struct timeline *others)
{
    const struct join_options *options = spate_options(task);
    struct joiner *joiner = spate_context(task);
    bool needs_marks = options->kind == JOIN_LEFT && arrival->side == RIGHT;
    int64_t last = last_partner(options, at);
    struct cursor cursor;
    spate_select_row(task, row);
    for (timeline_seek(task, others, first_partner(options, at), &cursor);
         cursor.row && cursor.row->at <= last; timeline_next(task, others, &cursor)) {
        struct place mark = needs_marks && !cursor.row->is_matched ? cursor.place : (struct place){0};
        if (!pairs_add(&joiner->pairs, row, cursor.row, mark))
            continue;
        if (pairs_flush(&joiner->pairs))
            return SPATE_FAILED;
        spate_select_row(task, row);
    }
    return SPATE_OK;
}

static int keep_row(spate_task *task, const struct arrival *arrival, uint32_t row, int64_t at,
                    struct timed_key *key)
{
    const struct join_options *options = spate_options(task);
    struct joiner *joiner = spate_context(task);
    struct kept_row *kept = joiner_pack(joiner, arrival->rows, row);
    kept->at = at;
    kept->is_matched = joiner->pairs.has_matched[row];
    if (arrival->has_null_key[row])
        return options->kind == JOIN_LEFT && arrival->side == LEFT ? emit_unmatched(task, kept) : SPATE_OK;
    spate_select_row(task, row);
    int64_t due = expiry(options, at);
    if (is_empty(key) || due < key->timer) {
        key->timer = due;
        spate_timer_set(task, options->clock, due);
    }
    return timeline_add(task, &key->sides[arrival->side], kept);
}

int timed_join_execute(spate_task *task, const struct arrival *arrival)
{
    const struct join_options *options = spate_options(task);
    struct joiner *joiner = spate_context(task);
    struct timed_key *const *keys = (struct timed_key *const *)spate_state_batch(task, sizeof **keys);
    if (!keys)
        return SPATE_FAILED;
    const spate_column *times = options->clock == SPATE_EVENT_TIME ? arrival->rows->times : NULL;
    int64_t now = spate_now(task);
    uint32_t count = arrival->rows->rows;
    for (uint32_t row = 0; row < count; row++) {
        const struct timeline *others = &keys[row]->sides[!arrival->side];
        if (!timeline_is_empty(others) &&
            pair_row(task, arrival, row, times ? times->ints[row] : now, others))
            return SPATE_FAILED;
    }
    if (pairs_flush(&joiner->pairs))
        return SPATE_FAILED;
    for (uint32_t row = 0; row < count; row++) {
        if (keep_row(task, arrival, row, times ? times->ints[row] : now, keys[row]))
            return SPATE_FAILED;
    }
    /* Last, since deleting a key ends the life of `keys`. */
    for (uint32_t row = 0; row < count; row++) {
        if (arrival->has_null_key[row]) {
            spate_select_row(task, row);
            spate_state_delete(task);
        }
    }
    return SPATE_OK;
}

/* ---- Rows that expire ---- */

static int expire(spate_task *task, struct timed_key *key, int64_t now)
{
    const struct join_options *options = spate_options(task);
    key->timer = INT64_MAX;
    for (uint32_t side = 0; side < SIDE_COUNT; side++) {
        struct timeline *rows = &key->sides[side];
        bool emits = options->kind == JOIN_LEFT && side == LEFT;
        struct cursor cursor;
        for (timeline_seek(task, rows, INT64_MIN, &cursor);
             cursor.row && expiry(options, cursor.row->at) <= now; timeline_next(task, rows, &cursor)) {
            if (emits && !cursor.row->is_matched && emit_unmatched(task, cursor.row))
                return SPATE_FAILED;
        }
        if (cursor.row)
            key->timer = MIN_OF(key->timer, expiry(options, cursor.row->at));
        if (timeline_drop_before(task, rows, &cursor))
            return SPATE_FAILED;
    }
    if (is_empty(key))
        spate_state_delete(task);
    else
        spate_timer_set(task, options->clock, key->timer);
    return SPATE_OK;
}

int timed_join_on_timer(spate_task *task, spate_clock clock, int64_t time)
{
    int64_t now = clock == SPATE_EVENT_TIME ? spate_watermark(task) : spate_now(task);
    return expire(task, spate_state(task, sizeof(struct timed_key)), MAX_OF(time, now));
}

static int expire_all(spate_task *task, void *key)
{
    return expire(task, key, INT64_MAX);
}

/* The end fires no timers of the clock. In `finish` the watermark would be too high to serve as an event
 * time. */
int timed_join_on_input_end(spate_task *task)
{
    const struct join_options *options = spate_options(task);
    const struct joiner *joiner = spate_context(task);
    bool is_over = joiner->has_ended[LEFT] && joiner->has_ended[RIGHT];
    bool has_rows_to_emit = options->kind == JOIN_LEFT && options->clock == SPATE_PROCESSING_TIME;
    return is_over && has_rows_to_emit ? spate_state_each(task, expire_all) : SPATE_OK;
}
