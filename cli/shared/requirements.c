#include "cli/shared/requirements.h"

#include "cli/output.h"

const char *objective_name(const Spate__PlacementGoal *goal)
{
    static const char *const names[] = {[SPATE__PLACEMENT_GOAL__OBJECTIVE__LATENCY] = "latency",
                                        [SPATE__PLACEMENT_GOAL__OBJECTIVE__COST] = "cost",
                                        [SPATE__PLACEMENT_GOAL__OBJECTIVE__SATISFACTION] = "satisfaction"};
    return names[goal ? goal->objective : SPATE__PLACEMENT_GOAL__OBJECTIVE__LATENCY];
}

static void set_amount(json_t *object, const char *key, bool is_set, double amount)
{
    if (is_set)
        json_object_set_new(object, key, json_real(amount));
}

static void set_bounds(json_t *object, Spate__SatisfactionBound *const *bounds, size_t count)
{
    if (count == 0)
        return;
    json_t *scopes = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(scopes, bounds[i]->scope, json_real(bounds[i]->least));
    json_object_set_new(object, "min_satisfaction", scopes);
}

static json_t *requirements_json(Spate__Requirement *const *requirements, size_t count)
{
    json_t *objectives = json_object();
    for (size_t i = 0; i < count; i++) {
        const Spate__Requirement *requirement = requirements[i];
        json_t *values = json_object();
        for (size_t value = 0; value < requirement->n_values; value++)
            json_object_set_new(values, requirement->values[value],
                                json_real(requirement->preferences[value]));
        json_object_set_new(objectives, requirement->objective, values);
    }
    return objectives;
}

json_t *goal_json(const Spate__PlacementGoal *goal)
{
    if (!goal)
        return json_null();
    json_t *object = json_pack("{s:s}", "objective", objective_name(goal));
    set_amount(object, "budget", goal->has_budget, goal->budget);
    set_bounds(object, goal->bounds, goal->n_bounds);
    return object;
}

json_t *place_json(const Spate__Place *place)
{
    if (!place)
        return json_null();
    json_t *object = json_object();
    if (place->n_pins > 0) {
        json_t *pins = json_array();
        for (size_t i = 0; i < place->n_pins; i++)
            json_array_append_new(pins, json_text(place->pins[i]));
        json_object_set_new(object, "pin", pins);
    }
    set_amount(object, "cores", place->has_cores, place->cores);
    set_amount(object, "capacity", place->has_capacity, place->capacity);
    set_amount(object, "rate", place->has_rate, place->rate);
    set_amount(object, "selectivity", place->has_selectivity, place->selectivity);
    set_amount(object, "row_bytes", place->has_row_bytes, place->row_bytes);
    if (place->has_deadline_ns)
        json_object_set_new(object, "deadline", json_string(format_duration(place->deadline_ns).text));
    set_bounds(object, place->bounds, place->n_bounds);
    if (place->n_requirements > 0)
        json_object_set_new(object, "require", requirements_json(place->requirements, place->n_requirements));
    return object;
}

json_t *link_json(const Spate__Graph *graph, uint32_t operator_index, uint32_t input)
{
    for (size_t i = 0; i < graph->n_streams; i++) {
        const Spate__Graph__Stream *stream = graph->streams[i];
        if (stream->to_operator == operator_index && stream->input == input && stream->n_requirements > 0)
            return requirements_json(stream->requirements, stream->n_requirements);
    }
    return json_null();
}

/* ---- For people ---- */

/* "isolation container or vm" */
static void append_requirement(struct buffer *text, const Spate__Requirement *requirement)
{
    buffer_printf(text, "%s%s", text->size ? "; " : "", requirement->objective);
    for (size_t i = 0; i < requirement->n_values; i++) {
        buffer_printf(text, "%s%s", i ? " or " : " ", requirement->values[i]);
        if (requirement->preferences[i] < 1)
            buffer_printf(text, " (%g)", requirement->preferences[i]);
    }
}

static void append_amount(struct buffer *text, const char *key, bool is_set, double amount)
{
    if (is_set)
        buffer_printf(text, "%s%s %.10g", text->size ? "; " : "", key, amount);
}

static void append_bounds(struct buffer *text, Spate__SatisfactionBound *const *bounds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_printf(text, "%ssatisfaction of %s at least %g", text->size ? "; " : "", bounds[i]->scope,
                      bounds[i]->least);
}

static void add_row(struct table *table, const char *subject, struct buffer *text)
{
    if (text->size > 0) {
        table_cell(table, "%s", subject);
        table_cell(table, "%s", buffer_text(text));
    }
    buffer_fini(text);
}

static void add_place_row(struct table *table, const char *name, const Spate__Place *place)
{
    struct buffer text = {0};
    for (size_t i = 0; i < place->n_pins; i++)
        buffer_printf(&text, "%s%s", i ? " or " : "pin ", place->pins[i]);
    append_amount(&text, "cores", place->has_cores, place->cores);
    append_amount(&text, "capacity", place->has_capacity, place->capacity);
    append_amount(&text, "rate", place->has_rate, place->rate);
    append_amount(&text, "selectivity", place->has_selectivity, place->selectivity);
    append_amount(&text, "row_bytes", place->has_row_bytes, place->row_bytes);
    if (place->has_deadline_ns)
        buffer_printf(&text, "%sdeadline %s", text.size ? "; " : "",
                      format_duration(place->deadline_ns).text);
    for (size_t i = 0; i < place->n_requirements; i++)
        append_requirement(&text, place->requirements[i]);
    append_bounds(&text, place->bounds, place->n_bounds);
    add_row(table, name, &text);
}

static void add_stream_row(struct table *table, const Spate__Graph *graph, const Spate__Graph__Stream *stream)
{
    struct buffer text = {0}, subject = {0};
    for (size_t i = 0; i < stream->n_requirements; i++)
        append_requirement(&text, stream->requirements[i]);
    buffer_printf(&subject, "%s -> %s", graph->operators[stream->from_operator]->name,
                  graph->operators[stream->to_operator]->name);
    add_row(table, buffer_text(&subject), &text);
    buffer_fini(&subject);
}

void requirements_print(const Spate__Graph *graph, FILE *stream)
{
    struct table table = {0};
    table_heading(&table, "PLACEMENT OF|ASKS FOR");
    const Spate__PlacementGoal *goal = graph->placement;
    if (goal) {
        struct buffer text = {0};
        buffer_printf(&text, "objective %s", objective_name(goal));
        append_amount(&text, "budget", goal->has_budget, goal->budget);
        append_bounds(&text, goal->bounds, goal->n_bounds);
        add_row(&table, "the topology", &text);
    }
    for (size_t i = 0; i < graph->n_operators; i++) {
        if (graph->operators[i]->place)
            add_place_row(&table, graph->operators[i]->name, graph->operators[i]->place);
    }
    for (size_t i = 0; i < graph->n_streams; i++)
        add_stream_row(&table, graph, graph->streams[i]);
    if (table.cell_count == table.columns) {
        table_discard(&table);
        return;
    }
    fputc('\n', stream);
    table_print(&table, stream);
}
