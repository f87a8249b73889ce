/* A thread that does the waiting for kafka-read: it keeps asking which partitions there are and where they
 * end, and stores the offsets of `group`. */
#ifndef OPERATORS_CONNECTORS_KAFKA_SCOUT_H
#define OPERATORS_CONNECTORS_KAFKA_SCOUT_H

#include "operators/connectors/kafka/client.h"

struct scout_config {
    rd_kafka_t *handle;
    rd_kafka_topic_t *const *topics; /* they outlive the scout */
    uint32_t topic_count;
    rd_kafka_t *group; /* from kafka_group_open, or NULL */
    int64_t interval_ns;
};

struct scout_report {
    rd_kafka_resp_err_t code;
    const char *topic; /* the last that it asked about */
    /* Without an error: each topic's partitions in order, with the offsets of their first messages, and of
     * the first that cannot be read yet. */
    rd_kafka_topic_partition_list_t *starts, *ends;
    rd_kafka_resp_err_t group_code; /* of the latest try to store offsets */
};

struct scout *scout_start(const struct scout_config *config, struct error *error);

/* Tries once to store the offsets that wait. Accepts NULL. */
void scout_stop(struct scout *scout);

/* Takes the latest report, if there is a new one. */
bool scout_take(struct scout *scout, struct scout_report *report);
void scout_report_fini(struct scout_report *report);

/* Drops the reports that were begun until now, and asks again at once. */
void scout_renew(struct scout *scout);

/* Takes the list, in place of one that still waits. */
void scout_store_offsets(struct scout *scout, rd_kafka_topic_partition_list_t *offsets);

#endif
