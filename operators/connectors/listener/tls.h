/* A server's side of TLS, with OpenSSL. */
#ifndef OPERATORS_CONNECTORS_LISTENER_TLS_H
#define OPERATORS_CONNECTORS_LISTENER_TLS_H

#include <openssl/ssl.h>

#include "operators/connectors/common/credentials.h"

/* For TLS 1.2 and later. It demands a client's certificate if there is a `ca_file`. If a file will not do,
 * it fails the task, naming the option, and returns NULL. */
SSL_CTX *tls_server_new(spate_task *task, const struct tls_options *options) MUST_CHECK;

/* Why this thread's last call of OpenSSL failed. It empties the queue of errors. */
const char *tls_take_reason(void);

#endif
