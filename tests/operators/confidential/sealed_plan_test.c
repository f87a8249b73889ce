/* What `spate check` accepts and refuses of operators over ciphertext. */
#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "operators/builtins.h"
#include "tests/support/plans.h"

#define ROWS                                                                                              \
    "{use: generate, with: {count: 1, fields: {k: \"'x'\", j: \"'y'\", v: n, h: n, p: n, s: \"'z'\", c: " \
    "n}}}"
#define PROVIDER(name, key, k)                                \
    "  " name ": {use: encrypt, from: rows, with: {key: " key \
    ", authority: authority.pub, policy: p, clear: [c],\n"    \
    "    fields: {k: " k ", j: det, v: ope, h: hom, p: paillier, s: rnd}}}\n"

static const char providers[] = "operators:\n  rows: " ROWS "\n" PROVIDER("a", "a.key", "det")
    PROVIDER("b", "b.key", "det") PROVIDER("again", "a.key", "det") PROVIDER("random", "a.key", "rnd")
        PROVIDER("one", "a.key", "{scheme: det, secret: a/shared.key}")
            PROVIDER("two", "b.key", "{scheme: det, secret: b/shared.key}");

static struct plan *plan;

/* The error's text, or NULL. */
static const char *attempt(const char *bolt)
{
    static struct error error;
    char *path = string_format("%s/job.yaml", scratch_folder()),
         *text = string_format("%s  bolt: %s\n", providers, bolt);
    Spate__Source *source;
    ASSERT_OK(file_replace(path, text, strlen(text), 0600, &error), &error);
    ASSERT_OK(topology_source_read(path, NULL, 0, &source, &error), &error);
    plan_free(plan);
    int status = plan_new(source, &(struct plan_environment){.builtins = builtin_operators}, &plan, &error);
    source_free(source);
    free(path);
    free(text);
    return status ? error.message : NULL;
}

static void check_refused(const char *bolt, const char *part)
{
    const char *message = attempt(bolt);
    ASSERT_THAT(message, "%s was accepted", bolt);
    ASSERT_CONTAINS(message, part);
}

static uint32_t accepted(const char *bolt)
{
    const char *message = attempt(bolt);
    ASSERT_THAT(!message, "%s: %s", bolt, message);
    uint32_t index = 0;
    while (strcmp(plan->operators[index].name, "bolt") != 0)
        index++;
    return index;
}

static const char *emitted(const char *bolt, uint32_t stream)
{
    uint32_t index = accepted(bolt);
    return schema_spelled(&plan->operators[index].streams[stream].schema);
}

#define SEALED                                                                                             \
    "k: det(string), j: det(string), v: ope(int), h: hom(int), p: paillier(int), s: rnd(string), c: int, " \
    "sealed_by: origin"
#define AGGREGATE(key, compute) "{use: aggregate, from: a, key: " key ", with: {compute: {" compute "}}}"
#define OPE_LEAK "ope allows that, and reveals the order of values"

START_TEST(keys_need_equality)
{
    check_refused(
        AGGREGATE("s", "n: count()"),
        "a key cannot take 's', which is rnd(string); det allows that, and reveals which values are equal");
    check_refused(AGGREGATE("h", "n: count()"), "'h', which is hom(int); det allows that");
    check_refused(AGGREGATE("[k, p]", "n: count()"), "'p', which is paillier(int); det allows that");
    check_refused("{use: join, from: [{op: a, key: k}, {op: rows, key: k, prefix: r_}], with: {within: 1s}}",
                  "(k: string) does not pair with that of an earlier input (k: det(string))");
}
END_TEST

START_TEST(inputs_agree_in_their_schemes)
{
    check_refused("{use: filter, from: [a, random], with: {where: true}}",
                  "is rnd(string), but the other input 'a' has it as det(string)");
}
END_TEST

