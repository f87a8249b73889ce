/* Conditions over ciphertext against the same over plaintext, at the edges of every type. */
#include <math.h>
#include <stdio.h>

#include "engine/base/memory.h"
#include "engine/base/random.h"
#include "engine/data/batch.h"
#include "engine/expr/questions.h"
#include "tests/support/ciphers.h"
#include "tests/support/evaluation.h"
#include "tests/support/suite.h"

enum {
    ROWS = 400,
    KEYS = 2,
    MAX_QUESTIONS = 8,
};

static const char *const symbols[] = {"=", "<>", "<", "<=", ">", ">="};

/* The fields `x` and `y`, in the clear and sealed. */
struct table {
    struct test_ring ring;
    spate_field plain_fields[2], sealed_fields[2];
    spate_batch *plain, *sealed;
    uint8_t keys[2][ROWS];
    uint32_t readable_keys;
    struct expr_token tokens[MAX_QUESTIONS][KEYS];
    struct arena arena;
};

static spate_column *seal_column(struct table *table, uint32_t field)
{
    spate_column *under[KEYS], *mixed = spate_column_new(SPATE_BYTES, ROWS);
    for (uint32_t key = 0; key < KEYS; key++)
        under[key] = cipher_encrypt(table->ring.ciphers[key], table->plain->columns[field], ROWS, 0);
    for (uint32_t row = 0; row < ROWS; row++) {
        if (spate_column_is_null(under[0], row))
            spate_column_set_null(mixed, row);
        else
            spate_column_set_string(mixed, row, spate_column_string(under[table->keys[field][row]], row));
    }
    for (uint32_t key = 0; key < KEYS; key++)
        spate_column_unref(under[key]);
    return mixed;
}

/* With `mixes_keys` the second half of the rows is under another key. */
static void table_init(struct table *table, enum scheme scheme, spate_type type, bool mixes_keys)
{
    uint64_t random = 7 + type;
    *table = (struct table){
        .plain = spate_batch_new(2, ROWS), .sealed = spate_batch_new(2, ROWS), .readable_keys = KEYS};
    test_ring_init(&table->ring, scheme, type, 0, KEYS);
    for (uint32_t field = 0; field < 2; field++) {
        table->plain_fields[field] = (spate_field){field ? "y" : "x", type, NULL};
        table->sealed_fields[field] = (spate_field){field ? "y" : "x", SPATE_BYTES, &table->ring.seal};
        memset(table->keys[field] + ROWS / 2, mixes_keys, ROWS / 2);
        table->plain->columns[field] = awkward_column(type, ROWS, &random);
        table->sealed->columns[field] = seal_column(table, field);
    }
}

static void table_fini(struct table *table)
{
    test_ring_fini(&table->ring);
    spate_batch_unref(table->plain);
    spate_batch_unref(table->sealed);
    arena_fini(&table->arena);
}

static spate_string kept_value(struct table *table, const spate_column *column, uint32_t row, uint32_t count)
{
    if (row >= count || spate_column_is_null(column, row))
        return spate_text("");
    spate_string value = spate_column_string(column, row);
    return spate_bytes(arena_string(&table->arena, value.data, value.size), value.size);
}

static void answer_questions(struct table *table, const struct expr *expr)
{
    uint32_t count;
    const struct expr_question *questions = expr_questions(expr, &count);
    for (uint32_t i = 0; i < count; i++) {
        struct expr_answer answer;
        struct error error;
        const char *constant =
            arena_string(&table->arena, questions[i].constant.data, questions[i].constant.size);
        ASSERT_THAT(expr_answer(&questions[i], constant, &answer, &error) == 0, "%s: %s", expr_text(expr),
                    error.message);
        for (uint32_t key = 0; key < KEYS; key++) {
            spate_column *sealed =
                cipher_encrypt(table->ring.ciphers[key], answer.values, answer.value_count, 0);
            table->tokens[i][key] =
                (struct expr_token){kept_value(table, sealed, 0, answer.value_count),
                                    kept_value(table, sealed, 1, answer.value_count), answer.truths};
            spate_column_unref(sealed);
        }
        spate_column_unref(answer.values);
    }
}

static const struct expr_token *find_token(void *context, uint32_t question, uint64_t key_id)
{
    const struct table *table = context;
    for (uint32_t key = 0; key < table->readable_keys; key++) {
        if (table->ring.ids[key] == key_id)
            return &table->tokens[question][key];
    }
    return NULL;
}

static spate_column *evaluate(struct table *table, const char *text, bool is_sealed, struct expr_run *run)
{
    spate_schema schema = {2, is_sealed ? table->sealed_fields : table->plain_fields};
    struct expr *expr = must_compile(text, &(struct expr_scope){.schema = &schema, .asks_questions = true});
    answer_questions(table, expr);
    spate_column *results = expr_evaluate(expr, is_sealed ? table->sealed : table->plain, run);
    expr_free(expr);
    return results;
}

static int truth_at(const spate_column *results, uint32_t row)
{
    return spate_column_is_null(results, row) ? -1 : results->bools[row];
}

static PRINTF_LIKE(2) void check_same(struct table *table, const char *format, ...)
{
    char text[300];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct expr_tokens tokens = {.context = table, .find = find_token};
    struct expr_run run = {.tokens = &tokens};
    spate_column *wanted = evaluate(table, text, false, &run), *given = evaluate(table, text, true, &run);
    ASSERT_THAT(!run.failed_count && !tokens.has_denied, "%s loses rows", text);
    for (uint32_t row = 0; row < ROWS; row++)
        ASSERT_THAT(truth_at(wanted, row) == truth_at(given, row), "%s over %s is %d in row %u, not %d", text,
                    field_type_text(table->sealed_fields).text, truth_at(given, row), row,
                    truth_at(wanted, row));
    spate_column_unref(wanted);
    spate_column_unref(given);
}

