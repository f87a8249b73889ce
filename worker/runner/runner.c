/* A runner's loop: it obeys the coordinator, and passes on what its tasks report. */
#include "worker/runner/runner.h"

#include <openssl/crypto.h>
#include <unistd.h>

#include "engine/base/dumps.h"
#include "engine/base/log.h"
#include "engine/base/protobuf.h"
#include "worker/runner/crash.h"
#include "worker/runner/crew.h"
#include "worker/runner/deployment.h"
#include "worker/runner/gatherer.h"
#include "worker/runner/herald.h"
#include "worker/runner/memory.h"
#include "worker/runner/routes.h"

enum {
    METRICS_INTERVAL_MS = 250,
    /* How long tasks get to end once the worker has gone. Otherwise the coordinator keeps the time. */
    ORPHAN_PATIENCE_MS = 1000,
};

struct runner {
    const spate_operator *const *builtins;
    uv_loop_t loop;
    struct frames *control;
    struct herald herald;
    uv_timer_t timer;
    uv_async_t news;

    Spate__ToRunner *boot, *layout;
    struct plan *plan;
    struct snapshot_key snapshot_key;
    bool has_snapshot_key;
    struct discretion discretion;
    struct transport *transport;
    struct crew *crew;
    struct keeper *keeper;
    struct memory_watch *memory;
    struct gatherer *gatherer; /* until the first tasks have started */
    uint32_t first_task_count;
    bool owns_process, is_started, is_exiting, is_closed;
};

#define FAILURE(kind) SPATE__FROM_RUNNER__FAILURE__KIND__##kind

static void send_to_worker(void *context, const Spate__FromRunner *message)
{
    struct runner *runner = context;
    frames_send(runner->control, &message->base);
}

static void describe_tasks(void *context, uint32_t task, struct arena *arena,
                           Spate__FromRunner__Metrics *metrics)
{
    struct runner *runner = context;
    crew_describe(runner->crew, task == HERALD_ALL_TASKS ? CREW_ALL_TASKS : task, arena, metrics);
    if (runner->transport && task == HERALD_ALL_TASKS)
        transport_describe_delays(runner->transport, arena, metrics);
}

static void tell_samples(struct runner *runner)
{
    int64_t now_ns = clock_steady_ns();
    for (uint32_t i = 0; i < runner->plan->operator_count; i++) {
        Spate__Samples samples;
        if (!tap_collect(crew_tap(runner->crew, i), now_ns, &samples))
            continue;
        samples.operator_index = i;
        Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
        message.body_case = SPATE__FROM_RUNNER__BODY_SAMPLES;
        message.samples = &samples;
        send_to_worker(runner, &message);
        samples_fini(&samples);
    }
}

static void tell_trouble(struct runner *runner)
{
    struct error trouble;
    Spate__FromRunner message = SPATE__FROM_RUNNER__INIT;
    message.body_case = SPATE__FROM_RUNNER__BODY_STORAGE_TROUBLE;
    message.storage_trouble = trouble.message;
    if (keeper_has_trouble(runner->keeper, &trouble) ||
        (runner->gatherer && gatherer_has_trouble(runner->gatherer, &trouble)))
        send_to_worker(runner, &message);
}

static void on_metrics_timer(uv_timer_t *timer)
{
    struct runner *runner = timer->data;
    memory_watch_check(runner->memory);
    if (frames_queued_bytes(runner->control) > 0)
        return;
    tell_samples(runner);
    tell_trouble(runner);
    herald_offer_metrics(&runner->herald);
}

/* ---- From the tasks' threads ---- */

static void wake_loop(void *context)
{
    struct runner *runner = context;
    uv_async_send(&runner->news);
}

static void leave_report(void *context, uint32_t task, Spate__TaskReport__Kind kind, uint32_t id)
{
    struct runner *runner = context;
    herald_leave_report(&runner->herald, (struct task_report){task, kind, id});
    wake_loop(runner);
}

static void leave_post(void *context, uint32_t task, const Spate__Notice *notice)
{
    struct runner *runner = context;
    herald_leave_post(&runner->herald, task, notice);
    wake_loop(runner);
}

static void leave_failure(void *context, Spate__FromRunner__Failure__Kind kind, const struct error *error)
{
    struct runner *runner = context;
    herald_leave_failure(&runner->herald, kind, error);
    wake_loop(runner);
}

/* ---- Ending ---- */

