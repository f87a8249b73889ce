/* What confidentiality adds to chains, places and links. */
#include "engine/base/buffer.h"
#include "engine/base/random.h"
#include "engine/topology/place.h"
#include "operators/builtins.h"
#include "tests/support/plans.h"

#define SEAL(name, from, more)                                                                         \
    "  " name ": {use: encrypt, from: " from ", with: {key: k, authority: a, policy: p, clear: [id], " \
    "fields: {ward: det, steps: hom}" more "}}\n"
#define ROWS "operators:\n  rows: {use: generate, with: {fields: {id: n, ward: n, steps: n}}}\n"
#define PROVIDER(more) ROWS SEAL("seal", "rows", more) /* lines 1 to 3 */
#define WORK(name, from, more) "  " name ": {use: filter, from: " from ", with: {where: id > 0}" more "}\n"
#define OPEN(from, more) "  open: {use: decrypt, from: " from ", with: {key: c, providers: [p]}" more "}\n"
#define DISCARD(from) "  out: {use: discard, from: " from "}\n"
#define RANKED ", require: {trust: {trusted: 1, untrusted: 0.5}}"

#define REAL(text) ((struct plan_request){.yaml = (text), .builtins = builtin_operators})

static void append_requirements(struct buffer *text, Spate__Requirement *const *requirements, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_printf(text, " %s", requirements[i]->objective);
        for (size_t at = 0; at < requirements[i]->n_values; at++)
            buffer_printf(text, "%c%s:%g", at ? ',' : '=', requirements[i]->values[at],
                          requirements[i]->preferences[at]);
    }
}

/* Each chain with what it requires, then each link that asks for something. */
static void assert_confined(const char *yaml, const char *expected)
{
    struct plan *plan = plan_accepted(REAL(yaml));
    struct buffer text = {0};
    for (const struct plan_stage *stage = plan->stages; stage < plan->stages + plan->stage_count; stage++) {
        for (uint32_t i = 0; i < stage->operator_count; i++)
            buffer_printf(&text, "%s%s", i ? "+" : "[", plan->operators[stage->operators[i]].name);
        const Spate__Place *place = plan->graph->operators[stage->operators[0]]->place;
        if (place)
            append_requirements(&text, place->requirements, place->n_requirements);
        buffer_append_text(&text, "]");
    }
    for (size_t i = 0; i < plan->graph->n_streams; i++)
        append_requirements(&text, plan->graph->streams[i]->requirements,
                            plan->graph->streams[i]->n_requirements);
    ck_assert_str_eq(buffer_text(&text), expected);
    buffer_fini(&text);
    plan_free(plan);
}

START_TEST(work_on_ciphertext_leaves_the_trusted_chain)
{
    assert_confined(PROVIDER("") WORK("a", "seal", "") WORK("b", "a", "") OPEN("b", "") DISCARD("open"),
                    "[rows+seal trust=trusted:1][a+b+open-access][open+out trust=trusted:1]");
    assert_confined(PROVIDER("") OPEN("seal", ""),
                    "[rows+seal+open-access trust=trusted:1][open trust=trusted:1]");
    assert_confined(PROVIDER("") DISCARD("seal"), "[rows+seal+out trust=trusted:1]");
    assert_confined(PROVIDER(", require: {zone: eu}") DISCARD("seal"),
                    "[rows+seal trust=trusted:1][out zone=eu:1]");
    assert_confined(PROVIDER(RANKED) "  out: {use: discard, from: seal.rejected, parallelism: 2}\n",
                    "[rows+seal trust=trusted:1][out trust=trusted:1]");
}
END_TEST

START_TEST(a_protected_place_is_narrowed_or_refused)
{
    assert_confined(PROVIDER("") OPEN("seal", ", place: {require: {zone: eu, trust: [untrusted, trusted]}}"),
                    "[rows+seal+open-access trust=trusted:1][open zone=eu:1 trust=trusted:1]");
    plan_refused(5, "operator 'open': it holds a key or may see protected fields in the clear",
                 REAL(PROVIDER("") OPEN("seal", ",\n    place: {require: {trust: untrusted}}")));
}
END_TEST

START_TEST(only_ciphertext_may_take_a_plain_link)
{
    assert_confined(PROVIDER("") OPEN("seal", ", link: {encryption: plain}")
                        WORK("after", "open", ", link: {encryption: [plain, encrypted]}"),
                    "[rows+seal+open-access trust=trusted:1][open trust=trusted:1][after trust=trusted:1]"
                    " encryption=plain:1 encryption=encrypted:1");
    plan_refused(5, "the stream from 'open' may have protected fields in the clear",
                 REAL(PROVIDER("") OPEN("seal", "") WORK("after", "open", ", link: {encryption: plain}")));
}
END_TEST

