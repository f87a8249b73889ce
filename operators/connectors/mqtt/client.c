#include "operators/connectors/mqtt/client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/crypto/issue.h"

#define CONNECT_TIMEOUT_NS (10 * SECOND_NS)
#define LEAVE_TIMEOUT_NS SECOND_NS

enum {
    SESSION_PRESENT_FLAG = 1,
    LEAVE_POLL_MS = 50,
};

/* ---- Failures ---- */

static void explain_refusal(const struct mqtt_client *client, struct error *error)
{
    int refusal = client->refusal;
    bool is_denial = refusal >= MQTT_RC_CLIENTID_NOT_VALID && refusal <= MQTT_RC_NOT_AUTHORIZED;
    if (client->broker->protocol != MQTT_5)
        error_format(error, refusal == CONNACK_REFUSED_SERVER_UNAVAILABLE ? ERROR_FAILED : ERROR_INVALID,
                     "%s", libmosquitto.mosquitto_connack_string(refusal));
    else if (refusal == MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION)
        error_format(error, ERROR_INVALID, "it does not speak MQTT 5; set `protocol: 3.1.1`");
    else
        error_format(error, is_denial ? ERROR_INVALID : ERROR_FAILED, "it refused the connection: %s",
                     libmosquitto.mosquitto_reason_string(refusal));
}

static const char *meaning_of(const struct mqtt_client *client, int result, int cause)
{
    switch (result) {
    case MOSQ_ERR_ERRNO:
        return cause == EPROTO ? "the connection broke" : strerror(cause);
    case MOSQ_ERR_KEEPALIVE:
        return "it has stopped answering";
    case MOSQ_ERR_PROTOCOL:
        return "its answer is not valid MQTT";
    case MOSQ_ERR_SUCCESS:
    case MOSQ_ERR_NO_CONN:
    case MOSQ_ERR_CONN_LOST:
        return client->is_connected ? "it closed the connection"
                                    : "it hung up before it answered; check the port, TLS and `protocol`";
    default:
        return libmosquitto.mosquitto_strerror(result);
    }
}

int mqtt_client_check(struct mqtt_client *client, int result, struct error *error)
{
    int cause = errno;
    if (!result && !client->tls.failure.code && libmosquitto.mosquitto_socket(client->handle) >= 0)
        return 0;
    if (client->refusal)
        explain_refusal(client, error);
    else if (client->tls.failure.code)
        *error = client->tls.failure;
    else if (client->farewell >= MQTT_RC_UNSPECIFIED)
        error_format(error, ERROR_FAILED, "it closed the connection: %s",
                     libmosquitto.mosquitto_reason_string(client->farewell));
    else
        error_format(error, ERROR_FAILED, "%s", meaning_of(client, result, cause));
    return ERROR_FAILED;
}

bool mqtt_client_is_hopeless(const struct mqtt_client *client, const struct error *error)
{
    return error->code == ERROR_INVALID && !client->was_accepted;
}

/* ---- Opening ---- */

static void take_answer(struct mosquitto *handle, void *untyped, int refusal, int flags)
{
    (void)handle;
    struct mqtt_client *client = untyped;
    client->refusal = refusal;
    client->is_connected = !refusal;
    client->was_accepted |= !refusal;
    client->has_found_session = flags & SESSION_PRESENT_FLAG;
}

static void take_farewell(struct mosquitto *handle, void *untyped, int reason)
{
    (void)handle;
    ((struct mqtt_client *)untyped)->farewell = reason;
}

static void choose_version_5(struct mqtt_client *client)
{
    libmosquitto.mosquitto_int_option(client->handle, MOSQ_OPT_PROTOCOL_VERSION, MQTT_PROTOCOL_V5);
    libmosquitto.mosquitto_int_option(client->handle, MOSQ_OPT_RECEIVE_MAXIMUM, MQTT_WINDOW);
    libmosquitto.mosquitto_int_option(client->handle, MOSQ_OPT_SEND_MAXIMUM, MQTT_WINDOW);
    /* Only the call that blocks takes properties. Without a host it just keeps them for the next call. */
    mosquitto_property *properties = NULL;
    int64_t expiry_s = (client->session_expiry_ns + SECOND_NS - 1) / SECOND_NS;
    libmosquitto.mosquitto_property_add_int32(&properties, MQTT_PROP_SESSION_EXPIRY_INTERVAL,
                                              (uint32_t)expiry_s);
    libmosquitto.mosquitto_connect_bind_v5(client->handle, NULL, 0, 0, NULL, properties);
    libmosquitto.mosquitto_property_free_all(&properties);
}

static int choose_tls(struct mqtt_client *client, struct error *error)
{
    if (mqtt_tls_init(&client->tls, &client->broker->tls, client->broker->address.host, error))
        return ERROR_FAILED;
    if (libmosquitto.mosquitto_int_option(client->handle, MOSQ_OPT_SSL_CTX_WITH_DEFAULTS, 0) ||
        libmosquitto.mosquitto_void_option(client->handle, MOSQ_OPT_SSL_CTX, client->tls.context))
        return error_set(error, ERROR_FAILED, "this libmosquitto was built without TLS");
    return 0;
}

