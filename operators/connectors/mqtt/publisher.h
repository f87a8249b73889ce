/* Keeps a sink's messages until the broker has acknowledged them, and sends them again after an outage. It
 * runs on the task's thread. A message that the broker will never take is rejected, so all but
 * mqtt_publisher_new and _free may emit. */
#ifndef OPERATORS_CONNECTORS_MQTT_PUBLISHER_H
#define OPERATORS_CONNECTORS_MQTT_PUBLISHER_H

#include "operators/connectors/mqtt/broker.h"

struct mqtt_publication {
    struct mqtt_broker broker;
    const char *topic; /* NULL if each row has its own */
    int64_t qos;
    bool retain;
};

struct mqtt_publisher *mqtt_publisher_new(spate_task *task, const struct mqtt_publication *publication);
void mqtt_publisher_free(struct mqtt_publisher *publisher); /* accepts NULL */

/* Copies both. It blocks while too much is unacknowledged. */
int mqtt_publisher_add(struct mqtt_publisher *publisher, spate_string topic, spate_string payload) MUST_CHECK;

/* Blocks until the broker has all. */
int mqtt_publisher_drain(struct mqtt_publisher *publisher) MUST_CHECK;

/* Does what is due, such as connecting or a ping, without waiting for the broker. */
int mqtt_publisher_tend(struct mqtt_publisher *publisher) MUST_CHECK;

#endif
