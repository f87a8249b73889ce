#include "coordinator/scaler/balance.h"

#include <math.h>

#include "engine/base/memory.h"

/* Measured loads that differ by less than this share are not worth a handoff. */
#define TOLERANCE 0.05

/* Keeps rounding from deciding whether a group fits. */
#define SLACK 1e-9

struct scales {
    const struct balance *balance;
    double *loads;
    bool *is_stuck; /* no move can lighten the task */
    double level;   /* what each should have, apart from those with a group that is heavier by itself */
};

static double weight_of(const struct balance *balance, uint32_t group)
{
    return balance->weights ? balance->weights[group] : 1;
}

static double *sum_loads(const struct balance *balance, double *total)
{
    double *loads = memory_new(balance->task_count, sizeof *loads);
    *total = 0;
    for (uint32_t group = 0; group < balance->group_count; group++) {
        *total += weight_of(balance, group);
        if (balance->tasks[group] != BALANCE_HOMELESS)
            loads[balance->tasks[group]] += weight_of(balance, group);
    }
    return loads;
}

static double find_level(const struct balance *balance, double total)
{
    double level = total / balance->task_count;
    for (uint32_t heavy_count = 0;;) {
        uint32_t count = 0;
        double rest = total;
        for (uint32_t group = 0; group < balance->group_count; group++) {
            bool is_heavy = weight_of(balance, group) > level;
            count += is_heavy;
            rest -= is_heavy ? weight_of(balance, group) : 0;
        }
        if (count <= heavy_count || count >= balance->task_count)
            return level;
        heavy_count = count;
        level = rest / (balance->task_count - count);
    }
}

static void shift(struct scales *scales, uint32_t group, uint32_t to)
{
    uint32_t *task = &scales->balance->tasks[group];
    if (*task != BALANCE_HOMELESS)
        scales->loads[*task] -= weight_of(scales->balance, group);
    scales->loads[to] += weight_of(scales->balance, group);
    *task = to;
}

static bool shift_if_it_fits(struct scales *scales, uint32_t group, uint32_t from, uint32_t to, double *room)
{
    double weight = weight_of(scales->balance, group);
    if (scales->balance->tasks[group] != from || weight * (1 - SLACK) > *room)
        return false;
    shift(scales, group, to);
    *room -= weight;
    return true;
}

/* It goes by number and not by weight, since the groups that seem heaviest are those measured too high. First
 * come those that a fresh start would give the receiver, which keeps a spout's splits spread evenly. */
static bool fill(struct scales *scales, uint32_t from, uint32_t to, double room)
{
    const struct balance *balance = scales->balance;
    bool has_shifted = false;
    for (uint32_t group = to; group < balance->group_count; group += balance->task_count)
        has_shifted |= shift_if_it_fits(scales, group, from, to, &room);
    for (uint32_t group = balance->group_count; group-- > 0;)
        has_shifted |= shift_if_it_fits(scales, group, from, to, &room);
    return has_shifted;
}

/* The task's group whose weight is nearest to `wanted` and below `limit`, or group_count. */
static uint32_t nearest_group(const struct balance *balance, uint32_t task, double wanted, double limit)
{
    uint32_t best = balance->group_count;
    for (uint32_t group = 0; group < balance->group_count; group++) {
        double weight = weight_of(balance, group);
        if (balance->tasks[group] == task && weight < limit &&
            (best == balance->group_count || fabs(weight - wanted) < fabs(weight_of(balance, best) - wanted)))
            best = group;
    }
    return best;
}

static uint32_t lightest_task(const struct scales *scales)
{
    uint32_t best = 0;
    for (uint32_t task = 1; task < scales->balance->task_count; task++)
        best = scales->loads[task] < scales->loads[best] ? task : best;
    return best;
}

static void house_the_homeless(struct scales *scales, double total)
{
    const struct balance *balance = scales->balance;
    for (uint32_t group;
         (group = nearest_group(balance, BALANCE_HOMELESS, total, INFINITY)) < balance->group_count;) {
        uint32_t to = lightest_task(scales);
        double room = scales->level - scales->loads[to];
        if (weight_of(balance, group) > room || !fill(scales, BALANCE_HOMELESS, to, room))
            shift(scales, group, to);
    }
}

/* Each shift narrows the gap between two tasks, so this cannot go on for ever. */
static bool lighten(struct scales *scales, uint32_t from)
{
    const struct balance *balance = scales->balance;
    uint32_t to = lightest_task(scales);
    double heavy = scales->loads[from], light = scales->loads[to], gap = heavy - light;
    if (from == to || (light > 0 && balance->weights && gap <= TOLERANCE * scales->level))
        return false;
    double room = MIN_OF(heavy - scales->level, scales->level - light);
    if (fill(scales, from, to, room > 0 ? room : gap / 2))
        return true;
    uint32_t group = nearest_group(balance, from, gap / 2, gap - heavy * SLACK);
    if (group < balance->group_count)
        shift(scales, group, to);
    return group < balance->group_count;
}

static uint32_t heaviest_task_not_stuck(const struct scales *scales)
{
    uint32_t count = scales->balance->task_count, best = count;
    for (uint32_t task = 0; task < count; task++) {
        if (!scales->is_stuck[task] && (best == count || scales->loads[task] >= scales->loads[best]))
            best = task;
    }
    return best;
}

void balance_groups(const struct balance *balance)
{
    double total;
    struct scales scales = {.balance = balance, .loads = sum_loads(balance, &total)};
    scales.is_stuck = memory_new(balance->task_count, sizeof *scales.is_stuck);
    scales.level = find_level(balance, total);
    house_the_homeless(&scales, total);
    for (uint32_t from; (from = heaviest_task_not_stuck(&scales)) < balance->task_count;)
        scales.is_stuck[from] = !lighten(&scales, from);
    free(scales.loads);
    free(scales.is_stuck);
}

double balance_peak(const struct balance *balance)
{
    double total, peak = 0, *loads = sum_loads(balance, &total);
    for (uint32_t task = 0; task < balance->task_count; task++)
        peak = MAX_OF(peak, loads[task]);
    free(loads);
    return peak / total;
}
