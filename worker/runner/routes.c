#include "worker/runner/routes.h"

#include <string.h>

const char *lane_name(uint32_t number)
{
    static const char *const names[LANE_COUNT] = {"link",       "IPv4 link",       "IPv6 link",
                                                  "plain link", "plain IPv4 link", "plain IPv6 link"};
    return names[number];
}

static bool allows_plain(const Spate__Graph__Stream *stream)
{
    for (size_t i = 0; i < stream->n_requirements; i++) {
        const Spate__Requirement *requirement = stream->requirements[i];
        for (size_t at = 0; at < requirement->n_values; at++) {
            if (strcmp(requirement->objective, "encryption") == 0 &&
                strcmp(requirement->values[at], "plain") == 0)
                return true;
        }
    }
    return false;
}

bool routes_may_be_plain(const Spate__Graph *graph)
{
    for (size_t i = 0; i < graph->n_streams; i++) {
        if (allows_plain(graph->streams[i]))
            return true;
    }
    return false;
}

static const Spate__Graph__Stream *find_stream(const Spate__Graph *graph, const Spate__Route *route)
{
    for (size_t i = 0; i < graph->n_streams; i++) {
        const Spate__Graph__Stream *stream = graph->streams[i];
        if (graph->operators[stream->to_operator]->stage == route->to_stage && stream->input == route->input)
            return stream;
    }
    return NULL;
}

/* The lane that `layout` gives to what the route is about. */
static uint32_t lane_in(const Spate__Layout *layout, const Spate__Route *route)
{
    for (size_t i = 0; i < layout->n_routes; i++) {
        const Spate__Route *other = layout->routes[i];
        if (other->to_stage == route->to_stage && other->input == route->input &&
            strcmp(other->from_worker, route->from_worker) == 0 &&
            strcmp(other->to_worker, route->to_worker) == 0)
            return lane_number(other->is_plain, other->family);
    }
    return DEFAULT_LANE;
}

static bool has_task(const Spate__Layout *layout, uint32_t stage, const char *worker)
{
    for (size_t i = 0; i < layout->n_tasks; i++) {
        if (layout->tasks[i]->stage == stage && strcmp(layout->tasks[i]->worker, worker) == 0)
            return true;
    }
    return false;
}

static bool has_channels(const Spate__Layout *layout, const Spate__Graph *graph, const Spate__Route *route)
{
    uint32_t from_stage = graph->operators[find_stream(graph, route)->from_operator]->stage;
    return has_task(layout, from_stage, route->from_worker) &&
           has_task(layout, route->to_stage, route->to_worker);
}

static int check_kept(const Spate__Layout *layout, const Spate__Layout *other, const Spate__Graph *graph,
                      struct error *error)
{
    for (size_t i = 0; i < layout->n_routes; i++) {
        const Spate__Route *route = layout->routes[i];
        if (lane_in(other, route) != lane_number(route->is_plain, route->family) &&
            has_channels(layout, graph, route) && has_channels(other, graph, route))
            return error_set(error, ERROR_FAILED,
                             "the stream into '%s' cannot change its link from '%s' to '%s' while it runs",
                             graph->operators[find_stream(graph, route)->to_operator]->name,
                             route->from_worker, route->to_worker);
    }
    return 0;
}

int routes_validate(const Spate__Layout *layout, const Spate__Layout *earlier, const Spate__Graph *graph,
                    struct error *error)
{
    for (size_t i = 0; i < layout->n_routes; i++) {
        const Spate__Route *route = layout->routes[i];
        const Spate__Graph__Stream *stream = find_stream(graph, route);
        if (!stream || (unsigned)route->family >= FAMILY_COUNT)
            return error_set(error, ERROR_INVALID,
                             "a route does not fit the topology as this worker reads it");
        if (route->is_plain && !allows_plain(stream))
            return error_set(error, ERROR_INVALID,
                             "the stream from '%s' to '%s' was given a plain link, which its `link` does not "
                             "allow",
                             graph->operators[stream->from_operator]->name,
                             graph->operators[stream->to_operator]->name);
    }
    if (earlier && (check_kept(layout, earlier, graph, error) || check_kept(earlier, layout, graph, error)))
        return ERROR_FAILED;
    return 0;
}
