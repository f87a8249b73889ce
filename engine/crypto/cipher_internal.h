/* What cipher.c, which makes ciphers and encrypts, shares with decipher.c. */
#ifndef ENGINE_CRYPTO_CIPHER_INTERNAL_H
#define ENGINE_CRYPTO_CIPHER_INTERNAL_H

#include "engine/crypto/ope.h"
#include "engine/crypto/paillier.h"
#include "engine/crypto/siv.h"

struct cipher {
    enum scheme scheme;
    spate_type type;
    uint32_t decimals;
    uint64_t key_id;
    double scale;              /* ten to the decimals */
    struct siv siv;            /* rnd, det */
    struct aes aes;            /* ope, hom */
    struct paillier *paillier; /* paillier */
    struct buffer plaintexts;  /* of the rows at hand, under rnd and det */
};

enum {
    SIV_HEAD_BYTES = KEY_ID_BYTES + SIV_TAG_BYTES
};

/* Under rnd, the row id comes before the value. */
static inline uint32_t nonce_bytes(enum scheme scheme)
{
    return scheme == SCHEME_RND ? sizeof(uint64_t) : 0;
}

/* Of a type without text. */
static inline uint32_t fixed_bytes(spate_type type)
{
    return type == SPATE_BOOL ? 1 : sizeof(int64_t);
}

/* ASHE's pad for a row id is the encryption of this block, as a little-endian number. */
static inline aes_block pad_input(uint64_t id)
{
    return (aes_block){id, 0};
}

static inline unsigned __int128 pad_number(aes_block pad)
{
    return (unsigned __int128)pad[1] << 64 | pad[0];
}

#endif
