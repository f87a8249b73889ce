/* together: for each row of one track, whether another track was close by at that time.
 *
 * A row waits until the watermark shows that no point nearer in time can come, so the answers do not depend
 * on how the inputs interleave. */
#include "engine/base/units.h"
#include "engine/topology/time_delay.h"
#include "operators/common/stored_row.h"
#include "operators/common/window.h"
#include "operators/join/timeline.h"
#include "operators/track/coordinates.h"

#define NEVER INT64_MAX

enum {
    ASKING, /* the first input, whose rows get answers */
    OTHER,
    INPUT_COUNT,
};

struct together_options {
    struct coordinates coordinates[INPUT_COUNT];
    double metres;
    int64_t max_gap_ns;
    spate_schema asking;
};

struct context {
    struct buffer packed;
    spate_batch *read_back;
};

/* A kept row has its geo_point and then, if it is asking, its fields. */
struct pair {
    struct timeline rows[INPUT_COUNT];
    int64_t timer; /* if it has any rows */
};

/* ---- Planning ---- */

#define AT(member) offsetof(struct together_options, member)

static const spate_option option_table[] = {
    {"metres", SPATE_OPTION_FLOAT, AT(metres), .minimum = "0", .flags = SPATE_OPTION_REQUIRED,
     .help = "The greatest distance at which two points are together."},
    {"max_gap", SPATE_OPTION_DURATION, AT(max_gap_ns), .fallback = "10s",
     .help = "How far in time a point of the second input may be from the row that it is compared with."},
    COORDINATES_OPTIONS(AT(coordinates[ASKING])),
    {"other_lat", SPATE_OPTION_STRING, AT(coordinates[OTHER].latitude.name),
     .help = "The second input's field with the latitude, if it is not named as the first's."},
    {"other_lon", SPATE_OPTION_STRING, AT(coordinates[OTHER].longitude.name),
     .help = "The second input's field with the longitude, if it is not named as the first's."},
    {0},
};

static int plan_inputs(spate_plan *plan, struct together_options *options)
{
    if (spate_plan_input_count(plan) != INPUT_COUNT)
        return spate_plan_error(plan, NULL, "it takes two inputs, as in 'from: [ana, ben]', not %u",
                                spate_plan_input_count(plan));
    if (!spate_plan_has_event_time(plan))
        return spate_plan_error(plan, NULL,
                                "it compares points by when they were recorded, so the spouts of both inputs "
                                "need `time`, as in `time: {field: time}`");
    if (!spate_plan_key_fields(plan, ASKING) != !spate_plan_key_fields(plan, OTHER))
        return spate_plan_error(plan, NULL, "give both of its inputs a 'key', or neither");
    struct coordinates *asking = &options->coordinates[ASKING], *other = &options->coordinates[OTHER];
    if (!other->latitude.name)
        other->latitude.name = asking->latitude.name;
    if (!other->longitude.name)
        other->longitude.name = asking->longitude.name;
    return coordinates_plan(plan, ASKING, "", asking) ? SPATE_FAILED
                                                      : coordinates_plan(plan, OTHER, "other_", other);
}

static void describe_state(spate_plan *plan, const struct together_options *options)
{
    struct buffer text = {0};
    buffer_printf(&text, "two tracks compared within %s, the first of (",
                  format_duration(options->max_gap_ns).text);
    stored_row_describe(&options->asking, &text);
    buffer_append_text(&text, ")");
    spate_plan_state_layout(plan, buffer_text(&text));
    buffer_fini(&text);
}

static int plan(spate_plan *plan, void *target)
{
    struct together_options *options = target;
    if (plan_inputs(plan, options))
        return SPATE_FAILED;
    options->asking = *spate_plan_input(plan, ASKING);
    if (spate_plan_add_fields(plan, SPATE_DEFAULT_STREAM, &options->asking) ||
        spate_plan_add_field(plan, SPATE_DEFAULT_STREAM, "together", SPATE_BOOL, NULL) == SPATE_FAILED ||
        spate_plan_add_field(plan, SPATE_DEFAULT_STREAM, "apart", SPATE_FLOAT, NULL) == SPATE_FAILED)
        return SPATE_FAILED;
    track_plan_state(plan);
    describe_state(plan, options);
    /* An answer keeps its row's time, which the watermark may have passed by this much. */
    plan_delay_time(plan, options->max_gap_ns);
    return spate_plan_late_stream(plan, true);
}

