#include "operators/connectors/kafka/group.h"

int kafka_group_open(spate_task *task, struct kafka_client *client, const struct kafka_options *options,
                     const char *group)
{
    // clang-format off
    const char *const settings[] = {
        "group.id", group,
        "enable.auto.commit", "false",
        "isolation.level", "read_committed", /* so a fetch waits for a transaction that changes the offsets */
        "session.timeout.ms", "2000", /* closing waits this long for offsets that have no coordinator */
        NULL,
    };
    // clang-format on
    return kafka_open(task, client, options, RD_KAFKA_CONSUMER, settings);
}

rd_kafka_resp_err_t kafka_group_fetch(rd_kafka_t *handle, rd_kafka_topic_partition_list_t *offsets,
                                      int timeout_ms)
{
    rd_kafka_resp_err_t code = rdkafka.rd_kafka_committed(handle, offsets, timeout_ms);
    for (int i = 0; i < offsets->cnt && !code; i++)
        code = offsets->elems[i].err;
    return code;
}

rd_kafka_resp_err_t kafka_group_store(rd_kafka_t *handle, const rd_kafka_topic_partition_list_t *offsets,
                                      int timeout_ms)
{
    rd_kafka_queue_t *queue = rdkafka.rd_kafka_queue_new(handle);
    rd_kafka_resp_err_t code = rdkafka.rd_kafka_commit_queue(handle, offsets, queue, NULL, NULL);
    if (!code) {
        rd_kafka_event_t *event = rdkafka.rd_kafka_queue_poll(queue, timeout_ms);
        code = event ? rdkafka.rd_kafka_event_error(event) : RD_KAFKA_RESP_ERR__TIMED_OUT;
        rdkafka.rd_kafka_event_destroy(event);
    }
    rdkafka.rd_kafka_queue_destroy(queue);
    return code;
}
