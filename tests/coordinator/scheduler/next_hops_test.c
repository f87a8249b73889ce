#include "coordinator/scheduler/next_hops.h"

#include "engine/base/buffer.h"
#include "engine/base/random.h"
#include "tests/support/suite.h"

enum {
    NODES = 9,
    SITES = 4,
    /* The costs of a path as one number, in which each outweighs the next. */
    SKIP_COST = 1000000,
    MILLISECOND_COST = 100,
    NO_PATH = 1000 * SKIP_COST
};

static struct infrastructure *make_infrastructure(uint64_t *random)
{
    struct buffer text = {0};
    buffer_append_text(&text, "nodes:\n");
    for (int i = 0; i < NODES; i++)
        buffer_printf(&text, "  n%d: {site: s%d}\n", i, i % SITES);
    buffer_append_text(&text, "links:\n  - {between: [s0, s1], delay: 1ms}\n");
    for (int one = 1; one < SITES + NODES; one++) {
        for (int other = one; other < SITES + NODES; other++) {
            if ((one == other && one >= SITES) || random_next(random) % (other < SITES ? 3 : 12))
                continue;
            buffer_printf(&text, "  - {between: [%c%d, %c%d], delay: %dms}\n", one < SITES ? 's' : 'n',
                          one < SITES ? one : one - SITES, other < SITES ? 's' : 'n',
                          other < SITES ? other : other - SITES, (int)(random_next(random) % 4));
        }
    }
    struct infrastructure *infrastructure;
    struct error error;
    ASSERT_OK(infrastructure_parse("random.yaml", text.data, text.size, &infrastructure, &error), &error);
    buffer_fini(&text);
    return infrastructure;
}

static int64_t link_cost(const struct infrastructure *infrastructure, const bool *forwards, uint32_t from,
                         uint32_t to)
{
    const struct link *link = infrastructure_link(infrastructure, from, to);
    return link ? (forwards[to] ? 0 : SKIP_COST) + link->delay_ns / 1000000 * MILLISECOND_COST + 1 : NO_PATH;
}

/* Floyd and Warshall's algorithm. */
static void find_costs(const struct infrastructure *infrastructure, const bool *forwards,
                       int64_t costs[NODES][NODES])
{
    for (uint32_t from = 0; from < NODES; from++)
        for (uint32_t to = 0; to < NODES; to++)
            costs[from][to] = from == to ? 0 : link_cost(infrastructure, forwards, from, to);
    for (uint32_t middle = 0; middle < NODES; middle++)
        for (uint32_t from = 0; from < NODES; from++)
            for (uint32_t to = 0; to < NODES; to++)
                costs[from][to] = MIN_OF(costs[from][to], costs[from][middle] + costs[middle][to]);
}

static void check_hops(const struct infrastructure *infrastructure, const bool *forwards, int seed)
{
    int64_t costs[NODES][NODES];
    find_costs(infrastructure, forwards, costs);
    for (uint32_t from = 0; from < NODES; from++) {
        uint32_t *hops = next_hops_find(infrastructure, forwards, from);
        for (uint32_t to = 0; to < NODES; to++) {
            if (!forwards[to] || to == from)
                continue;
            uint32_t hop = hops[to];
            ASSERT_THAT((hop == INFRASTRUCTURE_NONE) == (costs[from][to] == NO_PATH),
                        "seed %d: wrong about a path", seed);
            if (hop == INFRASTRUCTURE_NONE)
                continue;
            ASSERT_THAT(forwards[hop] && hop != from && costs[from][hop] + costs[hop][to] == costs[from][to],
                        "seed %d: n%u is not on a best path from n%u to n%u", seed, hop, from, to);
            ASSERT_THAT(costs[from][hop] >= SKIP_COST || infrastructure_link(infrastructure, from, hop),
                        "seed %d: n%u is no neighbour of n%u", seed, hop, from);
        }
        free(hops);
    }
}

START_TEST(each_hop_is_on_a_best_path_and_so_there_are_no_loops)
{
    for (int seed = 0; seed < SEED_COUNT(400); seed++) {
        uint64_t random = (uint64_t)seed;
        struct infrastructure *infrastructure = make_infrastructure(&random);
        bool forwards[NODES];
        for (size_t i = 0; i < NODES; i++)
            forwards[i] = random_next(&random) % 3 != 0;
        check_hops(infrastructure, forwards, seed);
        infrastructure_free(infrastructure);
    }
}
END_TEST

TEST_SUITE("next_hops", each_hop_is_on_a_best_path_and_so_there_are_no_loops)
