#include "engine/net/watcher.h"

#include <zmq.h>

#include "engine/base/memory.h"

struct watcher {
    void *socket; /* NULL once freed */
    void (*on_message)(void *context);
    void *context;
    uv_poll_t poll;
    uv_prepare_t before_sleep;
    uv_idle_t backlog; /* keeps the loop awake while messages wait */
    int open_handles;
};

static bool has_message(const struct watcher *watcher)
{
    int events = 0;
    size_t size = sizeof events;
    while (watcher->socket && zmq_getsockopt(watcher->socket, ZMQ_EVENTS, &events, &size) != 0)
        if (errno != EINTR)
            return false;
    return events & ZMQ_POLLIN;
}

static void deliver(struct watcher *watcher)
{
    for (int count = 0; count < WATCHER_MESSAGES_PER_TURN && has_message(watcher); count++)
        watcher->on_message(watcher->context);
}

static void on_signalled(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    deliver(poll->data);
}

static void on_backlog(uv_idle_t *idle)
{
    uv_idle_stop(idle);
    deliver(idle->data);
}

static void on_before_sleep(uv_prepare_t *prepare)
{
    struct watcher *watcher = prepare->data;
    if (has_message(watcher))
        uv_idle_start(&watcher->backlog, on_backlog);
}

struct watcher *watcher_new(uv_loop_t *loop, void *socket, void (*on_message)(void *context), void *context)
{
    struct watcher *watcher = memory_new(1, sizeof *watcher);
    *watcher = (struct watcher){.socket = socket, .on_message = on_message, .context = context};
    int descriptor = -1;
    size_t size = sizeof descriptor;
    zmq_getsockopt(socket, ZMQ_FD, &descriptor, &size);
    if (uv_poll_init(loop, &watcher->poll, descriptor) != 0)
        abort(); /* not a socket, or watched twice */
    uv_prepare_init(loop, &watcher->before_sleep);
    uv_idle_init(loop, &watcher->backlog);
    watcher->poll.data = watcher->before_sleep.data = watcher->backlog.data = watcher;
    watcher->open_handles = 3;
    uv_poll_start(&watcher->poll, UV_READABLE, on_signalled);
    uv_prepare_start(&watcher->before_sleep, on_before_sleep);
    return watcher;
}

static void on_closed(uv_handle_t *handle)
{
    struct watcher *watcher = handle->data;
    if (--watcher->open_handles == 0)
        free(watcher);
}

void watcher_free(struct watcher *watcher)
{
    if (!watcher)
        return;
    watcher->socket = NULL;
    uv_close((uv_handle_t *)&watcher->poll, on_closed);
    uv_close((uv_handle_t *)&watcher->before_sleep, on_closed);
    uv_close((uv_handle_t *)&watcher->backlog, on_closed);
}
