/* The gate: the server policy, and then the consumer's. */
#include "tests/support/clinic.h"

#define USERS(compute) \
    "  totals: {use: aggregate, from: a, key: ward, with: {emit: end, compute: {" compute "}}}\n"
#define AGGREGATES_ONLY "[{provider: a, consumers: doctor, min_distinct: {field: user, k: 5}}]"

static const struct outcome *run_under(const char *access, const char *operators)
{
    struct simulation *simulation = clinic_begin(operators);
    clinic_set_access(simulation, access);
    return clinic_finish(simulation);
}

static int64_t rows_opened(const struct outcome *outcome)
{
    return status_count(outcome->status, "open", "rows_in");
}

START_TEST(the_first_rule_that_admits_the_consumer_decides)
{
    static const struct {
        const char *access;
        int64_t rows;
    } cases[] = {
        {"[{provider: b, consumers: nobody}]", 100},
        {"[{provider: a, consumers: nobody}]", 0},
        {"[{provider: a, consumers: nobody}, {provider: a, stream: a, consumers: doctor or nurse}]", 100},
        {"[{provider: a, stream: other, consumers: doctor}]", 0},
        {"[{provider: a, consumers: doctor, min_distinct: {field: user, k: 1}}, {provider: a, consumers: "
         "doctor}]",
         0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct outcome *outcome = run_under(cases[i].access, CLINIC_OPEN("a", "doctor", ""));
        ASSERT_THAT(rows_opened(outcome) == cases[i].rows, "%s gives the wrong rows", cases[i].access);
        ck_assert_int_eq(clinic_counter(outcome, "open-access", "withheld"), 100 - cases[i].rows);
        ck_assert_uint_eq(occurrences(outcome->log, "withheld: "), cases[i].rows == 0);
    }
}
END_TEST

START_TEST(a_certificate_counts_only_from_the_providers_authority)
{
    const struct outcome *outcome =
        run_under("[{provider: a, consumers: doctor}]", CLINIC_OPEN("a", "foreign", ""));
    ck_assert_int_eq(rows_opened(outcome), 0);
    ASSERT_CONTAINS(outcome->log, "not from the provider's authority");
}
END_TEST

START_TEST(each_input_has_a_gate_and_the_decrypt_keeps_its_key)
{
    const struct outcome *outcome =
        run_under("[{provider: b, consumers: insurer}]",
                  "  open: {use: decrypt, from: [a, b], key: ward, parallelism: 3,\n"
                  "    with: {key: doctor.key, providers: [a.key.pub, b.key.pub]}}\n");
    ck_assert_int_eq(rows_opened(outcome), 100);
    ck_assert_int_eq(status_count(outcome->status, "open", "parallelism"), 3);
    ck_assert_int_eq(clinic_counter(outcome, "open-access", "withheld"), 0);
    ck_assert_int_eq(clinic_counter(outcome, "open-access-2", "withheld"), 100);
}
END_TEST

START_TEST(a_joined_row_needs_both_its_origins)
{
    static const char *const pairs =
        "  pairs: {use: join, from: [a, {op: b, prefix: b_}], key: id, with: {within: 1s}}\n" CLINIC_OPEN(
            "pairs", "doctor", "");
    ck_assert_int_eq(rows_opened(run_under("[{provider: b, consumers: doctor}]", pairs)), 100);
    ck_assert_int_eq(rows_opened(run_under("[{provider: b, consumers: insurer}]", pairs)), 0);
}
END_TEST

START_TEST(min_distinct_lets_only_large_groups_through)
{
    const struct outcome *outcome =
        run_under(AGGREGATES_ONLY, USERS("users: count(distinct user), steps: sum(steps)")
                                       CLINIC_OPEN("totals", "doctor", ""));
    ck_assert_str_eq(outcome->output, "ward,users,steps,partial\nx,5,2450,false\n");
    ck_assert_int_eq(clinic_counter(outcome, "open-access", "withheld"), 1);
}
END_TEST

START_TEST(no_other_count_stands_in_for_it)
{
    const struct outcome *outcome =
        run_under(AGGREGATES_ONLY,
                  USERS("user: count(distinct pulse), n: count(user)") CLINIC_OPEN("totals", "doctor", ""));
    ck_assert_int_eq(rows_opened(outcome), 0);
    ck_assert_uint_eq(occurrences(outcome->log, "computes count(distinct user)"), 1);
}
END_TEST

START_TEST(a_group_that_may_lack_a_withheld_part_is_flagged)
{
    struct simulation *simulation =
        clinic_begin(USERS("users: count(distinct user)") CLINIC_OPEN("totals", "doctor", ""));
    clinic_set_access(simulation, AGGREGATES_ONLY);
    ck_assert(!simulation_run(simulation, 950 * MILLISECOND_NS));
    clinic_set_policy(simulation, "a", "doctor or nurse");
    const struct outcome *outcome = clinic_finish(simulation);
    ck_assert_int_eq(rows_opened(outcome), 1);
    ck_assert_str_eq(outcome->output, "ward,users,partial\nx,5,true\n");
}
END_TEST

START_TEST(accept_sees_provider_stream_and_time)
{
    const struct outcome *outcome = clinic_finish(
        clinic_begin(CLINIC_OPEN("[a, b]", "doctor", ", accept: provider = 'b' and stream = 'b'")));
    ck_assert_int_eq(rows_opened(outcome), 100);
    ck_assert_int_eq(clinic_counter(outcome, "open-access", "declined"), 100);
    ck_assert_uint_eq(occurrences(outcome->log, "declined: "), 1);

    outcome =
        clinic_finish(clinic_begin("  both: {use: delay, from: [a, b], with: {per_row: 0s}}\n" CLINIC_OPEN(
            "both", "doctor",
            ", accept: \"provider = 'a' or time < cast('1970-01-01T00:00:10Z' as time)\"")));
    ck_assert_int_eq(rows_opened(outcome), 110);
}
END_TEST

START_TEST(the_server_policy_comes_first)
{
    const struct outcome *outcome =
        run_under("[{provider: a, consumers: nobody}]", CLINIC_OPEN("a", "doctor", ", accept: false"));
    ck_assert_int_eq(clinic_counter(outcome, "open-access", "withheld"), 100);
    ck_assert_int_eq(clinic_counter(outcome, "open-access", "declined"), 0);
}
END_TEST

START_TEST(both_change_while_it_runs_and_outlast_a_rollback)
{
    struct simulation *simulation = clinic_begin(CLINIC_OPEN("a", "doctor", ", accept: false"));
    ck_assert(!simulation_run(simulation, 200 * MILLISECOND_NS));
    clinic_set_accept(simulation, "provider = 'a'");
    ck_assert(!simulation_run(simulation, 200 * MILLISECOND_NS));
    clinic_set_access(simulation, "[{provider: a, consumers: nobody}]");
    simulation_kill_runner(simulation, simulation_worker_of(simulation, "a_rows"));
    ck_assert(!simulation_run(simulation, 500 * MILLISECOND_NS));
    clinic_set_access(simulation, "[]");
    const char *output = clinic_finish(simulation)->output;
    ASSERT_THAT(!strstr(output, "\n10,") && strstr(output, "\n30,") && !strstr(output, "\n60,") &&
                    strstr(output, "\n90,"),
                "%s", output);
}
END_TEST

TEST_SUITE("access", the_first_rule_that_admits_the_consumer_decides,
           a_certificate_counts_only_from_the_providers_authority,
           each_input_has_a_gate_and_the_decrypt_keeps_its_key, a_joined_row_needs_both_its_origins,
           min_distinct_lets_only_large_groups_through, no_other_count_stands_in_for_it,
           a_group_that_may_lack_a_withheld_part_is_flagged, accept_sees_provider_stream_and_time,
           the_server_policy_comes_first, both_change_while_it_runs_and_outlast_a_rollback)
