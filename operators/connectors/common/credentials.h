/* The options for TLS and passwords, which every connector spells alike. Their files are read on the worker.
 */
#ifndef OPERATORS_CONNECTORS_COMMON_CREDENTIALS_H
#define OPERATORS_CONNECTORS_COMMON_CREDENTIALS_H

#include <spate.h>

#include "engine/base/buffer.h"
#include "engine/base/error.h"

enum {
    SECRET_FILE_MAX_BYTES = 64 << 10
};

struct tls_options {
    const char *ca_file, *cert_file, *key_file;
};

/* Given outright or in a file. */
struct secret_options {
    const char *value, *file;
};

// clang-format off
/* Rows of an option table, for a struct at this offset. */
#define TLS_CLIENT_OPTIONS(at)                                                                         \
    {"ca_file", SPATE_OPTION_PATH, (at) + offsetof(struct tls_options, ca_file),                       \
     .help = "The authorities that may vouch for the server, as PEM; by default the system's."},       \
    {"cert_file", SPATE_OPTION_PATH, (at) + offsetof(struct tls_options, cert_file),                   \
     .help = "A certificate to show the server, as PEM."},                                             \
    {"key_file", SPATE_OPTION_PATH, (at) + offsetof(struct tls_options, key_file),                     \
     .help = "The certificate's private key."}

#define TLS_SERVER_OPTIONS(at)                                                                         \
    {"cert_file", SPATE_OPTION_PATH, (at) + offsetof(struct tls_options, cert_file),                   \
     .help = "Its certificate, as PEM, which turns TLS on."},                                          \
    {"key_file", SPATE_OPTION_PATH, (at) + offsetof(struct tls_options, key_file),                     \
     .help = "The certificate's private key."},                                                        \
    {"ca_file", SPATE_OPTION_PATH, (at) + offsetof(struct tls_options, ca_file),                       \
     .help = "Admits only clients with a certificate from these authorities."}

/* NAME and NAME_file. */
#define SECRET_OPTIONS(name, at, sentence)                                                             \
    {name, SPATE_OPTION_STRING, (at) + offsetof(struct secret_options, value),                         \
     .flags = SPATE_OPTION_SECRET, .help = sentence " Write ${env:NAME} to keep it out of the file."}, \
    {name "_file", SPATE_OPTION_PATH, (at) + offsetof(struct secret_options, file),                    \
     .help = "A file whose first line is the " name "."}
// clang-format on

/* These refuse options that contradict each other. */
int tls_plan(spate_plan *plan, const struct tls_options *tls, bool is_server) MUST_CHECK;
int secret_plan(spate_plan *plan, const char *name, const struct secret_options *secret) MUST_CHECK;

static inline bool secret_is_given(const struct secret_options *secret)
{
    return secret->value || secret->file;
}

/* Appends the secret, if one is given, or fails the task. Read it for each connection, so that a file can be
 * renewed, and end with secret_buffer_fini. */
int secret_read(spate_task *task, const struct secret_options *secret, struct buffer *text) MUST_CHECK;

/* The same from any thread. */
int secret_load(const struct secret_options *secret, struct buffer *text, struct error *error) MUST_CHECK;

#endif
