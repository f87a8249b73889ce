#include "engine/topology/queries.h"

#include "engine/topology/planning.h"
#include "engine/topology/sealing.h"

int plan_add_query(spate_plan *plan, const spate_node *where, const struct expr *condition)
{
    const char *consumers[2];
    uint32_t count = plan_consumers(plan, consumers, COUNT_OF(consumers));
    if (count == 0)
        return spate_plan_error(plan, where,
                                "only a consumer can encrypt the constants of this condition, so its rows "
                                "must reach a `decrypt` in this topology");
    if (count > 1)
        return spate_plan_error(plan, where,
                                "one consumer encrypts the constants of this condition, but its rows reach "
                                "both '%s' and '%s'; give each a filter of its own",
                                consumers[0], consumers[1]);
    if (!schema_has_origin(spate_plan_input(plan, 0)))
        return spate_plan_error(plan, where,
                                "its rows have lost the field '%s', which says whose keys they are under",
                                ORIGIN_FIELD);
    const struct expr_question *questions = expr_questions(condition, &count);
    for (uint32_t i = 0; i < count; i++)
        plan_add_doubt(plan, (struct doubt){.domain_field = questions[i].seal, .is_of_denial = true});
    *ARRAY_PUSH(plan->planner->queries, plan->planner->query_count) =
        (struct query){plan->planned->name, consumers[0], where, condition};
    return SPATE_OK;
}

void plan_doubt_pair(spate_plan *plan, const spate_schema *schema, struct expr_pair pair)
{
    uint32_t origin_count = 0;
    for (uint32_t i = 0; i < schema->count; i++)
        origin_count += field_is_origin(&schema->fields[i]);
    if (origin_count > 1)
        plan_add_doubt(plan, (struct doubt){.domain_field = schema->fields[pair.left].seal,
                                            .other_field = schema->fields[pair.right].seal,
                                            .horizon_ns = INT64_MAX});
}

void plan_doubt_pairs(spate_plan *plan, const struct expr *expr)
{
    uint32_t count;
    const struct expr_pair *pairs = expr_pairs(expr, &count);
    for (uint32_t i = 0; i < count; i++)
        plan_doubt_pair(plan, spate_plan_input(plan, 0), pairs[i]);
}

bool plan_has_hidden_constants(const spate_plan *plan)
{
    return plan->planner->source->hides_constants;
}

const struct query *plan_queries(spate_plan *plan, uint32_t *count)
{
    const struct planner *planner = plan->planner;
    struct query *own = spate_plan_alloc(plan, planner->query_count * sizeof *own);
    *count = 0;
    for (size_t i = 0; i < planner->query_count; i++) {
        if (strcmp(planner->queries[i].consumer, plan->planned->name) == 0)
            own[(*count)++] = planner->queries[i];
    }
    return own;
}
