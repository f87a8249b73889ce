#include "engine/net/socket.h"

#include <errno.h>
#include <pthread.h>

#include "engine/base/entropy.h"
#include "engine/base/memory.h"

/* Within a process, libzmq passes a message's bytes by pointer, through queues that ThreadSanitizer cannot
 * see. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define NOTE_SENT(part) __tsan_release(zmq_msg_data(part))
#define NOTE_RECEIVED(part) __tsan_acquire(zmq_msg_data(part))
#else
#define NOTE_SENT(part) ((void)0)
#define NOTE_RECEIVED(part) ((void)0)
#endif

enum {
    TERMINATION_PATIENCE_SECONDS = 2
};

int socket_context_new(void **zmq_context, struct error *error)
{
    *zmq_context = zmq_ctx_new();
    return *zmq_context ? 0 : error_from_errno(error, "cannot start ZeroMQ");
}

static void *terminate(void *zmq_context)
{
    while (zmq_ctx_term(zmq_context) != 0 && errno == EINTR)
        continue;
    return NULL;
}

/* With a ZAP handler, zmq_ctx_term now and then never returns although every socket is closed
 * (https://github.com/zeromq/libzmq/issues/2733). Nothing lingers, so it is safe to stop waiting. */
void socket_context_free(void *zmq_context)
{
    pthread_t thread;
    if (!zmq_context || pthread_create(&thread, NULL, terminate, zmq_context) != 0)
        return;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += TERMINATION_PATIENCE_SECONDS;
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0)
        pthread_detach(thread);
}

int socket_open(void *zmq_context, int type, void **socket, struct error *error)
{
    *socket = zmq_socket(zmq_context, type);
    if (!*socket)
        return error_from_errno(error, "cannot open a socket");
    socket_set(*socket, ZMQ_LINGER, 0);
    return 0;
}

void socket_set(void *socket, int option, int value)
{
    if (zmq_setsockopt(socket, option, &value, sizeof value) != 0)
        abort(); /* the option or its value is wrong */
}

void socket_choose_route(void *socket)
{
    uint64_t route[] = {entropy_next(), entropy_next()};
    *(uint8_t *)route |= 1; /* ZeroMQ reserves ids that start with a zero */
    zmq_setsockopt(socket, ZMQ_ROUTING_ID, route, sizeof route);
}

bool socket_send(void *socket, const void *bytes, size_t size, int flags)
{
    while (zmq_send(socket, bytes, size, flags | ZMQ_DONTWAIT) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool socket_send_message(void *socket, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    zmq_msg_t part;
    if (zmq_msg_init_size(&part, size) != 0)
        memory_exhausted(size);
    protobuf_c_message_pack(message, zmq_msg_data(&part));
    NOTE_SENT(&part);
    while (zmq_msg_send(&part, socket, ZMQ_DONTWAIT) < 0) {
        int cause = errno;
        if (cause != EINTR) {
            zmq_msg_close(&part);
            errno = cause;
            return false;
        }
    }
    return true;
}

static bool receive_part(void *socket, zmq_msg_t *part)
{
    while (zmq_msg_recv(part, socket, ZMQ_DONTWAIT) < 0)
        if (errno != EINTR)
            return false;
    NOTE_RECEIVED(part);
    return true;
}

size_t socket_receive(void *socket, zmq_msg_t *parts, size_t capacity)
{
    for (size_t i = 0; i < capacity; i++)
        zmq_msg_init(&parts[i]);
    zmq_msg_t surplus;
    zmq_msg_init(&surplus);
    size_t count = 0;
    for (bool has_more = true; has_more; count++) {
        zmq_msg_t *part = count < capacity ? &parts[count] : &surplus;
        if (!receive_part(socket, part))
            break;
        has_more = zmq_msg_more(part);
    }
    zmq_msg_close(&surplus);
    return count;
}

void socket_close_parts(zmq_msg_t *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        zmq_msg_close(&parts[i]);
}
