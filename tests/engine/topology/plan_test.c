/* The top level of a file, the keys of an operator, and files that are damaged at random. */
#include "engine/base/buffer.h"
#include "engine/base/clock.h"
#include "engine/base/random.h"
#include "tests/support/plans.h"

START_TEST(the_top_level_has_defaults)
{
    struct plan *plan = PLAN(WITH_SOURCE);
    ck_assert_str_eq(plan->name, "job");
    ck_assert(plan->key_groups == 256 && plan->checkpoint_interval_ns == SECOND_NS);
    ck_assert(!plan->operators[0].fails_on_reject && plan->operators[0].time.field == -1);
    plan_free(plan);

    plan = PLAN("version: 1\nname: Taxi-2.b\ncheckpoint: off\nkey_groups: 7\n"
                "operators: {s: {use: source, with: , on_reject: fail}}");
    ck_assert_str_eq(plan->graph->name, "Taxi-2.b");
    ck_assert(plan->graph->key_groups == 7 && plan->graph->checkpoint_interval_ns == 0);
    ck_assert(plan->operators[0].fails_on_reject);
    plan_free(plan);
}
END_TEST

START_TEST(the_top_level_is_checked)
{
    REFUSED(1, "a map with the key 'operators', but this holds nothing", "");
    REFUSED(1, "'operators' is missing", "name: x");
    REFUSED(1, "at least one entry", "operators: []");
    REFUSED(1, "unknown key 'operator'; did you mean 'operators'?", "operator: {}");
    REFUSED(2, "unknown version '2'", "novelty: 1\nversion: 2\n" WITH_SOURCE);
    REFUSED(1, "above the maximum of 32768", "key_groups: 32769\n" WITH_SOURCE);
    REFUSED(1, "neither 'off' nor a duration", "checkpoint: 0s\n" WITH_SOURCE);
    REFUSED(1, "neither 'off' nor a duration", "checkpoint: 5\n" WITH_SOURCE);
}
END_TEST

START_TEST(names_are_safe_in_paths)
{
    REFUSED(1, "the name of a topology", "name: ../x\n" WITH_SOURCE);
    REFUSED(1, "the name of a topology", "name: a/b\n" WITH_SOURCE);
    REFUSED(1, "the name of a topology", "name: ''\n" WITH_SOURCE);
    REFUSED(3, "the name of an operator", WITH_SOURCE "  a.b: {use: source}");
    REFUSED(3, "the name of an operator", WITH_SOURCE "  -a: {use: source}");
    REFUSED(3, "the name of an operator",
            WITH_SOURCE "  a2345678901234567890123456789012345678901234567890123456789012345: {use: source}");
}
END_TEST

START_TEST(the_keys_of_an_operator_are_checked)
{
    ck_assert_str_eq(REFUSED(3, "", WITH_SOURCE "  b: {use: pass, form: s}"),
                     "job.yaml:3: operator 'b': unknown key 'form'; did you mean 'from'?");
    REFUSED(3, "unknown key 'host'", WITH_SOURCE "  b: {use: pass, from: s, host: edge}");
    REFUSED(3, "'use' is missing", WITH_SOURCE "  b:\n    from: s");
    REFUSED(4, "unknown operator 'pas'; did you mean 'pass'?", WITH_SOURCE "  b:\n    use: pas\n    from: s");
    REFUSED(5, "did you mean 'rate'?", WITH_SOURCE "  b:\n    use: source\n    with: {rat: 1}");
    REFUSED(3, "there are no options here", WITH_SOURCE "  b: {use: sink, from: s, with: {a: 1}}");
    REFUSED(3, "is a bolt, so it needs 'from'", WITH_SOURCE "  b: {use: pass}");
    REFUSED(3, "is a bolt, so it needs 'from'", WITH_SOURCE "  b: {use: pass, from: []}");
    REFUSED(3, "takes no 'from'", WITH_SOURCE "  b: {use: source, from: s}");
    REFUSED(3, "takes no 'key'", WITH_SOURCE "  b: {use: source, key: n}");
}
END_TEST

START_TEST(event_time_is_set_on_spouts_and_inherited)
{
    struct plan *plan = PLAN("operators:\n"
                             "  s: {use: source}\n"
                             "  t: {use: source, time: {field: at, lag: 2s}}\n"
                             "  after: {use: count, from: t}\n"
                             "  mixed: {use: pass, from: [s, t]}\n"
                             "  ruled: {use: pass, from: [{op: s, grouping: all}, t]}\n"
                             "  rules: {use: pass, from: s, grouping: all}\n"
                             "  bad: {use: pass, from: t.rejected}\n");
    ck_assert(plan->operators[1].time.field == 2 && plan->operators[1].time.lag_ns == 2 * SECOND_NS);
    static const bool expected[] = {false, true, true, false, true, false, false};
    for (uint32_t i = 0; i < COUNT_OF(expected); i++)
        ASSERT_THAT(plan->operators[i].streams[0].has_times == expected[i], "%s", plan->operators[i].name);
    ck_assert(plan->operators[2].streams[1].has_times && !plan->operators[2].streams[2].has_times);
    plan_free(plan);

    REFUSED(3, "did you mean 'at'?", WITH_SOURCE "  t: {use: source, time: {field: ta}}");
    REFUSED(3, "but 'n' is int", WITH_SOURCE "  t: {use: source, time: {field: n}}");
    REFUSED(3, "unknown key 'idel'", WITH_SOURCE "  t: {use: source, time: {field: at, idel: 1s}}");
    REFUSED(3, "a map such as", WITH_SOURCE "  t: {use: source, time: at}");
    REFUSED(3, "belongs on a spout", WITH_SOURCE "  t: {use: pass, from: s, time: {field: at}}");
}
END_TEST

