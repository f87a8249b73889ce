/* Partitions are fetched one by one, outside any consumer group, since the engine shares them out. */
#include "operators/connectors/kafka/fetcher.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <xxhash.h>

#include "engine/base/memory.h"
#include "operators/connectors/kafka/group.h"

/* A broker may not have heard yet of a topic that is new. */
enum {
    MAX_ABSENCES = 5
};

#define OPENING_POLL_NS (5 * SPATE_MILLISECOND)

// clang-format off
static const char *const settings[] = {
    "isolation.level", "read_committed",
    "auto.offset.reset", "error",
    "enable.auto.commit", "false",
    "auto.commit.enable", "false",
    "enable.auto.offset.store", "false",
    "enable.partition.eof", "true",
    "check.crcs", "true",
    "fetch.wait.max.ms", "100", /* other requests wait behind a fetch */
    "fetch.error.backoff.ms", "20", /* it also applies at the end of a partition */
    NULL,
};
// clang-format on

uint64_t topic_hash(const char *topic)
{
    return XXH3_64bits(topic, strlen(topic));
}

static uint64_t first_split_number(const char *topic)
{
    return (uint32_t)topic_hash(topic);
}

/* ---- Reports ---- */

static void add_partition(spate_task *task, struct fetcher *fetcher, uint32_t topic, int64_t end)
{
    const char *name = fetcher->options->topics[topic];
    struct topic_partitions *known = &fetcher->partitions[topic];
    struct partition *partition = memory_new(1, sizeof *partition);
    *partition = (struct partition){.name = string_format("%s/%u", name, known->count),
                                    .topic = topic,
                                    .number = (int32_t)known->count,
                                    .first_end = fetcher->has_partitions ? -1 : end};
    spate_split_offer(task, partition->name, first_split_number(name) + known->count);
    *ARRAY_PUSH(known->all, known->count) = partition;
}

static void take_partitions(spate_task *task, struct fetcher *fetcher, const struct scout_report *report)
{
    bool may_add = !fetcher->has_partitions || !fetcher->options->is_finite;
    uint32_t topic = 0;
    for (int i = 0; i < report->ends->cnt; i++) {
        const rd_kafka_topic_partition_t *end = &report->ends->elems[i];
        topic += i > 0 && end->partition == 0;
        const struct topic_partitions *known = &fetcher->partitions[topic];
        if (may_add && (uint32_t)end->partition == known->count)
            add_partition(task, fetcher, topic, end->offset);
        if ((uint32_t)end->partition >= known->count)
            continue;
        known->all[end->partition]->start = report->starts->elems[i].offset;
        known->all[end->partition]->end = end->offset;
    }
    fetcher->has_partitions = true;
}

static void note_outage(spate_task *task, struct fetcher *fetcher, rd_kafka_resp_err_t code)
{
    const char *reason = fetcher->client.reason;
    outage_note(task, &fetcher->outage, "%s", *reason ? reason : rdkafka.rd_kafka_err2str(code));
}

static int take_report(spate_task *task, struct fetcher *fetcher, const struct scout_report *report)
{
    bool is_absent = report->code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    fetcher->absences = is_absent ? fetcher->absences + 1 : 0;
    if (fetcher->absences == MAX_ABSENCES)
        return spate_give_up(task, "there is no topic '%s'", report->topic);
    if (kafka_error_is_lasting(report->code))
        return spate_give_up(task, "cannot read the topic '%s': %s", report->topic,
                             rdkafka.rd_kafka_err2str(report->code));
    if (report->code) {
        if (!is_absent)
            note_outage(task, fetcher, report->code);
        return SPATE_OK;
    }
    if (report->group_code && report->group_code != fetcher->group_code)
        spate_log(task, "warning: cannot store the offsets of the group '%s': %s", fetcher->options->group,
                  rdkafka.rd_kafka_err2str(report->group_code));
    fetcher->group_code = report->group_code;
    fetcher->client.reason[0] = 0;
    outage_end(task, &fetcher->outage);
    take_partitions(task, fetcher, report);
    return SPATE_OK;
}

int fetcher_watch(spate_task *task, struct fetcher *fetcher)
{
    if (kafka_poll(&fetcher->client, 0, fetcher->has_partitions))
        return SPATE_FAILED;
    if (fetcher->group.handle)
        rdkafka.rd_kafka_poll(fetcher->group.handle, 0); /* or its errors would pile up */
    if (fetcher->client.is_down && fetcher->outage.failures == 0) {
        note_outage(task, fetcher, RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN);
        scout_renew(fetcher->scout);
    }
    fetcher->client.is_down = false;
    struct scout_report report;
    if (!scout_take(fetcher->scout, &report))
        return SPATE_OK;
    int status = take_report(task, fetcher, &report);
    scout_report_fini(&report);
    return status;
}

