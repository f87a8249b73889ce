/* Decides which clients may connect to the servers of one ZeroMQ context (ZAP, ZeroMQ RFC 27). */
#ifndef ENGINE_NET_ZAP_H
#define ENGINE_NET_ZAP_H

#include <uv.h>
#include <zmq.h>

#include "engine/base/error.h"

#define ZAP_DOMAIN "spate"

struct zap;

/* Called on the loop, once per handshake. */
typedef bool zap_allow(void *context, const char *public_key);

/* A ZeroMQ context takes one handler. */
int zap_new(uv_loop_t *loop, void *zmq_context, zap_allow *allow, void *context, struct zap **zap,
            struct error *error) MUST_CHECK;

/* As zap_allow, for a client that gives a public key as its name. The password has no final zero. */
typedef bool zap_allow_password(void *context, const char *public_key, const char *password, size_t size);

/* Makes the socket, before it binds, a server of the PLAIN mechanism. Whoever reads such a connection can
 * repeat its password, so that keeps strangers out but proves nothing about a message. */
int zap_ask_passwords(struct zap *zap, void *socket, zap_allow_password *allow,
                      struct error *error) MUST_CHECK;

/* Close the servers first. The memory goes when the loop next runs. */
void zap_free(struct zap *zap);

/* The public key that the sender proved to hold, or named with its password, or NULL. It lasts as long as the
 * message. Ask a part that the peer sent, rather than the routing id before it. */
const char *zap_sender_key(const zmq_msg_t *message);

#endif