START_TEST(a_ranking_holds_until_the_consumer)
{
    assert_confined(PROVIDER(RANKED) WORK("a", "seal", "")
                        WORK("b", "a", ", place: {require: {trust: {untrusted: 0.9, other: 1}, zone: eu}}")
                            OPEN("b", "") SEAL("again", "open", "") WORK("c", "again", ""),
                    "[rows+seal trust=trusted:1][a trust=trusted:1,untrusted:0.5]"
                    "[b+open-access trust=untrusted:0.5 zone=eu:1][open+again trust=trusted:1][c]");
    assert_confined(PROVIDER(RANKED) SEAL("other", "rows", ", require: {trust: {trusted: 1, untrusted: 0.2}}")
                        WORK("both", "[seal, other]", ""),
                    "[rows+seal+other trust=trusted:1][both trust=trusted:1,untrusted:0.2]");
}
END_TEST

START_TEST(a_ranking_that_is_bad_or_cannot_hold_is_refused)
{
    plan_refused(3, "operator 'seal': 'require' takes a map", REAL(PROVIDER(", require: trusted")));
    plan_refused(3, "a preference must be above 0", REAL(PROVIDER(", require: {trust: {untrusted: 0}}")));
    plan_refused(4, "operator 'a': no value of 'trust' suits both this line and line 3, where 'seal' says",
                 REAL(PROVIDER(RANKED) WORK("a", "seal", ", place: {require: {trust: other}}")));
}
END_TEST

static void assert_exposes(const char *yaml, uint32_t stage, const char *expected)
{
    struct plan *plan = plan_accepted(REAL(yaml));
    ck_assert_str_eq(plan->graph->stages[stage]->exposure, expected);
    plan_free(plan);
}

START_TEST(a_stage_says_what_its_workers_learn)
{
    assert_exposes(PROVIDER("") WORK("a", "seal", ""), 1,
                   "of ward (det): which values are equal; of steps (hom): nothing about values; "
                   "in the clear: id");
    assert_exposes(PROVIDER(""), 0, "protected fields in the clear, and any key that it uses");
    assert_exposes("operators:\n  rows: {use: generate, with: {fields: {a_name_of_thirty_letters_or_so: n,\n"
                   "    another_name_of_thirty_letters: n}}}\n",
                   0, "in the clear: a_name_of_thirty_letters_or_so and more");
}
END_TEST

/* A tree in which each operator reads from a random earlier one. */
static void append_random_tree(struct buffer *yaml, uint64_t seed)
{
    enum {
        COUNT = 12
    };
    bool is_sealed[COUNT] = {false};
    buffer_append_text(yaml, "operators:\n  o0: {use: generate, with: {fields: {id: n, ward: n}}}\n");
    for (uint32_t i = 1; i < COUNT; i++) {
        uint64_t draw = random_mix(seed * COUNT + i);
        uint32_t from = (uint32_t)(draw % i);
        bool turns = (draw >> 32) % 3 == 0;
        is_sealed[i] = is_sealed[from] != turns;
        buffer_printf(yaml, "  o%u: {from: o%u, %s%s}\n", i, from, (draw >> 48) % 4 ? "" : "parallelism: 1, ",
                      !turns         ? "use: filter, with: {where: id > 0}"
                      : is_sealed[i] ? "use: encrypt, with: {key: k, authority: a, policy: p, clear: [id], "
                                       "fields: {ward: det}}"
                                     : "use: decrypt, with: {key: c, providers: [p]}");
    }
}

START_TEST(exactly_the_chains_with_a_protected_member_require_trust)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct buffer yaml = {0};
        append_random_tree(&yaml, seed);
        struct plan *plan = plan_accepted(REAL(buffer_text(&yaml)));
        for (uint32_t i = 0; i < plan->operator_count; i++) {
            const struct plan_operator *planned = &plan->operators[i];
            const Spate__Place *place =
                plan->graph->operators[plan->stages[planned->stage].operators[0]]->place;
            bool is_gate = strcmp(plan->graph->operators[i]->use, "access") == 0;
            ASSERT_THAT(is_gate ? planned->stage == plan->operators[planned->inputs[0].from].stage
                                : planned->is_protected == (place != NULL),
                        "'%s' of %s", planned->name, buffer_text(&yaml));
            ck_assert(plan->graph->stages[planned->stage]->is_protected == (place != NULL));
        }
        plan_free(plan);
        buffer_fini(&yaml);
    }
}
END_TEST

TEST_SUITE("confinement", work_on_ciphertext_leaves_the_trusted_chain,
           a_protected_place_is_narrowed_or_refused, only_ciphertext_may_take_a_plain_link,
           a_ranking_holds_until_the_consumer, a_ranking_that_is_bad_or_cannot_hold_is_refused,
           a_stage_says_what_its_workers_learn, exactly_the_chains_with_a_protected_member_require_trust)
