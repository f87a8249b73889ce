#include "engine/net/frames.h"

#include <endian.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "engine/base/buffer.h"
#include "engine/base/memory.h"

enum {
    PREFIX_BYTES = 4,
    READ_BYTES = 64 << 10
};

struct frames {
    uv_poll_t poll;
    int socket;
    struct frames_handler handler;
    struct buffer input;
    struct buffer output;
    size_t written; /* of `output` */
    int events;     /* those being polled for */
    bool is_paused;
    bool has_ended; /* or was freed */
};

static void on_ready(uv_poll_t *poll, int status, int events);

static void watch(struct frames *frames)
{
    int events = (frames->is_paused ? 0 : UV_READABLE) | (frames->output.size ? UV_WRITABLE : 0);
    if (frames->has_ended)
        events = 0;
    if (events == frames->events)
        return;
    frames->events = events;
    if (events)
        uv_poll_start(&frames->poll, events, on_ready);
    else
        uv_poll_stop(&frames->poll);
}

static void end(struct frames *frames, const struct error *error)
{
    frames->has_ended = true;
    watch(frames);
    frames->handler.on_end(frames->handler.context, error);
}

static void write_queued(struct frames *frames)
{
    struct buffer *output = &frames->output;
    while (frames->written < output->size) {
        ssize_t size =
            send(frames->socket, output->data + frames->written, frames_queued_bytes(frames), MSG_NOSIGNAL);
        if (size >= 0)
            frames->written += (size_t)size;
        else if (errno == EAGAIN)
            break;
        else if (errno != EINTR)
            frames->written = output->size; /* the reading side reports the end */
    }
    if (frames->written > output->size / 2) {
        buffer_consume(output, frames->written);
        frames->written = 0;
    }
    watch(frames);
}

static void deliver(struct frames *frames)
{
    size_t used = 0;
    while (!frames->has_ended && frames->input.size - used >= PREFIX_BYTES) {
        const uint8_t *at = (const uint8_t *)frames->input.data + used;
        uint32_t size;
        memcpy(&size, at, sizeof size);
        size = le32toh(size);
        if (size > FRAMES_MAX_BYTES) {
            struct error error;
            error_format(&error, ERROR_FAILED, "a message of %u bytes is over the limit of %d", size,
                         FRAMES_MAX_BYTES);
            end(frames, &error);
            return;
        }
        if (frames->input.size - used - PREFIX_BYTES < size)
            break;
        frames->handler.on_frame(frames->handler.context, at + PREFIX_BYTES, size);
        used += PREFIX_BYTES + size;
    }
    if (used)
        buffer_consume(&frames->input, used);
}

/* Returns whether there may be more. */
static bool read_some(struct frames *frames)
{
    ssize_t size = recv(frames->socket, buffer_reserve(&frames->input, READ_BYTES), READ_BYTES, 0);
    if (size > 0) {
        frames->input.size += (size_t)size;
        deliver(frames);
        return !frames->has_ended;
    }
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    struct error error = {0};
    if (size < 0 && errno != ECONNRESET) /* a reset only says that the peer left some of ours unread */
        error_format_errno(&error, "cannot read a message");
    else if (frames->input.size)
        error_format(&error, ERROR_FAILED, "the stream ended within a message");
    end(frames, error.code ? &error : NULL);
    return false;
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct frames *frames = poll->data;
    if (status < 0) { /* libuv has stopped polling, but the peer's last messages may still wait */
        frames->events = 0;
        while (read_some(frames))
            continue;
        watch(frames);
        return;
    }
    if (events & UV_WRITABLE)
        write_queued(frames);
    if (events & UV_READABLE)
        read_some(frames);
}

struct frames *frames_new(uv_loop_t *loop, int socket, const struct frames_handler *handler)
{
    struct frames *frames = memory_new(1, sizeof *frames);
    frames->socket = socket;
    frames->handler = *handler;
    if (uv_poll_init(loop, &frames->poll, socket) != 0) /* this also makes it non-blocking */
        abort();
    frames->poll.data = frames;
    watch(frames);
    return frames;
}

static void on_closed(uv_handle_t *handle)
{
    struct frames *frames = handle->data;
    buffer_fini(&frames->input);
    buffer_fini(&frames->output);
    free(frames);
}

void frames_free(struct frames *frames)
{
    if (!frames)
        return;
    frames->has_ended = true;
    watch(frames);
    uv_close((uv_handle_t *)&frames->poll, on_closed);
    close(frames->socket);
}

static void append_prefix(struct frames *frames, size_t size)
{
    uint32_t prefix = htole32((uint32_t)size);
    buffer_append(&frames->output, &prefix, sizeof prefix);
}

void frames_send(struct frames *frames, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    append_prefix(frames, size);
    frames->output.size += protobuf_c_message_pack(message, (uint8_t *)buffer_reserve(&frames->output, size));
    write_queued(frames);
}

void frames_send_bytes(struct frames *frames, const void *bytes, size_t size)
{
    append_prefix(frames, size);
    buffer_append(&frames->output, bytes, size);
    write_queued(frames);
}

size_t frames_queued_bytes(const struct frames *frames)
{
    return frames->output.size - frames->written;
}

void frames_flush(struct frames *frames)
{
    while (frames_queued_bytes(frames)) {
        poll(&(struct pollfd){.fd = frames->socket, .events = POLLOUT}, 1, -1);
        write_queued(frames);
    }
}

void frames_pause(struct frames *frames, bool is_paused)
{
    frames->is_paused = is_paused;
    watch(frames);
}
