/* Making one row of the opened parts of a group of an `aggregate`. */
#ifndef OPERATORS_CONFIDENTIAL_FOLDING_H
#define OPERATORS_CONFIDENTIAL_FOLDING_H

#include "engine/base/common.h"
#include "operators/confidential/decrypt_options.h"

/* Sets every field of `out` but `partial`. The batch has the fields of the options' `opened`, and a row for
 * each part, oldest first; it may have none. */
int fold_parts(spate_task *task, const spate_batch *parts, spate_row *out) MUST_CHECK;

#endif
