/* The time as the core's drivers give it. */
#ifndef COORDINATOR_CLOCK_H
#define COORDINATOR_CLOCK_H

#include "coordinator/core/core.h"
#include "engine/base/clock.h"

static inline struct core_time core_time_now(void)
{
    return (struct core_time){clock_steady_ns(), clock_wall_ns()};
}

#endif
