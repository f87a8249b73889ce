#include "engine/topology/place.h"

#include <stdio.h>

#include "tests/support/plans.h"

#define BOLT(keys) WITH_SOURCE "  b: {use: pass, from: s, " keys "}"

/* "objective=value:preference,value:preference objective=...", until the next call. */
static const char *spelled(Spate__Requirement *const *requirements, size_t count)
{
    static char text[256];
    size_t used = 0;
    text[0] = '\0';
    for (size_t i = 0; i < count; i++) {
        const Spate__Requirement *requirement = requirements[i];
        used += snprintf(text + used, sizeof text - used, "%s%s", i ? " " : "", requirement->objective);
        for (size_t value = 0; value < requirement->n_values; value++)
            used += snprintf(text + used, sizeof text - used, "%c%s:%g", value ? ',' : '=',
                             requirement->values[value], requirement->preferences[value]);
    }
    return text;
}

#define SPELLED(owner) spelled((owner)->requirements, (owner)->n_requirements)

START_TEST(a_place_reaches_the_graph)
{
    struct plan *plan = PLAN("params: {cores: 1.5}\n"
                             "operators:\n"
                             "  s: {use: source, place: {pin: e1, rate: 1e3, row_bytes: 1KiB}}\n"
                             "  b:\n"
                             "    use: pass\n"
                             "    from: s\n"
                             "    place:\n"
                             "      pin: [a, b]\n"
                             "      cores: ${cores}\n"
                             "      capacity: 25000\n"
                             "      selectivity: 0\n"
                             "      row_bytes: 12.5\n"
                             "      deadline: 10ms\n"
                             "      min_satisfaction: 0.9\n"
                             "      require: {a: x, b: [x, y], c: {x: 1, y: 0.25}}\n");
    const Spate__Place *spout = plan->graph->operators[0]->place, *bolt = plan->graph->operators[1]->place;
    ck_assert(spout->n_pins == 1 && spout->has_rate && spout->rate == 1000 && spout->row_bytes == 1024);
    ck_assert(!spout->has_cores && !spout->has_capacity && !spout->has_selectivity &&
              !spout->has_deadline_ns);
    ck_assert(bolt->n_pins == 2 && strcmp(bolt->pins[1], "b") == 0);
    ck_assert(bolt->cores == 1.5 && bolt->capacity == 25000 && bolt->row_bytes == 12.5);
    ck_assert(bolt->has_selectivity && bolt->selectivity == 0 && bolt->deadline_ns == 10 * MILLISECOND_NS);
    ck_assert(bolt->n_bounds == 1 && strcmp(bolt->bounds[0]->scope, "all") == 0 &&
              bolt->bounds[0]->least == 0.9);
    ck_assert_str_eq(SPELLED(bolt), "a=x:1 b=x:1,y:1 c=x:1,y:0.25");
    ck_assert(!plan->graph->placement && protobuf_c_message_check(&plan->graph->base));
    plan_free(plan);
}
END_TEST

START_TEST(the_goal_reaches_the_graph)
{
    struct plan *plan = PLAN("placement: {objective: satisfaction, budget: 0, min_satisfaction: {all: 0.5, "
                             "network: 1}}\n" WITH_SOURCE);
    const Spate__PlacementGoal *goal = plan->graph->placement;
    ck_assert(goal->has_objective && goal->objective == SPATE__PLACEMENT_GOAL__OBJECTIVE__SATISFACTION);
    ck_assert(goal->has_budget && goal->budget == 0);
    ck_assert(goal->n_bounds == 2 && strcmp(goal->bounds[1]->scope, "network") == 0);
    ck_assert(goal->bounds[0]->least == 0.5 && goal->bounds[1]->least == 1);
    plan_free(plan);
    plan = PLAN("placement: {objective: cost}\n" WITH_SOURCE);
    goal = plan->graph->placement;
    ck_assert(goal->objective == SPATE__PLACEMENT_GOAL__OBJECTIVE__COST && !goal->has_budget);
    plan_free(plan);
}
END_TEST

START_TEST(a_place_or_a_link_starts_a_chain)
{
    struct plan *plan = PLAN(WITH_SOURCE "  placed: {use: pass, from: s, place: {cores: 1}}\n"
                                         "  member: {use: pass, from: placed}\n"
                                         "  linked: {use: pass, from: member, link: {ip: v6}}\n"
                                         "  entry: {use: pass, from: {op: linked, link: {ip: v4}}}\n");
    static const uint32_t stages[] = {0, 1, 1, 2, 3};
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        ck_assert_uint_eq(plan->operators[i].stage, stages[i]);
        ck_assert((plan->graph->operators[i]->place != NULL) == (i == 1));
    }
    plan_free(plan);
}
END_TEST

