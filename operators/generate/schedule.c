#include "operators/generate/schedule.h"

#include <math.h>

#include "engine/base/clock.h"

#define MILLION INT64_C(1000000)

static int64_t saturate(__int128 value)
{
    return (int64_t)MIN_OF(value, SCHEDULE_ENDLESS);
}

/* How many rows are due strictly before `offset_ns` into the phase. Its first row is due as it starts. */
static int64_t rows_before(const struct phase *phase, int64_t offset_ns)
{
    __int128 scaled = (__int128)offset_ns * phase->rate_millionths;
    return saturate(phase->first_row + (scaled + MILLION * SECOND_NS - 1) / (MILLION * SECOND_NS));
}

void schedule_add_phase(struct schedule *schedule, double rate, int64_t length_ns)
{
    struct phase phase = {.rate_millionths = llround(rate * MILLION)};
    if (schedule->count) {
        phase.start_ns = schedule_end_ns(schedule);
        phase.first_row = schedule_total_rows(schedule);
    }
    phase.end_ns = saturating_sum(phase.start_ns, length_ns);
    phase.end_row = rows_before(&phase, phase.end_ns - phase.start_ns);
    schedule->phases[schedule->count++] = phase;
}

void schedule_cut(struct schedule *schedule, int64_t elapsed_ns)
{
    while (schedule->count && schedule->phases[schedule->count - 1].start_ns >= elapsed_ns)
        schedule->count--;
    if (!schedule->count)
        return;
    struct phase *last = &schedule->phases[schedule->count - 1];
    last->end_ns = elapsed_ns;
    last->end_row = rows_before(last, elapsed_ns - last->start_ns);
}

int64_t schedule_total_rows(const struct schedule *schedule)
{
    return schedule->count ? schedule->phases[schedule->count - 1].end_row : SCHEDULE_ENDLESS;
}

int64_t schedule_end_ns(const struct schedule *schedule)
{
    return schedule->count ? schedule->phases[schedule->count - 1].end_ns : 0;
}

/* The first phase that ends after both the row and the time. There must be one. */
static const struct phase *find_phase(const struct schedule *schedule, int64_t row, int64_t elapsed_ns)
{
    uint32_t low = 0, high = schedule->count - 1;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (schedule->phases[middle].end_row > row && schedule->phases[middle].end_ns > elapsed_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return &schedule->phases[low];
}

int64_t schedule_due_ns(const struct schedule *schedule, int64_t row)
{
    if (!schedule->count)
        return 0;
    assert(row < schedule_total_rows(schedule));
    const struct phase *phase = find_phase(schedule, row, -1);
    return saturate(phase->start_ns +
                    (__int128)(row - phase->first_row) * MILLION * SECOND_NS / phase->rate_millionths);
}

int64_t schedule_rows_due(const struct schedule *schedule, int64_t elapsed_ns)
{
    if (!schedule->count || elapsed_ns >= schedule_end_ns(schedule))
        return schedule_total_rows(schedule);
    if (elapsed_ns < 0)
        return 0;
    const struct phase *phase = find_phase(schedule, -1, elapsed_ns);
    return rows_before(phase, elapsed_ns - phase->start_ns + 1);
}

double schedule_rate(const struct schedule *schedule, int64_t elapsed_ns)
{
    if (elapsed_ns < 0 || elapsed_ns >= schedule_end_ns(schedule))
        return 0;
    return (double)find_phase(schedule, -1, elapsed_ns)->rate_millionths / MILLION;
}
