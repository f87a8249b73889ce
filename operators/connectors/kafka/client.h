/* A handle of librdkafka, and what its callbacks have reported. They run on the task's thread. */
#ifndef OPERATORS_CONNECTORS_KAFKA_CLIENT_H
#define OPERATORS_CONNECTORS_KAFKA_CLIENT_H

#include "operators/connectors/kafka/library.h"
#include "operators/connectors/kafka/options.h"

enum {
    KAFKA_REASON_BYTES = 512
};

/* Zero is closed. It must not move while it is open. */
struct kafka_client {
    spate_task *task;
    rd_kafka_t *handle;
    bool is_down;                    /* every broker was out of reach; its user clears this */
    bool is_refused;                 /* by TLS or SASL */
    char reason[KAFKA_REASON_BYTES]; /* the latest trouble with a connection */
    rd_kafka_resp_err_t failure;     /* the first message that was not delivered, or a fatal error */
    uint64_t delivered;
};

/* `settings` are names and values in turn, up to a NULL. The user's properties come after them. */
int kafka_open(spate_task *task, struct kafka_client *client, const struct kafka_options *options,
               rd_kafka_type_t type, const char *const *settings) MUST_CHECK;

/* Drops what has not been sent. Destroy its topics and queues first. */
void kafka_close(struct kafka_client *client);

/* Runs the callbacks, and fails the task if its credentials or the broker's were refused. */
int kafka_poll(struct kafka_client *client, int timeout_ms, bool was_accepted) MUST_CHECK;

/* Whether only a person can mend it. */
bool kafka_error_is_lasting(rd_kafka_resp_err_t code);

/* Asks a broker and waits, on any thread. */
rd_kafka_resp_err_t kafka_count_partitions(rd_kafka_t *handle, rd_kafka_topic_t *topic, int timeout_ms,
                                           int32_t *count);

#endif
