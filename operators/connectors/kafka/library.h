/* The functions of librdkafka that the Kafka operators use. */
#ifndef OPERATORS_CONNECTORS_KAFKA_LIBRARY_H
#define OPERATORS_CONNECTORS_KAFKA_LIBRARY_H

#include <librdkafka/rdkafka.h>

#include "engine/base/dynamic.h"

// clang-format off
#define RDKAFKA_FUNCTIONS(X) \
    X(rd_kafka_begin_transaction) X(rd_kafka_commit_queue) X(rd_kafka_commit_transaction) \
    X(rd_kafka_committed) X(rd_kafka_conf_destroy) X(rd_kafka_conf_new) X(rd_kafka_conf_set) \
    X(rd_kafka_conf_set_dr_msg_cb) X(rd_kafka_conf_set_error_cb) X(rd_kafka_conf_set_log_cb) \
    X(rd_kafka_conf_set_opaque) X(rd_kafka_consume_queue) X(rd_kafka_consume_start_queue) \
    X(rd_kafka_consume_stop) X(rd_kafka_consumer_group_metadata_destroy) \
    X(rd_kafka_consumer_group_metadata_new) X(rd_kafka_destroy) X(rd_kafka_err2str) X(rd_kafka_error_code) \
    X(rd_kafka_error_destroy) X(rd_kafka_error_is_retriable) X(rd_kafka_event_destroy) \
    X(rd_kafka_event_error) X(rd_kafka_fatal_error) X(rd_kafka_flush) X(rd_kafka_init_transactions) \
    X(rd_kafka_last_error) X(rd_kafka_message_destroy) X(rd_kafka_message_errstr) \
    X(rd_kafka_message_timestamp) X(rd_kafka_metadata) X(rd_kafka_metadata_destroy) X(rd_kafka_new) \
    X(rd_kafka_offsets_for_times) X(rd_kafka_opaque) X(rd_kafka_poll) X(rd_kafka_produce) \
    X(rd_kafka_queue_destroy) X(rd_kafka_queue_io_event_enable) X(rd_kafka_queue_new) X(rd_kafka_queue_poll) \
    X(rd_kafka_send_offsets_to_transaction) X(rd_kafka_set_log_queue) X(rd_kafka_topic_destroy) \
    X(rd_kafka_topic_name) X(rd_kafka_topic_new) X(rd_kafka_topic_partition_list_add) \
    X(rd_kafka_topic_partition_list_destroy) X(rd_kafka_topic_partition_list_new) X(rd_kafka_version)
// clang-format on

DYNAMIC_DECLARE(rdkafka, RDKAFKA_FUNCTIONS);

#endif
