/* Access policies: attributes joined by `and` and `or`, as in "doctor or (nurse and icu)". */
#ifndef ENGINE_CRYPTO_POLICY_H
#define ENGINE_CRYPTO_POLICY_H

#include "engine/base/buffer.h"
#include "engine/base/error.h"

enum {
    POLICY_MAX_LEAVES = 256,
    POLICY_MAX_DEPTH = 32,
    ATTRIBUTE_MAX_BYTES = 128,
    KEY_MAX_ATTRIBUTES = 256,
};

/* Errors are ERROR_INVALID, and give the column and the cause. */
int attribute_check(const char *attribute, struct error *error) MUST_CHECK;

/* Appends the policy in one spelling for all that differ only in spaces, needless brackets or the case of
 * `and` and `or`. */
int policy_normalise(const char *policy, struct buffer *text, struct error *error) MUST_CHECK;

/* False too for a policy that is not valid. */
bool policy_admits(const char *policy, const char *const *attributes, size_t count);

#endif
