/* Reads what the file says about one operator. */
#include <inttypes.h>
#include <string.h>

#include "engine/topology/planner.h"

/* In the order of enum grouping, less GROUPING_KEY, which a file asks for with `key` alone. */
#define GROUPINGS "shuffle|local|all|global|direct|partial-key"

const char *grouping_name(enum grouping grouping)
{
    static const char *const names[] = {
        [GROUPING_SHUFFLE] = "shuffle",         [GROUPING_LOCAL] = "local",   [GROUPING_ALL] = "all",
        [GROUPING_GLOBAL] = "global",           [GROUPING_DIRECT] = "direct", [GROUPING_KEY] = "key",
        [GROUPING_PARTIAL_KEY] = "partial-key",
    };
    return names[grouping];
}

#define MEMBER(name) .offset = offsetof(struct declaration, name)
static const spate_option operator_keys[] = {
    {"use", SPATE_OPTION_STRING, MEMBER(use), .flags = SPATE_OPTION_REQUIRED,
     .help = "It names a built-in operator, or one in a library as ./library.so:name."},
    {"with", SPATE_OPTION_NODE, MEMBER(with)},
    {"from", SPATE_OPTION_NODE, MEMBER(from)},
    {"key", SPATE_OPTION_NODE, MEMBER(spread.key)},
    {"grouping", SPATE_OPTION_CHOICE, MEMBER(spread.grouping), .choices = GROUPINGS},
    {"parallelism", SPATE_OPTION_INT, MEMBER(parallelism), .minimum = "1"},
    {"scale", SPATE_OPTION_NODE, MEMBER(scale_node)},
    {"place", SPATE_OPTION_NODE, MEMBER(place_node)},
    {"link", SPATE_OPTION_NODE, MEMBER(link_node)},
    {"time", SPATE_OPTION_NODE, MEMBER(time)},
    {"on_reject", SPATE_OPTION_CHOICE, MEMBER(on_reject), .choices = "continue|fail"},
    {0},
};
#undef MEMBER

#define MEMBER(name) .offset = offsetof(struct declared_input, name)
static const spate_option input_keys[] = {
    {"op", SPATE_OPTION_STRING, MEMBER(reference), .flags = SPATE_OPTION_REQUIRED,
     .help = "It names the operator to read from."},
    {"key", SPATE_OPTION_NODE, MEMBER(spread.key)},
    {"grouping", SPATE_OPTION_CHOICE, MEMBER(spread.grouping), .choices = GROUPINGS},
    {"link", SPATE_OPTION_NODE, MEMBER(link_node)},
    {"prefix", SPATE_OPTION_STRING, MEMBER(prefix)},
    {0},
};
#undef MEMBER

/* Turns what the option table stored into what `struct spread` promises. */
static int settle_spread(struct spread *spread, const spate_node *map, struct error *error)
{
    if (spread->grouping == GROUPING_KEY)
        spread->grouping = GROUPING_PARTIAL_KEY;
    if (spread->key && spread->key->kind == SPATE_NODE_LIST && spread->key->count == 0)
        spread->key = NULL;
    const spate_node *grouping = spate_node_find(map, "grouping");
    if (spread->key && grouping && spread->grouping != GROUPING_PARTIAL_KEY)
        return node_error(grouping, error,
                          "'key' already groups the rows, so it cannot go with 'grouping: %s'; only "
                          "'partial-key' goes with a key",
                          grouping->text);
    return 0;
}

/* An entry's own key or grouping overrides the operator's, unless the two go together. */
static void inherit_spread(struct spread *own, const struct spread *shared)
{
    if (own->grouping == GROUPING_UNSET && (!own->key || shared->grouping == GROUPING_PARTIAL_KEY))
        own->grouping = shared->grouping;
    if (!own->key && (own->grouping == GROUPING_UNSET || own->grouping == GROUPING_PARTIAL_KEY))
        own->key = shared->key;
}

static int read_input(struct planner *planner, const struct declaration *declaration, const spate_node *node,
                      struct declared_input *input)
{
    *input =
        (struct declared_input){.node = node, .reference = node->text, .spread.grouping = GROUPING_UNSET};
    if (node->kind == SPATE_NODE_LIST || node->blank)
        return node_error(node, planner->error, "'from' takes NAME, NAME.STREAM or {op: NAME, ...}, not %s",
                          node_kind_name(node));
    if (node->kind == SPATE_NODE_MAP &&
        (options_read(&planner->reader, node, node, input_keys, input, planner->error) != 0 ||
         settle_spread(&input->spread, node, planner->error) != 0))
        return ERROR_INVALID;
    inherit_spread(&input->spread, &declaration->spread);
    if (input->spread.grouping == GROUPING_PARTIAL_KEY && !input->spread.key) {
        const spate_node *own = spate_node_find(node, "grouping");
        return node_error(own ? own : spate_node_find(declaration->body, "grouping"), planner->error,
                          "'grouping: partial-key' needs a 'key'");
    }
    input->link = declaration->link;
    return requirements_read(input->link_node, "link", &planner->arena, &input->link, planner->error);
}

static int read_inputs(struct planner *planner, struct declaration *declaration)
{
    const spate_node *from = declaration->from;
    if (!from)
        return 0;
    bool is_list = from->kind == SPATE_NODE_LIST;
    uint32_t count = is_list ? from->count : 1;
    if (count > PLAN_MAX_INPUTS)
        return node_error(from, planner->error, "an operator has at most %d inputs", PLAN_MAX_INPUTS);
    declaration->input_count = count;
    declaration->inputs = arena_new(&planner->arena, count, sizeof *declaration->inputs);
    for (uint32_t i = 0; i < count; i++) {
        if (read_input(planner, declaration, is_list ? from->items[i] : from, &declaration->inputs[i]) != 0)
            return ERROR_INVALID;
    }
    return 0;
}

int declaration_read(struct planner *planner, struct declaration *declaration)
{
    const spate_node *body = declaration->body;
    if (!plan_name_is_valid(declaration->name->text, false))
        return node_error(declaration->name, planner->error, "the name of an operator has " PLAN_NAME_RULE);
    declaration->spread.grouping = GROUPING_UNSET;
    if (options_read(&planner->reader, body, declaration->name, operator_keys, declaration, planner->error) !=
            0 ||
        settle_spread(&declaration->spread, body, planner->error) != 0)
        return ERROR_INVALID;
    if (declaration->parallelism > planner->plan.key_groups)
        return node_error(spate_node_find(body, "parallelism"), planner->error,
                          "parallelism %" PRId64 " is above the limit of %u, which 'key_groups' sets",
                          declaration->parallelism, planner->plan.key_groups);
    if (declaration->scale_node && declaration_read_scale(planner, declaration) != 0)
        return ERROR_INVALID;
    if (declaration->place_node &&
        place_read(declaration->place_node, &planner->arena, &declaration->place, planner->error) != 0)
        return ERROR_INVALID;
    if (requirements_read(declaration->link_node, "link", &planner->arena, &declaration->link,
                          planner->error) != 0)
        return ERROR_INVALID;
    return read_inputs(planner, declaration);
}
