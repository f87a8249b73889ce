#include "coordinator/scheduler/sdp/requirements.h"

#include <string.h>

#include "engine/base/suggest.h"

const Spate__Graph__Operator *stage_first_operator(const Spate__Graph *graph, uint32_t stage)
{
    size_t index = 0;
    while (index + 1 < graph->n_operators && graph->operators[index]->stage != stage)
        index++;
    return graph->operators[index];
}

const Spate__Place *stage_place(const Spate__Graph *graph, uint32_t stage)
{
    static const Spate__Place NOTHING = SPATE__PLACE__INIT;
    const Spate__Place *place = stage_first_operator(graph, stage)->place;
    return place ? place : &NOTHING;
}

bool offers_have(const struct offers *offers, const char *objective)
{
    for (uint32_t i = 0; i < offers->count; i++)
        if (strcmp(offers->items[i].objective, objective) == 0)
            return true;
    return false;
}

double requirement_preference(const Spate__Requirement *requirement, const struct offers *offers)
{
    double best = 0;
    for (uint32_t i = 0; i < offers->count; i++) {
        if (strcmp(offers->items[i].objective, requirement->objective) != 0)
            continue;
        for (size_t j = 0; j < requirement->n_values && j < requirement->n_preferences; j++)
            if (strcmp(offers->items[i].value, requirement->values[j]) == 0)
                best = MAX_OF(best, requirement->preferences[j]);
    }
    return MIN_OF(best, 1);
}

double requirement_preference_on(const Spate__Requirement *requirement, const struct node *node,
                                 const struct node_config *config)
{
    bool is_replaced = offers_have(&config->offers, requirement->objective);
    return requirement_preference(requirement, is_replaced ? &config->offers : &node->offers);
}

bool place_allows_node(const Spate__Place *place, const struct node *node)
{
    for (size_t i = 0; i < place->n_pins; i++)
        if (strcmp(place->pins[i], node->name) == 0)
            return true;
    return place->n_pins == 0;
}

bool stream_allows_plain(const Spate__Graph__Stream *stream)
{
    static const struct offer PLAIN = {"encryption", "plain"};
    for (size_t i = 0; i < stream->n_requirements; i++)
        if (requirement_preference(stream->requirements[i], &(struct offers){&PLAIN, 1}) > 0)
            return true;
    return false;
}

bool placement_is_lawful(const struct infrastructure *infrastructure, const Spate__Graph *graph,
                         uint32_t stage, uint32_t node, uint32_t config)
{
    if (node >= infrastructure->node_count || config >= infrastructure->node_config_count)
        return false;
    const Spate__Place *place = stage_place(graph, stage);
    const struct node *host = &infrastructure->nodes[node];
    for (size_t i = 0; i < place->n_requirements; i++)
        if (requirement_preference_on(place->requirements[i], host, &infrastructure->node_configs[config]) <=
            0)
            return false;
    return (host->configs >> config & 1) && place_allows_node(place, host);
}

bool scope_covers(const struct infrastructure *infrastructure, const char *scope, const char *objective)
{
    if (strcmp(scope, "all") == 0 || strcmp(scope, objective) == 0)
        return true;
    for (uint32_t i = 0; i < infrastructure->category_count; i++) {
        const struct category *category = &infrastructure->categories[i];
        for (uint32_t j = 0; j < category->objective_count; j++)
            if (strcmp(category->name, scope) == 0 && strcmp(category->objectives[j], objective) == 0)
                return true;
    }
    return false;
}

static bool is_typed(struct suggestion *suggestion, const char *name)
{
    if (strcmp(suggestion->typed, name) == 0)
        return true;
    suggestion_offer(suggestion, name);
    return false;
}

static bool is_required(Spate__Requirement *const *requirements, size_t count, const char *objective)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(requirements[i]->objective, objective) == 0)
            return true;
    return false;
}

