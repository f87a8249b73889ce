/* The few figures of a frame that charts draw. */
#ifndef COORDINATOR_HISTORY_POINT_H
#define COORDINATOR_HISTORY_POINT_H

#include <jansson.h>

/* {time_ms, rate_in, rate_out, operators: {NAME: {parallelism, busy, rate, latency_ms, backlog}}} */
json_t *point_of_frame(const json_t *frame);

#endif