/* ---- Rows that arrive ---- */

static bool is_empty(const struct pair *pair)
{
    return timeline_is_empty(&pair->rows[ASKING]) && timeline_is_empty(&pair->rows[OTHER]);
}

static const struct kept_row *pack(spate_task *task, const spate_tuple *tuple, struct geo_point point)
{
    struct context *context = spate_context(task);
    uint32_t count = spate_input(task) == ASKING ? tuple->batch->width : 0;
    size_t size = sizeof point + stored_row_size(tuple->batch, tuple->row, NULL, count);
    struct kept_row *row = (void *)buffer_reserve(&context->packed, sizeof *row + size);
    memset(row, 0, sizeof *row);
    row->at = spate_event_time(tuple);
    row->size = (uint32_t)size;
    memcpy(row + 1, &point, sizeof point);
    stored_row_write((char *)(row + 1) + sizeof point, tuple->batch, tuple->row, NULL, count);
    return row;
}

static int execute(spate_task *task, const spate_tuple *tuple)
{
    const struct together_options *options = spate_options(task);
    const struct coordinates *coordinates = &options->coordinates[spate_input(task)];
    struct geo_point point;
    if (!coordinates_read(coordinates, tuple, &point))
        return coordinates_reject(coordinates, tuple);
    const struct kept_row *row = pack(task, tuple, point);
    struct pair *pair = spate_state(task, sizeof *pair);
    /* A row settles nothing before the watermark reaches its time. */
    if (is_empty(pair) || row->at < pair->timer) {
        pair->timer = row->at;
        spate_timer_set(task, SPATE_EVENT_TIME, row->at);
    }
    return timeline_add(task, &pair->rows[spate_input(task)], row);
}

/* ---- Answers ---- */

/* The other track's points on either side of a time that only goes forward. */
struct neighbours {
    const struct timeline *points;
    const struct kept_row *before; /* the first of those with the latest time so far, or NULL */
    struct cursor after;
};

static void move_to(spate_task *task, struct neighbours *neighbours, int64_t time)
{
    struct cursor *after = &neighbours->after;
    for (; after->row && after->row->at <= time; timeline_next(task, neighbours->points, after)) {
        if (!neighbours->before || after->row->at > neighbours->before->at)
            neighbours->before = after->row;
    }
}

static uint64_t gap_to(const struct kept_row *point, int64_t time)
{
    return point ? (uint64_t)MAX_OF(point->at, time) - (uint64_t)MIN_OF(point->at, time) : UINT64_MAX;
}

/* The earlier wins a tie. NULL if neither is within the gap. */
static const struct kept_row *nearest(const struct neighbours *neighbours, int64_t time, int64_t max_gap_ns)
{
    const struct kept_row *before = neighbours->before, *after = neighbours->after.row;
    const struct kept_row *point = gap_to(before, time) <= gap_to(after, time) ? before : after;
    return gap_to(point, time) <= (uint64_t)max_gap_ns ? point : NULL;
}

/* The first time that is beyond the gap from this one. */
static int64_t beyond_gap(const struct together_options *options, int64_t time)
{
    return window_add(window_add(time, options->max_gap_ns), 1);
}

static struct geo_point point_of(const struct kept_row *row)
{
    struct geo_point point;
    memcpy(&point, row + 1, sizeof point);
    return point;
}

static int emit_answer(spate_task *task, const struct kept_row *row, const struct kept_row *other)
{
    const struct together_options *options = spate_options(task);
    struct context *context = spate_context(task);
    uint32_t count = options->asking.count;
    spate_string kept = kept_row_fields(row);
    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    stored_row_put(out,
                   spate_bytes(kept.data + sizeof(struct geo_point), kept.size - sizeof(struct geo_point)),
                   context->read_back->columns, count);
    double apart = other ? geo_distance(point_of(row), point_of(other)) : 0;
    spate_put_bool(out, count, other && apart <= options->metres);
    if (other)
        spate_put_float(out, count + 1, apart);
    else
        spate_put_null(out, count + 1);
    spate_put_event_time(out, row->at);
    return spate_emit(out);
}

