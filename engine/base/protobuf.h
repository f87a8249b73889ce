/* What protobuf-c leaves out. */
#ifndef ENGINE_BASE_PROTOBUF_H
#define ENGINE_BASE_PROTOBUF_H

#include <protobuf-c/protobuf-c.h>

#include "engine/base/buffer.h"

/* Appends the packed message. */
void protobuf_append(struct buffer *bytes, const ProtobufCMessage *message);

/* A deep copy, of the same type. */
void *protobuf_copy(const ProtobufCMessage *message);

/* Frees a message that was copied or unpacked. It accepts NULL. */
void protobuf_free(void *message);

#endif
