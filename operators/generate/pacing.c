#include "operators/generate/pacing.h"

#include <string.h>

#include "engine/base/memory.h"

#define LOWEST_RATE 1e-6

void pacing_init(struct pacing *pacing, const struct schedule *schedule, int64_t start_time)
{
    *pacing = (struct pacing){
        .schedule = {memory_new(schedule->count + 1, sizeof *schedule->phases), schedule->count},
        .start_time = start_time};
    if (schedule->count)
        memcpy(pacing->schedule.phases, schedule->phases, schedule->count * sizeof *schedule->phases);
    else
        schedule_add_phase(&pacing->schedule, 0, SCHEDULE_ENDLESS);
    pacing->length_ns = schedule_end_ns(&pacing->schedule);
    *ARRAY_PUSH(pacing->changes, pacing->change_count) = (struct pace_change){0, schedule->count == 0};
}

void pacing_fini(struct pacing *pacing)
{
    free(pacing->schedule.phases);
    free(pacing->changes);
    *pacing = (struct pacing){0};
}

void pacing_set_rate(struct pacing *pacing, double rate, int64_t time)
{
    struct schedule *schedule = &pacing->schedule;
    int64_t elapsed_ns = MAX_OF(time - pacing->start_time, 0);
    if (elapsed_ns >= pacing->length_ns)
        return;
    schedule_cut(schedule, elapsed_ns);
    schedule->phases = memory_resize(schedule->phases, schedule->count + 1, sizeof *schedule->phases);
    schedule_add_phase(schedule, rate > 0 ? MAX_OF(rate, LOWEST_RATE) : 0, pacing->length_ns - elapsed_ns);
    *ARRAY_PUSH(pacing->changes, pacing->change_count) = (struct pace_change){time, rate <= 0};
}

bool pacing_advance(struct pacing *pacing, int64_t now)
{
    uint32_t before = pacing->current;
    while (pacing->current + 1 < pacing->change_count && pacing->changes[pacing->current + 1].time <= now)
        pacing->current++;
    return pacing->current != before;
}

int64_t pacing_rows_due(const struct pacing *pacing, int64_t now, int64_t shift)
{
    int64_t elapsed_ns = now - pacing->start_time;
    if (pacing_is_unpaced(pacing) || elapsed_ns >= pacing->length_ns)
        return SCHEDULE_ENDLESS;
    int64_t due = schedule_rows_due(&pacing->schedule, elapsed_ns);
    return shift < 0 ? MAX_OF(due + shift, 0) : saturating_sum(due, shift);
}

int64_t pacing_due_time(const struct pacing *pacing, int64_t row, int64_t shift)
{
    if (pacing_is_unpaced(pacing))
        return MAX_OF(pacing->start_time, pacing->changes[pacing->current].time);
    row = MAX_OF(row - shift, 0);
    bool is_scheduled = row < schedule_total_rows(&pacing->schedule);
    return saturating_sum(pacing->start_time,
                          is_scheduled ? schedule_due_ns(&pacing->schedule, row) : pacing->length_ns);
}

double pacing_rate(const struct pacing *pacing, int64_t now)
{
    return schedule_rate(&pacing->schedule, now - pacing->start_time);
}

int64_t pacing_wake_time(const struct pacing *pacing, int64_t time)
{
    uint32_t next = pacing->current + 1;
    return next < pacing->change_count ? MIN_OF(time, pacing->changes[next].time) : time;
}

/* A mark from a change that this topology never had comes from saved state. What was due under that rate says
 * nothing about this one. */
static bool is_foreign(const struct pacing *pacing, const struct pace_mark *mark)
{
    return mark->change_time > pacing->changes[pacing->change_count - 1].time;
}

static bool is_stale(const struct pacing *pacing, const struct pace_mark *mark)
{
    return mark->change_time < pacing->changes[pacing->current].time || is_foreign(pacing, mark);
}

/* Splits that are level get the same shift, so they keep their turns. */
void pacing_align(const struct pacing *pacing, int64_t now, const struct pace_cursor *cursors, uint32_t count)
{
    int64_t due = pacing_rows_due(pacing, now, 0), first = INT64_MAX;
    bool is_ahead = false, has_foreign = false;
    for (const struct pace_cursor *cursor = cursors; cursor < cursors + count; cursor++) {
        if (!is_stale(pacing, cursor->mark))
            continue;
        first = MIN_OF(first, cursor->next - cursor->mark->shift);
        is_ahead |= cursor->previous >= 0 && cursor->previous - cursor->mark->shift >= due;
        has_foreign |= is_foreign(pacing, cursor->mark);
    }
    bool shifts = due != SCHEDULE_ENDLESS && (is_ahead || has_foreign);
    int64_t base = has_foreign ? first : MAX_OF(first, due); /* the row that becomes the next to be due */
    for (const struct pace_cursor *cursor = cursors; cursor < cursors + count; cursor++) {
        if (!is_stale(pacing, cursor->mark))
            continue;
        if (shifts) {
            int64_t lead = MAX_OF(cursor->next - cursor->mark->shift - base, 0);
            cursor->mark->shift += base - due + lead - lead % cursor->stride;
        }
        cursor->mark->change_time = pacing->changes[pacing->current].time;
    }
}
