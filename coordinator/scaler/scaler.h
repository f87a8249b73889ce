/* Decides when a stage should scale, from its thresholds and its load. It does no I/O and reads no clock. */
#ifndef COORDINATOR_SCALER_SCALER_H
#define COORDINATOR_SCALER_SCALER_H

#include "engine/base/common.h"
#include "engine/topology/scale_policy.h"

struct stage_load {
    uint32_t parallelism;
    double busiest; /* the share of its time that the busiest task works; waiting for a later stage is not
                       work */
    double total;   /* the same, summed over the tasks */
    bool is_behind; /* rows are waiting at a spout before it */
};

/* Zero is a valid one. */
struct scaler {
    enum {
        LOAD_NORMAL,
        LOAD_HIGH,
        LOAD_LOW
    } level;
    int64_t level_since_ns;
    int64_t quiet_until_ns;
    bool has_reported_limit; /* once between rescales, since a load at the limit wavers */
};

struct scale_decision {
    enum {
        DECIDE_NOTHING,
        DECIDE_SCALE,
        DECIDE_AT_LIMIT
    } kind;
    uint32_t parallelism;
    char reason[160];
};

struct scale_decision scaler_observe(struct scaler *scaler, const struct scale_policy *policy,
                                     const struct stage_load *load, int64_t now_ns);

/* Starts the cooldown. Call it when any attempt to scale the stage ends. */
void scaler_rest(struct scaler *scaler, const struct scale_policy *policy, int64_t now_ns);

#endif
