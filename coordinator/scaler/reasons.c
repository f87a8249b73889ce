/* Puts the numbers behind a decision into words. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "coordinator/scaler/internal.h"
#include "engine/base/units.h"

static const char *const measure_names[MEASURE_COUNT] = {"busy",    "cpu",  "memory",
                                                         "latency", "rate", "backlog"};

void reason_add(struct scale_decision *decision, const char *format, ...)
{
    size_t length = strlen(decision->reason);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(decision->reason + length, sizeof decision->reason - length, format, arguments);
    va_end(arguments);
}

static struct amount_text format_measure(enum measure measure, double value)
{
    if (measure == MEASURE_MEMORY)
        return format_size_rounded((int64_t)MIN_OF(value, 1e18));
    if (measure == MEASURE_LATENCY)
        return format_duration_rounded((int64_t)MIN_OF(value * SECOND_NS, 1e18));
    struct amount_text amount;
    int decimals =
        measure == MEASURE_BUSY || measure == MEASURE_CPU ? 2 : measure == MEASURE_RATE && value < 10;
    snprintf(amount.text, sizeof amount.text, "%.*f", decimals, value);
    return amount;
}

void reason_add_threshold(struct scale_decision *decision, struct view view, enum measure measure,
                          int64_t now_ns)
{
    bool is_high = view.memory->level == LEVEL_HIGH;
    const struct thresholds *thresholds = is_high ? &view.policy->out : &view.policy->in;
    struct amount_text value = format_measure(measure, demand_measure(view, measure));
    struct amount_text threshold = format_measure(measure, thresholds->values[measure]);
    reason_add(decision, "%s %s, %s%s %s for %.1fs", measure_names[measure], value.text,
               strcmp(value.text, threshold.text) == 0 ? "just " : "", is_high ? "above" : "below",
               threshold.text, (double)(now_ns - view.memory->level_since_ns) / SECOND_NS);
}

void reason_add_demand(struct scale_decision *decision, struct view view)
{
    const struct demand *demand = view.demand;
    const double *total = view.memory->averages.total;
    double rate = total[MEASURE_RATE];
    if (demand->is_unknown)
        reason_add(decision, "; it gets %.0f rows/s and its spout does not say how many wait", rate);
    else if (demand->lag_s > 0 && rate * demand->growth < 0.5)
        reason_add(decision, "; no new rows arrive");
    else
        reason_add(decision, "; demand %.0f rows/s", rate * demand->growth);
    if (demand->lag_s > 0)
        reason_add(decision, ", backlog %.0f rows", demand->backlog);
    if (demand->ceiling < demand->growth)
        reason_add(decision, ", of which %.0f a second can get through", rate * demand->ceiling);
    if (total[MEASURE_BUSY] > 0 && rate > 0)
        reason_add(decision, "; a task handles %.0f rows/s", rate / total[MEASURE_BUSY]);
}
