/* Messages over a stream socket on a libuv loop, each after its size as four little-endian bytes. */
#ifndef ENGINE_NET_FRAMES_H
#define ENGINE_NET_FRAMES_H

#include <protobuf-c/protobuf-c.h>
#include <uv.h>

#include "engine/base/error.h"

enum {
    FRAMES_MAX_BYTES = 128 << 20 /* of one message; a larger one ends the stream with an error */
};

struct frames;

/* Either callback may send, pause or free. Neither is called from within the functions below. */
struct frames_handler {
    void *context;
    void (*on_frame)(void *context, const uint8_t *bytes, size_t size);

    /* Called once, after the last message. `error` is NULL if the peer just closed its end. */
    void (*on_end)(void *context, const struct error *error);
};

/* Takes the socket over and starts reading. */
struct frames *frames_new(uv_loop_t *loop, int socket, const struct frames_handler *handler);

/* Closes the socket and drops what is queued. The memory goes when the loop next runs. */
void frames_free(struct frames *frames);

/* These queue what cannot be written at once. What is sent to a peer that has gone is dropped, without a
 * SIGPIPE. */
void frames_send(struct frames *frames, const ProtobufCMessage *message);
void frames_send_bytes(struct frames *frames, const void *bytes, size_t size);
size_t frames_queued_bytes(const struct frames *frames);

/* Blocks until the queue is written or the peer has gone. For the last words before frames_free. */
void frames_flush(struct frames *frames);

/* Stops or resumes reading. Messages that have already been read are still delivered. */
void frames_pause(struct frames *frames, bool is_paused);

#endif
