/* Decides which CURVE clients may connect to the servers of one ZeroMQ context (ZAP, ZeroMQ RFC 27). */
#ifndef ENGINE_NET_ZAP_H
#define ENGINE_NET_ZAP_H

#include <uv.h>
#include <zmq.h>

#include "engine/base/error.h"

struct zap;

/* Called on the loop, once per handshake. */
typedef bool zap_allow(void *context, const char *public_key);

/* A ZeroMQ context takes one handler. */
int zap_new(uv_loop_t *loop, void *zmq_context, zap_allow *allow, void *context, struct zap **zap,
            struct error *error) MUST_CHECK;

/* Close the servers first. The memory goes when the loop next runs. */
void zap_free(struct zap *zap);

/* The public key that the sender proved to hold, or NULL. It lasts as long as the message. Ask a part that
 * the peer sent, rather than the routing id before it. */
const char *zap_sender_key(const zmq_msg_t *message);

#endif
