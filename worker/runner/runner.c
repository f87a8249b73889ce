/* A runner's loop: it obeys the coordinator, and passes on what its tasks report. */
#include "worker/runner/runner.h"

#include <pthread.h>
#include <unistd.h>

#include "engine/base/log.h"
#include "engine/net/frames.h"
#include "worker/runner/crash.h"
#include "worker/runner/crew.h"
#include "worker/runner/deployment.h"

enum {
    METRICS_INTERVAL_MS = 250,
    /* How long tasks get to end once the worker has gone. Otherwise the coordinator keeps the time. */
    ORPHAN_PATIENCE_MS = 1000,
};

struct task_report {
    uint32_t task;
    Spate__TaskReport__Kind kind;
    uint32_t id;
};

struct runner {
    const spate_operator *const *builtins;
    uv_loop_t loop;
    struct frames *control;
    uv_timer_t timer;
    uv_async_t news;

    Spate__ToRunner *boot, *layout;
    struct plan *plan;
    struct transport *transport;
    struct crew *crew;
    bool is_started, is_exiting, is_closed, has_reported_failure;

    pthread_mutex_t lock; /* guards what the tasks' threads leave for the loop */
    struct task_report *reports;
    uint32_t report_count;
    struct error failure;
};

/* ---- To the coordinator ---- */

static void tell(struct runner *runner, Spate__FromRunner message)
{
    message.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&spate__from_runner__descriptor);
    frames_send(runner->control, &message.base);
}

static void tell_failure(struct runner *runner, enum error_code code, const char *text)
{
    if (runner->has_reported_failure)
        return;
    runner->has_reported_failure = true;
    Spate__FromRunner__Failure failure = SPATE__FROM_RUNNER__FAILURE__INIT;
    failure.message = (char *)text;
    failure.has_is_invalid = failure.is_invalid = code == ERROR_INVALID;
    tell(runner, (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_FAILURE, .failure = &failure});
}

static void tell_metrics(struct runner *runner, uint32_t task)
{
    struct arena arena = {0};
    Spate__FromRunner__Metrics metrics = SPATE__FROM_RUNNER__METRICS__INIT;
    crew_describe(runner->crew, task, &arena, &metrics);
    tell(runner, (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_METRICS, .metrics = &metrics});
    arena_fini(&arena);
}

static void tell_report(struct runner *runner, const struct task_report *news)
{
    /* The size of the next step follows from the first, and a retiring task's totals are in the second. */
    if (news->kind == SPATE__TASK_REPORT__KIND__INSTALLED || news->kind == SPATE__TASK_REPORT__KIND__SHIPPED)
        tell_metrics(runner, news->task);
    Spate__TaskReport report = SPATE__TASK_REPORT__INIT;
    report.task = news->task;
    report.kind = news->kind;
    report.has_id = true;
    report.id = news->id;
    tell(runner, (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_REPORT, .report = &report});
}

static void on_metrics_timer(uv_timer_t *timer)
{
    struct runner *runner = timer->data;
    if (frames_queued_bytes(runner->control) == 0)
        tell_metrics(runner, CREW_ALL_TASKS);
}

/* ---- From the tasks' threads ---- */

static void leave_report(void *context, uint32_t task, Spate__TaskReport__Kind kind, uint32_t id)
{
    struct runner *runner = context;
    pthread_mutex_lock(&runner->lock);
    *ARRAY_PUSH(runner->reports, runner->report_count) = (struct task_report){task, kind, id};
    pthread_mutex_unlock(&runner->lock);
    uv_async_send(&runner->news);
}

static void leave_failure(void *context, const struct error *error)
{
    struct runner *runner = context;
    pthread_mutex_lock(&runner->lock);
    if (!runner->failure.code)
        runner->failure = *error;
    pthread_mutex_unlock(&runner->lock);
    uv_async_send(&runner->news);
}

static void wake_loop(void *context)
{
    struct runner *runner = context;
    uv_async_send(&runner->news);
}

/* ---- Ending ---- */

