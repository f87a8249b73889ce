/* The thread that takes a subscription's messages into a spool, and acknowledges them once they are on disk.
 * It goes on while the task is held back. */
#ifndef OPERATORS_CONNECTORS_MQTT_RECEIVER_H
#define OPERATORS_CONNECTORS_MQTT_RECEIVER_H

#include "operators/connectors/mqtt/broker.h"
#include "operators/connectors/spool/spout.h"

/* Spools store these numbers. */
enum mqtt_metadata {
    MQTT_TOPIC,
    MQTT_QOS,
    MQTT_RETAINED,
    MQTT_RECEIVED,
    MQTT_METADATA_COUNT,
};

struct mqtt_subscription {
    struct mqtt_broker broker;
    const char **filters;
    uint32_t filter_count;
    int64_t qos, session_expiry_ns;
};

/* Borrows both. Returns NULL if it has failed the task. */
struct mqtt_receiver *mqtt_receiver_new(spate_task *task, const struct mqtt_subscription *subscription,
                                        const struct spooled_spout *spout);

/* Acknowledges what it has taken, so call it while the spool is open. It accepts NULL. */
void mqtt_receiver_free(struct mqtt_receiver *receiver);

/* Whether its first try to subscribe has ended, well or not. */
bool mqtt_receiver_has_tried(struct mqtt_receiver *receiver);

#endif
