/* The judge of every placement. It works from the request alone and shares no code with the solvers, so that
 * a mistake in their model cannot put a task where its requirements forbid. */
#ifndef COORDINATOR_SCHEDULER_EVALUATOR_EVALUATION_H
#define COORDINATOR_SCHEDULER_EVALUATOR_EVALUATION_H

#include "coordinator/scheduler/placement.h"

struct stage_facts {
    const char *name;
    const Spate__Place *place;
    uint32_t first_task, task_count;
    double rows_in, rows_out; /* a second, of all its tasks together */
};

struct pair {
    const struct placed_stream *placed, *held;
};

struct evaluation {
    const struct placement_request *request;
    const struct infrastructure *infrastructure;
    const Spate__Graph *graph;
    struct placement *placement;
    struct stage_facts *stages;
    struct pair **pairs;    /* for each stream, by its first task and then its second */
    double *held_bandwidth; /* as used_bandwidth */
    struct arena arena;
    struct error *error;
    bool is_broken;
};

static inline bool exceeds(double sum, double limit)
{
    return sum > limit + 1e-9 * MAX_OF(limit, 1);
}

static inline bool has_bit(uint64_t set, uint32_t bit)
{
    return set >> bit & 1;
}

static inline uint32_t stage_of(const struct evaluation *evaluation, uint32_t operator_index)
{
    return evaluation->graph->operators[operator_index]->stage;
}

static inline size_t count_pairs(const struct evaluation *evaluation, const Spate__Graph__Stream *stream)
{
    return (size_t)evaluation->stages[stage_of(evaluation, stream->from_operator)].task_count *
           evaluation->stages[stage_of(evaluation, stream->to_operator)].task_count;
}

/* The first rule that is broken is the one reported. */
PRINTF_LIKE(2) void evaluation_object(struct evaluation *evaluation, const char *format, ...);

/* Each adds to the placement's figures, and objects to the rules that it finds broken. */
void evaluate_tasks(struct evaluation *evaluation);
void evaluate_streams(struct evaluation *evaluation);
void evaluate_satisfaction(struct evaluation *evaluation);

/* Rows a second that the task could take beyond those that it gets. */
double task_headroom(const struct evaluation *evaluation, const struct placed_task *task);

/* Each is 0 if the requirement is not met. */
double preference_for(const Spate__Requirement *requirement, const char *value);
double task_preference(const struct evaluation *evaluation, const struct placed_task *task,
                       const Spate__Requirement *requirement);
double stream_preference(const struct evaluation *evaluation, const struct placed_stream *stream,
                         const Spate__Requirement *requirement);

#endif