static void close_all(struct runner *runner)
{
    runner->is_closed = true;
    if (runner->crew) {
        tell_metrics(runner, CREW_ALL_TASKS);
        crew_free(runner->crew);
    }
    if (runner->transport)
        transport_close(runner->transport);
    frames_flush(runner->control);
    frames_free(runner->control);
    uv_close((uv_handle_t *)&runner->timer, NULL);
    uv_close((uv_handle_t *)&runner->news, NULL);
}

static void on_news(uv_async_t *async)
{
    struct runner *runner = async->data;
    if (crash_message())
        tell_failure(runner, ERROR_FAILED, crash_message());
    /* Asked first, so that whatever the threads left before they ended is passed on below. */
    bool has_ended = !runner->crew || crew_has_ended(runner->crew);

    pthread_mutex_lock(&runner->lock);
    struct task_report *reports = runner->reports;
    uint32_t report_count = runner->report_count;
    struct error failure = runner->failure;
    runner->reports = NULL;
    runner->report_count = 0;
    pthread_mutex_unlock(&runner->lock);

    for (uint32_t i = 0; i < report_count; i++)
        tell_report(runner, &reports[i]);
    free(reports);
    if (failure.code)
        tell_failure(runner, failure.code, failure.message);
    if (runner->is_exiting && has_ended)
        close_all(runner);
    else if (runner->crew)
        crew_reap(runner->crew);
}

static void begin_exit(struct runner *runner)
{
    runner->is_exiting = true;
    uv_timer_stop(&runner->timer);
    if (runner->crew)
        crew_stop(runner->crew);
    wake_loop(runner);
}

static void on_orphan_timeout(uv_timer_t *timer)
{
    uv_stop(timer->loop);
}

static void on_control_end(void *context, const struct error *error)
{
    struct runner *runner = context;
    if (error)
        log_line("spate: the runner lost its worker: %s", error->message);
    begin_exit(runner);
    uv_timer_start(&runner->timer, on_orphan_timeout, ORPHAN_PATIENCE_MS, 0);
}

/* ---- From the coordinator and from peers ---- */

static void on_peer_message(void *context, const struct peer *sender, struct message *message)
{
    struct runner *runner = context;
    crew_post_from_peer(runner->crew, sender, message);
}

static void on_link_failure(void *context, const struct error *error)
{
    struct runner *runner = context;
    if (!runner->is_exiting)
        tell_failure(runner, error->code, error->message);
}

static int boot(struct runner *runner, const Spate__Boot *settings, struct error *error)
{
    struct plan_environment environment = {
        .builtins = runner->builtins, .runs_here = true, .library_folder = settings->library_folder};
    if (plan_new(settings->source, &environment, &runner->plan, error))
        return ERROR_INVALID;
    Spate__FromRunner__Listening listening = SPATE__FROM_RUNNER__LISTENING__INIT;
    if (settings->host) {
        struct transport_handler handler = {runner, on_peer_message, on_link_failure};
        if (transport_new(&runner->loop, settings->host, settings->attempt, &handler, &runner->transport,
                          error))
            return ERROR_FAILED;
        listening.endpoint = (char *)transport_endpoint(runner->transport);
        listening.public_key = (char *)transport_public_key(runner->transport);
    }
    struct thread_handler handler = {
        .context = runner, .report = leave_report, .fail = leave_failure, .ended = wake_loop};
    runner->crew = crew_new(runner->plan, settings->worker, runner->transport, &handler);
    tell(runner,
         (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_LISTENING, .listening = &listening});
    return 0;
}

static int apply_layout(struct runner *runner, const Spate__Layout *layout, struct error *error)
{
    if (layout_validate(layout, runner->plan, error) || crew_apply_layout(runner->crew, layout, error) ||
        (runner->is_started && crew_start(runner->crew, error)))
        return error->code;
    crew_reap(runner->crew);
    Spate__FromRunner__Configured configured = SPATE__FROM_RUNNER__CONFIGURED__INIT;
    configured.version = layout->version;
    tell(runner,
         (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_CONFIGURED, .configured = &configured});
    return 0;
}

