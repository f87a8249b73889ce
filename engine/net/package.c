#include "engine/net/package.h"

#include "engine/base/protobuf.h"
#include "engine/net/protocol.h"
#include "engine/net/request.h"

void package_write(Spate__Request__Submit *submit, struct buffer *bytes)
{
    Spate__ToCoordinator message = SPATE__TO_COORDINATOR__INIT;
    protocol_offer(&message);
    message.body_case = SPATE__TO_COORDINATOR__BODY_REQUEST;
    message.request = REQUEST(SUBMIT, .submit = submit);
    protobuf_append(bytes, &message.base);
}

int package_read(const struct buffer *bytes, Spate__Request__Submit *submit, struct error *error)
{
    Spate__ToCoordinator *message =
        spate__to_coordinator__unpack(NULL, bytes->size, (const uint8_t *)bytes->data);
    bool is_valid = message && versions_highest(versions_in_common(VERSIONS_OF(message), protocol_spoken)) &&
                    message->body_case == SPATE__TO_COORDINATOR__BODY_REQUEST &&
                    message->request->body_case == SPATE__REQUEST__BODY_SUBMIT;
    if (is_valid) {
        Spate__Request__Submit *packed = message->request->submit;
        submit->source = packed->source;
        submit->graph = packed->graph;
        packed->source = NULL;
        packed->graph = NULL;
    }
    protobuf_free(message);
    return is_valid ? 0
                    : error_set(error, ERROR_INVALID,
                                "the package is not one that this release's `spate pack` made");
}
