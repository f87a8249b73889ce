/* What `top` does to have rows that cannot be among the first n dropped before the shuffle. */
#ifndef OPERATORS_TOP_SIEVE_H
#define OPERATORS_TOP_SIEVE_H

#include "operators/top/options.h"

/* Offers combining if the options, which are otherwise complete, allow it. */
void sieve_plan(spate_plan *plan, const struct top_options *options);

#endif
