/* What is left of a topology file once its filters' constants are taken out. */
#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "engine/topology/queries.h"
#include "operators/builtins.h"
#include "tests/support/suite.h"

#define HEAD                                                                                   \
    "operators:\n"                                                                             \
    "  rows: {use: generate, with: {count: 1, fields: {k: \"'é'\", v: n, c: \"'x'\"}}}\n"     \
    "  seal: {use: encrypt, from: rows, with: {key: a, authority: b, policy: p, clear: [c],\n" \
    "    fields: {k: det, v: ope}}}\n"                                                         \
    "  open: {use: decrypt, from: some, with: {key: k, providers: p}}\n"
#define FILTER(where) HEAD "  some:\n    use: filter\n    with:\n      where: " where "\n    from: seal\n"

static Spate__Source *source;
static struct error error;

static int hide(const char *text, char *definition)
{
    char *path = string_format("%s/job.yaml", scratch_folder());
    struct plan *plan;
    source_free(source);
    ASSERT_OK(file_replace(path, text, strlen(text), 0600, &error), &error);
    ASSERT_OK(topology_source_read(path, &definition, definition != NULL, &source, &error), &error);
    ASSERT_OK(plan_new(source, &(struct plan_environment){.builtins = builtin_operators}, &plan, &error),
              &error);
    int status = source_hide_constants(source, plan, &error);
    plan_free(plan);
    free(path);
    return status;
}

/* `constants` has each of them, followed by a bar. */
static void check_hidden(const char *text, char *definition, const char *left, const char *constants)
{
    ASSERT_OK(hide(text, definition), &error);
    struct buffer found = {0};
    buffer_append(&found, source->text.data, source->text.len);
    ck_assert_str_eq(buffer_text(&found), left);
    found.size = 0;
    for (size_t i = 0; i < source->n_constants; i++) {
        ck_assert_str_eq(source->constants[i]->consumer, "open");
        for (size_t j = 0; j < source->constants[i]->n_patterns; j++)
            buffer_printf(&found, "%s|", source->constants[i]->patterns[j]);
    }
    ck_assert_str_eq(buffer_text(&found), constants);
    buffer_fini(&found);
}

START_TEST(only_the_constants_for_encrypted_fields_go)
{
    check_hidden(FILTER("k in ('ü', 'a' || 'b') and c <> 'kept' and (1 + 2) * -3 < v"), NULL,
                 FILTER("\"k in (?, ?) and c <> 'kept' and ? < v\""), "'ü'|'a' || 'b'|(1 + 2) * -3|");
    check_hidden(FILTER("5 between v and v or case k when 'a' then true end"), NULL,
                 FILTER("\"? between v and v or case k when ? then true end\""), "5|5|'a'|");
    check_hidden(FILTER("k is null"), NULL, FILTER("k is null"), "");
}
END_TEST

START_TEST(every_line_stays_where_it_was)
{
    check_hidden(FILTER("|\n        k = 'a'\n        or \"c\" = '\\'"), NULL,
                 FILTER("\"k = ?\\x0aor \\x22c\\x22 = '\\x5c'\\x0a\"\n               \n                    "),
                 "'a'|");
}
END_TEST

START_TEST(variables_stay_unread_and_dollars_stay_literal)
{
    check_hidden(FILTER("k = '$$-${env:A}' and v > ${env:B} and c in ('${env:C}', '$${d}')"), NULL,
                 FILTER("\"k = ? and v > ? and c in ('${env:C}', '$${d}')\""), "'$$$$-${env:A}'|${env:B}|");
}
END_TEST

START_TEST(parameters_that_only_the_constants_used_go_too)
{
    check_hidden("name: ${kept}\nparams: {kept: job, inner: 7, outer: \"${inner}1\"}\n" FILTER(
                     "v in (${outer}, ${given})"),
                 "given=9",
                 "name: ${kept}\nparams: {kept: job, inner: \"\", outer: \"\"}\n" FILTER("\"v in (?, ?)\""),
                 "71|9|");
    ck_assert_uint_eq(source->n_definitions, 0);
}
END_TEST

START_TEST(a_condition_that_is_also_used_in_the_clear_is_refused)
{
    ck_assert_int_eq(
        hide(FILTER("&test v > 1") "  again: {use: filter, from: open, with: {where: *test}}\n", NULL),
        ERROR_INVALID);
    ASSERT_CONTAINS(error.message, "do not share such a condition");
}
END_TEST

TEST_SUITE("hidden constants", only_the_constants_for_encrypted_fields_go, every_line_stays_where_it_was,
           variables_stay_unread_and_dollars_stay_literal, parameters_that_only_the_constants_used_go_too,
           a_condition_that_is_also_used_in_the_clear_is_refused)
