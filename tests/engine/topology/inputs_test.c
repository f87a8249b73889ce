#include "tests/support/plans.h"

START_TEST(operators_follow_their_inputs)
{
    struct plan *plan = PLAN("operators:\n  out: {use: sink, from: c.odd}\n  c: {use: count, from: s}\n"
                             "  s: {use: source}\n  bad: {use: sink, from: [c.rejected, s.rejected]}");
    static const char *const order[] = {"s", "c", "out", "bad"};
    for (size_t i = 0; i < COUNT_OF(order); i++)
        ck_assert_str_eq(plan->operators[i].name, order[i]);
    const struct plan_input *odd = plan->operators[2].inputs, *rejected = plan->operators[3].inputs;
    ck_assert(odd->from == 1 && odd->stream == 1 && !odd->projection);
    ck_assert(rejected[0].stream == 2 && rejected[1].stream == 1);
    ck_assert_str_eq(schema_spelled(&rejected->schema), "reason: string, position: string, raw: bytes");
    plan_free(plan);
}
END_TEST

START_TEST(references_are_checked)
{
    REFUSED(3, "no operator 'ss' to read from; did you mean 's'?", WITH_SOURCE "  b: {use: pass, from: ss}");
    REFUSED(3, "no stream 'rejectd'; did you mean 'rejected'?",
            WITH_SOURCE "  b: {use: pass, from: s.rejectd}");
    REFUSED(4, "'b' emits no fields", WITH_SOURCE "  b: {use: sink, from: s}\n  c: {use: sink, from: b}");
    REFUSED(3, "lists 's' twice", WITH_SOURCE "  b: {use: pass, from: [s, s]}");
    REFUSED(3, "lists 's' twice", WITH_SOURCE "  b: {use: pass, from: [s, s], key: n}");
    REFUSED(3, "in a list: [s, t]", WITH_SOURCE "  b: {use: pass, from: 's, t'}");
    REFUSED(3, "'op' is missing", WITH_SOURCE "  b: {use: pass, from: {key: n}}");
    REFUSED(3, "unknown key 'wire'", WITH_SOURCE "  b: {use: pass, from: {op: s, wire: x}}");
    REFUSED(3, "not a list", WITH_SOURCE "  b: {use: pass, from: [[s]]}");
}
END_TEST

START_TEST(a_cycle_is_named)
{
    REFUSED(3, "cycle: b -> b", WITH_SOURCE "  b: {use: pass, from: [s, b]}");
    const char *message = REFUSED(5, "cycle",
                                  WITH_SOURCE "  out: {use: sink, from: a}\n  a: {use: pass, from: [s, c]}\n"
                                              "  b: {use: pass, from: a}\n  c: {use: pass, from: b}");
    ck_assert_str_eq(message, "job.yaml:5: the operators form a cycle: a -> b -> c -> a");
}
END_TEST

START_TEST(declared_inputs_bind_by_name_and_type)
{
    struct plan *plan = PLAN(WITH_SOURCE "  c: {use: count, from: s, key: at}");
    const struct plan_input *input = plan->operators[1].inputs;
    ck_assert_str_eq(schema_spelled(&input->schema), "n: int, word: string");
    ck_assert(input->projection[0] == 1 && input->projection[1] == 0 && input->key[0] == 2);
    plan_free(plan);

    plan = PLAN("operators:\n  s: {use: source, with: {fields: {n: int, word: string, more: int}}}\n"
                "  c: {use: count, from: s}");
    ck_assert_ptr_nonnull(plan->operators[1].inputs->projection); /* in order, but not all of them */
    plan_free(plan);

    REFUSED(
        3, "'s' has no field 'word', which 'count' reads; did you mean 'ward'?",
        "operators:\n  s: {use: source, with: {fields: {n: int, ward: string}}}\n  c: {use: count, from: s}");
    REFUSED(3, "the field 'n' of 's' is float, but 'count' reads it as int",
            "operators:\n  s: {use: source, with: {fields: {n: float, word: string}}}\n  c: {use: count, "
            "from: s}");
}
END_TEST

#define UNION_WITH(fields) \
    WITH_SOURCE "  t: {use: source, with: {fields: {" fields "}}}\n  u: {use: pass, from: [s, t]}"

START_TEST(several_inputs_have_the_same_fields)
{
    struct plan *plan = PLAN(UNION_WITH("at: time, word: string, n: int"));
    const struct plan_input *inputs = plan->operators[2].inputs;
    ck_assert_ptr_null(inputs[0].projection);
    ck_assert_str_eq(schema_spelled(&inputs[1].schema), "word: string, n: int, at: time");
    ck_assert(inputs[1].projection[0] == 1 && inputs[1].projection[1] == 2 && inputs[1].projection[2] == 0);
    plan_free(plan);

    REFUSED(4, "'t' has no field 'at', which the other input 's' has", UNION_WITH("word: string, n: int"));
    REFUSED(4, "is string, but the other input 's' has it as int",
            UNION_WITH("word: string, n: string, at: time"));
    REFUSED(4, "'t' has the field 'x', which the other input 's' lacks",
            UNION_WITH("word: string, n: int, at: time, x: int"));
}
END_TEST

