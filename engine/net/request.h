/* Shorthand for making requests to a coordinator. */
#ifndef ENGINE_NET_REQUEST_H
#define ENGINE_NET_REQUEST_H

#include "proto/control.pb-c.h"

/* A request that lasts to the end of the block: REQUEST(STATUS, .status = &target). */
#define REQUEST(kind, ...)                                                   \
    (&(Spate__Request){PROTOBUF_C_MESSAGE_INIT(&spate__request__descriptor), \
                       .body_case = SPATE__REQUEST__BODY_##kind, __VA_ARGS__})
#define EMPTY (&(Spate__Request__Empty)SPATE__REQUEST__EMPTY__INIT)
#define TARGET(topology) \
    (&(Spate__Target){PROTOBUF_C_MESSAGE_INIT(&spate__target__descriptor), .name = (topology)})

#endif
