/* The latest samples of one operator, in order. Every tuple has a position, also one that was left out, so a
 * reader's cursor tells how much it has not seen. */
#ifndef COORDINATOR_CORE_REEL_H
#define COORDINATOR_CORE_REEL_H

#include <jansson.h>
#include <sys/queue.h>

#include "engine/base/common.h"
#include "proto/runner.pb-c.h"

enum {
    REEL_NEWCOMER_SAMPLES = 100
};

struct reel {
    STAILQ_HEAD(, reel_entry) entries;
    size_t count, bytes;
    size_t most_count, most_bytes; /* beyond these the oldest go */
    uint64_t start, end;           /* positions */
};

/* `start` is not 0, and should lie beyond the cursors of reels that this one stands in for. */
void reel_init(struct reel *reel, uint64_t start, size_t most_count, size_t most_bytes);

/* Drops its samples, which is all that it owns. Readers of those then find a gap. */
void reel_clear(struct reel *reel);

void reel_add(struct reel *reel, const Spate__Sample *sample); /* copies it */
void reel_leave_out(struct reel *reel, uint64_t rows);
void reel_add_gap(struct reel *reel); /* of unknown size */

/* {"cursor", "samples", "left_out", "has_gap"}: all from the cursor on, or for 0 the latest few. */
json_t *reel_read(const struct reel *reel, uint64_t cursor);

#endif
