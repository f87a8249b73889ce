/* The partitions that a task of kafka-read knows of, and its connection to their brokers. */
#ifndef OPERATORS_CONNECTORS_KAFKA_FETCHER_H
#define OPERATORS_CONNECTORS_KAFKA_FETCHER_H

#include "operators/connectors/common/outage.h"
#include "operators/connectors/kafka/scout.h"

enum {
    KAFKA_MAX_TOPICS = 64
};

struct fetcher_options {
    struct kafka_options kafka;
    const char **topics;
    uint32_t topic_count;
    const char *group;
    int64_t refresh_ns;
    bool is_finite;
};

struct partition {
    char *name; /* TOPIC/NUMBER, which is also its split's */
    uint32_t topic;
    int32_t number;
    int64_t start, end; /* as last heard */
    int64_t first_end;  /* as first heard, or -1 if it was added after this task had started */

    spate_split *split; /* while it is open here */
    bool is_fetching, is_caught_up;
    int64_t covered; /* its position at the latest barrier, or -1 */
};

/* Zero is closed. */
struct fetcher {
    const struct fetcher_options *options;
    struct kafka_client client, group;
    rd_kafka_topic_t *topics[KAFKA_MAX_TOPICS];
    struct topic_partitions {
        struct partition **all;
        uint32_t count;
    } partitions[KAFKA_MAX_TOPICS];
    rd_kafka_queue_t *queue; /* of all partitions' messages */
    int descriptor;          /* readable when that has got some */
    struct scout *scout;
    struct outage outage;
    bool has_partitions;
    uint32_t absences; /* reports in a row that missed a topic */
    rd_kafka_resp_err_t group_code;
};

/* For `prepare`: waits for the brokers, and offers a split for each partition. */
int fetcher_open(spate_task *task, struct fetcher *fetcher, const struct fetcher_options *options) MUST_CHECK;

/* Stop each partition first. */
void fetcher_close(struct fetcher *fetcher);

/* For `on_tick`: follows outages and the ends of partitions, and offers those that are new. */
int fetcher_watch(spate_task *task, struct fetcher *fetcher) MUST_CHECK;

struct partition *fetcher_partition_of_split(const struct fetcher *fetcher, const spate_split *split);

/* NULL if it is about none that is being fetched. */
struct partition *fetcher_partition_of_message(const struct fetcher *fetcher,
                                               const rd_kafka_message_t *message);

int fetcher_fetch(spate_task *task, struct fetcher *fetcher, struct partition *partition,
                  int64_t offset) MUST_CHECK;
void fetcher_stop_fetching(struct fetcher *fetcher, struct partition *partition);

uint64_t topic_hash(const char *topic);

#endif
