/* Operators that check the engine's promises from the inside, and say so when one is broken.
 *
 *   probe_source  numbered rows from several splits: key, origin (the split), serial, at (event time)
 *   probe_relay   passes on the rows of some origins
 *   probe_tally   a running count per key, and a count per key and window; keeps broadcast state
 *   probe_audit   checks that each key's counts arrive once and in order; holds its output until a flush
 *
 * outside.h has the sinks and an acking spout.
 */
#ifndef TESTS_SUPPORT_SCENARIO_PROBES_H
#define TESTS_SUPPORT_SCENARIO_PROBES_H

#include <spate.h>

#include "engine/base/clock.h"

enum {
    PROBE_MAX_ORIGINS = 8,
    PROBE_WINDOWS = 8,
};

/* Every split's event times run from 0 to PROBE_WINDOWS times this, however many rows it has. */
#define PROBE_WINDOW_NS SECOND_NS

/* Ended by NULL. */
extern const spate_operator *const probe_operators[];

int64_t probe_key(int64_t origin, int64_t serial, int64_t keys);
int64_t probe_time(int64_t serial, int64_t rows);

/* Fails the task for good. */
int probe_violate(spate_task *task, const char *format, ...) SPATE_PRINTF(2);

/* The first promise that was broken since the last call, or "". A task that is being stopped reports no
 * failure, so the probes note it here too. */
const char *probes_take_violation(void);

#endif
