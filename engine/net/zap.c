#include "engine/net/zap.h"

#include <string.h>

#include "engine/base/memory.h"
#include "engine/net/curve.h"
#include "engine/net/socket.h"
#include "engine/net/watcher.h"

enum request_part {
    PART_VERSION,
    PART_REQUEST_ID,
    PART_DOMAIN,
    PART_ADDRESS,
    PART_ROUTING_ID,
    PART_MECHANISM,
    PART_CLIENT_KEY, /* for PLAIN, the name */
    PART_PASSWORD,   /* only for PLAIN */
    PART_COUNT
};

struct zap {
    void *socket;
    struct watcher *watcher;
    zap_allow *allow;
    zap_allow_password *allow_password; /* or NULL */
    void *context;
};

static bool part_equals(zmq_msg_t *part, const char *text)
{
    return zmq_msg_size(part) == strlen(text) && memcmp(zmq_msg_data(part), text, strlen(text)) == 0;
}

static void send_text(struct zap *zap, const char *text, int flags)
{
    socket_send(zap->socket, text, strlen(text), flags);
}

static bool allows_curve(const struct zap *zap, zmq_msg_t *parts, char key[CURVE_KEY_TEXT_BYTES])
{
    return part_equals(&parts[PART_MECHANISM], "CURVE") &&
           zmq_msg_size(&parts[PART_CLIENT_KEY]) == CURVE_KEY_BYTES &&
           zmq_z85_encode(key, zmq_msg_data(&parts[PART_CLIENT_KEY]), CURVE_KEY_BYTES) &&
           zap->allow(zap->context, key);
}

static bool allows_plain(const struct zap *zap, zmq_msg_t *parts, char key[CURVE_KEY_TEXT_BYTES])
{
    if (!zap->allow_password || !part_equals(&parts[PART_MECHANISM], "PLAIN") ||
        zmq_msg_size(&parts[PART_CLIENT_KEY]) != CURVE_KEY_TEXT_BYTES - 1)
        return false;
    memcpy(key, zmq_msg_data(&parts[PART_CLIENT_KEY]), CURVE_KEY_TEXT_BYTES - 1);
    key[CURVE_KEY_TEXT_BYTES - 1] = '\0';
    return zap->allow_password(zap->context, key, zmq_msg_data(&parts[PART_PASSWORD]),
                               zmq_msg_size(&parts[PART_PASSWORD]));
}

static void on_request(void *context)
{
    struct zap *zap = context;
    zmq_msg_t parts[PART_COUNT];
    size_t count = socket_receive(zap->socket, parts, PART_COUNT);
    char key[CURVE_KEY_TEXT_BYTES];
    bool is_allowed = (count == PART_CLIENT_KEY + 1 && allows_curve(zap, parts, key)) ||
                      (count == PART_PASSWORD + 1 && allows_plain(zap, parts, key));
    if (count > 0) {
        zmq_msg_t *id = &parts[PART_REQUEST_ID];
        send_text(zap, "1.0", ZMQ_SNDMORE);
        socket_send(zap->socket, zmq_msg_data(id), zmq_msg_size(id), ZMQ_SNDMORE);
        send_text(zap, is_allowed ? "200" : "400", ZMQ_SNDMORE);
        send_text(zap, is_allowed ? "OK" : "Unknown key", ZMQ_SNDMORE);
        send_text(zap, is_allowed ? key : "", ZMQ_SNDMORE);
        send_text(zap, "", 0); /* no metadata */
    }
    socket_close_parts(parts, PART_COUNT);
}

int zap_new(uv_loop_t *loop, void *zmq_context, zap_allow *allow, void *context, struct zap **zap,
            struct error *error)
{
    void *socket;
    if (socket_open(zmq_context, ZMQ_REP, &socket, error) != 0)
        return ERROR_FAILED;
    if (zmq_bind(socket, "inproc://zeromq.zap.01") != 0) {
        int status = error_from_errno(error, "cannot start the ZAP handler");
        zmq_close(socket);
        return status;
    }
    *zap = memory_new(1, sizeof **zap);
    **zap = (struct zap){socket, watcher_new(loop, socket, on_request, *zap), allow, NULL, context};
    return 0;
}

int zap_ask_passwords(struct zap *zap, void *socket, zap_allow_password *allow, struct error *error)
{
    int yes = 1;
    zap->allow_password = allow;
    if (zmq_setsockopt(socket, ZMQ_PLAIN_SERVER, &yes, sizeof yes) != 0 ||
        zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, ZAP_DOMAIN, strlen(ZAP_DOMAIN)) != 0)
        return error_from_errno(error, "cannot set up a PLAIN server");
    return 0;
}

void zap_free(struct zap *zap)
{
    if (!zap)
        return;
    watcher_free(zap->watcher);
    zmq_close(zap->socket);
    free(zap);
}

const char *zap_sender_key(const zmq_msg_t *message)
{
    const char *key = zmq_msg_gets(message, "User-Id");
    return key && *key ? key : NULL;
}