START_TEST(separate_inputs_may_differ_and_take_prefixes)
{
    struct plan *plan = PLAN(
        WITH_SOURCE "  t: {use: source, with: {fields: {id: int}}}\n"
                    "  j: {use: join, key: n, from: [{op: s, prefix: l_}, {op: t, prefix: r_, key: r_id}]}");
    const struct plan_operator *join = &plan->operators[2];
    ck_assert_str_eq(schema_spelled(&join->inputs[0].schema), "l_word: string, l_n: int, l_at: time");
    ck_assert_str_eq(schema_spelled(&join->inputs[1].schema), "r_id: int");
    ck_assert_str_eq(schema_spelled(&join->key), "n: int");
    ck_assert(join->inputs[0].key[0] == 1 && join->inputs[1].key[0] == 0 && !join->inputs[1].projection);
    plan_free(plan);
}
END_TEST

START_TEST(an_entry_overrides_the_operators_grouping)
{
    static const struct {
        const char *entry;
        const char *shared;
        enum grouping grouping;
        uint32_t key_count;
    } cases[] = {
        {"", "", GROUPING_SHUFFLE, 0},
        {"", "key: []", GROUPING_SHUFFLE, 0},
        {"", "grouping: local", GROUPING_LOCAL, 0},
        {"", "grouping: global", GROUPING_GLOBAL, 0},
        {"", "grouping: direct", GROUPING_DIRECT, 0},
        {"", "key: [n, word]", GROUPING_KEY, 2},
        {"", "key: n, grouping: partial-key", GROUPING_PARTIAL_KEY, 1},
        {"grouping: all", "key: n", GROUPING_ALL, 0},
        {"key: n", "grouping: all", GROUPING_KEY, 1},
        {"key: n", "key: [n, word]", GROUPING_KEY, 1},
        {"key: n", "grouping: partial-key", GROUPING_PARTIAL_KEY, 1},
        {"grouping: partial-key", "key: n", GROUPING_PARTIAL_KEY, 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *yaml = string_format(WITH_SOURCE "  b: {use: pass, from: {op: s, %s}, %s}", cases[i].entry,
                                   cases[i].shared);
        struct plan *plan = PLAN(yaml);
        const struct plan_input *input = plan->operators[1].inputs;
        ASSERT_THAT(input->grouping == cases[i].grouping && input->key_count == cases[i].key_count, "%s",
                    yaml);
        plan_free(plan);
        free(yaml);
    }
}
END_TEST

START_TEST(keys_and_groupings_are_checked)
{
    REFUSED(3, "'wrod' is not a field of 's'; did you mean 'word'?",
            WITH_SOURCE "  b: {use: pass, from: s, key: wrod}");
    REFUSED(3, "has 'n' twice", WITH_SOURCE "  b: {use: pass, from: s, key: [n, n]}");
    REFUSED(3, "not a map", WITH_SOURCE "  b: {use: pass, from: s, key: {n: int}}");
    REFUSED(3, "cannot go with 'grouping: all'",
            WITH_SOURCE "  b: {use: pass, from: s, key: n, grouping: all}");
    REFUSED(3, "cannot go with 'grouping: shuffle'",
            WITH_SOURCE "  b: {use: pass, from: {op: s, key: n, grouping: shuffle}}");
    REFUSED(3, "needs a 'key'", WITH_SOURCE "  b: {use: pass, from: s, grouping: partial-key}");
    REFUSED(3, "did you mean 'shuffle'?", WITH_SOURCE "  b: {use: pass, from: s, grouping: shufle}");
    REFUSED(3, "(word: string) does not pair with that of an earlier input (n: int)",
            WITH_SOURCE "  b: {use: join, from: [{op: s, key: n}, {op: s, key: word}]}");
}
END_TEST

#define KEYED(rest) WITH_SOURCE "  b: {use: join, with: {keyed: true" rest "}"

START_TEST(keyed_state_is_never_scattered)
{
    plan_free(PLAN(KEYED("}, from: s, key: n")));
    plan_free(PLAN(KEYED("}, from: s, grouping: global")));
    plan_free(PLAN(KEYED(", single: true}, from: s")));
    plan_free(PLAN(KEYED("}, from: [s, {op: s, grouping: all}], key: n")));
    REFUSED(3, "needs a 'key', or 'grouping: global'", KEYED("}, from: s"));
    REFUSED(3, "needs a 'key'", KEYED("}, from: s, parallelism: 1"));
    REFUSED(3, "as its other inputs have", KEYED("}, from: [s, {op: s, grouping: global}], key: n"));
}
END_TEST

TEST_SUITE("inputs", operators_follow_their_inputs, references_are_checked, a_cycle_is_named,
           declared_inputs_bind_by_name_and_type, several_inputs_have_the_same_fields,
           separate_inputs_may_differ_and_take_prefixes, an_entry_overrides_the_operators_grouping,
           keys_and_groupings_are_checked, keyed_state_is_never_scattered)
