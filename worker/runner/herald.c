#include "worker/runner/herald.h"

#include "engine/base/clock.h"
#include "engine/base/protobuf.h"
#include "engine/base/random.h"
#include "worker/runner/deployment.h"

/* Passing a barrier on takes less than this. */
#define RESTING_WORK_NS (2 * MILLISECOND_NS)

enum {
    OFFERS_PER_MESSAGE_AT_REST = 4,
    OFFERS_PER_LARGE_SPREAD = 4,
    MAX_GROUPS_IN_EVERY_OFFER = 4096,
};

void herald_init(struct herald *herald, struct herald_host host)
{
    *herald = (struct herald){.host = host, .listening = SPATE__FROM_RUNNER__LISTENING__INIT};
    pthread_mutex_init(&herald->lock, NULL);
}

void herald_fini(struct herald *herald)
{
    pthread_mutex_destroy(&herald->lock);
    free(herald->told);
    free(herald->left);
    for (uint32_t i = 0; i < herald->left_post_count; i++)
        protobuf_free(herald->left_posts[i]);
    free(herald->left_posts);
}

static void tell(struct herald *herald, Spate__FromRunner message)
{
    message.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&spate__from_runner__descriptor);
    herald->host.send(herald->host.context, &message);
}

static void send_listening(struct herald *herald)
{
    tell(herald, (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_LISTENING,
                                     .listening = &herald->listening});
}

static void send_configured(struct herald *herald)
{
    Spate__FromRunner__Configured configured = SPATE__FROM_RUNNER__CONFIGURED__INIT;
    configured.version = herald->layout_version;
    tell(herald,
         (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_CONFIGURED, .configured = &configured});
}

static void send_failure(struct herald *herald)
{
    Spate__FromRunner__Failure failure = SPATE__FROM_RUNNER__FAILURE__INIT;
    failure.message = herald->told_failure.message;
    failure.has_kind = true;
    failure.kind = herald->told_failure_kind;
    tell(herald, (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_FAILURE, .failure = &failure});
}

static void send_report(struct herald *herald, const struct task_report *news)
{
    Spate__TaskReport report = SPATE__TASK_REPORT__INIT;
    report.task = news->task;
    report.kind = news->kind;
    report.has_id = true;
    report.id = news->id;
    /* The size of the next step follows from the first, and the others bring a task's last totals. They go in
     * the report, since a coordinator's crash could part two messages. */
    struct arena arena = {0};
    Spate__FromRunner__Metrics metrics = SPATE__FROM_RUNNER__METRICS__INIT;
    if (news->kind == SPATE__TASK_REPORT__KIND__INSTALLED ||
        news->kind == SPATE__TASK_REPORT__KIND__SHIPPED || news->kind == SPATE__TASK_REPORT__KIND__FINISHED)
        herald->host.describe(herald->host.context, news->task, &arena, &metrics);
    report.metrics = metrics.n_tasks ? metrics.tasks[0] : NULL;
    tell(herald, (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_REPORT, .report = &report});
    arena_fini(&arena);
}

void herald_tell_listening(struct herald *herald, const Spate__FromRunner__Listening *listening)
{
    herald->is_listening = true;
    if (listening)
        herald->listening = *listening;
    send_listening(herald);
}

void herald_tell_configured(struct herald *herald, const Spate__Layout *layout)
{
    for (uint32_t i = herald->told_count; i-- > 0;) {
        if (!layout_find_task(layout, herald->told[i].task))
            ARRAY_REMOVE(herald->told, herald->told_count, i);
    }
    herald->layout_version = layout->version;
    send_configured(herald);
}

void herald_tell_metrics(struct herald *herald, uint32_t task)
{
    struct arena arena = {0};
    Spate__FromRunner__Metrics metrics = SPATE__FROM_RUNNER__METRICS__INIT;
    herald->host.describe(herald->host.context, task, &arena, &metrics);
    tell(herald, (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_METRICS, .metrics = &metrics});
    arena_fini(&arena);
}

/* Stands for what the tasks have counted. */
static uint64_t digest_counts(const Spate__FromRunner__Metrics *metrics, int64_t *worked_ns)
{
    uint64_t digest = metrics->n_tasks;
    for (size_t i = 0; i < metrics->n_tasks; i++) {
        const Spate__TaskMetrics *task = metrics->tasks[i];
        *worked_ns += task->busy_ns + task->blocked_ns;
        digest = random_mix(digest + task->backlog) + (uint64_t)task->watermark;
        for (size_t member = 0; member < task->n_operators; member++) {
            const Spate__TaskMetrics__Operator *counts = task->operators[member];
            digest = random_mix(digest + counts->rows_in + counts->rows_out + counts->rejected) +
                     counts->state_bytes;
        }
    }
    return digest;
}

