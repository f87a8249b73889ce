/* ZeroMQ calls that never block and are not upset by signals. */
#ifndef ENGINE_NET_SOCKET_H
#define ENGINE_NET_SOCKET_H

#include <protobuf-c/protobuf-c.h>
#include <zmq.h>

#include "engine/base/error.h"

int socket_context_new(void **zmq_context, struct error *error) MUST_CHECK;

/* Waits until its sockets are closed. NULL is accepted. */
void socket_context_free(void *zmq_context);

/* The socket drops what is unsent when it is closed. */
int socket_open(void *zmq_context, int type, void **socket, struct error *error) MUST_CHECK;
void socket_set(void *socket, int option, int value);

/* Gives it a routing id that lasts across reconnections. Being random, no other peer can claim it. */
void socket_choose_route(void *socket);

/* These return whether the part was queued, and set errno if not. */
bool socket_send(void *socket, const void *bytes, size_t size, int flags);
bool socket_send_message(void *socket, const ProtobufCMessage *message);

/* Receives one message and returns its number of parts, or 0 if none waits. Parts beyond `capacity` are
 * dropped. The caller closes all `capacity` parts in any case. */
size_t socket_receive(void *socket, zmq_msg_t *parts, size_t capacity);
void socket_close_parts(zmq_msg_t *parts, size_t count);

#endif
