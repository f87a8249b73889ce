/* Security punctuations, as those who hold no key read them. */
#ifndef ENGINE_CRYPTO_PUNCTUATION_H
#define ENGINE_CRYPTO_PUNCTUATION_H

#include "engine/crypto/keys.h"

/* A punctuation whose signature holds, and whose schemes, types and locks are in range. */
struct punctuation {
    Spate__Punctuation *content;
    spate_string packed; /* borrowed */
    uint8_t signer[SIGNER_BYTES];
    int64_t origin; /* a function of the signer, provider, stream, version and lasting keys */
};

int punctuation_open(spate_string packed, struct punctuation *punctuation, struct error *error) MUST_CHECK;
void punctuation_fini(struct punctuation *punctuation);

int64_t punctuation_origin(const Spate__Punctuation *content, const uint8_t signer[SIGNER_BYTES]);

/* Checks no signature, so it is quick enough to find the one that is worth opening. */
bool punctuation_claims_origin(spate_string packed, int64_t origin);

bool punctuations_share_stream(const struct punctuation *one, const struct punctuation *other);

/* The field with this name at the provider, or NULL. */
const Spate__Punctuation__Field *punctuation_field(const struct punctuation *punctuation, const char *name);

#endif
