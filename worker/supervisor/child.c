#include "worker/supervisor/child.h"

#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/memory.h"
#include "engine/net/frames.h"
#include "worker/runner/runner.h"
#include "worker/supervisor/lines.h"
#include "worker/supervisor/process.h"

enum {
    TAG_TYPE_BITS = 3,
    MAX_UNREAD_BYTES = 256 << 20 /* a runner that leaves more of its messages unread is killed */
};

struct child {
    struct child_handler handler;
    union { /* tells of the exit */
        uv_handle_t handle;
        uv_signal_t signal;
        uv_async_t async;
    } notice;

    int control;
    struct frames *frames; /* owns `control`; NULL once that has ended */
    bool has_exited;
    int status; /* as from wait() */
    char *kill_cause;

    struct process process; /* its pid is 0 for a thread */
    struct lines *output;
    struct lines *errors;

    pthread_t thread;
    const spate_operator *const *builtins;
    int thread_control;
};

static void on_closed(uv_handle_t *notice)
{
    struct child *child = notice->data;
    free(child->kill_cause);
    free(child);
}

static void report_if_over(struct child *child)
{
    if (!child->has_exited || child->frames)
        return;
    char *cause = process_describe_exit(&child->process, child->status);
    child->handler.on_exit(child->handler.context, cause && child->kill_cause ? child->kill_cause : cause);
    free(cause);
    uv_close(&child->notice.handle, on_closed);
}

static void note_exit(struct child *child)
{
    child->has_exited = true;
    if (child->process.pid) {
        /* Half a row would run into the first that the next attempt writes. */
        lines_end(child->output, child->status == 0);
        lines_end(child->errors, true);
    }
    if (child->frames) { /* it ends after what is queued, even if a descendant holds the other end */
        shutdown(child->control, SHUT_RD);
        frames_pause(child->frames, false);
    }
    report_if_over(child);
}

/* Metrics and chunks vouch for no row, and come so often that they would defeat a pause of the output. A
 * FromRunner has one field, so its first byte is that field's tag. */
static bool may_overtake_rows(const uint8_t *bytes, size_t size)
{
    int kind = size ? bytes[0] >> TAG_TYPE_BITS : SPATE__FROM_RUNNER__BODY__NOT_SET;
    return kind == SPATE__FROM_RUNNER__BODY_METRICS || kind == SPATE__FROM_RUNNER__BODY_CHUNK;
}

static void on_frame(void *context, const uint8_t *bytes, size_t size)
{
    struct child *child = context;
    if (child->process.pid && !child->has_exited && !may_overtake_rows(bytes, size))
        lines_catch_up(child->output);
    child->handler.on_message(child->handler.context, bytes, size);
}

static void on_frames_end(void *context, const struct error *error)
{
    struct child *child = context;
    if (error && !child->has_exited)
        child_kill(child, NULL);
    frames_free(child->frames);
    child->frames = NULL;
    report_if_over(child);
}

static void on_rows(void *context, const char *text, size_t size)
{
    struct child *child = context;
    child->handler.on_output(child->handler.context, SPATE__LOG_CHUNK__STREAM__ROWS, text, size);
}

static void on_messages(void *context, const char *text, size_t size)
{
    struct child *child = context;
    child->handler.on_output(child->handler.context, SPATE__LOG_CHUNK__STREAM__MESSAGES, text, size);
}

static void on_child_signal(uv_signal_t *signal, int number)
{
    (void)number;
    struct child *child = signal->data;
    if (!child->has_exited && process_reap(&child->process, &child->status))
        note_exit(child);
}

static int start_process(uv_loop_t *loop, struct child *child, const struct launch *launch, int control,
                         struct error *error)
{
    uv_signal_init(loop, &child->notice.signal);
    uv_signal_start(&child->notice.signal, on_child_signal, SIGCHLD);
    int status = process_start(control, launch, &child->process, error);
    close(control);
    if (status != 0)
        return status;
    child->output = lines_new(loop, child->process.output, on_rows, child);
    child->errors = lines_new(loop, child->process.errors, on_messages, child);
    return 0;
}

static void *run_thread(void *argument)
{
    struct child *child = argument;
    int exit_status = runner_main(child->thread_control, child->builtins, false);
    child->status = W_EXITCODE(exit_status, 0);
    uv_async_send(&child->notice.async);
    return NULL;
}

static void on_thread_done(uv_async_t *async)
{
    struct child *child = async->data;
    pthread_join(child->thread, NULL);
    note_exit(child);
}

static int start_thread(uv_loop_t *loop, struct child *child, int control, struct error *error)
{
    if (uv_async_init(loop, &child->notice.async, on_thread_done) != 0)
        abort(); /* the loop has made the descriptor for this already */
    child->thread_control = control;
    int cause = pthread_create(&child->thread, NULL, run_thread, child);
    if (cause == 0)
        return 0;
    close(control);
    errno = cause;
    return error_from_errno(error, "cannot start a thread");
}

int child_start(uv_loop_t *loop, const spate_operator *const *builtins, const struct launch *launch,
                const Spate__ToRunner *boot, const struct child_handler *handler, struct child **result,
                struct error *error)
{
    if (builtins && launch)
        return error_set(error, ERROR_FAILED,
                         "this worker's runners are threads, which no launcher can wrap");
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno(error, "cannot make a control socket");
    struct child *child = memory_new(1, sizeof *child);
    child->handler = *handler;
    child->builtins = builtins;
    child->control = ends[0];
    child->notice.handle.data = child;
    int status = builtins ? start_thread(loop, child, ends[1], error)
                          : start_process(loop, child, launch, ends[1], error);
    if (status != 0) {
        close(ends[0]);
        uv_close(&child->notice.handle, on_closed);
        return status;
    }
    child->frames = frames_new(loop, ends[0], &(struct frames_handler){child, on_frame, on_frames_end});
    frames_send(child->frames, &boot->base);
    *result = child;
    return 0;
}

void child_send(struct child *child, const uint8_t *bytes, size_t size)
{
    if (!child->frames)
        return;
    if (frames_queued_bytes(child->frames) > MAX_UNREAD_BYTES)
        child_kill(child, "it had stopped reading its messages");
    else
        frames_send_bytes(child->frames, bytes, size);
}

void child_pause(struct child *child, bool pauses_output, bool pauses_messages)
{
    if (child->has_exited)
        return;
    if (child->frames)
        frames_pause(child->frames, pauses_messages);
    if (child->process.pid) {
        lines_pause(child->output, pauses_output);
        lines_pause(child->errors, pauses_output);
    }
}

void child_kill(struct child *child, const char *cause)
{
    if (child->has_exited)
        return;
    if (cause && !child->kill_cause)
        child->kill_cause = string_copy(cause);
    if (child->process.pid)
        process_kill(&child->process);
    else if (child->frames) /* a thread cannot be killed, but it ends when its socket does */
        shutdown(child->control, SHUT_RDWR);
}
