#include <math.h>

#include "coordinator/job/internal.h"
#include "tests/support/plans.h"

static const char topology[] =
    "placement: {objective: cost, budget: 5, min_satisfaction: 0.5}\n" WITH_SOURCE
    "  chained: {use: pass, from: s}\n"
    "  placed:\n"
    "    use: pass\n"
    "    from: chained\n"
    "    link: {ip: [v4, v6]}\n"
    "    place: {pin: a, cores: 1, capacity: 9, deadline: 1s, min_satisfaction: 1, require: {a: x, b: y}}\n"
    "  out: {use: sink, from: [s, placed]}\n";

/* `change` breaks `graph`, `place` or `stream` of a graph that was valid. */
#define ASSERT_REFUSED_AFTER(change)                               \
    do {                                                           \
        struct plan *plan = PLAN(topology);                        \
        Spate__Graph *graph = (Spate__Graph *)plan->graph;         \
        Spate__Place *place = graph->operators[2]->place;          \
        Spate__Graph__Stream *stream = graph->streams[0];          \
        ck_assert(place &&stream && !graph_validate(graph, NULL)); \
        (change);                                                  \
        ASSERT_THAT(graph_validate(graph, NULL) != 0, #change);    \
        plan_free(plan);                                           \
    } while (0)

START_TEST(a_broken_place_or_goal_is_refused)
{
    ASSERT_REFUSED_AFTER(place->cores = NAN);
    ASSERT_REFUSED_AFTER(place->capacity = 0);
    ASSERT_REFUSED_AFTER(place->rate = INFINITY);
    ASSERT_REFUSED_AFTER(place->selectivity = -1);
    ASSERT_REFUSED_AFTER(place->row_bytes = -1);
    ASSERT_REFUSED_AFTER(place->deadline_ns = -1);
    ASSERT_REFUSED_AFTER(place->pins[0][0] = '\0');
    ASSERT_REFUSED_AFTER(place->bounds[0]->least = 1.5);
    ASSERT_REFUSED_AFTER(place->requirements[0]->preferences[0] = 0);
    ASSERT_REFUSED_AFTER(place->requirements[1] = place->requirements[0]);
    ASSERT_REFUSED_AFTER(graph->operators[1]->place = place);
    ASSERT_REFUSED_AFTER(graph->placement->objective = 3);
    ASSERT_REFUSED_AFTER(graph->placement->budget = NAN);
    ASSERT_REFUSED_AFTER(graph->placement->bounds[0]->least = NAN);
}
END_TEST

START_TEST(streams_must_agree_with_the_stages)
{
    ASSERT_REFUSED_AFTER(stream->requirements[0]->n_preferences = 1);
    ASSERT_REFUSED_AFTER(stream->from_operator = 99);
    ASSERT_REFUSED_AFTER(stream->from_operator = 2);
    ASSERT_REFUSED_AFTER(stream->to_operator = 99);
    ASSERT_REFUSED_AFTER(stream->to_operator = 1);
    ASSERT_REFUSED_AFTER(stream->input = 1);
    ASSERT_REFUSED_AFTER(graph->n_streams--);
    ASSERT_REFUSED_AFTER(graph->stages[2]->n_inputs--);
}
END_TEST

START_TEST(a_stored_graph_may_list_no_streams)
{
    struct plan *plan = PLAN(topology);
    Spate__Graph graph = *plan->graph;
    graph.n_streams = 0;
    ck_assert_int_eq(graph_validate(&graph, NULL), 0);
    plan_free(plan);
}
END_TEST

TEST_SUITE("graph", a_broken_place_or_goal_is_refused, streams_must_agree_with_the_stages,
           a_stored_graph_may_list_no_streams)