static size_t symbol_count(const struct table *table)
{
    return table->ring.seal.scheme == SCHEME_OPE ? COUNT_OF(symbols) : 2;
}

static void check_constants(struct table *table, const char *const *constants, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *one = constants[i], *other = constants[(i + 1) % count];
        for (size_t symbol = 0; symbol < symbol_count(table); symbol++) {
            check_same(table, "x %s %s", symbols[symbol], one);
            check_same(table, "%s %s y", one, symbols[symbol]);
        }
        check_same(table, "x not in (%s, %s) or y is null", one, other);
        check_same(table, "case x when %s then true when %s then y is not null end", one, other);
        if (table->ring.seal.scheme == SCHEME_OPE)
            check_same(table, "x between %s and %s or %s not between x and y", one, other, one);
    }
}

/* Between two fields NaN equals itself and is the greatest, so there plaintext stands in with infinity. */
static void check_fields(struct table *table)
{
    for (uint32_t field = 0; field < 2 && table->ring.seal.type == SPATE_FLOAT; field++) {
        double *values = table->plain->columns[field]->floats;
        for (uint32_t row = 0; row < ROWS; row++)
            values[row] = values[row] == INFINITY ? 1e300 : values[row];
        spate_column_unref(table->sealed->columns[field]);
        table->sealed->columns[field] = seal_column(table, field);
        for (uint32_t row = 0; row < ROWS; row++)
            values[row] = isnan(values[row]) ? INFINITY : values[row];
    }
    for (size_t symbol = 0; symbol < symbol_count(table); symbol++) {
        check_same(table, "x %s y", symbols[symbol]);
        check_same(table, "x %s x", symbols[symbol]);
    }
    check_same(table, "x in (y, null)");
}

static void check_type(spate_type type, const char *const *constants, size_t count)
{
    for (enum scheme scheme = SCHEME_DET; scheme <= SCHEME_OPE && scheme_takes(scheme, type); scheme++) {
        for (int mixes_keys = 0; mixes_keys <= 1; mixes_keys++) {
            struct table table;
            table_init(&table, scheme, type, mixes_keys);
            check_constants(&table, constants, count);
            check_fields(&table);
            table_fini(&table);
        }
    }
}

START_TEST(numbers_compare_as_in_the_clear)
{
    static const char *const constants[] = {"-9223372036854775808",
                                            "-1",
                                            "0",
                                            "(1)",
                                            "null",
                                            "9223372036854775807",
                                            "9007199254740993",
                                            "2 * -3 + 5",
                                            "-0.5",
                                            "-0.0",
                                            "0.001",
                                            "1.0",
                                            "1e19",
                                            "-1e19",
                                            "9223372036854775808.0",
                                            "cast('nan' as float)",
                                            "cast('inf' as float)",
                                            "cast('-inf' as float)"};
    check_type(SPATE_INT, constants, COUNT_OF(constants));
    check_type(SPATE_FLOAT, constants, COUNT_OF(constants));
}
END_TEST

START_TEST(so_do_the_other_types)
{
    check_type(SPATE_STRING, (const char *[]){"''", "'\x01'", "'\x01' || '\x02'", "null", "repeat('a', 40)"},
               5);
    check_type(SPATE_BYTES, (const char *[]){"cast('' as bytes)", "cast('\x02' as bytes)"}, 2);
    check_type(SPATE_BOOL, (const char *[]){"false", "true", "null", "(1 < 2)"}, 4);
    check_type(SPATE_TIME,
               (const char *[]){"'1970-01-01T00:00:00Z'", "time '1969-12-31' - interval '1 hour'",
                                "date '2020-01-01'"},
               3);
}
END_TEST

START_TEST(only_rows_that_need_a_missing_token_are_denied)
{
    struct table table;
    table_init(&table, SCHEME_OPE, SPATE_INT, true);
    table.readable_keys = 1;
    struct expr_tokens tokens = {.context = &table, .find = find_token};
    spate_column_unref(evaluate(&table, "y is null or x > 0", true, &(struct expr_run){.tokens = &tokens}));
    for (uint32_t row = 0; row < ROWS; row++)
        ck_assert_int_eq(tokens.is_denied[row], row >= ROWS / 2 &&
                                                    !spate_column_is_null(table.plain->columns[0], row) &&
                                                    !spate_column_is_null(table.plain->columns[1], row));
    table_fini(&table);
}
END_TEST

START_TEST(fields_under_different_keys_fail_their_row)
{
    for (enum scheme scheme = SCHEME_DET; scheme <= SCHEME_OPE; scheme++) {
        struct table table;
        table_init(&table, scheme, SPATE_INT, true);
        memset(table.keys[1], 0, ROWS);
        spate_column_unref(table.sealed->columns[1]);
        table.sealed->columns[1] = seal_column(&table, 1);
        struct expr_run run = {0};
        spate_column_unref(evaluate(&table, "x <> y", true, &run));
        for (uint32_t row = 0; row < ROWS; row++) {
            ck_assert_int_eq(expr_row_failed(&run, row),
                             row >= ROWS / 2 && !spate_column_is_null(table.plain->columns[0], row) &&
                                 !spate_column_is_null(table.plain->columns[1], row));
            if (expr_row_failed(&run, row))
                ASSERT_CONTAINS(run.reasons[row], "x <> y: the fields are under different keys");
        }
        expr_run_fini(&run);
        table_fini(&table);
    }
}
END_TEST

TEST_SUITE("sealed expressions", numbers_compare_as_in_the_clear, so_do_the_other_types,
           only_rows_that_need_a_missing_token_are_denied, fields_under_different_keys_fail_their_row)
