/* The keys of one task of `encrypt`: it follows the policy version on the board, and announces each. */
#ifndef OPERATORS_CONFIDENTIAL_PROVIDER_H
#define OPERATORS_CONFIDENTIAL_PROVIDER_H

#include "engine/base/memory.h"
#include "engine/crypto/cipher.h"
#include "engine/crypto/keys.h"
#include "operators/confidential/encrypt_options.h"

struct provider {
    /* For sealing rows, after provider_follow_board. */
    struct cipher **ciphers; /* by protected field */
    int64_t origin;
    uint64_t sequence;      /* of the next row */
    int64_t latest_time_ns; /* of all the rows so far, or INT64_MIN */

    Spate__KeyFile *key, *authority;
    Spate__KeyFile **domains; /* by protected field; NULL for most */
    uint8_t signer[SIGNER_BYTES];
    struct arena arena;
    Spate__Policies *in_file;
    uint8_t keys_digest[SECRET_BYTES]; /* of what decides the keys, besides the policies */

    uint32_t notices_read;
    uint32_t version_in_use;
    Spate__PolicyChange *newest;
    bool newest_has_own_signer;
    bool newest_is_own; /* and it was made for this topology file */
};

/* Reads the key files. The caller closes it, also on failure. */
int provider_open(spate_task *task, struct provider *provider) MUST_CHECK;
void provider_close(spate_task *task, struct provider *provider);

/* Switches to the newest policy version, and returns once its keys are announced. */
int provider_follow_board(spate_task *task, struct provider *provider) MUST_CHECK;

#endif
