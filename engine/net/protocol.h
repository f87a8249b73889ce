/* What both ends of the coordinator's socket agree on, besides proto/control.proto. */
#ifndef ENGINE_NET_PROTOCOL_H
#define ENGINE_NET_PROTOCOL_H

#include <stdbool.h>

#include "proto/control.pb-c.h"

#define PROTOCOL_LOCAL_ENDPOINT "inproc://coordinator"

/* The versions that this release speaks; docs/edge.md says when they change. Use protocol_spoken instead, so
 * that compiling protocol.c alone with other numbers gives a build of another range. */
#ifndef PROTOCOL_VERSION
#define PROTOCOL_VERSION 1
#define PROTOCOL_OLDEST_VERSION 1
#endif

enum {
    PROTOCOL_MAX_REQUEST_BYTES = 192 << 20, /* a topology with its libraries */
    PROTOCOL_MAX_MESSAGE_BYTES = PROTOCOL_MAX_REQUEST_BYTES + (1 << 20),
    PROTOCOL_QUEUE_MESSAGES = 256, /* for each peer; more are dropped, and sent again later */
    PROTOCOL_ROUTE_BYTES = 16,
    PROTOCOL_HEARTBEAT_MS = 1000,
};

/* It is empty if `oldest` is above `newest`. */
struct versions {
    uint32_t oldest, newest;
};

struct versions_text {
    char text[sizeof "versions 4294967295 to 4294967295"];
};

extern const struct versions protocol_spoken;

/* The range in an Envelope, a ToCoordinator or a FromCoordinator. */
#define VERSIONS_OF(message)                                                                           \
    ((struct versions){(message)->has_oldest_version ? (message)->oldest_version : (message)->version, \
                       (message)->version})

struct versions versions_in_common(struct versions one, struct versions other);

static inline bool versions_include(struct versions range, uint32_t version)
{
    return range.oldest <= version && version <= range.newest;
}

/* The one to use, or 0 if the range is empty. */
uint32_t versions_highest(struct versions range);

/* Such as "version 1" or "versions 1 to 2". */
struct versions_text versions_describe(struct versions range);

/* Writes this release's range into the message. */
void protocol_offer(Spate__ToCoordinator *message);

#endif