static void leave_out_large_spreads(struct herald *herald, Spate__FromRunner__Metrics *metrics)
{
    size_t groups = 0;
    for (size_t i = 0; i < metrics->n_tasks; i++)
        groups += metrics->tasks[i]->spread ? metrics->tasks[i]->spread->n_groups : 0;
    if (groups <= MAX_GROUPS_IN_EVERY_OFFER || herald->offers_without_spreads >= OFFERS_PER_LARGE_SPREAD) {
        herald->offers_without_spreads = 0;
        return;
    }
    for (size_t i = 0; i < metrics->n_tasks; i++)
        metrics->tasks[i]->spread = NULL;
}

void herald_offer_metrics(struct herald *herald)
{
    struct arena arena = {0};
    Spate__FromRunner__Metrics metrics = SPATE__FROM_RUNNER__METRICS__INIT;
    herald->host.describe(herald->host.context, HERALD_ALL_TASKS, &arena, &metrics);
    int64_t worked_ns = 0;
    uint64_t digest = digest_counts(&metrics, &worked_ns);
    bool is_at_rest = digest == herald->digest && worked_ns - herald->worked_ns < RESTING_WORK_NS;
    herald->digest = digest;
    herald->worked_ns = worked_ns;
    herald->offers_at_rest = is_at_rest ? herald->offers_at_rest + 1 : 0;
    herald->offers_without_spreads++;
    if (herald->offers_at_rest < OFFERS_PER_MESSAGE_AT_REST ||
        herald->offers_at_rest % OFFERS_PER_MESSAGE_AT_REST == 0) {
        leave_out_large_spreads(herald, &metrics);
        tell(herald, (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_METRICS, .metrics = &metrics});
    }
    arena_fini(&arena);
}

void herald_tell_failure(struct herald *herald, Spate__FromRunner__Failure__Kind kind, const char *text)
{
    if (herald->told_failure.code)
        return;
    error_format(&herald->told_failure, ERROR_FAILED, "%s", text);
    herald->told_failure_kind = kind;
    send_failure(herald);
}

void herald_repeat(struct herald *herald)
{
    if (herald->is_listening)
        send_listening(herald);
    if (herald->layout_version) {
        send_configured(herald);
        herald_tell_metrics(herald, HERALD_ALL_TASKS);
    }
    if (herald->told_failure.code)
        send_failure(herald);
    for (uint32_t i = 0; i < herald->told_count; i++)
        send_report(herald, &herald->told[i]);
}

static void tell_report(struct herald *herald, const struct task_report *news)
{
    herald->started_count += news->kind == SPATE__TASK_REPORT__KIND__STARTED;
    send_report(herald, news);
    for (uint32_t i = 0; i < herald->told_count; i++) {
        if (herald->told[i].task == news->task && herald->told[i].kind == news->kind) {
            herald->told[i].id = news->id;
            return;
        }
    }
    *ARRAY_PUSH(herald->told, herald->told_count) = *news;
}

void herald_leave_report(struct herald *herald, struct task_report report)
{
    pthread_mutex_lock(&herald->lock);
    *ARRAY_PUSH(herald->left, herald->left_count) = report;
    pthread_mutex_unlock(&herald->lock);
}

void herald_leave_post(struct herald *herald, uint32_t task, const Spate__Notice *notice)
{
    Spate__FromRunner__Post post = SPATE__FROM_RUNNER__POST__INIT;
    post.task = task;
    post.notice = (Spate__Notice *)notice;
    pthread_mutex_lock(&herald->lock);
    *ARRAY_PUSH(herald->left_posts, herald->left_post_count) = protobuf_copy(&post.base);
    pthread_mutex_unlock(&herald->lock);
}

void herald_leave_failure(struct herald *herald, Spate__FromRunner__Failure__Kind kind,
                          const struct error *error)
{
    pthread_mutex_lock(&herald->lock);
    if (!herald->left_failure.code) {
        herald->left_failure = *error;
        herald->left_failure_kind = kind;
    }
    pthread_mutex_unlock(&herald->lock);
}

void herald_tell_news(struct herald *herald)
{
    pthread_mutex_lock(&herald->lock);
    struct task_report *reports = herald->left;
    uint32_t report_count = herald->left_count;
    bool has_failed = herald->left_failure.code; /* after which it does not change */
    Spate__FromRunner__Post **posts = herald->left_posts;
    uint32_t post_count = herald->left_post_count;
    herald->left_posts = NULL;
    herald->left_post_count = 0;
    herald->left = NULL;
    herald->left_count = 0;
    pthread_mutex_unlock(&herald->lock);

    for (uint32_t i = 0; i < report_count; i++)
        tell_report(herald, &reports[i]);
    free(reports);
    for (uint32_t i = 0; i < post_count; i++) {
        tell(herald, (Spate__FromRunner){.body_case = SPATE__FROM_RUNNER__BODY_POST, .post = posts[i]});
        protobuf_free(posts[i]);
    }
    free(posts);
    if (has_failed)
        herald_tell_failure(herald, herald->left_failure_kind, herald->left_failure.message);
}
