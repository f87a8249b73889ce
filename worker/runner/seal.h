/* What proves the sender of a frame that is not encrypted.
 *
 * Two runners agree on secrets from their CURVE keys (X25519, then HKDF), so nothing secret travels, and the
 * public keys travel only over CURVE. Each attempt, direction and lane has secrets of its own. The MAC is
 * AES-256-GMAC with the frame's sequence number as the nonce. */
#ifndef WORKER_RUNNER_SEAL_H
#define WORKER_RUNNER_SEAL_H

#include <spate.h>

#include "engine/net/curve.h"

enum {
    SEAL_TAG_BYTES = 16
};

struct seal;

struct seal_purpose {
    uint32_t attempt, lane;
    bool is_outgoing;
};

/* The peer's seal for the opposite `is_outgoing` matches it. One thread at a time may use a seal. */
int seal_new(const struct curve_pair *own, const char *peer_key, struct seal_purpose purpose,
             struct seal **made, struct error *error) MUST_CHECK;
void seal_free(struct seal *seal); /* accepts NULL */

/* Writes the tag after the `size` bytes. No two frames may be signed with the same number. */
void seal_sign(struct seal *seal, uint64_t sequence, char *frame, size_t size);

/* The frame ends in its tag. */
bool seal_verify(struct seal *seal, uint64_t sequence, spate_string frame);

/* It keeps strangers from connecting. Whoever reads the link learns it, and nothing else from it. */
const char *seal_password(const struct seal *seal);
bool seal_has_password(const struct seal *seal, spate_string password);

#endif
