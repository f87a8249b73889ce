/* Carries the demand at the spouts through the graph, as DS2 does. A stage that is starved or blocked shows
 * its true cost all the same: the time that it is busy for each row that the spouts emit. */
#include <math.h>

#include "coordinator/scaler/internal.h"

#define AVERAGING_NS (1500 * MILLISECOND_NS)
#define LASTING_NS (30 * SECOND_NS)
#define SHORTEST_WINDOW_NS (400 * MILLISECOND_NS)

/* A spout that keeps up still has this much waiting between its turns. */
#define HARMLESS_BACKLOG_S 0.25
#define HARMLESS_BACKLOG_ROWS 10

#define UNKNOWN_GROWTH 2
#define MOST_QUEUE_CORRECTION 1.5

/* A stage with less to do spends its time on batches rather than rows, so it can take far more than it seems.
 */
#define TELLING_BUSY 0.4

/* Stands in for a rate of zero. */
#define TRICKLE 1e-3

void demand_take_sample(struct scaler *scaler, int64_t now_ns)
{
    double weight = MAX_OF(1 - exp(-(double)(now_ns - scaler->now_ns) / AVERAGING_NS),
                           1.0 / (scaler->sample_count + 1.0));
    double lasting = exp(-(double)(now_ns - scaler->now_ns) / LASTING_NS);
    uint32_t slot = scaler->sample_count++ % ARRIVAL_SAMPLES;
    scaler->now_ns = scaler->sample_times_ns[slot] = now_ns;
    for (uint32_t stage = 0; stage < scaler->stage_count; stage++) {
        const struct stage_load *load = &scaler->loads[stage];
        struct stage_memory *memory = &scaler->stages[stage];
        struct averages *averages = &memory->averages;
        for (int measure = 0; measure < MEASURE_COUNT; measure++)
            averages->total[measure] += (load->total[measure] - averages->total[measure]) * weight;
        averages->rows_out += (load->rows_out - averages->rows_out) * weight;
        memory->lasting_rows_in = memory->lasting_rows_in * lasting + load->total[MEASURE_RATE];
        memory->lasting_rows_out = memory->lasting_rows_out * lasting + load->rows_out;
        memory->arrivals[slot] = load->arrival;
    }
}

static double mean_arrival(const struct scaler *scaler, uint32_t stage, int64_t since_ns)
{
    double sum = 0, count = 0;
    since_ns = MIN_OF(since_ns, scaler->now_ns - SHORTEST_WINDOW_NS);
    for (uint32_t slot = 0; slot < MIN_OF(scaler->sample_count, ARRIVAL_SAMPLES); slot++) {
        if (scaler->sample_times_ns[slot] >= since_ns) {
            sum += scaler->stages[stage].arrivals[slot];
            count++;
        }
    }
    return MAX_OF(sum / count, 0);
}

static void estimate_spout(struct scaler *scaler, uint32_t stage, int64_t since_ns)
{
    const struct stage_load *load = &scaler->loads[stage];
    struct demand *demand = &scaler->stages[stage].demand;
    double rate = MAX_OF(scaler->stages[stage].averages.total[MEASURE_RATE], TRICKLE);
    double backlog = load->total[MEASURE_BACKLOG];
    bool has_backlog = backlog > rate * HARMLESS_BACKLOG_S + HARMLESS_BACKLOG_ROWS * load->parallelism;
    demand->is_unknown = load->is_held_back;
    demand->is_behind = has_backlog || demand->is_unknown;
    demand->growth = demand->is_unknown ? UNKNOWN_GROWTH : mean_arrival(scaler, stage, since_ns) / rate;
    demand->backlog = backlog;
    demand->lag_s = has_backlog ? backlog / rate : 0;
}

/* While its queues fill, a stage gets through fewer of the rows that it is sent than it usually does. */
static double queue_correction(const struct stage_memory *memory, double rows_sent, double lasting_rows_sent)
{
    double usual_share = memory->lasting_rows_in / MAX_OF(lasting_rows_sent, TRICKLE);
    double share = MAX_OF(memory->averages.total[MEASURE_RATE], TRICKLE) / rows_sent;
    return CLAMP(usual_share / share, 1, MOST_QUEUE_CORRECTION);
}

/* Each input counts by the rows that it sends. */
static void estimate_bolt(struct scaler *scaler, uint32_t stage)
{
    const struct stage_load *load = &scaler->loads[stage];
    struct demand sum = {0};
    double rows = 0, lasting_rows = 0;
    for (uint32_t i = 0; i < load->input_count; i++) {
        const struct stage_memory *input = &scaler->stages[load->inputs[i]];
        double weight = MAX_OF(input->averages.rows_out, TRICKLE);
        rows += weight;
        lasting_rows += input->lasting_rows_out;
        sum.growth += input->demand.growth * weight;
        sum.ceiling += input->demand.ceiling * weight;
        sum.lag_s += input->demand.lag_s * weight;
        sum.backlog = MAX_OF(sum.backlog, input->demand.backlog);
        sum.is_behind |= input->demand.is_behind;
        sum.is_unknown |= input->demand.is_unknown;
    }
    sum.growth *= queue_correction(&scaler->stages[stage], rows, lasting_rows) / rows;
    sum.ceiling /= rows;
    sum.lag_s /= rows;
    scaler->stages[stage].demand = sum;
}

static double own_ceiling(const struct scaler *scaler, struct view view)
{
    if (view.load->has_finished)
        return INFINITY;
    double doubt = MAX_OF(TELLING_BUSY / MAX_OF(view.load->highest[MEASURE_BUSY], TRICKLE), 1);
    bool may_grow = view.policy->is_on && scaler->now_ns >= view.memory->held_until_ns;
    double tasks = may_grow ? view.policy->maximum : view.load->parallelism;
    if (view.load->hottest_share > 0)
        tasks = MIN_OF(tasks, 1 / view.load->hottest_share);
    return MAX_OF(doubt * tasks / MAX_OF(view.memory->averages.total[MEASURE_BUSY], TRICKLE), 1);
}

void demand_estimate(struct scaler *scaler, int64_t since_ns)
{
    /* Back-pressure carries a stage's limit up to the spouts, and from there to every branch. */
    for (uint32_t stage = 0; stage < scaler->stage_count; stage++)
        scaler->stages[stage].demand.ceiling = own_ceiling(scaler, view_of(scaler, stage));
    for (uint32_t stage = scaler->stage_count; stage-- > 0;) {
        for (uint32_t i = 0; i < scaler->loads[stage].input_count; i++) {
            double *ceiling = &scaler->stages[scaler->loads[stage].inputs[i]].demand.ceiling;
            *ceiling = MIN_OF(*ceiling, scaler->stages[stage].demand.ceiling);
        }
    }
    for (uint32_t stage = 0; stage < scaler->stage_count; stage++) {
        if (scaler->loads[stage].input_count == 0)
            estimate_spout(scaler, stage, since_ns);
        else
            estimate_bolt(scaler, stage);
    }
}

double demand_measure(struct view view, enum measure measure)
{
    if (measure == MEASURE_BACKLOG)
        return view.demand->backlog;
    /* Queues between tasks are short by design, so under overload rows wait at the spouts. */
    return view.load->highest[measure] + (measure == MEASURE_LATENCY ? view.demand->lag_s : 0);
}
