/* The functions of libmicrohttpd that the coordinator and `http-read` use, and of the GnuTLS under it. */
#ifndef ENGINE_NET_MICROHTTPD_H
#define ENGINE_NET_MICROHTTPD_H

#include <gnutls/gnutls.h>
#include <microhttpd.h>

#include "engine/base/dynamic.h"

// clang-format off
#define MICROHTTPD_FUNCTIONS(X)                                                                      \
    X(MHD_start_daemon) X(MHD_stop_daemon) X(MHD_get_connection_info) X(MHD_lookup_connection_value) \
    X(MHD_create_response_from_buffer) X(MHD_add_response_header) X(MHD_queue_response)              \
    X(MHD_destroy_response) X(MHD_get_daemon_info) X(MHD_run) X(MHD_get_timeout)                     \
    X(MHD_suspend_connection) X(MHD_resume_connection) X(MHD_get_connection_values_n)
// clang-format on

#define MICROHTTPD_TLS_VERSIONS "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

#define GNUTLS_FUNCTIONS(X) X(gnutls_certificate_verify_peers)

DYNAMIC_DECLARE(microhttpd, MICROHTTPD_FUNCTIONS);
DYNAMIC_DECLARE(gnutls, GNUTLS_FUNCTIONS);

/* NULL if the request has none. */
const char *microhttpd_header(struct MHD_Connection *connection, const char *name);

/* The Content-Length, or 0. */
uint64_t microhttpd_announced_size(struct MHD_Connection *connection);

/* Whether the client has shown a certificate from the daemon's authorities. It needs `gnutls`. */
bool microhttpd_client_is_certified(struct MHD_Connection *connection);

#endif