START_TEST(every_input_of_a_stage_is_a_stream)
{
    struct plan *plan =
        PLAN(WITH_SOURCE "  chained: {use: pass, from: s}\n"
                         "  keyed: {use: pass, from: chained, key: n}\n"
                         "  both:\n"
                         "    use: join\n"
                         "    link: {encryption: [encrypted, plain], ip: v6}\n"
                         "    from: [keyed, {op: s, grouping: all, link: {encryption: encrypted}}]\n");
    ck_assert_uint_eq(plan->graph->n_streams, 3);
    Spate__Graph__Stream **streams = plan->graph->streams;
    ck_assert(streams[0]->from_operator == 1 && streams[0]->to_operator == 2 &&
              streams[0]->n_requirements == 0);
    ck_assert(streams[1]->from_operator == 2 && streams[1]->input == 0 && !streams[1]->is_broadcast);
    ck_assert(streams[2]->from_operator == 0 && streams[2]->input == 1 && streams[2]->is_broadcast);
    ck_assert_str_eq(SPELLED(streams[1]), "encryption=encrypted:1,plain:1 ip=v6:1");
    ck_assert_str_eq(SPELLED(streams[2]), "ip=v6:1 encryption=encrypted:1");
    plan_free(plan);
}
END_TEST

START_TEST(mistakes_are_explained)
{
    REFUSED(1, "did you mean 'budget'?", "placement: {bugdet: 1}\n" WITH_SOURCE);
    REFUSED(1, "did you mean 'latency'?", "placement: {objective: latncy}\n" WITH_SOURCE);
    REFUSED(1, "'placement' takes a map", "placement: cost\n" WITH_SOURCE);
    REFUSED(1, "below the minimum of 0", "placement: {budget: -1}\n" WITH_SOURCE);
    REFUSED(1, "above the maximum of 1", "placement: {min_satisfaction: 90}\n" WITH_SOURCE);
    REFUSED(1, "number from 0 to 1, not a list", "placement: {min_satisfaction: [1]}\n" WITH_SOURCE);
    REFUSED(2, "takes no 'link'", "operators:\n  s: {use: source, link: {ip: v6}}");
    REFUSED(3, "'place' takes a map", BOLT("place: e1"));
    REFUSED(3, "did you mean 'require'?", BOLT("place: {requires: {a: b}}"));
    REFUSED(3, "'rate' belongs on a spout", BOLT("place: {rate: 5}"));
    REFUSED(3, "'capacity' must be above 0", BOLT("place: {capacity: 0}"));
    REFUSED(3, "not a finite number", BOLT("place: {cores: nan}"));
    REFUSED(3, "deadline: '10'", BOLT("place: {deadline: 10}"));
    REFUSED(3, "row_bytes: 'many'", BOLT("place: {row_bytes: many}"));
    REFUSED(3, "'pin' must list 1 to", BOLT("place: {pin: []}"));
    REFUSED(3, "'a b' cannot name", BOLT("place: {pin: a b}"));
    REFUSED(3, "'link' takes a map", BOLT("link: encrypted"));
    REFUSED(3, "'ip' must list 1 to", BOLT("link: {ip: []}"));
    REFUSED(3, "'ip' has no value", BOLT("link: {ip: }"));
    REFUSED(3, "'v6' needs a colon and a space", BOLT("link: {ip: {v6:1}}"));
    REFUSED(3, "lists 'v6' twice", BOLT("link: {ip: [v6, v6]}"));
    REFUSED(3, "to forbid 'v4', leave it out", BOLT("link: {ip: {v6: 1, v4: 0}}"));
    REFUSED(3, "above the maximum of 1", BOLT("link: {ip: {v6: 2}}"));
    REFUSED(3, "a value must be one word or name, not a map", BOLT("link: {ip: [{v6: 1}]}"));
    REFUSED(7, "write a list as [v4, v6]",
            WITH_SOURCE "  b:\n    use: pass\n    from: s\n    link:\n      ip: v4, v6");
}
END_TEST

TEST_SUITE("place", a_place_reaches_the_graph, the_goal_reaches_the_graph, a_place_or_a_link_starts_a_chain,
           every_input_of_a_stage_is_a_stream, mistakes_are_explained)
