/* Making the key files of confidential streams. None replaces a file, and one that fails leaves none. */
#ifndef ENGINE_CRYPTO_ISSUE_H
#define ENGINE_CRYPTO_ISSUE_H

#include "engine/crypto/keys.h"

/* FOLDER/authority.key and FOLDER/authority.pub. */
int issue_authority(const char *folder, struct error *error) MUST_CHECK;
int issue_consumer(const char *authority_folder, const char *const *attributes, size_t count,
                   const char *path, struct error *error) MUST_CHECK;

/* PATH and PATH.pub. */
int issue_provider(const char *name, const char *path, struct error *error) MUST_CHECK;

/* A domain's secret or a snapshot key. */
int issue_secret(Spate__KeyFile__BodyCase kind, const char *path, struct error *error) MUST_CHECK;

void random_secret(uint8_t secret[SECRET_BYTES]);

/* Wipes the bytes, and frees them. */
void secret_buffer_fini(struct buffer *buffer);

#endif
