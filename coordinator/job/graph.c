/* A graph comes from a client, so nothing that indexes by it may trust it. */
#include "coordinator/job/internal.h"
#include "engine/base/suggest.h"
#include "engine/topology/place.h"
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

/* Not NaN either. */
static bool is_amount(double amount)
{
    return amount >= 0 && amount <= PLACE_MAX_AMOUNT;
}

static bool is_term(const char *text)
{
    return *text && strlen(text) <= PLACE_MAX_TERM_BYTES;
}

static bool bounds_are_valid(Spate__SatisfactionBound *const *bounds, size_t count)
{
    bool is_valid = count <= PLACE_MAX_BOUNDS;
    for (size_t i = 0; is_valid && i < count; i++)
        is_valid = is_term(bounds[i]->scope) && bounds[i]->least >= 0 && bounds[i]->least <= 1;
    return is_valid;
}

static bool requirements_are_valid(Spate__Requirement *const *requirements, size_t count)
{
    bool is_valid = count <= PLACE_MAX_REQUIREMENTS;
    for (size_t i = 0; is_valid && i < count; i++) {
        const Spate__Requirement *requirement = requirements[i];
        is_valid = is_term(requirement->objective) && requirement->n_values >= 1 &&
                   requirement->n_values <= PLACE_MAX_VALUES &&
                   requirement->n_preferences == requirement->n_values;
        for (size_t value = 0; is_valid && value < requirement->n_values; value++)
            is_valid = is_term(requirement->values[value]) && requirement->preferences[value] > 0 &&
                       requirement->preferences[value] <= 1;
        for (size_t earlier = 0; is_valid && earlier < i; earlier++)
            is_valid = strcmp(requirements[earlier]->objective, requirement->objective) != 0;
    }
    return is_valid;
}

static bool place_is_valid(const Spate__Place *place)
{
    bool is_valid =
        place->n_pins <= PLACE_MAX_PINS && is_amount(place->cores) && is_amount(place->capacity) &&
        (!place->has_capacity || place->capacity > 0) && is_amount(place->rate) &&
        is_amount(place->selectivity) && is_amount(place->row_bytes) &&
        (!place->has_deadline_ns || (place->deadline_ns > 0 && place->deadline_ns <= PLACE_MAX_DEADLINE_NS));
    for (size_t i = 0; is_valid && i < place->n_pins; i++)
        is_valid = is_term(place->pins[i]);
    return is_valid && bounds_are_valid(place->bounds, place->n_bounds) &&
           requirements_are_valid(place->requirements, place->n_requirements);
}

static bool goal_is_valid(const Spate__PlacementGoal *goal)
{
    return (unsigned)goal->objective <= SPATE__PLACEMENT_GOAL__OBJECTIVE__SATISFACTION &&
           is_amount(goal->budget) && bounds_are_valid(goal->bounds, goal->n_bounds);
}

static bool starts_its_stage(const Spate__Graph *graph, uint32_t index)
{
    for (uint32_t i = 0; i < index; i++) {
        if (graph->operators[i]->stage == graph->operators[index]->stage)
            return false;
    }
    return true;
}

/* The streams into an operator start at `*next`, in the order of its inputs, and are those of its stage. */
static bool inputs_are_valid(const Spate__Graph *graph, uint32_t index, size_t *next)
{
    uint32_t stage = graph->operators[index]->stage;
    bool is_read[PLAN_MAX_OPERATORS] = {0};
    for (uint32_t input = 0; *next < graph->n_streams && graph->streams[*next]->to_operator == index;
         input++) {
        const Spate__Graph__Stream *stream = graph->streams[(*next)++];
        if (stream->input != input || input >= PLAN_MAX_INPUTS || stream->from_operator >= index ||
            !graph_stage_reads(graph, stage, graph->operators[stream->from_operator]->stage) ||
            !requirements_are_valid(stream->requirements, stream->n_requirements))
            return false;
        is_read[graph->operators[stream->from_operator]->stage] = true;
    }
    /* A graph that an earlier version stored lists no streams. */
    for (size_t i = 0; graph->n_streams > 0 && i < graph->stages[stage]->n_inputs; i++) {
        if (!is_read[graph->stages[stage]->inputs[i]])
            return false;
    }
    return true;
}

static bool placement_parts_are_valid(const Spate__Graph *graph)
{
    size_t next_stream = 0;
    for (uint32_t i = 0; i < graph->n_operators; i++) {
        const Spate__Place *place = graph->operators[i]->place;
        bool is_first = starts_its_stage(graph, i);
        if (place && !(is_first && place_is_valid(place)))
            return false;
        if (is_first && !inputs_are_valid(graph, i, &next_stream))
            return false;
    }
    return next_stream == graph->n_streams && (!graph->placement || goal_is_valid(graph->placement));
}

static bool operator_is_valid(const Spate__Graph *graph, uint32_t index)
{
    const Spate__Graph__Operator *described = graph->operators[index];
    bool is_valid = described->stage < graph->n_stages && described->n_inputs <= PLAN_MAX_INPUTS &&
                    described->n_fields <= SPATE_MAX_FIELDS;
    for (size_t i = 0; is_valid && i < described->n_inputs; i++)
        is_valid = described->inputs[i]->from_operator < index;
    return is_valid;
}

int graph_validate(const Spate__Graph *graph, struct error *error)
{
    bool is_valid = graph->key_groups >= 1 && graph->key_groups <= PLAN_MAX_KEY_GROUPS &&
                    graph->n_stages >= 1 && graph->n_stages <= graph->n_operators &&
                    graph->n_operators <= PLAN_MAX_OPERATORS && is_duration(graph->checkpoint_interval_ns) &&
                    is_duration(graph->restart_backoff_ns) && is_duration(graph->restart_max_backoff_ns);
    for (uint32_t i = 0; is_valid && i < graph->n_operators; i++)
        is_valid = operator_is_valid(graph, i);
    for (uint32_t i = 0; is_valid && i < graph->n_stages; i++)
        is_valid = stage_is_valid(graph, i);
    is_valid = is_valid && placement_parts_are_valid(graph);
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
