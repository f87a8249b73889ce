#include "tests/support/evaluation.h"

#include <limits.h>

#include "engine/data/convert.h"
#include "engine/expr/syntax/lexer.h"
#include "tests/support/suite.h"

enum {
    ROWS = 67, /* past one word of a row set, and not a whole number of vectors */
    EVERY_LITERAL = INT_MAX,
};

static const char *const column_names[] = {"c0", "c1", "c2", "c3", "c4",  "c5",
                                           "c6", "c7", "c8", "c9", "c10", "c11"};

void describe_value(struct buffer *text, const spate_column *column, uint32_t row)
{
    if (spate_column_is_null(column, row)) {
        buffer_printf(text, "null %s", spate_type_name(column->type));
        return;
    }
    buffer_printf(text, "%s ", spate_type_name(column->type));
    char number[FORMATTED_BYTES];
    if (spate_type_has_text(column->type))
        buffer_append(text, spate_column_string(column, row).data, spate_column_string(column, row).size);
    else if (column->type == SPATE_BOOL)
        buffer_append_text(text, column->bools[row] ? "true" : "false");
    else if (column->type == SPATE_FLOAT)
        buffer_append(text, number, format_float(number, column->floats[row]));
    else if (column->type == SPATE_TIME)
        buffer_append(text, number, format_time(number, column->ints[row]));
    else
        buffer_append(text, number, format_int(number, column->ints[row]));
}

struct expr *must_compile(const char *text, const struct expr_scope *scope)
{
    struct expr *expr;
    struct error error;
    ASSERT_THAT(!expr_compile(text, scope, &expr, &error), "%.1000s: %s", text, error.message);
    return expr;
}

static void check_reason(const struct example *example, const char *variant, const char *reason)
{
    const char *ending = example->outcome + 2;
    ASSERT_THAT(example->outcome[0] == '!' && strlen(reason) >= strlen(ending) &&
                    strcmp(reason + strlen(reason) - strlen(ending), ending) == 0,
                "%s (as %s) fails with \"%s\", not \"%s\"", example->text, variant, reason, example->outcome);
}

static void check_rows(const struct example *example, const char *variant, const struct expr *expr,
                       const spate_batch *batch)
{
    struct expr_run run = {.now = INT64_C(1577836800000000000)};
    spate_column *result = expr_evaluate(expr, batch, &run);
    ASSERT_THAT(result->type == expr_type(expr), "%s has the wrong type", variant);
    struct buffer found = {0};
    for (uint32_t row = 0; row < batch->rows; row++) {
        if (expr_row_failed(&run, row)) {
            check_reason(example, variant, run.reasons[row]);
            continue;
        }
        found.size = 0;
        describe_value(&found, result, row);
        ASSERT_THAT(strcmp(buffer_text(&found), example->outcome) == 0,
                    "%s (as %s) is \"%.500s\", not \"%s\"", example->text, variant, buffer_text(&found),
                    example->outcome);
    }
    buffer_fini(&found);
    spate_column_unref(result);
    expr_run_fini(&run);
}

/* NULL if the token is no literal on its own. */
static spate_column *column_of_literal(struct token token, const spate_batch *batch)
{
    if (token.kind != TOKEN_NUMBER && token.kind != TOKEN_STRING && !token_is(token, "true") &&
        !token_is(token, "false"))
        return NULL;
    char *text = strndup(token.text.data, token.text.size);
    struct expr *expr;
    spate_column *column = NULL;
    struct error error;
    if (!expr_compile(text, &(struct expr_scope){.schema = &(spate_schema){0}}, &expr, &error)) {
        column = expr_evaluate(expr, batch, &(struct expr_run){0});
        expr_free(expr);
    }
    free(text);
    return column;
}

/* Makes a column of the literal with this number, and returns how many literals there are. */
static int check_variant(const struct example *example, int chosen)
{
    spate_field fields[COUNT_OF(column_names)];
    spate_schema schema = {0, fields};
    spate_batch *batch = spate_batch_new(COUNT_OF(fields), ROWS);
    struct buffer variant = {0};
    int literals = 0;
    for (const char *at = example->text; *at;) {
        struct token token = token_read(at);
        spate_column *column = column_of_literal(token, batch);
        literals += column != NULL;
        if (column && (chosen == EVERY_LITERAL || chosen == literals) && schema.count < COUNT_OF(fields)) {
            buffer_printf(&variant, " %s ", column_names[schema.count]);
            fields[schema.count] = (spate_field){column_names[schema.count], column->type, NULL};
            batch->columns[schema.count++] = column;
        } else {
            buffer_append(&variant, at, (size_t)(token_end(token) - at));
            spate_column_unref(column);
        }
        at = token_end(token);
    }
    struct expr *expr;
    struct error error;
    if (!expr_compile(buffer_text(&variant), &(struct expr_scope){.schema = &schema}, &expr, &error))
        check_rows(example, buffer_text(&variant), expr, batch);
    else if (!schema.count)
        check_reason(example, example->text, error.message);
    expr_free(expr);
    buffer_fini(&variant);
    spate_batch_unref(batch);
    return literals;
}

void check_examples(const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (int literal = check_variant(&examples[i], 0); literal > 0; literal--)
            check_variant(&examples[i], literal);
        check_variant(&examples[i], EVERY_LITERAL);
    }
}