/* An objective need not be in a category. */
static bool is_objective(const struct placement_request *request, const char *name)
{
    const struct infrastructure *infrastructure = request->infrastructure;
    const Spate__Graph *graph = request->graph;
    bool is_known = false;
    for (uint32_t i = 0; i < infrastructure->node_config_count; i++)
        is_known |= offers_have(&infrastructure->node_configs[i].offers, name);
    for (uint32_t i = 0; i < infrastructure->link_config_count; i++)
        is_known |= offers_have(&infrastructure->link_configs[i].offers, name);
    for (uint32_t i = 0; !is_known && i < infrastructure->node_count; i++)
        is_known = offers_have(&infrastructure->nodes[i].offers, name);
    for (size_t i = 0; !is_known && i < graph->n_streams; i++)
        is_known = is_required(graph->streams[i]->requirements, graph->streams[i]->n_requirements, name);
    for (size_t i = 0; !is_known && i < graph->n_operators; i++) {
        const Spate__Place *place = graph->operators[i]->place;
        is_known = place && is_required(place->requirements, place->n_requirements, name);
    }
    return is_known;
}

void placement_cite_line(const Spate__Graph *graph, uint32_t line, struct error *error)
{
    if (graph->file && line)
        error_prefix(error, "%s:%u", graph->file, line);
}

static uint32_t pin_line(const Spate__Place *place, size_t pin)
{
    return pin < place->n_pin_lines ? place->pin_lines[pin] : 0;
}

void placement_cite_pin(const Spate__Graph *graph, uint32_t stage, struct error *reason)
{
    uint32_t line = pin_line(stage_place(graph, stage), 0);
    if (graph->file && line)
        error_append(reason, "; see the pin at %s:%u", graph->file, line);
}

static int check_scope(const struct placement_request *request, const char *scope, struct error *error)
{
    struct suggestion suggestion = {.typed = scope};
    bool is_known = is_typed(&suggestion, "all");
    for (uint32_t i = 0; !is_known && i < request->infrastructure->category_count; i++) {
        const struct category *category = &request->infrastructure->categories[i];
        is_known = is_typed(&suggestion, category->name);
        for (uint32_t j = 0; !is_known && j < category->objective_count; j++)
            is_known = is_typed(&suggestion, category->objectives[j]);
    }
    if (is_known || is_objective(request, scope))
        return 0;
    error_format(error, ERROR_INVALID,
                 "min_satisfaction names '%s', which is neither a category nor an objective", scope);
    suggestion_append(&suggestion, error);
    return ERROR_INVALID;
}

static int check_pin(const struct infrastructure *infrastructure, const char *pin, struct error *error)
{
    if (infrastructure_find_node(infrastructure, pin) != INFRASTRUCTURE_NONE)
        return 0;
    struct suggestion suggestion = {.typed = pin};
    for (uint32_t i = 0; i < infrastructure->node_count; i++)
        suggestion_offer(&suggestion, infrastructure->nodes[i].name);
    error_format(error, ERROR_INVALID, "it is pinned to '%s', which is not among the nodes", pin);
    suggestion_append(&suggestion, error);
    return ERROR_INVALID;
}

int requirements_check(const struct placement_request *request, struct error *error)
{
    int status = 0;
    uint32_t line = 0;
    for (size_t i = 0; !status && request->goal && i < request->goal->n_bounds; i++) {
        line = request->goal->bounds[i]->line;
        status = check_scope(request, request->goal->bounds[i]->scope, error);
    }
    for (size_t i = 0; !status && i < request->graph->n_operators; i++) {
        const Spate__Place *place = request->graph->operators[i]->place;
        for (size_t j = 0; !status && place && j < place->n_pins; j++) {
            line = pin_line(place, j);
            status = check_pin(request->infrastructure, place->pins[j], error);
        }
        for (size_t j = 0; !status && place && j < place->n_bounds; j++) {
            line = place->bounds[j]->line;
            status = check_scope(request, place->bounds[j]->scope, error);
        }
        if (status)
            error_prefix(error, "operator '%s'", request->graph->operators[i]->name);
    }
    if (status)
        placement_cite_line(request->graph, line, error);
    return status;
}
