/* When, in event time, the keys of each punctuation were in use. Where the punctuations leave that open, it
 * is taken to be longer. */
#ifndef OPERATORS_CONFIDENTIAL_TENURES_H
#define OPERATORS_CONFIDENTIAL_TENURES_H

#include "engine/crypto/punctuation.h"

/* Both ends count. It is empty if `from_ns` is the greater. */
struct period {
    int64_t from_ns, until_ns;
};

struct tenure {
    const struct punctuation *punctuation;
    struct period period;
    uint32_t next_version; /* the one that ended it, or 0 */
    bool ended_by_own_task;
};

/* Zero is empty. */
struct tenures {
    struct tenure *items;
    size_t count;
};

/* They may come in any order, but those of one task in theirs. */
void tenures_add(struct tenures *tenures, const struct punctuation *punctuation);
void tenures_fini(struct tenures *tenures);

/* A horizon of INT64_MAX gives all of time. */
struct period period_widened(struct period period, int64_t horizon_ns);

static inline bool periods_meet(struct period one, struct period other)
{
    return MAX_OF(one.from_ns, other.from_ns) <= MIN_OF(one.until_ns, other.until_ns);
}

/* False if its task is known to have sealed nothing with it. */
static inline bool tenure_had_rows(const struct tenure *tenure)
{
    return tenure->period.until_ns != INT64_MIN;
}

#endif
