/* dedup: passes a row on unless one with the same key and a time close to its own was passed on before.
 *
 * A time is forgotten only when no row that is on time could be close to it, so the result does not depend
 * on when watermarks arrive. */
#include "engine/base/units.h"
#include "engine/topology/sealing.h"
#include "operators/common/window.h"

enum {
    SWEEP_SLACK = 8 /* times that may be added before a sweep, beyond as many as the last one left */
};

struct dedup_options {
    const char *within;
    int64_t within_ns;
    bool is_forever;
    spate_clock clock;
};

/* The times of the rows that were passed on. */
struct passed {
    int64_t latest;
    /* The others, for rows that come out of order. They are more than `within` apart, so each has a stretch
     * of that length to itself, whose number is its key. */
    spate_map earlier;
    uint32_t sweep_at; /* the size of `earlier` at which to forget old times; 0 for a new key */
};

static const spate_option option_table[] = {
    {"within", SPATE_OPTION_STRING, offsetof(struct dedup_options, within), .flags = SPATE_OPTION_REQUIRED,
     .help = "A row is a repeat if its time is at most this duration from that of a row with its key that "
             "was passed on; `forever` keeps every key."},
    {0},
};

static int plan(spate_plan *plan, void *target)
{
    struct dedup_options *options = target;
    options->is_forever = strcmp(options->within, "forever") == 0;
    if (!options->is_forever && parse_duration(options->within, &options->within_ns))
        return spate_plan_error(plan, spate_plan_option(plan, "within"),
                                "'within' is a duration such as 10m, or forever, not '%s'", options->within);
    for (uint32_t input = 0; input < spate_plan_input_count(plan); input++) {
        if (!spate_plan_key_fields(plan, input))
            return spate_plan_error(plan, NULL,
                                    "it needs a 'key': the fields that a row and its repeats have in common");
    }
    spate_plan_keyed_state(plan);
    if (spate_plan_add_fields(plan, SPATE_DEFAULT_STREAM, spate_plan_input(plan, 0)))
        return SPATE_FAILED;
    /* A repeat that passes under a new key also decides which later rows do, and so on without end. */
    plan_doubt_key(plan, INT64_MAX);
    if (options->is_forever) {
        spate_plan_no_timers(plan);
        spate_plan_state_layout(plan, "keys seen, forever");
        return SPATE_OK;
    }
    options->clock = spate_plan_has_event_time(plan) ? SPATE_EVENT_TIME : SPATE_PROCESSING_TIME;
    struct buffer layout = {0};
    buffer_printf(&layout, "keys seen within %s of %s time", format_duration(options->within_ns).text,
                  options->clock == SPATE_EVENT_TIME ? "event" : "processing");
    spate_plan_state_layout(plan, buffer_text(&layout));
    buffer_fini(&layout);
    return spate_plan_late_stream(plan, true);
}

static bool are_close(const struct dedup_options *options, int64_t a, int64_t b)
{
    return (uint64_t)MAX_OF(a, b) - (uint64_t)MIN_OF(a, b) <= (uint64_t)options->within_ns;
}

/* The first time that is too late to be close to this one. */
static int64_t expiry_of(const struct dedup_options *options, int64_t time)
{
    return window_add(window_add(time, options->within_ns), 1);
}

static uint64_t stretch_of(const struct dedup_options *options, int64_t time)
{
    return ((uint64_t)time - (uint64_t)INT64_MIN) / ((uint64_t)options->within_ns + 1);
}

static spate_string as_key(const uint64_t *stretch)
{
    return (spate_string){(const char *)stretch, sizeof *stretch};
}

static bool is_close_to_earlier(spate_task *task, const struct passed *passed, int64_t time)
{
    const struct dedup_options *options = spate_options(task);
    uint64_t stretch = stretch_of(options, time) - 1;
    for (int i = 0; i < 3; i++, stretch++) {
        const int64_t *earlier = (const void *)spate_map_get(task, &passed->earlier, as_key(&stretch)).data;
        if (earlier && are_close(options, *earlier, time))
            return true;
    }
    return false;
}

static void sweep(spate_task *task, struct passed *passed)
{
    for (spate_cursor at = {0}; spate_map_next(task, &passed->earlier, &at);) {
        if (expiry_of(spate_options(task), *(const int64_t *)at.value.data) <= spate_watermark(task))
            spate_map_remove(task, &passed->earlier, at.key);
    }
    passed->sweep_at = 2 * spate_map_count(task, &passed->earlier) + SWEEP_SLACK;
}

static void remember_earlier(spate_task *task, struct passed *passed, int64_t time)
{
    const struct dedup_options *options = spate_options(task);
    if (options->clock == SPATE_PROCESSING_TIME || expiry_of(options, time) <= spate_watermark(task))
        return;
    if (spate_map_count(task, &passed->earlier) >= passed->sweep_at)
        sweep(task, passed);
    uint64_t stretch = stretch_of(options, time);
    int64_t *stored = spate_map_put(task, &passed->earlier, as_key(&stretch), sizeof *stored);
    if (stored)
        *stored = time;
}

/* Whether the row is no repeat, in which case its time is noted. */
static bool admit(spate_task *task, struct passed *passed, uint32_t row, int64_t time)
{
    const struct dedup_options *options = spate_options(task);
    bool is_new_key = passed->sweep_at == 0;
    if (!is_new_key && are_close(options, passed->latest, time))
        return false;
    spate_select_row(task, row);
    if (is_new_key) {
        passed->sweep_at = SWEEP_SLACK;
    } else if (time > passed->latest) {
        remember_earlier(task, passed, passed->latest);
    } else if (options->clock == SPATE_PROCESSING_TIME || is_close_to_earlier(task, passed, time)) {
        return false; /* processing time goes back only when a clock is set, or differs between workers */
    } else {
        remember_earlier(task, passed, time);
        return true;
    }
    passed->latest = time;
    spate_timer_set(task, options->clock, expiry_of(options, time));
    return true;
}

static bool admit_once(bool *is_seen)
{
    bool is_first = !*is_seen;
    *is_seen = true;
    return is_first;
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    const struct dedup_options *options = spate_options(task);
    void *const *states = spate_state_batch(task, options->is_forever ? sizeof(bool) : sizeof(struct passed));
    if (!states)
        return SPATE_FAILED;
    const int64_t *times = options->clock == SPATE_EVENT_TIME && batch->times ? batch->times->ints : NULL;
    int64_t now = spate_now(task);
    uint16_t rows[SPATE_BATCH_ROWS];
    uint32_t count = 0;
    for (uint32_t row = 0; row < batch->rows; row++) {
        rows[count] = (uint16_t)row;
        count += options->is_forever ? admit_once(states[row])
                                     : admit(task, states[row], row, times ? times[row] : now);
    }
    if (count == 0)
        return SPATE_OK;
    return spate_emit_batch(task, SPATE_DEFAULT_STREAM,
                            count == batch->rows ? spate_batch_ref(batch)
                                                 : spate_batch_take(batch, rows, count));
}

static int on_timer(spate_task *task, spate_clock clock, int64_t time)
{
    (void)clock, (void)time;
    spate_state_delete(task);
    return SPATE_OK;
}

SPATE_BOLT(dedup, .summary = "Drops the repeats of a key's first row", .emits = "its input",
           .options = option_table, .options_size = sizeof(struct dedup_options), .plan = plan,
           .execute_batch = execute_batch, .on_timer = on_timer);