/* Answers rows in order while their nearest points are certain, and sets the timer for the first that is
 * left, which `row` ends up at. */
static int answer_rows(spate_task *task, struct pair *pair, struct neighbours *neighbours, int64_t now,
                       struct cursor *row)
{
    const struct together_options *options = spate_options(task);
    const struct timeline *rows = &pair->rows[ASKING];
    for (timeline_seek(task, rows, INT64_MIN, row); row->row; timeline_next(task, rows, row)) {
        int64_t time = pair->timer = row->row->at;
        if (time > now)
            return SPATE_OK;
        move_to(task, neighbours, time);
        const struct kept_row *other = nearest(neighbours, time, options->max_gap_ns);
        pair->timer = other ? window_add(time, (int64_t)gap_to(other, time)) : beyond_gap(options, time);
        if (pair->timer > now)
            return SPATE_OK;
        if (emit_answer(task, row->row, other))
            return SPATE_FAILED;
    }
    pair->timer = NEVER;
    return SPATE_OK;
}

/* The time of the first point that a row at `horizon` or later may need. Brings the timer forward to when
 * that will change, unless a waiting row holds the horizon back. */
static int64_t first_needed(spate_task *task, struct pair *pair, struct neighbours *neighbours,
                            int64_t horizon, bool is_held_back)
{
    move_to(task, neighbours, horizon);
    int64_t next = neighbours->after.row ? neighbours->after.row->at : NEVER;
    int64_t expiry = neighbours->before ? beyond_gap(spate_options(task), neighbours->before->at) : INT64_MIN;
    bool keeps_before = expiry > horizon;
    if (!is_held_back)
        pair->timer = MIN_OF(pair->timer, keeps_before ? MIN_OF(expiry, next) : next);
    return keeps_before ? neighbours->before->at : next;
}

static int on_timer(spate_task *task, spate_clock clock, int64_t time)
{
    int64_t now = MAX_OF(time, spate_watermark(task));
    struct pair *pair = spate_state(task, sizeof *pair);
    struct neighbours neighbours = {.points = &pair->rows[OTHER]};
    struct cursor kept;
    timeline_seek(task, neighbours.points, INT64_MIN, &neighbours.after);
    if (answer_rows(task, pair, &neighbours, now, &kept))
        return SPATE_FAILED;
    int64_t horizon = kept.row ? MIN_OF(kept.row->at, now) : now;
    int64_t needed = first_needed(task, pair, &neighbours, horizon, horizon < now);
    if (timeline_drop_before(task, &pair->rows[ASKING], &kept))
        return SPATE_FAILED;
    timeline_seek(task, &pair->rows[OTHER], needed, &kept);
    if (timeline_drop_before(task, &pair->rows[OTHER], &kept))
        return SPATE_FAILED;
    if (is_empty(pair))
        spate_state_delete(task);
    else
        spate_timer_set(task, clock, pair->timer);
    return SPATE_OK;
}

static int prepare(spate_task *task)
{
    const struct together_options *options = spate_options(task);
    struct context *context = spate_context(task);
    context->read_back = spate_batch_new_for(&options->asking, 1);
    return SPATE_OK;
}

static void cleanup(spate_task *task)
{
    struct context *context = spate_context(task);
    buffer_fini(&context->packed);
    spate_batch_unref(context->read_back);
}

SPATE_BOLT(together, .summary = "Tells for each point of a track whether another track was close by",
           .emits = "the fields of its first input, then `together` and `apart`",
           .flags = SPATE_SEPARATE_INPUTS, .options = option_table,
           .options_size = sizeof(struct together_options), .context_size = sizeof(struct context),
           .plan = plan, .prepare = prepare, .cleanup = cleanup, .execute = execute, .on_timer = on_timer);
