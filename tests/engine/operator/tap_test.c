/* What a runner lets its tasks sample, whatever the coordinator asks for. */
#include "engine/operator/tap.h"

#include "engine/operator/chain.h"
#include "operators/builtins.h"
#include "tests/support/plans.h"

#define ROWS                                                  \
    "operators:\n"                                            \
    "  rows: {use: generate, with: {fields: {a: n, b: n}}}\n" \
    "  bad: {use: filter, from: rows, with: {where: \"cast(concat('x', a) as int) > 0\"}}\n"
#define SEAL(name, from, fields)                                                               \
    "  " name ": {use: encrypt, from: " from ", parallelism: 1, with: {key: k, authority: a, " \
    "policy: p, " fields "}}\n"

static int64_t wall_ns(void *context)
{
    (void)context;
    return SECOND_NS;
}

static bool output(void *context, uint32_t exit, const spate_batch *batch, const spate_column *targets)
{
    (void)context, (void)exit, (void)batch, (void)targets;
    return true;
}

struct yield {
    size_t samples;
    uint64_t left_out;
};

static struct yield collect(struct tap *tap, int64_t now_ns)
{
    Spate__Samples collected;
    if (!tap_collect(tap, now_ns, &collected))
        return (struct yield){0};
    samples_fini(&collected);
    return (struct yield){collected.n_samples, collected.rows_left_out + collected.rejected_left_out};
}

/* Runs ten rows through `rows` and `bad`, and returns the number of samples. */
static size_t sample_first_chain(const char *yaml, bool is_leased)
{
    struct plan *plan = PLAN(yaml, .builtins = builtin_operators);
    struct tap *taps = taps_new(plan->operator_count);
    for (uint32_t i = 0; is_leased && i < plan->operator_count; i++)
        tap_lease(&taps[i], 0, true);
    struct chain *chain = chain_new(
        &(struct chain_config){.plan = plan, .taps = taps, .host = {.output = output, .wall_ns = wall_ns}});
    uint32_t groups[PLAN_DEFAULT_KEY_GROUPS];
    for (uint32_t i = 0; i < COUNT_OF(groups); i++)
        groups[i] = i;
    struct spout_turn turn;
    ck_assert(!chain_prepare(chain, NULL) && !chain_adopt_groups(chain, groups, COUNT_OF(groups)));
    ck_assert(chain_pull(chain, 10, &turn) == SPATE_OK && turn.rows == 10);
    size_t count = 0;
    for (uint32_t i = 0; i < plan->operator_count; i++)
        count += collect(&taps[i], 0).samples;
    chain_free(chain);
    taps_free(taps, plan->operator_count);
    plan_free(plan);
    return count;
}

START_TEST(rows_need_a_lease_and_rejected_rows_do_not)
{
    ck_assert_uint_eq(sample_first_chain(ROWS, false), 10);
    ck_assert_uint_eq(sample_first_chain(ROWS, true), 20);
}
END_TEST

START_TEST(protected_operators_give_nothing_even_under_a_lease)
{
    ck_assert_uint_eq(sample_first_chain(ROWS SEAL("seal", "rows", "fields: {a: det, b: det}"), true), 0);
}
END_TEST

START_TEST(an_encrypt_shows_its_rows_only_if_an_unprotected_operator_gets_them)
{
    const char *yaml =
        ROWS SEAL("first", "rows",
                  "fields: {a: det}, clear: [b]") "  part: {use: map, from: first, with: {keep: "
                                                  "[b]}}\n" SEAL("second", "part",
                                                                 "fields: {b: det}") "  out: {use: discard, "
                                                                                     "from: second}\n";
    struct plan *plan = PLAN(yaml, .builtins = builtin_operators);
    for (uint32_t i = 0; i < plan->operator_count; i++) {
        const Spate__Graph__Operator *described = plan->graph->operators[i];
        bool is_out = strcmp(described->name, "out") == 0, is_second = strcmp(described->name, "second") == 0;
        ck_assert_int_eq(samples_are_withheld(described, false), !is_out && !is_second);
        ck_assert_int_eq(samples_are_withheld(described, true), !is_out);
    }
    plan_free(plan);
}
END_TEST

START_TEST(an_allowance_is_topped_up_and_a_lease_runs_out)
{
    struct tap *tap = taps_new(1);
    tap_lease(tap, 0, false);
    ck_assert_uint_eq(tap_claim(tap, SAMPLE_KIND(ROW), 499), 499);
    ck_assert_uint_eq(tap_claim(tap, SAMPLE_KIND(ROW), 11), 1);
    ck_assert_uint_eq(tap_claim(tap, SAMPLE_KIND(WATERMARK), 1), 1);
    ck_assert_uint_eq(collect(tap, TAP_LEASE_NS).left_out, 10);
    ck_assert(tap_is_leased(tap));
    ck_assert_uint_eq(tap_claim(tap, SAMPLE_KIND(ROW), 2048), 50);
    for (int i = 0; i < 100; i++)
        collect(tap, 2 * TAP_LEASE_NS);
    ck_assert(!tap_is_leased(tap));
    ck_assert_uint_eq(tap_claim(tap, SAMPLE_KIND(ROW), 2048), 500);
    taps_free(tap, 1);
}
END_TEST

TEST_SUITE("tap", rows_need_a_lease_and_rejected_rows_do_not,
           protected_operators_give_nothing_even_under_a_lease,
           an_encrypt_shows_its_rows_only_if_an_unprotected_operator_gets_them,
           an_allowance_is_topped_up_and_a_lease_runs_out)