START_TEST(a_plan_callback_can_refuse_and_is_always_released)
{
    REFUSED(7, "operator 'b': no to 'this'",
            WITH_SOURCE
            "  a: {use: pass, from: s}\n  b:\n    use: pass\n    from: a\n    with: {refuse: this}");
    REFUSED(3, "gave no reason", WITH_SOURCE "  b: {use: pass, from: s, with: {refuse: ''}}");
    REFUSED(3, "already has a stream named 'rejected'",
            WITH_SOURCE "  b: {use: pass, from: s, with: {stream: rejected}}");
    REFUSED(3, "the name of a stream", WITH_SOURCE "  b: {use: pass, from: s, with: {stream: a.b}}");
    REFUSED(3, "not true or false", WITH_SOURCE "  b: {use: pass, from: s, with: {keyed: 7}}");
    ck_assert_int_eq(planned_unreleased, 0);
    struct plan *plan = PLAN(WITH_SOURCE "  b: {use: pass, from: s}");
    ck_assert_int_eq(planned_unreleased, 1);
    plan_free(plan);
    ck_assert_int_eq(planned_unreleased, 0);
}
END_TEST

START_TEST(the_longest_chain_is_planned)
{
    struct buffer yaml = {0};
    buffer_append_text(&yaml, "operators:\n");
    for (int i = PLAN_MAX_OPERATORS - 1; i > 0; i--)
        buffer_printf(&yaml, "  n%d: {use: pass, from: n%d}\n", i, i - 1);
    buffer_append_text(&yaml, "  n0: {use: source}\n");
    struct plan *plan = PLAN(buffer_text(&yaml));
    ck_assert_uint_eq(plan->stages[0].operator_count, PLAN_MAX_OPERATORS);
    plan_free(plan);
    buffer_append_text(&yaml, "  more: {use: source}\n");
    REFUSED(PLAN_MAX_OPERATORS + 2, "at most 1024 operators", buffer_text(&yaml));
    buffer_fini(&yaml);
}
END_TEST

/* Replaces a few bytes by a piece of syntax, or by a piece from elsewhere in the file. */
static void damage(struct buffer *yaml, uint64_t *seed)
{
    static const char *const pieces[] = {"",     "[",  "]",  "{",  "}",   ", ",   ": ",          "\n",
                                         "  ",   "\t", "'",  "*d", "&d ", "${p}", "${env:HOME}", "$",
                                         "<<: ", "[]", "{}", "~",  "0",   ".",    "\xFF"};
    const char *piece = pieces[random_below(seed, COUNT_OF(pieces))];
    size_t at = random_below(seed, yaml->size), size = strlen(piece), cut = random_below(seed, 6);
    if (random_below(seed, 3) == 0) {
        size_t from = random_below(seed, yaml->size), wanted = random_below(seed, 20);
        piece = yaml->data + from, size = MIN_OF(wanted, yaml->size - from);
    }
    size_t resume = MIN_OF(at + cut, yaml->size);
    struct buffer damaged = {0};
    buffer_append(&damaged, yaml->data, at);
    buffer_append(&damaged, piece, size);
    buffer_append(&damaged, yaml->data + resume, yaml->size - resume);
    buffer_fini(yaml);
    *yaml = damaged;
}

START_TEST(a_damaged_file_is_planned_or_refused_at_a_line)
{
    static const char sample[] =
        "name: x\nparams: {p: a, q: '${p}/b'}\ncheckpoint: 2s\nkey_groups: 16\noperators:\n"
        "  s: &d\n    use: source\n    with:\n      path: ${q}\n      fields: {word: string, n: int, at: "
        "time}\n"
        "  t:\n    <<: *d\n    time: {field: at, lag: 1s}\n"
        "  j:\n    use: join\n    from:\n      - {op: s, key: [n, word], prefix: l_}\n      - op: t\n        "
        "grouping: all\n"
        "    scale: {min: 2, max: 4, out: {busy: 0.9}, in: {busy: 0.1}, for: 1s}\n    parallelism: 3\n"
        "  c:\n    use: count\n    from: [s, t]\n    key: word\n  o:\n    use: sink\n    from: c.odd\n";
    plan_free(PLAN(sample));
    uint64_t seed = 1;
    int accepted = 0;
    for (int round = 0; round < 4000; round++) {
        struct buffer yaml = {0};
        buffer_append_text(&yaml, sample);
        for (uint32_t times = 1 + random_below(&seed, 2); times > 0; times--)
            damage(&yaml, &seed);
        struct plan *plan;
        struct error error;
        if (plan_attempt((struct plan_request){.yaml = buffer_text(&yaml), .runs_here = round % 2}, &plan,
                         &error) == 0)
            accepted++;
        else
            ASSERT_THAT(strncmp(error.message, "job.yaml:", 9) == 0 &&
                            strtol(error.message + 9, NULL, 10) > 0,
                        "%s\n%s", error.message, buffer_text(&yaml));
        plan_free(plan);
        buffer_fini(&yaml);
    }
    ck_assert_int_gt(accepted, 20);
    ck_assert_int_eq(planned_unreleased, 0);
}
END_TEST

TEST_SUITE("plan", the_top_level_has_defaults, the_top_level_is_checked, names_are_safe_in_paths,
           the_keys_of_an_operator_are_checked, event_time_is_set_on_spouts_and_inherited,
           a_plan_callback_can_refuse_and_is_always_released, the_longest_chain_is_planned,
           a_damaged_file_is_planned_or_refused_at_a_line)
