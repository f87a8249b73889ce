/* The options that say how to reach a broker. */
#ifndef OPERATORS_CONNECTORS_MQTT_BROKER_H
#define OPERATORS_CONNECTORS_MQTT_BROKER_H

#include "engine/net/address.h"
#include "operators/connectors/common/credentials.h"

enum mqtt_protocol {
    MQTT_5,
    MQTT_3_1_1,
};

struct mqtt_broker {
    const char *url, *user, *client_id;
    struct secret_options password;
    struct tls_options tls;
    int protocol;
    int64_t keep_alive_ns;

    /* Planned */
    struct address address;
    bool has_tls;
};

// clang-format off
#define MQTT_AT(at, member) ((at) + offsetof(struct mqtt_broker, member))

/* Rows of an option table, for a struct at this offset. */
#define MQTT_BROKER_OPTION(at)                                                                          \
    {"broker", SPATE_OPTION_STRING, MQTT_AT(at, url), .flags = SPATE_OPTION_REQUIRED,                   \
     .help = "HOST[:PORT], after mqtts:// for TLS; the port is 1883, or 8883 with TLS."}

#define MQTT_CONNECTION_OPTIONS(at, client_id_help)                                                     \
    {"client_id", SPATE_OPTION_STRING, MQTT_AT(at, client_id), .help = (client_id_help)},               \
    {"protocol", SPATE_OPTION_CHOICE, MQTT_AT(at, protocol), .choices = "5|3.1.1", .fallback = "5",     \
     .help = "The version of MQTT."},                                                                   \
    {"keep_alive", SPATE_OPTION_DURATION, MQTT_AT(at, keep_alive_ns), .fallback = "30s",                \
     .minimum = "5s", .maximum = "18h",                                                                 \
     .help = "How long the broker may be silent before it is pinged, and again before it counts as lost."}, \
    {"user", SPATE_OPTION_STRING, MQTT_AT(at, user), .help = "The name to log in with."},               \
    SECRET_OPTIONS("password", MQTT_AT(at, password), "The user's password."),                          \
    TLS_CLIENT_OPTIONS(MQTT_AT(at, tls))
// clang-format on

int mqtt_broker_plan(spate_plan *plan, struct mqtt_broker *broker) MUST_CHECK;

/* In `prepare`: loads the library, and fails the task if a password's or certificate's file is unusable. */
int mqtt_broker_prepare(spate_task *task, const struct mqtt_broker *broker) MUST_CHECK;

#endif
