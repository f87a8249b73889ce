/* A random topology of probes, run in the simulator under random rescales. */
#ifndef TESTS_SUPPORT_SCENARIO_SCENARIO_H
#define TESTS_SUPPORT_SCENARIO_SCENARIO_H

#include <stdint.h>

struct scenario_totals {
    uint64_t rescales; /* that moved state */
};

/* Fails the test, naming the seed, unless every row came out once and every probe was content. */
void scenario_run(uint64_t seed, struct scenario_totals *totals);

#endif
