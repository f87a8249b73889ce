/* What a published function must be like. The command and the coordinator both check it. Errors are
 * ERROR_INVALID. */
#ifndef COORDINATOR_FUNCTION_RULES_H
#define COORDINATOR_FUNCTION_RULES_H

#include "engine/base/buffer.h"
#include "engine/sandbox/sandbox.h"

/* Appends the canonical URI of a plain name under /fn/. */
int function_name_parse(const char *uri, struct buffer *canonical, struct error *error) MUST_CHECK;

/* Whether it is text, within SANDBOX_MAX_CODE_BYTES. Messages name the code by `name`. */
int function_code_check(const char *name, spate_string code, struct error *error) MUST_CHECK;

#endif
