/* What the files that make up the scaler share. */
#ifndef COORDINATOR_SCALER_INTERNAL_H
#define COORDINATOR_SCALER_INTERNAL_H

#include "coordinator/scaler/scaler.h"
#include "engine/base/clock.h"
#include "engine/base/memory.h"

#define LOOK_AGAIN_NS SECOND_NS

/* Smaller steps are lost in noise, and are judged together with those that follow. */
#define LEAST_JUDGED_GROWTH 1.2

enum {
    ARRIVAL_SAMPLES = 64
};

/* A stage's totals over the last seconds. All fade alike, so their ratios hold even while the load changes.
 */
struct averages {
    double total[MEASURE_COUNT];
    double rows_out;
};

/* What the spouts ask of a stage. Each growth is a multiple of its averages. */
struct demand {
    double growth;  /* to keep up with what arrives */
    double ceiling; /* the most that stages which cannot scale let through */
    double backlog; /* rows at its spouts */
    double lag_s;   /* how long those would take at the present rate */
    bool is_behind;
    bool is_unknown; /* a spout is held back and does not say by how much */
};

/* How things stood before a stage scaled out. */
struct trial {
    uint32_t parallelism; /* 0 if there is nothing to judge */
    enum measure measure;
    double value, rate;
};

enum refusal {
    REFUSAL_AT_LIMIT = 1 << 0,
    REFUSAL_HOT_KEY = 1 << 1,
    REFUSAL_NO_HELP = 1 << 2,
    REFUSAL_CATCHING_UP = 1 << 3,
    REFUSAL_NOT_THE_CAUSE = 1 << 4,
    REFUSAL_NO_SPLITS = 1 << 5,
    REFUSAL_BEHIND = 1 << 6,
};

struct stage_memory {
    struct averages averages;
    double lasting_rows_in, lasting_rows_out; /* sums that fade much more slowly */
    double arrivals[ARRIVAL_SAMPLES];
    struct demand demand;

    enum level {
        LEVEL_NORMAL,
        LEVEL_HIGH,
        LEVEL_LOW,
    } level;
    int64_t level_since_ns;
    int64_t quiet_until_ns;
    int64_t next_look_ns; /* after a refusal */

    struct trial trial;
    int64_t held_until_ns; /* after a step that did not help */
    double held_rate;

    /* The last time that it scaled out, this many tasks were too few for this much work. */
    uint32_t too_few;
    double too_much_work;

    unsigned told_refusals; /* each is told once, since a load at a limit wavers */
    int64_t retell_ns;
};

struct scaler {
    uint32_t stage_count;
    struct stage_memory *stages;
    const struct stage_load *loads; /* during scaler_observe */
    int64_t now_ns;
    uint32_t sample_count;
    int64_t sample_times_ns[ARRIVAL_SAMPLES];
    uint32_t decision_count;
    bool is_catching_up; /* it has scaled out, and the backlog has not gone since */
    int64_t behind_ns;   /* when it last had one */
};

/* One stage, as the rules see it. */
struct view {
    const struct stage_load *load;
    const struct scale_policy *policy;
    struct stage_memory *memory;
    const struct demand *demand;
};

static inline struct view view_of(const struct scaler *scaler, uint32_t stage)
{
    return (struct view){&scaler->loads[stage], scaler->loads[stage].policy, &scaler->stages[stage],
                         &scaler->stages[stage].demand};
}

static inline bool is_automatic(struct view view)
{
    return view.policy->is_on && !view.load->has_finished;
}

/* watch.c */

/* The first that is above its `out`, or MEASURE_COUNT. */
enum measure watch_high_measure(struct view view);

/* The first of `in` if all are below it, or MEASURE_COUNT. */
enum measure watch_low_measure(struct view view);

void watch_level(struct view view, int64_t now_ns);
bool watch_is_due(struct view view, enum level level, int64_t now_ns);

/* refusals.c */

/* Why a stage that is above a threshold should stay as it is, or 0. It adds that to the reason. */
enum refusal refusal_find_objection(const struct scaler *scaler, struct view view, enum measure measure,
                                    uint32_t needed, struct scale_decision *decision);

/* Makes the decision a refusal, or nothing if that one was told lately. */
void refusal_tell(struct view view, enum refusal refusal, int64_t now_ns, struct scale_decision *decision);

bool refusal_step_was_in_vain(struct view view);

/* Keeps the stage as it is for some minutes, after such a step. */
void refusal_hold(struct view view, int64_t now_ns, struct scale_decision *decision);

/* demand.c */
void demand_take_sample(struct scaler *scaler, int64_t now_ns);

/* Works out each stage's demand from what has arrived since that time. */
void demand_estimate(struct scaler *scaler, int64_t since_ns);

/* What the thresholds are compared with. */
double demand_measure(struct view view, enum measure measure);

/* sizing.c */

/* The tasks' worth of work that it takes to keep up. */
double sizing_work(struct view view);

/* The tasks that the demand calls for, within no limit. */
uint32_t sizing_tasks(struct view view, bool is_scaling_in);

/* Whether the present tasks would pass a threshold once the demand reaches them, or never catch up. */
bool sizing_falls_short(struct view view);

/* Whether the backlog really falls about as fast as it should. */
bool sizing_is_gaining(struct view view);
bool sizing_is_bound_by_hot_key(struct view view);

/* reasons.c. Each adds to the decision's reason. */
void reason_add(struct scale_decision *decision, const char *format, ...) PRINTF_LIKE(2);
void reason_add_threshold(struct scale_decision *decision, struct view view, enum measure measure,
                          int64_t now_ns);
void reason_add_demand(struct scale_decision *decision, struct view view);

#endif
