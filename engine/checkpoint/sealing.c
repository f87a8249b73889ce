#include "engine/checkpoint/sealing.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/crypto/issue.h"

enum {
    SEALS_PER_SALT = 1 << 30
};

void snapshot_key_init(struct snapshot_key *key, const uint8_t secret[SECRET_BYTES])
{
    memcpy(key->secret, secret, SECRET_BYTES);
    derive_secret(spate_bytes(secret, SECRET_BYTES), (const char *[]){"snapshot key id"}, 1,
                  (uint8_t *)&key->id, sizeof key->id);
}

int snapshot_key_read(const char *path, struct snapshot_key *key, struct error *error)
{
    Spate__KeyFile *file;
    if (key_file_read(path, SPATE__KEY_FILE__BODY_SNAPSHOT, &file, error))
        return ERROR_INVALID;
    snapshot_key_init(key, file->snapshot->secret.data);
    key_file_free(file);
    return 0;
}

int snapshot_key_provide(const char *path, struct snapshot_key *key, struct error *error)
{
    int status = access(path, F_OK) == 0 ? 0 : issue_secret(SPATE__KEY_FILE__BODY_SNAPSHOT, path, error);
    return status ? status : snapshot_key_read(path, key, error);
}

void snapshot_key_wipe(struct snapshot_key *key)
{
    OPENSSL_cleanse(key, sizeof *key);
}

static void derive(struct sealer *sealer)
{
    uint8_t material[SECRET_BYTES + SEALING_SALT_BYTES];
    memcpy(mempcpy(material, sealer->key->secret, SECRET_BYTES), sealer->salt, SEALING_SALT_BYTES);
    derive_secret(spate_bytes(material, sizeof material), (const char *[]){"snapshot"}, 1, sealer->derived,
                  sizeof sealer->derived);
    OPENSSL_cleanse(material, sizeof material);
    sealer->has_derived = true;
}

void sealer_seal(struct sealer *sealer, spate_string context, spate_string plain, struct buffer *sealed)
{
    if (sealer->seals_left == 0) {
        if (RAND_bytes(sealer->salt, sizeof sealer->salt) != 1)
            abort();
        derive(sealer);
        sealer->seals_left = SEALS_PER_SALT;
    }
    sealer->seals_left--;
    buffer_append(sealed, sealer->salt, sizeof sealer->salt);
    aead_seal(sealer->derived, context, plain, sealed);
}

int sealer_open(struct sealer *sealer, spate_string context, spate_string sealed, struct buffer *plain,
                struct error *error)
{
    if (!sealer->key)
        return error_set(error, ERROR_FAILED, "it is sealed, and there is no snapshot key here");
    if (sealed.size < SEALING_OVERHEAD_BYTES)
        return error_set(error, ERROR_FAILED, "what was sealed is cut short");
    if (!sealer->has_derived || memcmp(sealer->salt, sealed.data, SEALING_SALT_BYTES) != 0) {
        memcpy(sealer->salt, sealed.data, SEALING_SALT_BYTES);
        derive(sealer);
        sealer->seals_left = 0; /* nobody knows how much this salt has sealed */
    }
    spate_string body = {sealed.data + SEALING_SALT_BYTES, sealed.size - SEALING_SALT_BYTES};
    if (!aead_open(sealer->derived, context, body, plain))
        return error_set(error, ERROR_FAILED, "it was sealed with another snapshot key, or altered since");
    return 0;
}

void sealer_wipe(struct sealer *sealer)
{
    OPENSSL_cleanse(sealer, sizeof *sealer);
}