static void close_gatherer(struct runner *runner)
{
    if (runner->gatherer)
        gatherer_close(runner->gatherer);
    runner->gatherer = NULL;
}

static void close_all(struct runner *runner)
{
    runner->is_closed = true;
    if (runner->crew) {
        tell_samples(runner);
        herald_tell_metrics(&runner->herald, HERALD_ALL_TASKS);
        memory_watch_close(runner->memory);
        crew_free(runner->crew);
        keeper_close(runner->keeper);
    }
    close_gatherer(runner);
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
        herald_tell_failure(&runner->herald, FAILURE(OPERATOR), crash_message());
    /* Asked first, so that whatever the threads left before they ended is passed on below. */
    bool has_ended = !runner->crew || crew_has_ended(runner->crew);
    herald_tell_news(&runner->herald);
    if (runner->herald.started_count >= runner->first_task_count)
        close_gatherer(runner);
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
        herald_tell_failure(&runner->herald, FAILURE(LINK), error->message);
}

static void take_snapshot_key(struct runner *runner, ProtobufCBinaryData secret)
{
    dumps_forbid();
    runner->has_snapshot_key = true;
    snapshot_key_init(&runner->snapshot_key, secret.data);
    OPENSSL_cleanse(secret.data, secret.len);
}

static int boot(struct runner *runner, const Spate__Boot *settings, struct error *error)
{
    if (settings->snapshot_key.len == SECRET_BYTES)
        take_snapshot_key(runner, settings->snapshot_key);
    if (settings->open_line_mark && log_mark_open_lines(settings->open_line_mark))
        return error_from_errno(error, "cannot set standard output aside");
    runner->discretion.log_place = settings->private_log_place;
    struct plan_environment environment = {.builtins = runner->builtins,
                                           .runs_here = true,
                                           .library_folder = settings->library_folder,
                                           .worker_folder = settings->worker_folder,
                                           .stream_root = settings->stream_root,
                                           .node_address = settings->node_address};
    if (plan_new(settings->source, &environment, &runner->plan, error))
        return ERROR_INVALID;
    if (settings->host) {
        struct transport_handler handler = {runner, on_peer_message, on_link_failure};
        if (transport_new(&runner->loop, settings, routes_may_be_plain(runner->plan->graph), &handler,
                          &runner->transport, error))
            return ERROR_FAILED;
    }
    runner->keeper = keeper_new(&runner->loop, settings->copy_folder, runner->control);
    struct thread_handler handler = {.keeper = runner->keeper,
                                     .discretion = settings->private_log_place ? &runner->discretion : NULL,
                                     .context = runner,
                                     .report = leave_report,
                                     .post = leave_post,
                                     .fail = leave_failure,
                                     .ended = wake_loop};
    runner->crew = crew_new(runner->plan, settings->worker, runner->transport,
                            runner->has_snapshot_key ? &runner->snapshot_key : NULL, &handler);
    runner->memory = memory_watch_new(
        &(struct memory_watch_config){.loop = &runner->loop,
                                      .plan = runner->plan,
                                      .crew = runner->crew,
                                      .herald = &runner->herald,
                                      .control = runner->owns_process ? runner->control : NULL});
    herald_tell_listening(&runner->herald, runner->transport ? transport_listening(runner->transport) : NULL);
    uv_timer_start(&runner->timer, on_metrics_timer, METRICS_INTERVAL_MS, METRICS_INTERVAL_MS);
    return 0;
}

static void on_gathered(void *context, const struct error *error, bool is_damage)
{
    struct runner *runner = context;
    struct error refusal;
    if (error && !is_damage) {
        error_format(&refusal, ERROR_FAILED, "worker '%s' cannot use the storage: %s",
                     runner->boot->boot->worker, error->message);
        herald_tell_failure(&runner->herald, FAILURE(PREPARATION), refusal.message);
    } else if (error) {
        herald_tell_failure(&runner->herald, FAILURE(DAMAGE), error->message);
    } else {
        herald_tell_configured(&runner->herald, runner->layout->layout);
    }
}

static void begin_gathering(struct runner *runner, const Spate__Layout *layout)
{
    const Spate__Boot *settings = runner->boot->boot;
    for (size_t i = 0; i < layout->n_tasks; i++)
        runner->first_task_count += strcmp(layout->tasks[i]->worker, settings->worker) == 0;
    bool *is_needed =
        layout->checkpoint ? layout_needed_segments(layout, runner->plan, settings->worker) : NULL;
    runner->gatherer = gatherer_new(&(struct gatherer_config){.loop = &runner->loop,
                                                              .control = runner->control,
                                                              .copy_folder = settings->copy_folder,
                                                              .checkpoint = layout->checkpoint,
                                                              .storage = layout->storage,
                                                              .is_needed = is_needed,
                                                              .context = runner,
                                                              .on_done = on_gathered});
    free(is_needed);
}

