#include "engine/topology/combining.h"

#include "engine/topology/planning.h"

/* Time can pass an idle sender by, and its partials could then not be told apart into late rows and others.
 */
static bool can_go_idle(const struct planner *planner, uint32_t sender)
{
    bool is_before[PLAN_MAX_OPERATORS] = {0};
    is_before[sender] = true;
    for (uint32_t index = sender + 1; index-- > 0;) {
        const struct plan_operator *planned = &planner->operators[index];
        if (is_before[index] && planned->time.idle_ns)
            return true;
        for (uint32_t i = 0; is_before[index] && i < planned->input_count; i++)
            is_before[planned->inputs[i].from] = true;
    }
    return false;
}

static bool suits(const spate_plan *plan, const struct plan_input *input, const struct combining *combining)
{
    const struct plan_stream *stream = &plan->planner->operators[input->from].streams[input->stream];
    if (input->grouping == GROUPING_ALL || input->grouping == GROUPING_DIRECT ||
        input->grouping == GROUPING_PARTIAL_KEY ||
        stream->schema.count + PARTIAL_EXTRA_FIELDS > SPATE_MAX_FIELDS)
        return false;
    return combining->pane_ns == 0 || (stream->has_times && !can_go_idle(plan->planner, input->from));
}

static spate_schema partial_schema(struct planner *planner, const struct plan_input *input)
{
    const spate_schema *plain = &planner->operators[input->from].streams[input->stream].schema;
    spate_field *fields = arena_new(&planner->arena, plain->count + PARTIAL_EXTRA_FIELDS, sizeof *fields);
    for (uint32_t i = 0; i < plain->count; i++)
        fields[i] = (spate_field){plain->fields[i].name, SPATE_BOOL, NULL};
    for (uint32_t i = 0; i < input->key_count; i++)
        fields[input->key[i]] = plain->fields[input->key[i]];
    fields[plain->count + PARTIAL_ROWS] = (spate_field){"rows", SPATE_INT, NULL};
    fields[plain->count + PARTIAL_ACCUMULATORS] = (spate_field){"accumulators", SPATE_BYTES, NULL};
    return (spate_schema){plain->count + PARTIAL_EXTRA_FIELDS, fields};
}

void plan_offer_combining(spate_plan *plan, const struct combining *combining)
{
    if (combining->bytes > COMBINING_MAX_BYTES)
        return;
    plan->planned->combining = *combining;
    for (uint32_t i = 0; i < plan->planned->input_count; i++) {
        struct plan_input *input = (struct plan_input *)&plan->planned->inputs[i];
        if (suits(plan, input, combining))
            input->partials = partial_schema(plan->planner, input);
    }
}
