/* What a consumer can read, and what it refuses. */
#include "tests/support/clinic.h"

#define SEVENTH "\n7,1970-01-01T00:00:07Z,"

START_TEST(a_consumer_with_the_attributes_reads_everything)
{
    const struct outcome *outcome = clinic_finish(clinic_begin(CLINIC_OPEN("[a, b]", "doctor", "")));
    ASSERT_CONTAINS(outcome->output, "id,at,ward,user,steps,pulse\n");
    ck_assert_uint_eq(occurrences(outcome->output, SEVENTH "y,1,7,59"), 2);
    ck_assert_int_eq(status_count(outcome->status, "open", "rows_out"), 200);
    ck_assert_int_eq(clinic_counter(outcome, "open", "denied"), 0);
}
END_TEST

START_TEST(one_without_them_reads_nothing_and_is_told_once)
{
    const struct outcome *outcome = clinic_finish(clinic_begin(CLINIC_OPEN("a", "clerk", "")));
    ck_assert_uint_eq(occurrences(outcome->output, "Z,,,,\n"), 100);
    ck_assert_int_eq(clinic_counter(outcome, "open", "denied"), 400);
    ck_assert_uint_eq(occurrences(outcome->log, "denied: "), 4);
    ASSERT_CONTAINS(
        outcome->log,
        "'steps' comes out null where provider 'a' sealed it under the policy 'doctor or insurer'");
}
END_TEST

START_TEST(a_field_follows_its_own_policy)
{
    const struct outcome *outcome = clinic_finish(clinic_begin(CLINIC_OPEN("a", "insurer", "")));
    ASSERT_CONTAINS(outcome->output, SEVENTH ",,7,\n");
    ck_assert_int_eq(clinic_counter(outcome, "open", "denied"), 300);
}
END_TEST

START_TEST(attributes_from_another_authority_open_nothing)
{
    const struct outcome *outcome = clinic_finish(clinic_begin(CLINIC_OPEN("a", "foreign", "")));
    ck_assert_uint_eq(occurrences(outcome->output, "Z,,,,\n"), 100);
    ASSERT_CONTAINS(outcome->log, "for another authority");
}
END_TEST

START_TEST(an_unknown_signer_is_refused_though_its_name_is_known)
{
    const struct outcome *outcome =
        clinic_finish(clinic_begin("  open: {use: decrypt, from: [a, b], with: {key: doctor.key, providers: "
                                   "[impostor.key.pub, b.key.pub]}}\n"));
    ck_assert_int_eq(status_count(outcome->status, "open", "rows_out"), 100);
    ck_assert_int_eq(status_count(outcome->status, "open", "rejected"), 100);
    ck_assert_int_eq(clinic_counter(outcome, "open", "untrusted"), 100);
    ck_assert_int_eq(clinic_counter(outcome, "open", "denied"), 0);
}
END_TEST

START_TEST(a_rollback_does_not_undo_a_revocation)
{
    struct simulation *simulation = clinic_begin(CLINIC_OPEN("a", "doctor", ""));
    ck_assert(!simulation_run(simulation, 400 * MILLISECOND_NS));
    clinic_set_policy(simulation, "a", "surgeon");
    simulation_kill_runner(simulation, simulation_worker_of(simulation, "a_rows"));
    const struct outcome *outcome = clinic_finish(simulation);
    ck_assert_int_eq(json_integer_value(json_object_get(outcome->status, "restarts")), 1);
    ASSERT_CONTAINS(outcome->output, SEVENTH "y,1,7,59\n");
    const char *later = strstr(outcome->output, "\n45,");
    ck_assert_uint_eq(occurrences(later, "Z,x,") + occurrences(later, "Z,y,"), 0);
    ASSERT_CONTAINS(later, "\n99,1970-01-01T00:01:39Z,,,99,\n");
}
END_TEST

START_TEST(a_key_of_the_wrong_kind_is_named)
{
    const struct outcome *outcome = harness_finish(clinic_begin(CLINIC_OPEN("a", "b", "")));
    ASSERT_CONTAINS(outcome->error.message, "b.key");
    ck_assert_str_eq(outcome->output, outcome->output_size ? "id,at,ward,user,steps,pulse\n" : "");
}
END_TEST

START_TEST(mistakes_name_their_line_and_the_decrypt)
{
    static const struct {
        const char *operators, *message;
    } cases[] = {
        {CLINIC_OPEN("a_rows", "doctor", ""), ":20: operator 'open': its input is not sealed"},
        {CLINIC_OPEN("a.odd", "doctor", ""), ":20: operator 'open': 'a' has no stream 'odd'"},
        {CLINIC_OPEN("[a, a]", "doctor", ""), ":20: operator 'open': 'from' lists 'a' twice"},
        {CLINIC_OPEN("open", "doctor", ""), "cycle: open -> open"},
        {CLINIC_OPEN("a", "doctor", ",\n    accept: ward = 'x'"), ":21: operator 'open': accept: "},
        {CLINIC_OPEN("a", "doctor", ", accept: provider"), "accept must be a condition"},
        {CLINIC_OPEN("{op: a, grouping: direct}", "doctor", ""), "cannot take 'grouping: direct'"},
        {"  open: {use: decrypt, from: a, with: {key: k, providers: []}}\n",
         "'providers' lists the .pub files"},
        {"  open: {use: access, from: a}\n", ":20: operator 'open': Spate adds 'access'"},
        {CLINIC_OPEN("a", "doctor", "") "  open-access: {use: discard, from: a}\n",
         ":21: operator 'open': its gate needs the name 'open-access'"},
        {CLINIC_OPEN("a", "doctor", "") "  peek: {use: discard, from: open-access}\n",
         "there is no operator 'open-access'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *message = clinic_refusal(cases[i].operators);
        ASSERT_CONTAINS(message, cases[i].message);
    }
}
END_TEST

TEST_SUITE("decrypt", a_consumer_with_the_attributes_reads_everything,
           one_without_them_reads_nothing_and_is_told_once, a_field_follows_its_own_policy,
           attributes_from_another_authority_open_nothing,
           an_unknown_signer_is_refused_though_its_name_is_known, a_rollback_does_not_undo_a_revocation,
           a_key_of_the_wrong_kind_is_named, mistakes_name_their_line_and_the_decrypt)
