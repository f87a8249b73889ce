/* An opened sum, kept exact until the parts of its group have been added. */
#ifndef OPERATORS_CONFIDENTIAL_TOTALS_H
#define OPERATORS_CONFIDENTIAL_TOTALS_H

#include "engine/crypto/seal.h"

/* It is stored. Zero is the sum of nothing. */
struct total {
    __int128 sum;   /* in units of its last decimal */
    uint64_t count; /* of values */
    uint64_t decimals;
};

/* False if it overflows. */
bool total_add(struct total *total, struct total other) MUST_CHECK;

/* As a sum, or as an average if the seal says so. */
double total_as_float(const struct total *total, const struct spate_seal *seal);

static inline bool total_fits_int(const struct total *total)
{
    return total->sum >= INT64_MIN && total->sum <= INT64_MAX;
}

/* Gives up, as `aggregate` does. */
int total_overflow(spate_task *task, const char *name);

#endif
