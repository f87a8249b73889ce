/* Turns the classes that the program chose for the tasks into nodes. */
#ifndef COORDINATOR_SCHEDULER_SDP_PACKING_H
#define COORDINATOR_SCHEDULER_SDP_PACKING_H

#include "coordinator/scheduler/sdp/reduction.h"

/* Sets the choice of each task whose option is of the class, and spreads them where there is room. False if
 * it finds no way within a fixed number of steps. */
bool packing_fill_class(const struct reduction *reduction, uint32_t class,
                        const struct option *const *options, struct solution *solution);

/* Moves tasks of a measured solution to emptier nodes, wherever that makes nothing else worse. */
void packing_spread(const struct problem *problem, struct solution *solution, int64_t deadline_ns);

#endif
