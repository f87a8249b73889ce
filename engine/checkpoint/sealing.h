/* Seals what protected operators save, under a key that only trusted workers hold. docs/formats.md has the
 * layout. */
#ifndef ENGINE_CHECKPOINT_SEALING_H
#define ENGINE_CHECKPOINT_SEALING_H

#include "engine/crypto/aead.h"
#include "engine/crypto/keys.h"

enum {
    SEALING_SALT_BYTES = 16,
    SEALING_OVERHEAD_BYTES = SEALING_SALT_BYTES + AEAD_OVERHEAD_BYTES,
};

struct snapshot_key {
    uint64_t id; /* public */
    uint8_t secret[SECRET_BYTES];
};

void snapshot_key_init(struct snapshot_key *key, const uint8_t secret[SECRET_BYTES]);
int snapshot_key_read(const char *path, struct snapshot_key *key, struct error *error) MUST_CHECK;

/* Makes the file unless there is one, and then reads it. */
int snapshot_key_provide(const char *path, struct snapshot_key *key, struct error *error) MUST_CHECK;
void snapshot_key_wipe(struct snapshot_key *key);

/* Random nonces limit what one AES key may seal, so a sealer derives its own from a salt. It is for one
 * thread, which sets `key` and zeroes the rest. */
struct sealer {
    const struct snapshot_key *key;
    bool has_derived;
    uint32_t seals_left;
    uint8_t salt[SEALING_SALT_BYTES];
    uint8_t derived[AEAD_KEY_BYTES];
};

/* Both append. Content opens only with the `context` that it was sealed with. */
void sealer_seal(struct sealer *sealer, spate_string context, spate_string plain, struct buffer *sealed);
int sealer_open(struct sealer *sealer, spate_string context, spate_string sealed, struct buffer *plain,
                struct error *error) MUST_CHECK;
void sealer_wipe(struct sealer *sealer);

#endif
