#include "engine/base/buffer.h"
#include "tests/support/plans.h"

#define SOURCE_WITH(options) "operators:\n  s: {use: source, with: {" options "}}\n"

/* The source's options. They last until the next call. */
static const struct planned_source *options_of(struct plan_request request)
{
    static struct plan *plan;
    plan_free(plan);
    plan = plan_accepted(request);
    return plan->operators[0].options;
}
#define OPTIONS(...) options_of((struct plan_request){.yaml = __VA_ARGS__})

START_TEST(values_are_replaced_after_parsing)
{
    const char *yaml = "params: {a: one, b: '${a}+${a}'}\n" SOURCE_WITH("token: '${b} $${a} $a $$ }'");
    ck_assert_str_eq(OPTIONS(yaml)->token, "one+one ${a} $a $$ }");
    ck_assert_str_eq(OPTIONS(yaml, {"b", "x'}, rate: [${a} ${env:HOME}"}, .runs_here = true)->token,
                     "x'}, rate: [${a} ${env:HOME} ${a} $a $$ }");
    ck_assert_str_eq(OPTIONS(yaml, {"a", ""})->token, "+ ${a} $a $$ }");
    ck_assert_int_eq(OPTIONS(SOURCE_WITH("rate: '${undeclared}'"), {"undeclared", "12"})->rate, 12);
}
END_TEST

START_TEST(an_aliased_value_is_replaced_once)
{
    struct plan *plan = PLAN(
        "params: {n: &n 3}\noperators:\n  a: &a {use: source, parallelism: '${n}', with: {token: '$${n}'}}\n"
        "  b: *a\n");
    ck_assert_str_eq(((struct planned_source *)plan->operators[1].options)->token, "${n}");
    ck_assert_uint_eq(plan->graph->stages[1]->parallelism, 3);
    plan_free(plan);
}
END_TEST

START_TEST(parameters_are_checked)
{
    REFUSED(1, "no parameter 'inptu'; did you mean 'input'?", "params: {input: a}\n" WITH_SOURCE,
            {"inptu", "b"});
    REFUSED(3, "did you mean 'input'?", "params: {input: a}\n" SOURCE_WITH("path: '${inptu}'"));
    REFUSED(3, "give -D input=VALUE", "params: {input: }\n" SOURCE_WITH("path: '${input}'"));
    REFUSED(1, "defined by itself", "params: {a: '${b}', b: '${a}'}\n" SOURCE_WITH("path: '${a}'"));
    REFUSED(1, "must be text, not a list", "params: {a: [1]}\n" WITH_SOURCE);
    REFUSED(2, "has no '}'", SOURCE_WITH("path: '${a'"));
    REFUSED(2, "must begin ${name} or ${env:NAME}", SOURCE_WITH("path: '${env:}'"));

    struct buffer yaml = {0};
    buffer_printf(&yaml, "params: {p0: %0*d", 1000, 0);
    for (int i = 1; i <= 40; i++)
        buffer_printf(&yaml, ", p%d: '${p%d}${p%d}'", i, i - 1, i - 1);
    buffer_append_text(&yaml, "}\n" SOURCE_WITH("path: '${p40}'"));
    REFUSED(1, "expand to more than the limit", buffer_text(&yaml));
    buffer_fini(&yaml);
}
END_TEST

START_TEST(paths_start_where_their_first_part_was_written)
{
    const char *yaml = "params: {a: in.csv, b: '${a}'}\n" SOURCE_WITH("path: '${b}'");
    ck_assert_str_eq(OPTIONS(yaml)->path, "/project/in.csv");
    ck_assert_str_eq(OPTIONS(yaml, {"a", "./my.csv"})->path, "/caller/my.csv");
    ck_assert_str_eq(OPTIONS(yaml, {"b", "/data/"})->path, "/data/");
    ck_assert_str_eq(OPTIONS(yaml, {"b", "-"})->path, "-");
    ck_assert_str_eq(OPTIONS(SOURCE_WITH("path: '${d}/x'"), {"d", "up"})->path, "/caller/up/x");
    ck_assert_str_eq(OPTIONS(SOURCE_WITH("path: 'x/${d}'"), {"d", "up"})->path, "/project/x/up");
}
END_TEST

