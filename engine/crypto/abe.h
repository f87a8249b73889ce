/* Ciphertext-policy attribute-based encryption of short secrets. Keys and ciphertexts are bytes, which are
 * validated on every use. Errors are ERROR_INVALID. */
#ifndef ENGINE_CRYPTO_ABE_H
#define ENGINE_CRYPTO_ABE_H

#include <spate.h>

#include "engine/base/buffer.h"
#include "engine/base/error.h"

/* Results are appended. The caller wipes those that are secret. */
void abe_setup(struct buffer *master_key, struct buffer *public_key);
int abe_issue(spate_string master_key, const char *const *attributes, size_t count, struct buffer *key,
              struct error *error) MUST_CHECK;
int abe_encrypt(spate_string public_key, const char *policy, spate_string secret, struct buffer *ciphertext,
                struct error *error) MUST_CHECK;

enum abe_outcome {
    ABE_OPENED,
    ABE_DENIED,  /* the key's attributes do not satisfy the policy */
    ABE_DAMAGED, /* they do, but the key is another authority's, or something was altered */
};

enum abe_outcome abe_decrypt(spate_string key, const char *policy, spate_string ciphertext,
                             struct buffer *secret);

#endif
