/* Sends messages to one topic, and waits out outages. All of these block, under back-pressure. */
#ifndef OPERATORS_CONNECTORS_KAFKA_PRODUCER_H
#define OPERATORS_CONNECTORS_KAFKA_PRODUCER_H

#include "operators/connectors/common/outage.h"
#include "operators/connectors/kafka/client.h"

enum producer_result {
    PRODUCER_DONE = SPATE_OK,
    PRODUCER_FAILED = SPATE_FAILED, /* so has the task */
    PRODUCER_BROKEN = 1,            /* see `client.failure`; close it, and another may do better */
};

/* Zero is closed. Closing keeps the first three members. */
struct producer {
    const struct kafka_options *options;
    struct outage outage;
    bool was_accepted;

    struct kafka_client client;
    rd_kafka_topic_t *topic;
    char *id; /* transactional, or NULL */
    int64_t heard_ns;
    uint64_t heard_count; /* of deliveries, at that time */
};

/* A key with NULL data is none. */
struct kafka_message {
    spate_string key, value;
};

/* With an id, it fences all earlier producers that had it, and ends their transaction. */
enum producer_result producer_open(spate_task *task, struct producer *producer, const char *topic,
                                   const char *id) MUST_CHECK;
void producer_close(struct producer *producer);
bool producer_is_for(const struct producer *producer, const char *topic, const char *id);

/* Copies the message. It waits while the queue is full. */
enum producer_result producer_send(struct producer *producer, struct kafka_message message) MUST_CHECK;

/* Until the brokers have all that was sent. */
enum producer_result producer_flush(struct producer *producer) MUST_CHECK;

/* ---- Transactions ----
 * Each ends with a marker: an offset of the topic's first partition, for a consumer group that is named after
 * the producer's id. */

/* -1 if there is none. */
enum producer_result producer_read_marker(struct producer *producer, int64_t *marker) MUST_CHECK;
enum producer_result producer_begin(struct producer *producer) MUST_CHECK;

/* If it breaks, only the marker tells whether the transaction was committed. */
enum producer_result producer_commit(struct producer *producer, int64_t marker) MUST_CHECK;

#endif
