/* The functions of libmicrohttpd that `http-read` uses, and of the GnuTLS that it is built on. */
#ifndef OPERATORS_CONNECTORS_HTTP_MICROHTTPD_H
#define OPERATORS_CONNECTORS_HTTP_MICROHTTPD_H

#include <gnutls/gnutls.h>
#include <microhttpd.h>

#include "engine/base/dynamic.h"

// clang-format off
#define MICROHTTPD_FUNCTIONS(X)                                                                      \
    X(MHD_start_daemon) X(MHD_stop_daemon) X(MHD_get_connection_info) X(MHD_lookup_connection_value) \
    X(MHD_create_response_from_buffer) X(MHD_add_response_header) X(MHD_queue_response)              \
    X(MHD_destroy_response)
// clang-format on

#define GNUTLS_FUNCTIONS(X) X(gnutls_certificate_verify_peers)

DYNAMIC_DECLARE(microhttpd, MICROHTTPD_FUNCTIONS);
DYNAMIC_DECLARE(gnutls, GNUTLS_FUNCTIONS);

/* NULL if the request has none. */
const char *microhttpd_header(struct MHD_Connection *connection, const char *name);

/* Whether the client has shown a certificate from the daemon's authorities. It needs `gnutls`. */
bool microhttpd_client_is_certified(struct MHD_Connection *connection);

#endif
