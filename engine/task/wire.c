#include "engine/task/wire.h"

#include "engine/data/packing.h"

struct wire_header {
    int64_t value;
    uint32_t kind;
    uint32_t from_task;
    uint32_t to_task;
    uint32_t input;
    uint32_t id;
    uint32_t window;
};

size_t wire_size(const struct message *message)
{
    return sizeof(struct wire_header) +
           (message->batch ? batch_packed_size(message->batch) : message->bytes.size);
}

void wire_encode(const struct message *message, char *bytes)
{
    struct wire_header header = {message->value, message->kind, message->from_task, message->to_task,
                                 message->input, message->id,   message->window};
    char *at = mempcpy(bytes, &header, sizeof header);
    if (message->batch)
        batch_pack(message->batch, at);
    else if (message->bytes.size)
        memcpy(at, message->bytes.data, message->bytes.size);
}

int wire_decode(spate_string bytes, struct message **message, struct error *error)
{
    struct wire_header header;
    if (!take_bytes(&bytes, &header, sizeof header) || header.kind >= MESSAGE_ORDER)
        return error_set(error, ERROR_FAILED, "a message is cut short or of an unknown kind");
    struct message *decoded = message_new(&(struct message){
        .kind = (enum message_kind)header.kind,
        .from_task = header.from_task,
        .to_task = header.to_task,
        .input = header.input,
        .id = header.id,
        .window = header.window,
        .value = header.value,
    });
    if (decoded->kind == MESSAGE_STATE_PART) {
        buffer_append(&decoded->bytes, bytes.data, bytes.size);
    } else if ((decoded->kind == MESSAGE_ROWS && !batch_unpack(&bytes, &decoded->batch)) || bytes.size != 0) {
        message_free(decoded);
        return error_set(error, ERROR_FAILED, "a message from task %u is malformed", header.from_task);
    }
    *message = decoded;
    return 0;
}
