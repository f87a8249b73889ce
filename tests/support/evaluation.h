/* Expressions whose outcome is known, written as a table. */
#ifndef TESTS_SUPPORT_EVALUATION_H
#define TESTS_SUPPORT_EVALUATION_H

#include "engine/base/buffer.h"
#include "engine/expr/expr.h"

/* The outcome is a type and a value, as in "int 3", "string abc" and "null float", or else "! " and the end
 * of the reason why it fails. */
struct example {
    const char *text;
    const char *outcome;
};

/* Constants are folded while compiling, which is not how rows are computed. So each example also runs with
 * each of its literals, and with all of them, turned into columns, wherever the language allows that. */
void check_examples(const struct example *examples, size_t count);

/* Appends a row's value as an example spells it. */
void describe_value(struct buffer *text, const spate_column *column, uint32_t row);

/* Fails the test if it does not compile. */
struct expr *must_compile(const char *text, const struct expr_scope *scope);

#endif