static int log_in(struct mqtt_client *client, struct error *error)
{
    const struct mqtt_broker *broker = client->broker;
    struct buffer password = {0};
    int status = secret_load(&broker->password, &password, error);
    const char *text = secret_is_given(&broker->password) ? buffer_text(&password) : NULL;
    if (!status && (password.size > UINT16_MAX ||
                    libmosquitto.mosquitto_username_pw_set(client->handle, broker->user, text)))
        status = error_set(error, ERROR_FAILED, "MQTT cannot carry this user or password");
    secret_buffer_fini(&password);
    return status;
}

int mqtt_client_open(struct mqtt_client *client, struct error *error)
{
    const struct mqtt_broker *broker = client->broker;
    /* The library would take a name's first number, such as ::1 for a broker that listens on 127.0.0.1. */
    struct address number = broker->address;
    if (address_resolve(&number, NULL))
        return error_set(error, ERROR_FAILED, "its host cannot be found");
    client->handle = libmosquitto.mosquitto_new(client->id, client->session_expiry_ns == 0, client);
    if (!client->handle)
        return error_from_errno(error, "cannot make a client");
    /* This is what makes it queue packets rather than write them at once. */
    libmosquitto.mosquitto_threaded_set(client->handle, true);
    libmosquitto.mosquitto_int_option(client->handle, MOSQ_OPT_TCP_NODELAY, 1);
    libmosquitto.mosquitto_connect_with_flags_callback_set(client->handle, take_answer);
    libmosquitto.mosquitto_disconnect_callback_set(client->handle, take_farewell);
    if (broker->protocol == MQTT_5)
        choose_version_5(client);
    if ((broker->has_tls && choose_tls(client, error)) || (broker->user && log_in(client, error)))
        return ERROR_FAILED;
    client->deadline_ns = clock_steady_ns() + CONNECT_TIMEOUT_NS;
    int result = libmosquitto.mosquitto_connect_async(client->handle, number.host, number.port,
                                                      (int)(broker->keep_alive_ns / SECOND_NS));
    if (mqtt_client_check(client, result, error))
        return ERROR_FAILED;
    /* A child process that kept it would keep the session from the next attempt. */
    fcntl(libmosquitto.mosquitto_socket(client->handle), F_SETFD, FD_CLOEXEC);
    return 0;
}

/* ---- Traffic ---- */

bool mqtt_client_wait(struct mqtt_client *client, int other_descriptor, int timeout_ms)
{
    const SSL *ssl = libmosquitto.mosquitto_ssl_get(client->handle);
    if (ssl && SSL_pending(ssl) > 0)
        return true;
    /* During a handshake the library goes on wanting to write what it has written. */
    bool wants_room =
        ssl && SSL_in_init(ssl) ? SSL_want_write(ssl) : libmosquitto.mosquitto_want_write(client->handle);
    struct pollfd watched[] = {
        {libmosquitto.mosquitto_socket(client->handle), (short)(POLLIN | (wants_room ? POLLOUT : 0)), 0},
        {other_descriptor, POLLIN, 0}};
    return poll(watched, COUNT_OF(watched), timeout_ms) > 0;
}

int mqtt_client_read(struct mqtt_client *client, struct error *error)
{
    return mqtt_client_check(client, libmosquitto.mosquitto_loop_read(client->handle, 1), error);
}

int mqtt_client_write(struct mqtt_client *client, struct error *error)
{
    if (!client->is_connected && clock_steady_ns() > client->deadline_ns)
        return error_set(error, ERROR_FAILED, "it has not answered within 10s");
    if (mqtt_client_check(client, libmosquitto.mosquitto_loop_misc(client->handle), error))
        return ERROR_FAILED;
    return mqtt_client_check(client, libmosquitto.mosquitto_loop_write(client->handle, 1), error);
}

/* ---- Closing ---- */

void mqtt_client_close(struct mqtt_client *client)
{
    if (client->handle)
        libmosquitto.mosquitto_destroy(client->handle);
    mqtt_tls_fini(&client->tls);
    client->handle = NULL;
    client->is_connected = client->has_found_session = false;
    client->refusal = client->farewell = 0;
}

/* To close a socket with unread bytes resets it, and the broker may then miss the last that was sent. */
static void await_hang_up(int socket, int64_t deadline_ns)
{
    char ignored[16 << 10];
    while (clock_steady_ns() < deadline_ns) {
        if (poll(&(struct pollfd){socket, POLLIN, 0}, 1, LEAVE_POLL_MS) > 0 &&
            read(socket, ignored, sizeof ignored) <= 0)
            return;
    }
}

void mqtt_client_leave(struct mqtt_client *client)
{
    int socket =
        client->is_connected ? fcntl(libmosquitto.mosquitto_socket(client->handle), F_DUPFD_CLOEXEC, 0) : -1;
    if (socket >= 0) {
        int64_t deadline_ns = clock_steady_ns() + LEAVE_TIMEOUT_NS;
        libmosquitto.mosquitto_disconnect(client->handle);
        while (libmosquitto.mosquitto_loop_write(client->handle, 1) == MOSQ_ERR_SUCCESS &&
               clock_steady_ns() < deadline_ns)
            poll(&(struct pollfd){socket, POLLOUT, 0}, 1, LEAVE_POLL_MS);
        await_hang_up(socket, deadline_ns);
        close(socket);
    }
    mqtt_client_close(client);
}