static int apply_layout(struct runner *runner, const Spate__Layout *layout, const Spate__Layout *earlier,
                        struct error *error)
{
    if (layout_validate(layout, runner->plan, error) ||
        routes_validate(layout, earlier, runner->plan->graph, error))
        return error->code;
    if (layout->storage && !earlier)
        keeper_use_storage(runner->keeper, layout->storage->url);
    bool must_gather = (layout->checkpoint || (layout->storage && layout->storage->is_first_use)) &&
                       !runner->first_task_count;
    if (must_gather)
        begin_gathering(runner, layout);
    const struct snapshot *snapshot =
        must_gather && layout->checkpoint ? gatherer_snapshot(runner->gatherer) : NULL;
    if (crew_apply_layout(runner->crew, layout, snapshot, error) ||
        (runner->is_started && crew_start(runner->crew, error)))
        return error->code;
    crew_reap(runner->crew);
    if (!must_gather)
        herald_tell_configured(&runner->herald, layout);
    return 0;
}

static int start(struct runner *runner, struct error *error)
{
    runner->is_started = true;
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

static void take_lease(struct runner *runner, const Spate__ToRunner__Lease *lease)
{
    struct tap *tap = crew_tap(runner->crew, lease->operator_index);
    if (tap)
        tap_lease(tap, clock_steady_ns(), lease->is_for_newcomer);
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
    if (kind == SPATE__TO_RUNNER__BODY_REPEAT)
        herald_repeat(&runner->herald);
    if (runner->is_exiting || runner->herald.told_failure.code || kind == SPATE__TO_RUNNER__BODY_REPEAT)
        return 0;
    if (kind == SPATE__TO_RUNNER__BODY_BOOT && !runner->boot) {
        *message = swap(&runner->boot, *message);
        return boot(runner, runner->boot->boot, error);
    }
    if (kind == SPATE__TO_RUNNER__BODY_LAYOUT && runner->crew) {
        *message = swap(&runner->layout, *message);
        return apply_layout(runner, runner->layout->layout, *message ? (*message)->layout : NULL, error);
    }
    if (kind == SPATE__TO_RUNNER__BODY_START && runner->crew)
        return start(runner, error);
    if (kind == SPATE__TO_RUNNER__BODY_ORDER && runner->crew)
        return pass_order(runner, (*message)->order, error);
    if (kind == SPATE__TO_RUNNER__BODY_KEEP && runner->crew)
        keeper_prune(runner->keeper, (*message)->keep);
    else if (kind == SPATE__TO_RUNNER__BODY_CHUNK && runner->gatherer)
        gatherer_take_chunk(runner->gatherer, (*message)->chunk);
    else if (kind == SPATE__TO_RUNNER__BODY_LEASE && runner->crew)
        take_lease(runner, (*message)->lease);
    else
        return error_set(error, ERROR_FAILED, "the runner got a message that it does not understand");
    return 0;
}

static void on_control_frame(void *context, const uint8_t *bytes, size_t size)
{
    struct runner *runner = context;
    Spate__ToRunner *message = spate__to_runner__unpack(NULL, size, bytes);
    struct error error;
    if (obey(runner, &message, &error))
        herald_tell_failure(&runner->herald,
                            error.code == ERROR_INVALID ? FAILURE(INVALID) : FAILURE(PREPARATION),
                            error.message);
    protobuf_free(message);
}

static void runner_free(struct runner *runner)
{
    uv_loop_close(&runner->loop);
    if (runner->transport)
        transport_free(runner->transport);
    if (runner->plan)
        plan_free(runner->plan);
    protobuf_free(runner->boot);
    protobuf_free(runner->layout);
    herald_fini(&runner->herald);
    snapshot_key_wipe(&runner->snapshot_key);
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
    runner->owns_process = owns_process;
    runner->timer.data = runner->news.data = runner;
    uv_timer_init(&runner->loop, &runner->timer);
    runner->control = frames_new(&runner->loop, control,
                                 &(struct frames_handler){runner, on_control_frame, on_control_end});
    herald_init(&runner->herald, (struct herald_host){runner, send_to_worker, describe_tasks});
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
