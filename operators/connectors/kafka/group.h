/* The offsets of a consumer group, through a client that never joins it.
 *
 * librdkafka's admin calls would need no client of their own. But one that times out before the group's
 * coordinator is found leaves a request behind, which later uses freed memory. */
#ifndef OPERATORS_CONNECTORS_KAFKA_GROUP_H
#define OPERATORS_CONNECTORS_KAFKA_GROUP_H

#include "operators/connectors/kafka/client.h"

/* As kafka_open. */
int kafka_group_open(spate_task *task, struct kafka_client *client, const struct kafka_options *options,
                     const char *group) MUST_CHECK;

/* These two ask a broker and wait, on any thread. The first fills the offsets in. */
rd_kafka_resp_err_t kafka_group_fetch(rd_kafka_t *handle, rd_kafka_topic_partition_list_t *offsets,
                                      int timeout_ms);
rd_kafka_resp_err_t kafka_group_store(rd_kafka_t *handle, const rd_kafka_topic_partition_list_t *offsets,
                                      int timeout_ms);

#endif
