/* One connection to a broker, for one thread. Nothing is sent before mqtt_client_write, not even the
 * acknowledgement of a message that has been read. After any failure, close it and open it again. */
#ifndef OPERATORS_CONNECTORS_MQTT_CLIENT_H
#define OPERATORS_CONNECTORS_MQTT_CLIENT_H

#include "operators/connectors/mqtt/broker.h"
#include "operators/connectors/mqtt/library.h"
#include "operators/connectors/mqtt/tls.h"

enum {
    MQTT_WINDOW = 1024 /* unacknowledged messages, each way, if an MQTT 5 broker agrees */
};

struct mqtt_client {
    /* Set by the owner. The library's callbacks are given this struct. */
    const struct mqtt_broker *broker;
    const char *id;
    int64_t session_expiry_ns; /* 0 for a session that ends with the connection */
    void *owner;

    struct mosquitto *handle; /* NULL while it is closed */
    bool is_connected;        /* the broker has accepted it */
    bool was_accepted;        /* on any connection */
    bool has_found_session;

    struct mqtt_tls tls;
    int64_t deadline_ns; /* for being accepted */
    int refusal, farewell;
};

/* Begins to connect. It blocks only to look the host up. */
int mqtt_client_open(struct mqtt_client *client, struct error *error) MUST_CHECK;

/* Drops what has not been sent. It accepts a closed client. */
void mqtt_client_close(struct mqtt_client *client);

/* Sends it, says goodbye, and closes once the broker has, or after a second. */
void mqtt_client_leave(struct mqtt_client *client);

/* Waits until there is something to read or room to write, or `other_descriptor`, which may be -1, is
 * readable. Returns whether one of them happened. */
bool mqtt_client_wait(struct mqtt_client *client, int other_descriptor, int timeout_ms);

/* Reads a packet or a few, if they have come, and calls back. */
int mqtt_client_read(struct mqtt_client *client, struct error *error) MUST_CHECK;

/* Sends what fits, with a ping if one is due. Call it at least once a second. */
int mqtt_client_write(struct mqtt_client *client, struct error *error) MUST_CHECK;

/* Explains what a function of the library has just returned, unless all is well. */
int mqtt_client_check(struct mqtt_client *client, int result, struct error *error) MUST_CHECK;

/* Whether this failure says that the options are wrong: the login or a certificate was refused, and has never
 * been accepted. Later that is an outage, so that credentials can be renewed. */
bool mqtt_client_is_hopeless(const struct mqtt_client *client, const struct error *error);

#endif
