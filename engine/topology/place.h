/* Reads what a topology asks of its placement. docs/placement.md gives the format. */
#ifndef ENGINE_TOPOLOGY_PLACE_H
#define ENGINE_TOPOLOGY_PLACE_H

#include "engine/base/clock.h"
#include "engine/config/node.h"
#include "proto/topology.pb-c.h"

enum {
    PLACE_MAX_TERM_BYTES = 128,  /* of an objective, a value, a category, a site or a configuration */
    PLACE_MAX_REQUIREMENTS = 64, /* of one operator or stream */
    PLACE_MAX_VALUES = 256,      /* of one requirement */
    PLACE_MAX_BOUNDS = 64,       /* in one `min_satisfaction` */
    PLACE_MAX_PINS = 4096,
};

#define PLACE_MAX_AMOUNT 1e15 /* of cores, rows, bytes or money */
#define PLACE_MAX_AMOUNT_TEXT "1e15"
#define PLACE_MAX_DEADLINE_NS (86400 * SECOND_NS)

/* What a protected operator requires of its node, and why. */
#define PLACE_TRUST "trust"
#define PLACE_TRUSTED "trusted"
#define PLACE_UNTRUSTED "untrusted"
#define PLACE_PROTECTED_REASON "holds a key or may see protected fields in the clear"

struct requirement_list {
    size_t count;
    Spate__Requirement **items;
};

/* What these make lives in `arena`. Errors are ERROR_INVALID and begin with "FILE:LINE: ". */
int place_read(const spate_node *node, struct arena *arena, Spate__Place **result,
               struct error *error) MUST_CHECK;
int placement_goal_read(const spate_node *node, struct arena *arena, Spate__PlacementGoal **result,
                        struct error *error) MUST_CHECK;

/* A `require` or a `link`, as `key` says. It adds to `list`, and replaces what that says of an objective. */
int requirements_read(const spate_node *node, const char *key, struct arena *arena,
                      struct requirement_list *list, struct error *error) MUST_CHECK;

const Spate__Requirement *requirements_find(const struct requirement_list *list, const char *objective);

/* Makes the list ask for `added` too: the values that both allow, each at the lower preference. If there are
 * none, it returns the requirement that stands in the way. Lists that shared its items stay as they were. */
const Spate__Requirement *requirements_narrow(struct requirement_list *list, const Spate__Requirement *added,
                                              struct arena *arena);

/* That the node can be an objective, a value or the like. `what` begins the error: "a site". */
int place_check_term(const spate_node *node, const char *what, struct error *error) MUST_CHECK;

/* That each key of a map is such a term, and has a value. */
int place_check_keys(const spate_node *map, const char *what, struct error *error) MUST_CHECK;

/* One text may stand for a list of one. */
static inline uint32_t node_list_count(const spate_node *node)
{
    return node->kind == SPATE_NODE_LIST ? node->count : 1;
}

static inline const spate_node *node_list_item(const spate_node *node, uint32_t index)
{
    return node->kind == SPATE_NODE_LIST ? node->items[index] : node;
}

#endif
