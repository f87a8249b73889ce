#include "operators/generate/feed.h"

#include "engine/base/memory.h"

void feed_init(struct feed *feed, uint32_t lane_count, int64_t count, const struct schedule *schedule,
               int64_t start_time)
{
    *feed = (struct feed){.count = count, .positions = memory_new(lane_count, sizeof *feed->positions)};
    lanes_init(&feed->lanes, lane_count);
    pacing_init(&feed->pacing, schedule, start_time);
}

void feed_fini(struct feed *feed)
{
    lanes_fini(&feed->lanes);
    pacing_fini(&feed->pacing);
    free(feed->positions);
}

void feed_open(struct feed *feed, uint32_t lane, struct lane_position *position)
{
    feed->positions[lane] = position;
    lanes_open(&feed->lanes, lane, &position->taken);
    feed->needs_aligning = true;
}

/* These take a place among the open lanes. */
static struct lane_position *position_at(const struct feed *feed, uint32_t at)
{
    return feed->positions[feed->lanes.numbers[at]];
}

static int64_t next_row_at(const struct feed *feed, uint32_t at)
{
    return position_at(feed, at)->taken * feed->lanes.total + feed->lanes.numbers[at];
}

static void align(struct feed *feed, int64_t now)
{
    uint32_t count = feed->lanes.open_count, stride = feed->lanes.total;
    struct pace_cursor *cursors = memory_new(count, sizeof *cursors);
    for (uint32_t at = 0; at < count; at++) {
        int64_t next = next_row_at(feed, at);
        cursors[at] = (struct pace_cursor){&position_at(feed, at)->mark, next - stride, next, stride};
    }
    pacing_align(&feed->pacing, now, cursors, count);
    feed->shift = count ? cursors[0].mark->shift : 0;
    feed->is_skewed = feed->needs_aligning = false;
    for (uint32_t at = 0; at < count; at++)
        feed->is_skewed |= cursors[at].mark->shift != feed->shift;
    free(cursors);
}

static int64_t end_row(const struct feed *feed)
{
    bool has_last_phase = feed->pacing.length_ns != SCHEDULE_ENDLESS;
    return has_last_phase ? MIN_OF(feed->count, schedule_total_rows(&feed->pacing.schedule)) : feed->count;
}

/* The rows below this are due. */
static int64_t due_end(const struct feed *feed, int64_t now, int64_t shift)
{
    int64_t due = pacing_rows_due(&feed->pacing, now, shift), end = end_row(feed);
    return MIN_OF(due, end);
}

/* Each lane has an end of its own, and they take turns at giving a share of the rows. */
static uint32_t take_skewed(struct feed *feed, int64_t now, uint32_t wanted, int64_t *rows, int64_t *backlog)
{
    uint32_t count = feed->lanes.open_count, taken = 0, first = feed->turn;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t at = (first + i) % count;
        struct lane_position *position = position_at(feed, at);
        int64_t end = due_end(feed, now, position->mark.shift), row = next_row_at(feed, at);
        uint32_t most = taken + (wanted - taken + count - i - 1) / (count - i);
        for (; taken < most && row < end; row += feed->lanes.total, position->taken++) {
            rows[taken++] = row;
            feed->turn = at + 1;
        }
        if (row < end && end != SCHEDULE_ENDLESS)
            *backlog += (end - row - 1) / feed->lanes.total + 1;
    }
    return taken;
}

uint32_t feed_take(struct feed *feed, int64_t now, uint32_t wanted, int64_t *rows, int64_t *backlog)
{
    if (pacing_advance(&feed->pacing, now) || feed->needs_aligning)
        align(feed, now);
    *backlog = 0;
    if (feed->is_skewed)
        return take_skewed(feed, now, wanted, rows, backlog);
    int64_t end = due_end(feed, now, feed->shift);
    uint32_t taken = lanes_take(&feed->lanes, end, wanted, rows);
    if (end != SCHEDULE_ENDLESS)
        *backlog = lanes_rows_left(&feed->lanes, end);
    return taken;
}

struct feed_outlook feed_outlook(const struct feed *feed, int64_t now)
{
    double part = (double)feed->lanes.open_count / feed->lanes.total;
    int64_t due = due_end(feed, now, feed->shift);
    return (struct feed_outlook){due == SCHEDULE_ENDLESS, part * pacing_rate(&feed->pacing, now),
                                 (uint64_t)(part * (double)(end_row(feed) - due))};
}

int64_t feed_due_time(const struct feed *feed, int64_t row)
{
    return pacing_due_time(&feed->pacing, row,
                           feed->is_skewed ? feed->positions[row % feed->lanes.total]->mark.shift
                                           : feed->shift);
}

bool feed_next_time(const struct feed *feed, int64_t now, int64_t *time)
{
    int64_t end = end_row(feed), next = lanes_next_row(&feed->lanes);
    if (next >= end) {
        *time = saturating_sum(feed->pacing.start_time, feed->pacing.length_ns);
        if (end == feed->count || now >= *time || !feed->lanes.open_count)
            return false;
    } else {
        *time = feed_due_time(feed, next);
        for (uint32_t at = 0; feed->is_skewed && at < feed->lanes.open_count; at++) {
            int64_t row = next_row_at(feed, at), due = feed_due_time(feed, row);
            if (row < end)
                *time = MIN_OF(*time, due);
        }
    }
    *time = pacing_wake_time(&feed->pacing, *time);
    return true;
}
