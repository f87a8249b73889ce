#include "engine/net/microhttpd.h"

#include <gnutls/x509.h>
#include <stdlib.h>

DYNAMIC_DEFINE(microhttpd, MICROHTTPD_FUNCTIONS, "libmicrohttpd.so.12", "libmicrohttpd12");
DYNAMIC_DEFINE(gnutls, GNUTLS_FUNCTIONS, "libgnutls.so.30", "libgnutls30");

const char *microhttpd_header(struct MHD_Connection *connection, const char *name)
{
    return microhttpd.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

uint64_t microhttpd_announced_size(struct MHD_Connection *connection)
{
    const char *length = microhttpd_header(connection, "Content-Length");
    return length ? strtoull(length, NULL, 10) : 0;
}

/* libmicrohttpd asks for a certificate, but admits a client with any or none. */
bool microhttpd_client_is_certified(struct MHD_Connection *connection)
{
    const union MHD_ConnectionInfo *info =
        microhttpd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    gnutls_typed_vdata_st purpose = {GNUTLS_DT_KEY_PURPOSE_OID, (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT, 0};
    unsigned problems = 0;
    return info && gnutls.gnutls_certificate_verify_peers(info->tls_session, &purpose, 1, &problems) == 0 &&
           problems == 0;
}
