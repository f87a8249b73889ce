/* The key files of confidential streams, and signatures. docs/formats.md has the layouts. */
#ifndef ENGINE_CRYPTO_KEYS_H
#define ENGINE_CRYPTO_KEYS_H

#include <spate.h>

#include "engine/base/buffer.h"
#include "engine/base/error.h"
#include "proto/confidential.pb-c.h"

enum {
    SECRET_BYTES = 32,
    SIGNER_BYTES = 32, /* an Ed25519 public key */
};

/* Errors are ERROR_INVALID and name the file, and say so if it is another kind of key. The member for `kind`
 * is then set, and its fields have the right sizes. */
int key_file_read(const char *path, Spate__KeyFile__BodyCase kind, Spate__KeyFile **key,
                  struct error *error) MUST_CHECK;
void key_file_free(Spate__KeyFile *key); /* wipes it; accepts NULL */

/* With mode 0600. It never replaces a file. */
int key_file_write(const char *path, const Spate__KeyFile *key, struct error *error) MUST_CHECK;

/* Appends a packed Signed. The signature also covers the message's type. */
void sign_message(ProtobufCBinaryData signing_key, const ProtobufCMessage *message, struct buffer *result);

/* The content of a packed Signed, or NULL unless its signature holds. Whether `signer` is to be trusted is
 * for the caller to say. Free it with protobuf_c_message_free_unpacked. */
ProtobufCMessage *open_signed(spate_string packed, const ProtobufCMessageDescriptor *type,
                              uint8_t signer[SIGNER_BYTES]);
void signer_of(ProtobufCBinaryData signing_key, uint8_t signer[SIGNER_BYTES]);

/* HKDF-SHA-256 over labels, which cannot run into each other. */
void derive_secret(spate_string secret, const char *const *labels, size_t label_count, uint8_t *result,
                   size_t size);

#endif
