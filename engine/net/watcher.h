/* A ZeroMQ socket on a libuv loop.
 *
 * The socket's descriptor signals only changes, and any send or receive may swallow one. So the watcher also
 * asks the socket itself each time before the loop sleeps, and any callback but that of a prepare handle may
 * use the socket freely. */
#ifndef ENGINE_NET_WATCHER_H
#define ENGINE_NET_WATCHER_H

#include <uv.h>

#include "engine/base/common.h"

enum {
    WATCHER_MESSAGES_PER_TURN = 64 /* then the loop's other handles get theirs */
};

struct watcher;

/* `on_message` is called while a message waits, and must receive one, with all of its parts. */
struct watcher *watcher_new(uv_loop_t *loop, void *socket, void (*on_message)(void *context), void *context);

/* Call it before closing the socket; `on_message` may do so. The memory goes when the loop next runs. */
void watcher_free(struct watcher *watcher);

#endif
