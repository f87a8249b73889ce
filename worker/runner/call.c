#include "worker/runner/call.h"

#include "engine/base/memory.h"
#include "engine/net/socket.h"
#include "engine/net/watcher.h"

enum {
    EAGER_GREETING_MS = 25, /* until one has been echoed */
    MAX_WAITING_GREETINGS = 1000,
    UNANSWERED_MS = 5000,
};

struct call {
    struct call_config config;
    uv_timer_t timer;
    void *socket;
    struct watcher *watcher;
    bool is_answered;
};

static void on_readable(void *context)
{
    struct call *call = context;
    zmq_msg_t frame;
    bool is_whole = socket_receive(call->socket, &frame, 1) == 1;
    call->is_answered = true;
    if (is_whole && zmq_msg_size(&frame) != CALL_GREETING_BYTES)
        call->config.on_frame(call->config.context, call->config.lane,
                              (spate_string){zmq_msg_data(&frame), zmq_msg_size(&frame)});
    socket_close_parts(&frame, 1);
}

static void hang_up(struct call *call)
{
    watcher_free(call->watcher);
    if (call->socket)
        zmq_close(call->socket);
    call->watcher = call->socket = NULL;
    call->is_answered = false;
}

static int dial(struct call *call, struct error *error)
{
    if (lane_open_dialer(call->config.lane, &call->socket, error))
        return ERROR_FAILED;
    socket_choose_route(call->socket);
    socket_set(call->socket, ZMQ_SNDHWM, MAX_WAITING_GREETINGS);
    socket_set(call->socket, ZMQ_CONNECT_TIMEOUT, UNANSWERED_MS);
    call->watcher = watcher_new(call->config.loop, call->socket, on_readable, call);
    return lane_connect(call->config.lane, call->socket, error);
}

static bool greet(struct call *call)
{
    return call->socket && socket_send(call->socket, &call->config.lane_number, CALL_GREETING_BYTES, 0);
}

/* A peer refuses our key until it has the layout too, and ZeroMQ does not try again after a refusal. Its
 * socket then takes no more messages. */
static void on_timer(uv_timer_t *timer)
{
    struct call *call = timer->data;
    struct error error;
    if (!greet(call)) {
        hang_up(call);
        if (dial(call, &error)) {
            call->config.on_failure(call->config.context, &error);
            return;
        }
        greet(call);
    }
    uv_timer_start(timer, on_timer, call->is_answered ? LANE_HEARTBEAT_MS : EAGER_GREETING_MS, 0);
}

struct call *call_new(const struct call_config *config)
{
    struct call *call = memory_new(1, sizeof *call);
    call->config = *config;
    uv_timer_init(config->loop, &call->timer);
    call->timer.data = call;
    uv_timer_start(&call->timer, on_timer, 0, 0);
    return call;
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void call_free(struct call *call)
{
    if (!call)
        return;
    hang_up(call);
    uv_close((uv_handle_t *)&call->timer, on_closed);
}
