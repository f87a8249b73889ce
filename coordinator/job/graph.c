/* A graph comes from a client, so nothing that indexes by it may trust it. */
#include "coordinator/job/internal.h"
#include "engine/base/suggest.h"
#include "engine/topology/plan.h"

bool graph_stage_reads(const Spate__Graph *graph, uint32_t stage, uint32_t from_stage)
{
    for (size_t i = 0; i < graph->stages[stage]->n_inputs; i++) {
        if (graph->stages[stage]->inputs[i] == from_stage)
            return true;
    }
    return false;
}

static bool is_duration(int64_t duration_ns)
{
    return duration_ns >= 0 && duration_ns < INT64_MAX / 4;
}

static bool stage_is_valid(const Spate__Graph *graph, uint32_t index)
{
    const Spate__Graph__Stage *stage = graph->stages[index];
    bool has_operator = false;
    for (size_t i = 0; i < graph->n_operators; i++)
        has_operator |= graph->operators[i]->stage == index;
    for (size_t i = 0; i < stage->n_inputs; i++) {
        if (stage->inputs[i] >= index)
            return false;
    }
    return has_operator && stage->parallelism >= 1 && stage->parallelism <= graph->key_groups &&
           (!stage->scale || scale_policy_of_stage(graph, index).is_on);
}

int graph_validate(const Spate__Graph *graph, struct error *error)
{
    bool is_valid = graph->key_groups >= 1 && graph->key_groups <= PLAN_MAX_KEY_GROUPS &&
                    graph->n_stages >= 1 && graph->n_stages <= graph->n_operators &&
                    graph->n_operators <= PLAN_MAX_OPERATORS && is_duration(graph->checkpoint_interval_ns) &&
                    is_duration(graph->restart_backoff_ns) && is_duration(graph->restart_max_backoff_ns);
    for (size_t i = 0; is_valid && i < graph->n_operators; i++)
        is_valid = graph->operators[i]->stage < graph->n_stages;
    for (uint32_t i = 0; is_valid && i < graph->n_stages; i++)
        is_valid = stage_is_valid(graph, i);
    return is_valid ? 0 : error_set(error, ERROR_INVALID, "the topology's graph is not well formed");
}

int graph_find_operator(const Spate__Graph *graph, const char *name, uint32_t *index, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    for (*index = 0; *index < graph->n_operators; ++*index) {
        if (strcmp(graph->operators[*index]->name, name) == 0)
            return 0;
        suggestion_offer(&suggestion, graph->operators[*index]->name);
    }
    error_format(error, ERROR_INVALID, "'%s' has no operator '%s'", graph->name, name);
    suggestion_append(&suggestion, error);
    return ERROR_INVALID;
}
