/* Ed25519 keys that sign NDN packets, and their files, which are PEM as OpenSSL writes it. */
#ifndef ENGINE_NDN_IDENTITY_H
#define ENGINE_NDN_IDENTITY_H

#include "engine/base/error.h"
#include "engine/ndn/tlv.h"

/* /spate/KEY, as it travels */
#define NDN_KEY_NAME_START "\x08\x05spate\x08\x03KEY"

enum {
    NDN_KEY_BYTES = 32,
    NDN_SIGNATURE_BYTES = 64,
    NDN_KEY_NAME_BYTES = 30, /* /spate/KEY/ and 16 digits */
    NDN_SIGNATURE_ED25519 = 5,
};

struct ndn_key {
    uint8_t bytes[NDN_KEY_BYTES];
};

struct ndn_key_name {
    char bytes[NDN_KEY_NAME_BYTES];
};

struct ndn_identity {
    uint8_t seed[NDN_KEY_BYTES];
    struct ndn_key key;
    struct ndn_key_name name;
    struct evp_pkey_st *signer;
};

/* The same secret and purpose always give the same identity. Without a secret, it is random. */
void ndn_identity_derive(struct ndn_identity *identity, spate_string secret, const char *purpose);
void ndn_identity_fini(struct ndn_identity *identity); /* wipes it; zero is valid */

/* Errors name the file. */
int ndn_identity_read(struct ndn_identity *identity, const char *path, struct error *error) MUST_CHECK;
int ndn_key_read(struct ndn_key *key, const char *path, struct error *error) MUST_CHECK;
int ndn_key_write(const struct ndn_key *key, const char *path, struct error *error) MUST_CHECK;

/* With mode 0600. It never replaces a file. */
int ndn_identity_write(const struct ndn_identity *identity, const char *path, struct error *error) MUST_CHECK;

struct ndn_key_name ndn_key_name(const struct ndn_key *key);

static inline spate_string ndn_key_name_view(const struct ndn_key_name *name)
{
    return spate_bytes(name->bytes, sizeof name->bytes);
}

static inline bool ndn_key_equals(const struct ndn_key *one, const struct ndn_key *other)
{
    return memcmp(one, other, sizeof *one) == 0;
}

void ndn_sign(const struct ndn_identity *identity, spate_string covered,
              uint8_t signature[NDN_SIGNATURE_BYTES]);
bool ndn_verify(const struct ndn_key *key, spate_string covered, spate_string signature) MUST_CHECK;

#endif
