#include "operators/aggregate/calls.h"

#include <string.h>

#include "engine/base/suggest.h"
#include "operators/aggregate/sealed.h"

const struct aggregate_function *const aggregate_families[] = {
    basic_functions, variance_functions, distinct_functions, percentile_functions, NULL};

/* The first row with this name that takes one of these kinds of argument, or NULL. */
static const struct aggregate_function *find_function(const char *name, uint32_t given)
{
    for (size_t i = 0; aggregate_families[i]; i++)
        for (const struct aggregate_function *function = aggregate_families[i]; function->name; function++)
            if (function->takes & given && strcmp(function->name, name) == 0)
                return function;
    return NULL;
}

static int refuse_name(spate_plan *plan, const spate_node *node, const char *name)
{
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; aggregate_families[i]; i++)
        for (const struct aggregate_function *function = aggregate_families[i]; function->name; function++)
            if (function == aggregate_families[i] || strcmp(function->name, function[-1].name) != 0)
                suggestion_offer(&suggestion, function->name);
    struct error error;
    error_format(&error, ERROR_INVALID, "'%s' is not an aggregate function", name);
    suggestion_append(&suggestion, &error);
    return spate_plan_error(plan, node, "%s", error.message);
}

static int check_argument_count(spate_plan *plan, const spate_node *node, const struct expr_call *call,
                                const struct aggregate_function *function)
{
    uint32_t count = call->argument_count;
    if (function->flags & TAKES_FRACTION)
        return count == 2
                   ? SPATE_OK
                   : spate_plan_error(
                         plan, node,
                         "%s takes two arguments, not %u; in braces, write \"%s(x, 0.95)\" with its quotes",
                         call->name, count, call->name);
    bool may_have_none = function->takes & TAKES_NOTHING;
    if (count == 1 || (count == 0 && may_have_none))
        return SPATE_OK;
    return spate_plan_error(plan, node, "%s takes %s argument, not %u", call->name,
                            may_have_none ? "at most one" : "one", count);
}

static bool read_fraction(const struct expr *expr, const spate_schema *input, double *fraction)
{
    for (uint32_t field = 0; field < input->count; field++)
        if (expr_reads_field(expr, field))
            return false;
    if (expr_type(expr) != SPATE_FLOAT && expr_type(expr) != SPATE_INT)
        return false;
    spate_batch *row = spate_batch_new(0, 1);
    struct expr_run run = {0};
    spate_column *column = expr_evaluate(expr, row, &run);
    *fraction = column->type == SPATE_FLOAT ? column->floats[0] : (double)column->ints[0];
    bool is_known = run.failed_count == 0 && !spate_column_is_null(column, 0);
    spate_column_unref(column);
    expr_run_fini(&run);
    spate_batch_unref(row);
    return is_known && *fraction >= 0 && *fraction <= 1;
}

int aggregate_bind_call(spate_plan *plan, const spate_node *node, struct aggregate *aggregate)
{
    const struct expr_call *call = &aggregate->call;
    if (call->is_distinct && strcmp(call->name, "count") != 0)
        return spate_plan_error(
            plan, node, "only count takes 'distinct'; for %s, aggregate with that value in the key first",
            call->name);
    const char *name = call->is_distinct ? "count_distinct" : call->name;
    const struct aggregate_function *function = find_function(name, UINT32_MAX);
    if (!function)
        return refuse_name(plan, node, name);
    if (check_argument_count(plan, node, call, function) != SPATE_OK)
        return SPATE_FAILED;

    if (call->argument_count > 0) {
        aggregate->argument_type = expr_type(call->arguments[0]);
        aggregate->argument_seal = expr_seal(call->arguments[0]);
        if (aggregate->argument_seal)
            return sealed_bind_call(plan, node, name, aggregate);
        function = find_function(name, 1U << aggregate->argument_type);
    }
    if (!function)
        return spate_plan_error(plan, node, "%s does not take the type %s; use cast(... as %s)", name,
                                spate_type_name(aggregate->argument_type),
                                find_function(name, 1U << SPATE_STRING) ? "string" : "float");
    aggregate->function = function;
    aggregate->type = function->result_type == TYPE_OF_ARGUMENT ? aggregate->argument_type
                                                                : (spate_type)function->result_type;
    aggregate->fraction = 0.5;
    if (function->flags & TAKES_FRACTION &&
        !read_fraction(call->arguments[1], spate_plan_input(plan, 0), &aggregate->fraction))
        return spate_plan_error(plan, node,
                                "the second argument of %s is a constant from 0 to 1, such as 0.95", name);
    return SPATE_OK;
}
