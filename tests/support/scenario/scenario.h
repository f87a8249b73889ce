/* A random topology of probes, run in the simulator under random rescales and faults. */
#ifndef TESTS_SUPPORT_SCENARIO_SCENARIO_H
#define TESTS_SUPPORT_SCENARIO_SCENARIO_H

#include <stdint.h>

/* What happened, so that a test can tell that its scenarios were not idle ones. */
struct scenario_totals {
    uint64_t rescales; /* that moved state */
    uint64_t faults, faults_in_handoffs, recoveries, take_ups, savepoints, fallbacks;
    uint64_t checkpoints, failed_checkpoints, patches, pieces_ahead;
};

/* Each fails the test, naming the seed, unless every row came out once and every probe was content. */
void scenario_run(uint64_t seed, struct scenario_totals *totals);
void scenario_run_wide(uint64_t seed, uint32_t workers, struct scenario_totals *totals);

#endif
