#include "engine/expr/accept.h"

static const spate_field fields[] = {
    [ACCEPT_PROVIDER] = {"provider", SPATE_STRING, NULL},
    [ACCEPT_STREAM] = {"stream", SPATE_STRING, NULL},
    [ACCEPT_TIME] = {"time", SPATE_TIME, NULL},
};

const spate_schema accept_schema = {COUNT_OF(fields), fields};

int accept_compile(const char *text, struct expr **condition, struct error *error)
{
    if (expr_compile(text, &(struct expr_scope){.schema = &accept_schema}, condition, error) != 0) {
        error_prefix(error, "accept");
        return ERROR_INVALID;
    }
    if (expr_settle_type(*condition, SPATE_BOOL))
        return 0;
    expr_free(*condition);
    *condition = NULL;
    return error_set(error, ERROR_INVALID, "accept must be a condition over provider, stream and time");
}
