/* How a task's recent rows divide among its key groups, and which keys stand out. spread_describe is safe
 * from any thread; the rest is for the task's. */
#ifndef ENGINE_OPERATOR_SPREAD_H
#define ENGINE_OPERATOR_SPREAD_H

#include "engine/base/memory.h"
#include "engine/state/key.h"
#include "engine/topology/plan.h"
#include "proto/runner.pb-c.h"

#define SPREAD_ANY_GROUP UINT32_MAX

struct spread;

struct spread *spread_new(struct key_space space, uint64_t seed);
void spread_free(struct spread *spread);

/* A bolt holds each group that it owns, and a spout holds a group once for each live split in it. A group's
 * rows are forgotten with its last hold. */
void spread_hold(struct spread *spread, uint32_t group);
void spread_release(struct spread *spread, uint32_t group);

/* Forgets all rows, so that groups which have just come do not look cold beside the others. */
void spread_restart(struct spread *spread);

/* For a bolt's rows. It passes over an input that is not grouped by key. */
void spread_sample(struct spread *spread, const struct plan_input *input, const spate_batch *batch);

/* For a spout's rows. Those of SPREAD_ANY_GROUP are shared evenly among the holds. */
void spread_count(struct spread *spread, uint32_t group, uint64_t rows);

/* Call it after each batch, with a steady time. */
void spread_pass_time(struct spread *spread, int64_t now_ns);

/* Lists every group that is held. Without samples, each hold has the same share. */
Spate__TaskMetrics__Spread *spread_describe(struct spread *spread, struct arena *arena);

static inline bool input_is_spread_by_key(const struct plan_input *input)
{
    return input->grouping == GROUPING_KEY || input->grouping == GROUPING_PARTIAL_KEY;
}

#endif
