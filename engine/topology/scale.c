/* Reads an operator's `scale`. */
#include <inttypes.h>
#include <string.h>

#include "engine/topology/planner.h"
#include "engine/topology/scale_settings.h"

/* A plan is the same in every cluster, so it knows only the built-in defaults. */
int declaration_read_scale(struct planner *planner, struct declaration *declaration)
{
    const spate_node *node = declaration->scale_node;
    if (node->text && strcmp(node->text, "off") == 0)
        return 0;
    bool is_auto = node->text && strcmp(node->text, "auto") == 0;
    if (!is_auto && node->kind != SPATE_NODE_MAP)
        return node_error(node, planner->error,
                          "'scale' takes 'auto' or a map such as {min: 1, max: 8}, or else 'off'");
    struct scale_settings settings = {0};
    if (!is_auto && scale_settings_read(node, &settings, planner->error))
        return ERROR_INVALID;

    struct scale_context context = {.parallelism = (uint32_t)declaration->parallelism,
                                    .key_groups = planner->plan.key_groups};
    struct scale_policy policy;
    struct scale_problem problem;
    if (scale_policy_resolve(&settings, context, &policy, &problem))
        return node_error(scale_key_node(node, problem.key), planner->error, "%s", problem.error.message);
    if (declaration->parallelism == 0)
        declaration->parallelism = policy.minimum;
    if (declaration->parallelism < policy.minimum || declaration->parallelism > policy.maximum)
        return node_error(spate_node_find(declaration->body, "parallelism"), planner->error,
                          "parallelism %" PRId64 " is outside the range of 'scale', %u to %u",
                          declaration->parallelism, policy.minimum, policy.maximum);
    declaration->scale = scale_settings_describe(&settings, &planner->arena);
    declaration->scale_maximum = policy.maximum;
    return 0;
}
