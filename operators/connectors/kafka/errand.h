/* Adds a group's offsets to a transaction, on a thread of its own. librdkafka ignores the timeout of that
 * call for as long as the group's coordinator is away, and nothing can interrupt it. */
#ifndef OPERATORS_CONNECTORS_KAFKA_ERRAND_H
#define OPERATORS_CONNECTORS_KAFKA_ERRAND_H

#include "operators/connectors/kafka/library.h"

/* Takes the list. NULL if there is no thread to be had. */
struct errand *errand_start(rd_kafka_t *handle, const char *group, rd_kafka_topic_partition_list_t *offsets,
                            int timeout_ms);

/* Returns whether it has ended. Then it is freed, and its error or NULL is the caller's. */
bool errand_await(struct errand *errand, int timeout_ms, rd_kafka_error_t **error);

/* Hands it the topic and the producer, to destroy as soon as the call returns. */
void errand_abandon(struct errand *errand, rd_kafka_topic_t *topic);

#endif
