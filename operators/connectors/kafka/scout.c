#include "operators/connectors/kafka/scout.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "operators/connectors/kafka/group.h"

/* Stopping waits for the request that is under way. */
enum {
    REQUEST_TIMEOUT_MS = 3000
};

#define RETRY_NS (250 * MILLISECOND_NS)

struct scout {
    struct scout_config config;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t wakeup;
    bool is_stopping, is_outdated, has_report;
    struct scout_report report;
    rd_kafka_topic_partition_list_t *offsets; /* to be stored */
    rd_kafka_resp_err_t group_code;
};

static void free_list(rd_kafka_topic_partition_list_t *list)
{
    if (list)
        rdkafka.rd_kafka_topic_partition_list_destroy(list);
}

void scout_report_fini(struct scout_report *report)
{
    free_list(report->starts);
    free_list(report->ends);
    *report = (struct scout_report){0};
}

static rd_kafka_resp_err_t look_up(rd_kafka_t *handle, rd_kafka_topic_partition_list_t *list)
{
    rd_kafka_resp_err_t code = rdkafka.rd_kafka_offsets_for_times(handle, list, REQUEST_TIMEOUT_MS);
    for (int i = 0; i < list->cnt && !code; i++)
        code = list->elems[i].err || list->elems[i].offset >= 0 ? list->elems[i].err
                                                                : RD_KAFKA_RESP_ERR__PARTIAL;
    return code;
}

static struct scout_report ask(const struct scout_config *config)
{
    struct scout_report report = {.starts = rdkafka.rd_kafka_topic_partition_list_new(1),
                                  .ends = rdkafka.rd_kafka_topic_partition_list_new(1)};
    for (uint32_t i = 0; i < config->topic_count && !report.code; i++) {
        int32_t count = 0;
        report.topic = rdkafka.rd_kafka_topic_name(config->topics[i]);
        report.code = kafka_count_partitions(config->handle, config->topics[i], REQUEST_TIMEOUT_MS, &count);
        for (int32_t partition = 0; partition < count; partition++) {
            rdkafka.rd_kafka_topic_partition_list_add(report.starts, report.topic, partition)->offset =
                RD_KAFKA_OFFSET_BEGINNING;
            rdkafka.rd_kafka_topic_partition_list_add(report.ends, report.topic, partition)->offset =
                RD_KAFKA_OFFSET_END;
        }
    }
    if (!report.code)
        report.code = look_up(config->handle, report.starts);
    if (!report.code)
        report.code = look_up(config->handle, report.ends);
    return report;
}

/* This and the next give the lock up while they wait. Returns how long to rest. */
static int64_t renew_report(struct scout *scout)
{
    scout->is_outdated = false;
    pthread_mutex_unlock(&scout->lock);
    struct scout_report report = ask(&scout->config);
    pthread_mutex_lock(&scout->lock);
    scout_report_fini(&scout->report);
    scout->report = report;
    scout->has_report = !scout->is_outdated;
    return report.code ? RETRY_NS : scout->config.interval_ns;
}

static void store_offsets(struct scout *scout)
{
    rd_kafka_topic_partition_list_t *offsets = scout->offsets;
    scout->offsets = NULL;
    pthread_mutex_unlock(&scout->lock);
    rd_kafka_resp_err_t code = kafka_group_store(scout->config.group, offsets, REQUEST_TIMEOUT_MS);
    pthread_mutex_lock(&scout->lock);
    scout->group_code = code;
    if (code && !scout->offsets)
        scout->offsets = offsets;
    else
        free_list(offsets);
}

static void *run(void *context)
{
    struct scout *scout = context;
    int64_t due_ns = 0;
    pthread_mutex_lock(&scout->lock);
    while (!scout->is_stopping) {
        bool is_due = scout->is_outdated || clock_steady_ns() >= due_ns;
        if (is_due) {
            int64_t rest_ns = renew_report(scout);
            due_ns = clock_steady_ns() + rest_ns;
        }
        /* After a failure, only as often as it reports. */
        if (scout->offsets && (is_due || !scout->group_code))
            store_offsets(scout);
        else if (!is_due)
            pthread_cond_clockwait(&scout->wakeup, &scout->lock, CLOCK_MONOTONIC,
                                   &(struct timespec){due_ns / SECOND_NS, due_ns % SECOND_NS});
    }
    if (scout->offsets)
        store_offsets(scout);
    pthread_mutex_unlock(&scout->lock);
    return NULL;
}

static void free_scout(struct scout *scout)
{
    scout_report_fini(&scout->report);
    free_list(scout->offsets);
    pthread_cond_destroy(&scout->wakeup);
    pthread_mutex_destroy(&scout->lock);
    free(scout);
}

struct scout *scout_start(const struct scout_config *config, struct error *error)
{
    struct scout *scout = memory_new(1, sizeof *scout);
    scout->config = *config;
    pthread_mutex_init(&scout->lock, NULL);
    pthread_cond_init(&scout->wakeup, NULL);
    errno = pthread_create(&scout->thread, NULL, run, scout);
    if (errno == 0)
        return scout;
    error_format_errno(error, "cannot start a thread");
    free_scout(scout);
    return NULL;
}

static void unlock_and_wake(struct scout *scout)
{
    pthread_cond_signal(&scout->wakeup);
    pthread_mutex_unlock(&scout->lock);
}

void scout_stop(struct scout *scout)
{
    if (!scout)
        return;
    pthread_mutex_lock(&scout->lock);
    scout->is_stopping = true;
    unlock_and_wake(scout);
    pthread_join(scout->thread, NULL);
    free_scout(scout);
}

bool scout_take(struct scout *scout, struct scout_report *report)
{
    pthread_mutex_lock(&scout->lock);
    bool has_report = scout->has_report;
    if (has_report) {
        *report = scout->report;
        report->group_code = scout->group_code;
        scout->report = (struct scout_report){0};
        scout->has_report = false;
    }
    pthread_mutex_unlock(&scout->lock);
    return has_report;
}

void scout_renew(struct scout *scout)
{
    pthread_mutex_lock(&scout->lock);
    scout->is_outdated = true;
    scout->has_report = false;
    unlock_and_wake(scout);
}

void scout_store_offsets(struct scout *scout, rd_kafka_topic_partition_list_t *offsets)
{
    pthread_mutex_lock(&scout->lock);
    free_list(scout->offsets);
    scout->offsets = offsets;
    unlock_and_wake(scout);
}
