/* TLS for one connection to a broker. libmosquitto's own setup does not say why a handshake has failed. */
#ifndef OPERATORS_CONNECTORS_MQTT_TLS_H
#define OPERATORS_CONNECTORS_MQTT_TLS_H

#include <openssl/ssl.h>

#include "engine/base/error.h"
#include "operators/connectors/common/credentials.h"

/* It must stay where it is for as long as a connection uses `context`. */
struct mqtt_tls {
    SSL_CTX *context;
    const char *server_name; /* NULL for a host that is a number */
    struct error failure;    /* the first; ERROR_INVALID if either end has refused the other */
};

/* Reads the files. `host` is borrowed. End with mqtt_tls_fini, also after a failure; it accepts zeroes. */
int mqtt_tls_init(struct mqtt_tls *tls, const struct tls_options *options, const char *host,
                  struct error *error) MUST_CHECK;
void mqtt_tls_fini(struct mqtt_tls *tls);

#endif