START_TEST(the_environment_is_read_only_where_the_topology_runs)
{
    const char *yaml = "params: {t: 'x${env:TOKEN}'}\n" SOURCE_WITH(
        "token: '${t}', rate: '${env:RATE}', path: '${env:DATA}/a'");
    setenv("TOKEN", "${t}", 1);
    setenv("DATA", "/data", 1);
    setenv("RATE", "50", 1);
    const struct planned_source *options = OPTIONS(yaml);
    ck_assert_str_eq(options->token, "x${env:TOKEN}");
    ck_assert_str_eq(options->path, "${env:DATA}/a");
    ck_assert_int_eq(options->rate, 1);

    options = OPTIONS(yaml, .runs_here = true);
    ck_assert_str_eq(options->token, "x${t}");
    ck_assert_str_eq(options->path, "/data/a");
    ck_assert_int_eq(options->rate, 50);

    unsetenv("RATE");
    REFUSED(3, "the environment variable RATE is not set", yaml, .runs_here = true);
    REFUSED(3, "only under 'with'", WITH_SOURCE "  b: {use: source, parallelism: '${env:N}'}");
    REFUSED(3, "not replaced until the topology runs",
            WITH_SOURCE "  b: {use: pass, from: s, with: {refuse: '${env:N}'}}");
}
END_TEST

static void assert_local_path(const char *written, bool runs_here, const char *expected)
{
    char *yaml = string_format(SOURCE_WITH("path: '%s'"), written), *path;
    struct plan *plan = PLAN(yaml, .runs_here = runs_here);
    const Spate__LocalPath *local = plan->graph->stages[0]->paths[0];
    struct error error;
    ASSERT_THAT(!strstr(local->path, "hidden"), "%s", local->path);
    ASSERT_OK(local_path_resolve(local, &path, &error), &error);
    ck_assert_str_eq(path, expected);
    free(path);
    free(yaml);
    plan_free(plan);
}

START_TEST(a_worker_finds_the_path_that_the_task_will_open)
{
    setenv("ABSOLUTE", "/hidden", 1);
    setenv("RELATIVE", "hidden", 1);
    for (int runs_here = 0; runs_here < 2; runs_here++) {
        assert_local_path("${env:ABSOLUTE}/a", runs_here, "/hidden/a");
        assert_local_path("${env:RELATIVE}/a", runs_here, "/project/hidden/a");
        assert_local_path("a$/${env:RELATIVE}", runs_here, "/project/a$/hidden");
        assert_local_path("$${env:RELATIVE}$$", runs_here, "/project/${env:RELATIVE}$$");
    }
    Spate__LocalPath local = SPATE__LOCAL_PATH__INIT;
    struct error error;
    char *path;
    local.path = (char[]){"${env:SPATE_NEVER_SET}/a"};
    ck_assert_int_eq(local_path_resolve(&local, &path, &error), ERROR_INVALID);
    ASSERT_CONTAINS(error.message, "SPATE_NEVER_SET is not set");
}
END_TEST

START_TEST(messages_hide_secrets_and_the_environment)
{
    setenv("WORD", "hunter2", 1);
    setenv("DIGIT", "3", 1);
    REFUSED(2, "rate: '${env:WORD}' is not an int", SOURCE_WITH("rate: '${env:WORD}'"), .runs_here = true);
    REFUSED(3, "no to 'a ${env:WORD} ${env:DIGIT}'",
            WITH_SOURCE "  b: {use: pass, from: s, with: {refuse: 'a ${env:WORD} ${env:DIGIT}'}}",
            .runs_here = true);
    REFUSED(3, "no to '(secret)'",
            SOURCE_WITH("token: sesame") "  b: {use: pass, from: s, with: {refuse: sesame}}");

    struct plan *plan = PLAN(SOURCE_WITH("token: sesame, path: '${env:WORD}'"), .runs_here = true);
    char message[64] = "cannot open /project/hunter2 with sesame";
    plan_hide_secrets(plan, message, sizeof message);
    ck_assert_str_eq(message, "cannot open /project/${env:WORD} with (secret)");
    plan_free(plan);
}
END_TEST

TEST_SUITE("parameters", values_are_replaced_after_parsing, an_aliased_value_is_replaced_once,
           parameters_are_checked, paths_start_where_their_first_part_was_written,
           the_environment_is_read_only_where_the_topology_runs,
           a_worker_finds_the_path_that_the_task_will_open, messages_hide_secrets_and_the_environment)