/* ---- Opening ---- */

static int open_queue(spate_task *task, struct fetcher *fetcher)
{
    static const uint64_t one = 1;
    fetcher->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fetcher->descriptor < 0)
        return spate_fail(task, "cannot make an eventfd: %s", strerror(errno));
    fetcher->queue = rdkafka.rd_kafka_queue_new(fetcher->client.handle);
    rdkafka.rd_kafka_queue_io_event_enable(fetcher->queue, fetcher->descriptor, &one, sizeof one);
    return SPATE_OK;
}

int fetcher_open(spate_task *task, struct fetcher *fetcher, const struct fetcher_options *options)
{
    fetcher->options = options;
    if (kafka_open(task, &fetcher->client, &options->kafka, RD_KAFKA_CONSUMER, settings) ||
        open_queue(task, fetcher) ||
        (options->group && kafka_group_open(task, &fetcher->group, &options->kafka, options->group)))
        return SPATE_FAILED;
    for (uint32_t i = 0; i < options->topic_count; i++) {
        if (!(fetcher->topics[i] =
                  rdkafka.rd_kafka_topic_new(fetcher->client.handle, options->topics[i], NULL)))
            return spate_give_up(task, "cannot read the topic '%s': %s", options->topics[i],
                                 rdkafka.rd_kafka_err2str(rdkafka.rd_kafka_last_error()));
    }
    struct error error;
    fetcher->scout =
        scout_start(&(struct scout_config){fetcher->client.handle, fetcher->topics, options->topic_count,
                                           fetcher->group.handle, options->refresh_ns},
                    &error);
    if (!fetcher->scout)
        return spate_fail(task, "%s", error.message);
    while (!fetcher->has_partitions) {
        if (spate_sleep(task, OPENING_POLL_NS) || fetcher_watch(task, fetcher))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

void fetcher_close(struct fetcher *fetcher)
{
    scout_stop(fetcher->scout);
    if (fetcher->queue) {
        rdkafka.rd_kafka_queue_io_event_enable(fetcher->queue, -1, NULL, 0);
        rdkafka.rd_kafka_queue_destroy(fetcher->queue);
        close(fetcher->descriptor);
    }
    for (uint32_t topic = 0; topic < KAFKA_MAX_TOPICS && fetcher->topics[topic]; topic++) {
        const struct topic_partitions *known = &fetcher->partitions[topic];
        for (uint32_t i = 0; i < known->count; i++) {
            free(known->all[i]->name);
            free(known->all[i]);
        }
        free(known->all);
        rdkafka.rd_kafka_topic_destroy(fetcher->topics[topic]);
    }
    kafka_close(&fetcher->group);
    kafka_close(&fetcher->client);
    *fetcher = (struct fetcher){0};
}

/* ---- Partitions ---- */

struct partition *fetcher_partition_of_split(const struct fetcher *fetcher, const spate_split *split)
{
    for (uint32_t topic = 0;; topic++) {
        assert(topic < fetcher->options->topic_count);
        const struct topic_partitions *known = &fetcher->partitions[topic];
        uint64_t number = spate_split_number(split) - first_split_number(fetcher->options->topics[topic]);
        if (number < known->count && strcmp(known->all[number]->name, spate_split_name(split)) == 0)
            return known->all[number];
    }
}

struct partition *fetcher_partition_of_message(const struct fetcher *fetcher,
                                               const rd_kafka_message_t *message)
{
    const char *name = message->rkt ? rdkafka.rd_kafka_topic_name(message->rkt) : "";
    for (uint32_t topic = 0; topic < fetcher->options->topic_count; topic++) {
        const struct topic_partitions *known = &fetcher->partitions[topic];
        if ((uint32_t)message->partition < known->count && strcmp(fetcher->options->topics[topic], name) == 0)
            return known->all[message->partition]->is_fetching ? known->all[message->partition] : NULL;
    }
    return NULL;
}

int fetcher_fetch(spate_task *task, struct fetcher *fetcher, struct partition *partition, int64_t offset)
{
    if (rdkafka.rd_kafka_consume_start_queue(fetcher->topics[partition->topic], partition->number, offset,
                                             fetcher->queue) != 0)
        return spate_fail(task, "cannot read %s: %s", partition->name,
                          rdkafka.rd_kafka_err2str(rdkafka.rd_kafka_last_error()));
    partition->is_fetching = true;
    return SPATE_OK;
}

void fetcher_stop_fetching(struct fetcher *fetcher, struct partition *partition)
{
    if (partition->is_fetching)
        rdkafka.rd_kafka_consume_stop(fetcher->topics[partition->topic], partition->number);
    partition->is_fetching = partition->is_caught_up = false;
}
