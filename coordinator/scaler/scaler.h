/* Decides when a topology's stages scale, and how far: thresholds say when, and measured rates how far. It
 * does no I/O and reads no clock. docs/scaling.md gives the rules. */
#ifndef COORDINATOR_SCALER_SCALER_H
#define COORDINATOR_SCALER_SCALER_H

#include "coordinator/scaler/balance.h"
#include "engine/topology/scale_policy.h"

enum {
    SCALER_REASON_BYTES = 320
};

/* A stage as it is now. Rates are a second's, and recent. */
struct stage_load {
    const struct scale_policy *policy;
    const uint32_t *inputs; /* earlier stages; none for a spout */
    uint32_t input_count;
    uint32_t parallelism;
    bool has_finished;

    /* Over its tasks. The backlog is a spout's own, and the latency leaves out the wait at the spouts. */
    double total[MEASURE_COUNT], highest[MEASURE_COUNT];
    double lasting_busy; /* the highest, over several seconds */
    double rows_out;

    /* Of a spout. */
    double arrival;       /* the rate at which rows became due in the latest sample, emitted or not */
    bool is_held_back;    /* some task is always busy or blocked, and it has never told of a backlog */
    uint32_t open_splits; /* 0 if unknown */

    struct balance groups; /* without weights unless they are known to differ */
    double hottest_share;  /* of its rows, that one key group gets; 0 if unknown */
    const char *hottest;   /* names that group's key, such as "the key 'x' in task 3" */
};

enum decision_kind {
    DECIDE_NOTHING,
    DECIDE_SCALE,
    DECIDE_BALANCE, /* moves key groups among the tasks that there are */
    DECIDE_REFUSE,
};

struct scale_decision {
    enum decision_kind kind;
    uint32_t parallelism; /* for a refusal, what it would have liked */
    bool is_for_memory;   /* so groups are to be spread by their number, not by their rows */
    char reason[SCALER_REASON_BYTES];
};

struct scaler;

struct scaler *scaler_new(uint32_t stage_count);
void scaler_free(struct scaler *scaler);

/* Call it a few times a second while nothing is being rescaled. Both arrays have an element for each stage.
 */
void scaler_observe(struct scaler *scaler, const struct stage_load *loads, int64_t now_ns,
                    struct scale_decision *decisions);

/* Starts the stage's cooldown. Call it when any attempt to rescale it ends. */
void scaler_rest(struct scaler *scaler, uint32_t stage, const struct scale_policy *policy, int64_t now_ns);

/* Forgets what it has learnt of a stage, whose policy has changed. */
void scaler_forget_stage(struct scaler *scaler, uint32_t stage);

/* Forgets the loads so far, because the tasks have restarted or were paused. */
void scaler_forget_loads(struct scaler *scaler);

#endif
