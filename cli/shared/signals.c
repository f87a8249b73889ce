#include "cli/shared/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "engine/base/clock.h"

/* `timeout` and some supervisors signal a process and then its group. That is one request, not two. */
#define ECHO_NS (100 * MILLISECOND_NS)

static int wake_pipe[2];
static _Atomic int64_t last_request_ns;
static _Atomic int request_count;
static _Atomic int gentle_requests = 1; /* the one after these kills */

static void wake(int number)
{
    (void)number;
    int saved = errno;
    ssize_t written = write(wake_pipe[1], "", 1);
    (void)written; /* a full pipe is readable already */
    errno = saved;
}

static void request_end(int number)
{
    int64_t now_ns = clock_steady_ns(), last_ns = last_request_ns;
    if ((last_ns && now_ns - last_ns <= ECHO_NS) ||
        !atomic_compare_exchange_strong(&last_request_ns, &last_ns, now_ns))
        return;
    if (++request_count <= gentle_requests) {
        wake(number);
    } else {
        signal(number, SIG_DFL);
        raise(number);
    }
}

static void request_haste(int number)
{
    request_count = gentle_requests;
    wake(number);
}

static void handle(int number, void (*handler)(int number))
{
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

int signals_catch(int *descriptor, struct error *error)
{
    if (pipe2(wake_pipe, O_CLOEXEC | O_NONBLOCK) != 0)
        return error_from_errno(error, "cannot make a pipe");
    handle(SIGINT, request_end);
    handle(SIGTERM, request_end);
    *descriptor = wake_pipe[0];
    return 0;
}

void signals_catch_children(void)
{
    handle(SIGCHLD, wake);
}

bool signals_take(void)
{
    char bytes[64];
    while (read(wake_pipe[0], bytes, sizeof bytes) > 0)
        continue;
    return request_count > 0;
}

bool descriptor_await(int descriptor, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, timeout_ms) > 0;
}

static void on_signal(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct service *service = CONTAINER_OF(poll, struct service, signals);
    if (service->wind_down && signals_take() && request_count < gentle_requests) {
        service->wind_down(service);
        return;
    }
    uv_poll_stop(poll);
    service->stop(service);
}

int service_init(struct service *service, void (*stop)(struct service *service), struct error *error)
{
    int descriptor;
    if (signals_catch(&descriptor, error))
        return ERROR_FAILED;
    int status = uv_loop_init(&service->loop);
    if (!status && (status = uv_poll_init(&service->loop, &service->signals, descriptor)))
        uv_loop_close(&service->loop);
    if (status)
        return error_set(error, ERROR_FAILED, "cannot start an event loop: %s", uv_strerror(status));
    service->stop = stop;
    service->wind_down = NULL;
    uv_poll_start(&service->signals, UV_READABLE, on_signal);
    uv_unref((uv_handle_t *)&service->signals);
    return 0;
}

void service_wind_down_first(struct service *service, void (*wind_down)(struct service *service))
{
    service->wind_down = wind_down;
    gentle_requests = 2;
    handle(SIGNAL_HASTE, request_haste);
}

void service_run(struct service *service)
{
    uv_run(&service->loop, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&service->signals, NULL);
    uv_run(&service->loop, UV_RUN_DEFAULT);
    uv_loop_close(&service->loop);
}
