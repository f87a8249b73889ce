/* A cluster in one thread: the real job and the real tasks, on a fake clock and a fake network whose delays
 * come from a seed. The same seed gives the same run. */
#ifndef TESTS_SUPPORT_SIMULATION_SIMULATION_H
#define TESTS_SUPPORT_SIMULATION_SIMULATION_H

#include "coordinator/job/job.h"
#include "engine/base/clock.h"
#include "engine/topology/plan.h"

/* The wall clock at the start: 2020-01-01T00:00:00Z. */
#define SIMULATION_EPOCH_NS (INT64_C(1577836800) * SECOND_NS)

struct simulation;

struct simulation_config {
    const char *topology;                   /* the text of the file */
    const char *folder;                     /* where relative paths start; NULL for the root */
    const spate_operator *const *operators; /* ended by NULL; beside the built-in ones */
    uint64_t seed;
    uint32_t workers;     /* 1 if left out */
    int64_t max_delay_ns; /* of a message; a few take ten times as long */
    /* The most that a turn appears to take to the task itself. About 10 ms makes for the smallest windows. */
    int64_t max_turn_ns;
};

/* Plans the topology and starts its job. */
int simulation_new(const struct simulation_config *config, struct simulation **made,
                   struct error *error) MUST_CHECK;
void simulation_free(struct simulation *simulation);

/* Runs for this much fake time, or until the job has ended, and returns whether it has. */
bool simulation_run(struct simulation *simulation, int64_t duration_ns);

/* Asks for a rescale and runs until it is over. A rescale that takes an hour fails the test. */
int simulation_scale(struct simulation *simulation, const char *operator_name, uint32_t parallelism,
                     struct error *error) MUST_CHECK;

struct job *simulation_job(const struct simulation *simulation);

/* Since the start. */
int64_t simulation_now(const struct simulation *simulation);

/* A line for each event of the job so far, such as "scale-out count 1 3". */
const char *simulation_events(struct simulation *simulation);

#endif
