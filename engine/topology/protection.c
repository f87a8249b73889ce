/* Finds the operators that hold a key or may see a protected field in the clear. It goes by streams, not by
 * fields, since any operator may have made one field of another. */
#include "engine/topology/planner.h"

static bool uses(const struct planner *planner, uint32_t index, const char *use)
{
    return strcmp(planner->sorted[index]->use, use) == 0;
}

/* All that leads to an `encrypt`, as far back as a `decrypt`. */
static void mark_providers(struct planner *planner)
{
    for (uint32_t i = planner->plan.operator_count; i-- > 0;) {
        struct plan_operator *planned = &planner->operators[i];
        bool is_consumer = uses(planner, i, "decrypt");
        planned->is_protected |= is_consumer || uses(planner, i, "encrypt");
        for (uint32_t at = 0; planned->is_protected && !is_consumer && at < planned->input_count; at++)
            planner->operators[planned->inputs[at].from].is_protected = true;
    }
}

bool input_is_protected(const struct planner *planner, const struct plan_input *input)
{
    return planner->operators[input->from].is_protected &&
           !(uses(planner, input->from, "encrypt") && input->stream == SPATE_DEFAULT_STREAM);
}

void protection_settle(struct planner *planner)
{
    mark_providers(planner);
    for (uint32_t i = 0; i < planner->plan.operator_count; i++) {
        struct plan_operator *planned = &planner->operators[i];
        for (uint32_t at = 0; at < planned->input_count; at++)
            planned->is_protected |= input_is_protected(planner, &planned->inputs[at]);
    }
}
