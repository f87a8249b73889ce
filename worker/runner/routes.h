/* Which lane each stream takes between two runners, as a layout says. */
#ifndef WORKER_RUNNER_ROUTES_H
#define WORKER_RUNNER_ROUTES_H

#include "engine/base/error.h"
#include "proto/runner.pb-c.h"

#define FAMILY(name) SPATE__ROUTE__FAMILY__##name

/* A lane is a way to a peer: encrypted or plain, and by the default address or that of a family. The numbers
 * go over the network. */
enum {
    FAMILY_COUNT = FAMILY(V6) + 1,
    DEFAULT_LANE = 0,
    LANE_COUNT = 2 * FAMILY_COUNT,
};

static inline uint32_t lane_number(bool is_plain, Spate__Route__Family family)
{
    return (is_plain ? FAMILY_COUNT : 0) + (uint32_t)family;
}

static inline bool lane_is_plain(uint32_t number)
{
    return number >= FAMILY_COUNT;
}

/* Such as "plain IPv6 link". */
const char *lane_name(uint32_t number);

/* Whether the `link` of any stream lists `plain`. */
bool routes_may_be_plain(const Spate__Graph *graph);

/* Refuses a plain route for a stream that does not allow one, and a change to the route of channels that are
 * open, which could reorder them. `earlier` is the last layout that passed, or NULL. */
int routes_validate(const Spate__Layout *layout, const Spate__Layout *earlier, const Spate__Graph *graph,
                    struct error *error) MUST_CHECK;

#endif
