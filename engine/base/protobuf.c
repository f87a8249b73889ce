#include "engine/base/protobuf.h"

#include "engine/base/memory.h"

void protobuf_append(struct buffer *bytes, const ProtobufCMessage *message)
{
    char *room = buffer_reserve(bytes, protobuf_c_message_get_packed_size(message));
    bytes->size += protobuf_c_message_pack(message, (uint8_t *)room);
}

void *protobuf_copy(const ProtobufCMessage *message)
{
    struct buffer bytes = {0};
    protobuf_append(&bytes, message);
    ProtobufCMessage *copy =
        protobuf_c_message_unpack(message->descriptor, NULL, bytes.size, (uint8_t *)bytes.data);
    if (!copy)
        memory_exhausted(bytes.size);
    buffer_fini(&bytes);
    return copy;
}

void protobuf_free(void *message)
{
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}
