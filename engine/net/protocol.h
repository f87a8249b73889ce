/* What both ends of the coordinator's socket agree on, besides proto/control.proto. */
#ifndef ENGINE_NET_PROTOCOL_H
#define ENGINE_NET_PROTOCOL_H

#include "proto/control.pb-c.h"

#define PROTOCOL_LOCAL_ENDPOINT "inproc://coordinator"

enum {
    PROTOCOL_VERSION = 1,
    PROTOCOL_MAX_REQUEST_BYTES = 192 << 20, /* a topology with its libraries */
    PROTOCOL_MAX_MESSAGE_BYTES = PROTOCOL_MAX_REQUEST_BYTES + (1 << 20),
    PROTOCOL_QUEUE_MESSAGES = 256, /* for each peer; more are dropped, and sent again later */
    PROTOCOL_ROUTE_BYTES = 16,
    PROTOCOL_HEARTBEAT_MS = 1000,
};

#endif