static int start(struct runner *runner, struct error *error)
{
    runner->is_started = true;
    uv_timer_start(&runner->timer, on_metrics_timer, METRICS_INTERVAL_MS, METRICS_INTERVAL_MS);
    return crew_start(runner->crew, error);
}

static int pass_order(struct runner *runner, const Spate__Order *order, struct error *error)
{
    struct message *message;
    if (order_to_message(order, runner->layout ? runner->layout->layout : NULL, &message, error))
        return ERROR_FAILED;
    crew_post(runner->crew, message);
    return 0;
}

static Spate__ToRunner *swap(Spate__ToRunner **kept, Spate__ToRunner *message)
{
    Spate__ToRunner *earlier = *kept;
    *kept = message;
    return earlier;
}

/* It may keep the message, and leave another to be freed. */
static int obey(struct runner *runner, Spate__ToRunner **message, struct error *error)
{
    Spate__ToRunner__BodyCase kind = *message ? (*message)->body_case : SPATE__TO_RUNNER__BODY__NOT_SET;
    if (kind == SPATE__TO_RUNNER__BODY_EXIT)
        begin_exit(runner);
    if (runner->is_exiting || runner->has_reported_failure)
        return 0;
    if (kind == SPATE__TO_RUNNER__BODY_BOOT && !runner->boot) {
        *message = swap(&runner->boot, *message);
        return boot(runner, runner->boot->boot, error);
    }
    if (kind == SPATE__TO_RUNNER__BODY_LAYOUT && runner->crew) {
        *message = swap(&runner->layout, *message);
        return apply_layout(runner, runner->layout->layout, error);
    }
    if (kind == SPATE__TO_RUNNER__BODY_START && runner->crew)
        return start(runner, error);
    if (kind == SPATE__TO_RUNNER__BODY_ORDER && runner->crew)
        return pass_order(runner, (*message)->order, error);
    return error_set(error, ERROR_FAILED, "the runner got a message that it does not understand");
}

static void free_message(Spate__ToRunner *message)
{
    if (message)
        spate__to_runner__free_unpacked(message, NULL);
}

static void on_control_frame(void *context, const uint8_t *bytes, size_t size)
{
    struct runner *runner = context;
    Spate__ToRunner *message = spate__to_runner__unpack(NULL, size, bytes);
    struct error error;
    if (obey(runner, &message, &error))
        tell_failure(runner, error.code, error.message);
    free_message(message);
}

static void runner_free(struct runner *runner)
{
    uv_loop_close(&runner->loop);
    if (runner->transport)
        transport_free(runner->transport);
    if (runner->plan)
        plan_free(runner->plan);
    free_message(runner->boot);
    free_message(runner->layout);
    pthread_mutex_destroy(&runner->lock);
    free(runner->reports);
    free(runner);
}

int runner_main(int control, const spate_operator *const *builtins, bool owns_process)
{
    /* A stuck task still uses this after the return, so it is not on the stack. */
    static struct runner *volatile abandoned;
    struct runner *runner = memory_new(1, sizeof *runner);
    if (uv_loop_init(&runner->loop) != 0 || uv_async_init(&runner->loop, &runner->news, on_news) != 0) {
        log_line("spate: the runner cannot start its loop; too many files may be open");
        close(control);
        free(runner);
        return ERROR_FAILED;
    }
    runner->builtins = builtins;
    runner->timer.data = runner->news.data = runner;
    pthread_mutex_init(&runner->lock, NULL);
    uv_timer_init(&runner->loop, &runner->timer);
    runner->control = frames_new(&runner->loop, control,
                                 &(struct frames_handler){runner, on_control_frame, on_control_end});
    crash_watch_process(owns_process ? &runner->news : NULL);

    uv_run(&runner->loop, UV_RUN_DEFAULT);

    if (!runner->is_closed) {
        abandoned = runner;
        frames_free(abandoned->control);
        return ERROR_FAILED;
    }
    crash_watch_process(NULL);
    runner_free(runner);
    return 0;
}
