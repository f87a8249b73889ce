/* Live handoff, in random topologies. SPATE_SEED picks the first seed and SPATE_SEEDS how many to run. */
#include <stdlib.h>

#include "tests/support/scenario/scenario.h"
#include "tests/support/suite.h"

static uint64_t setting(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : fallback;
}

START_TEST(random_rescales_lose_nothing_and_keep_order_and_time)
{
    struct scenario_totals totals = {0};
    uint64_t first = setting("SPATE_SEED", 1), count = setting("SPATE_SEEDS", 200);
    for (uint64_t seed = first; seed < first + count; seed++)
        scenario_run(seed, &totals);
    ck_assert_uint_ge(totals.rescales, count);
}
END_TEST

TEST_SUITE("handoff", random_rescales_lose_nothing_and_keep_order_and_time)
