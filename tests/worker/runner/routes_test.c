#include "worker/runner/routes.h"

#include "tests/support/suite.h"

/* source -> secret, which must be encrypted, and source -> open, which may be plain. Each is a stage. */
static Spate__Requirement encrypted = {
    .objective = "encryption", .n_values = 1, .values = (char *[]){"encrypted"}};
static Spate__Requirement style = {.objective = "style", .n_values = 1, .values = (char *[]){"plain"}};
static Spate__Requirement either = {
    .objective = "encryption", .n_values = 2, .values = (char *[]){"encrypted", "plain"}};
static Spate__Graph graph = {
    .n_operators = 3,
    .operators = (Spate__Graph__Operator *[]){&(Spate__Graph__Operator){.name = "source", .stage = 0},
                                              &(Spate__Graph__Operator){.name = "secret", .stage = 1},
                                              &(Spate__Graph__Operator){.name = "open", .stage = 2}},
    .n_streams = 2,
    .streams = (Spate__Graph__Stream *[]){
        &(Spate__Graph__Stream){.to_operator = 1,
                                .n_requirements = 2,
                                .requirements = (Spate__Requirement *[]){&encrypted, &style}},
        &(Spate__Graph__Stream){
            .to_operator = 2, .n_requirements = 1, .requirements = (Spate__Requirement *[]){&either}}}};

/* The source is on "a". The one route, if `lane` is not the default, goes from there to "b". */
struct arrangement {
    uint32_t stage, lane;
    char *worker; /* of that stage */
};

struct made {
    Spate__Layout layout;
    Spate__TaskPlace tasks[2], *task_list[2];
    Spate__Route route, *route_list[1];
};

static const Spate__Layout *make(struct made *made, struct arrangement wanted)
{
    *made =
        (struct made){.layout = {.n_tasks = 2,
                                 .tasks = made->task_list,
                                 .n_routes = wanted.lane != DEFAULT_LANE,
                                 .routes = made->route_list},
                      .tasks = {{.worker = "a"}, {.task = 1, .stage = wanted.stage, .worker = wanted.worker}},
                      .task_list = {&made->tasks[0], &made->tasks[1]},
                      .route = {.to_stage = wanted.stage,
                                .from_worker = "a",
                                .to_worker = "b",
                                .is_plain = lane_is_plain(wanted.lane),
                                .family = wanted.lane % FAMILY_COUNT},
                      .route_list = {&made->route}};
    return &made->layout;
}

static const char *problem_of(struct arrangement earlier, struct arrangement now)
{
    static struct error error;
    struct made first, second;
    return routes_validate(make(&second, now), earlier.worker ? make(&first, earlier) : NULL, &graph, &error)
               ? error.message
               : "";
}

enum {
    IPV6 = FAMILY(V6),
    PLAIN = FAMILY_COUNT
};

#define ON(...) ((struct arrangement){__VA_ARGS__})
#define NONE ON(0, 0, NULL)

START_TEST(only_a_stream_that_lists_plain_may_be_plain)
{
    ck_assert_str_eq(problem_of(NONE, ON(2, PLAIN, "b")), "");
    ck_assert_str_eq(problem_of(NONE, ON(1, IPV6, "b")), "");
    ck_assert_str_eq(
        problem_of(NONE, ON(1, PLAIN, "b")),
        "the stream from 'source' to 'secret' was given a plain link, which its `link` does not allow");
    ASSERT_CONTAINS(problem_of(NONE, ON(0, PLAIN, "b")), "does not fit");
    ck_assert(routes_may_be_plain(&graph));
    Spate__Graph without = graph;
    without.n_streams = 1;
    ck_assert(!routes_may_be_plain(&without));
}
END_TEST

START_TEST(a_route_changes_only_while_it_has_no_channels)
{
    ck_assert_str_eq(problem_of(ON(2, PLAIN, "b"), ON(2, PLAIN, "b")), "");
    ck_assert_str_eq(problem_of(ON(2, DEFAULT_LANE, "c"), ON(2, PLAIN, "b")), "");
    ck_assert_str_eq(problem_of(ON(2, PLAIN, "b"), ON(2, DEFAULT_LANE, "c")), "");
    ASSERT_CONTAINS(problem_of(ON(2, DEFAULT_LANE, "b"), ON(2, PLAIN, "b")), "cannot change");
    ASSERT_CONTAINS(problem_of(ON(2, PLAIN, "b"), ON(2, DEFAULT_LANE, "b")), "cannot change");
    ASSERT_CONTAINS(problem_of(ON(2, PLAIN, "b"), ON(2, IPV6, "b")), "cannot change");
}
END_TEST

TEST_SUITE("routes", only_a_stream_that_lists_plain_may_be_plain,
           a_route_changes_only_while_it_has_no_channels)