START_TEST(refusals_name_the_scheme_that_could)
{
    check_refused(AGGREGATE("k", "x: sum(v)"), "sum cannot take 'v', which is ope(int); hom or paillier "
                                               "allows that, and reveals nothing about values");
    check_refused(AGGREGATE("k", "x: max(h)"), "max cannot take 'h', which is hom(int); " OPE_LEAK);
    check_refused(AGGREGATE("k", "x: count(distinct s)"),
                  "det allows that, and reveals which values are equal");
    check_refused(AGGREGATE("k", "x: min(j)"), "no scheme allows that; decrypt it first");
    check_refused(AGGREGATE("k", "x: median(v)"), "no scheme allows that; decrypt it first");
    check_refused(AGGREGATE("k", "x: sum(sealed_by)"), "only says who sealed the row");
    check_refused("{use: top, from: a, with: {n: 1, by: p desc}}",
                  "'by' cannot take 'p', which is paillier(int); " OPE_LEAK);
    check_refused("{use: split, from: a, with: {field: s}}", "split cannot take 's', which is rnd(string)");
    check_refused(
        AGGREGATE("k", "x: avg(h)") "\n  twice: {use: aggregate, from: bolt, with: {compute: {y: sum(x)}}}",
        "an encrypted average");
}
END_TEST

START_TEST(only_a_consumer_breaks_ties_by_ciphertext)
{
    check_refused("{use: top, from: a, key: k, with: {n: 1, by: v}}",
                  "it cannot break ties by 'j', which is det(string); set 'ties: true'");
    check_refused("{use: top, from: a, with: {n: 1, by: v, emit: end}}", "it cannot break ties by 'k'");
    accepted("{use: top, from: a, with: {n: 1, by: v, ties: true}}");
}
END_TEST

START_TEST(fields_compare_only_in_one_domain)
{
    check_refused("{use: filter, from: a, with: {where: k = j}}", "give both the same `domain`");
}
END_TEST

START_TEST(results_keep_their_seals)
{
    ck_assert_str_eq(emitted(AGGREGATE("k", "n: count(s), x: sum(p), y: avg(h), z: min(v), w: last(s)"), 0),
                     "k: det(string), sealed_by: origin, n: int, x: paillier(int), y: avg hom(int), z: "
                     "ope(int), w: rnd(string)");
    ck_assert_str_eq(emitted("{use: delay, from: a, with: {per_row: 1ms}}", 0), SEALED);
    for (uint32_t stream = 0; stream < 2; stream++)
        ck_assert_str_eq(emitted("{use: dedup, from: a, key: k, with: {within: 1s}}", stream), SEALED);
}
END_TEST

START_TEST(origins_stay_only_where_a_result_depends_on_keys)
{
    ck_assert_str_eq(emitted(AGGREGATE("c", "n: count(s), x: avg(c)"), 0), "c: int, n: int, x: float");
    ck_assert_str_eq(emitted(AGGREGATE("c", "n: count(distinct k)"), 0), "c: int, sealed_by: origin, n: int");
    ck_assert_str_eq(emitted(AGGREGATE("[sealed_by, k]", "n: count()"), 0),
                     "sealed_by: origin, k: det(string), n: int");
}
END_TEST

START_TEST(the_shape_of_state_has_its_schemes)
{
    uint32_t index = accepted(AGGREGATE("k", "x: sum(h)"));
    const Spate__StateShape *shape = plan->graph->operators[index]->shape;
    ck_assert_str_eq(shape->key, "det(string), origin");
    ASSERT_CONTAINS(shape->layout, "x: sum(hom(int))");
}
END_TEST

#define JOIN(left, right, key, where)                                      \
    "{use: join, from: [{op: " left ", key: k}, {op: " right ", key: " key \
    ", prefix: r_}], with: {within: 1s" where "}}"

START_TEST(joins_need_keys_that_can_meet)
{
    ASSERT_CONTAINS(emitted(JOIN("a", "again", "k", ", where: v < r_v"), 0), "r_c: int, r_sealed_by: origin");
    accepted(JOIN("one", "two", "k", ""));
    check_refused(JOIN("a", "again", "j", ""), "in the domains 'k' and 'j', so they would never match");
    check_refused(JOIN("a", "b", "k", ""), "give both one 'secret' from `spate keys domain`");
    check_refused(JOIN("a", "one", "k", ""), "keys from different secrets");
    check_refused(JOIN("one", "two", "k", ", where: v < r_v"),
                  "'v' and 'r_v' have keys from different secrets");
}
END_TEST

TEST_SUITE("sealed plans", keys_need_equality, inputs_agree_in_their_schemes,
           refusals_name_the_scheme_that_could, only_a_consumer_breaks_ties_by_ciphertext,
           fields_compare_only_in_one_domain, results_keep_their_seals,
           origins_stay_only_where_a_result_depends_on_keys, the_shape_of_state_has_its_schemes,
           joins_need_keys_that_can_meet)
