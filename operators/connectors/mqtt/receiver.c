#include "operators/connectors/mqtt/receiver.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"
#include "operators/connectors/common/outage.h"
#include "operators/connectors/mqtt/client.h"
#include "operators/connectors/mqtt/topic.h"

#define ROOM_POLL_NS (50 * MILLISECOND_NS)
#define SOUND_CONNECTION_NS (5 * SECOND_NS) /* a shorter one does not end the back-off */

enum {
    IDLE_POLL_MS = 1000,
    MAX_ROUND_MESSAGES = 4 * MQTT_WINDOW, /* between two syncs */
};

struct mqtt_receiver {
    const struct mqtt_subscription *subscription;
    struct spool *spool;
    pthread_t thread;
    int stop_descriptor;
    atomic_bool is_stopping, has_tried;

    /* The rest is the thread's. */
    struct mqtt_client client;
    char own_id[24];
    uint64_t message_count;
    bool expects_session, has_told_of_stray;
    bool has_greeted;
    bool has_lost_message; /* whose acknowledgement is queued, and must never leave */
    int64_t ready_since_ns;
    struct error refusal; /* of the subscription */
};

static bool must_end(struct mqtt_receiver *receiver)
{
    return receiver->is_stopping || spool_is_closing(receiver->spool);
}

/* Returns false if it must end instead. */
static bool await_room(struct mqtt_receiver *receiver)
{
    while (!must_end(receiver)) {
        if (spool_wait_for_room(receiver->spool, ROOM_POLL_NS))
            return true;
    }
    return false;
}

/* ---- Subscribing ---- */

static void take_grants(struct mosquitto *handle, void *client, int id, int count, const int *grants)
{
    (void)handle, (void)id;
    struct mqtt_receiver *receiver = ((struct mqtt_client *)client)->owner;
    const struct mqtt_subscription *subscription = receiver->subscription;
    for (uint32_t i = 0; i < MIN_OF((uint32_t)count, subscription->filter_count); i++) {
        if (grants[i] >= MQTT_RC_UNSPECIFIED) {
            error_format(&receiver->refusal, ERROR_FAILED, "it refused the subscription to %s: %s",
                         subscription->filters[i], libmosquitto.mosquitto_reason_string(grants[i]));
            return;
        }
        if (grants[i] < subscription->qos)
            spool_log(receiver->spool,
                      "warning: the broker grants only QoS 0 for %s, so messages may be lost",
                      subscription->filters[i]);
    }
    receiver->expects_session = true;
    receiver->ready_since_ns = clock_steady_ns();
    spool_note_connected(receiver->spool);
    receiver->has_tried = true;
}

/* It subscribes even within a session, which may be an empty one that a broken connection has left. */
static int greet(struct mqtt_receiver *receiver, struct error *error)
{
    const struct mqtt_subscription *subscription = receiver->subscription;
    struct mqtt_client *client = &receiver->client;
    receiver->has_greeted = true;
    if (receiver->expects_session && !client->has_found_session && client->session_expiry_ns > 0) {
        spool_log(receiver->spool, "warning: the broker has no session for it, so messages may be missing");
        spool_count(receiver->spool, "sessions_lost", 1);
    }
    int result = libmosquitto.mosquitto_subscribe_multiple(
        client->handle, NULL, (int)subscription->filter_count, (char *const *)subscription->filters,
        (int)subscription->qos, subscription->broker.protocol == MQTT_5 ? MQTT_SUB_OPT_SEND_RETAIN_NEW : 0,
        NULL);
    return mqtt_client_check(client, result, error);
}

/* ---- Taking messages ---- */

static bool is_wanted(const struct mqtt_subscription *subscription, const char *topic)
{
    bool matches = false;
    for (uint32_t i = 0; i < subscription->filter_count && !matches; i++)
        libmosquitto.mosquitto_topic_matches_sub(mqtt_filter_pattern(subscription->filters[i]), topic,
                                                 &matches);
    return matches;
}

static void skip_stray(struct mqtt_receiver *receiver, const char *topic)
{
    if (!receiver->has_told_of_stray)
        spool_log(receiver->spool,
                  "skipping messages such as one on %s, which only an earlier `topic` matches", topic);
    receiver->has_told_of_stray = true;
    spool_count(receiver->spool, "stray_messages", 1);
}

static void store(struct mqtt_receiver *receiver, const struct mosquitto_message *message)
{
    const struct metadata_value metadata[MQTT_METADATA_COUNT] = {
        [MQTT_TOPIC] = {.text = spate_text(message->topic)},
        [MQTT_QOS] = {.number = message->qos},
        [MQTT_RETAINED] = {.number = message->retain},
        [MQTT_RECEIVED] = {.number = clock_wall_ns()}};
    const struct payload_message stored = {.bytes =
                                               spate_bytes(message->payload, (size_t)message->payloadlen),
                                           .metadata = metadata,
                                           .source = metadata[MQTT_TOPIC].text};
    enum spool_result result;
    /* Under TLS, one read can bring more messages than there was room for. */
    do
        result = spool_append(receiver->spool, &stored);
    while (result == SPOOL_FULL && await_room(receiver));
    if (result == SPOOL_TOO_LARGE) {
        spool_log(receiver->spool, "warning: dropped a message of %d bytes on %s, as the limit is %d MiB",
                  message->payloadlen, message->topic, SPOOL_MAX_MESSAGE_BYTES >> 20);
        spool_count(receiver->spool, "oversized_messages", 1);
    }
    receiver->has_lost_message = result == SPOOL_FULL || result == SPOOL_CLOSED;
}

static void take_message(struct mosquitto *handle, void *client, const struct mosquitto_message *message)
{
    (void)handle;
    struct mqtt_receiver *receiver = ((struct mqtt_client *)client)->owner;
    receiver->message_count++;
    if (!is_wanted(receiver->subscription, message->topic))
        skip_stray(receiver, message->topic);
    else if (!receiver->has_lost_message)
        store(receiver, message);
}

static int read_what_has_come(struct mqtt_receiver *receiver, struct error *error)
{
    uint64_t last = receiver->message_count + MAX_ROUND_MESSAGES, before;
    do {
        before = receiver->message_count;
        if (mqtt_client_read(&receiver->client, error))
            return ERROR_FAILED;
    } while (receiver->message_count > before && receiver->message_count < last &&
             !receiver->has_lost_message && spool_has_room(receiver->spool));
    return 0;
}

/* Reads, syncs, and only then writes, which is when the acknowledgements leave. */
static int take_round(struct mqtt_receiver *receiver, struct error *error)
{
    struct mqtt_client *client = &receiver->client;
    int status = 0;
    if (spool_wait_for_room(receiver->spool, ROOM_POLL_NS)) {
        mqtt_client_wait(client, receiver->stop_descriptor, IDLE_POLL_MS);
        status = read_what_has_come(receiver, error);
    }
    if (!spool_sync(receiver->spool) || receiver->has_lost_message)
        return error_set(error, ERROR_FAILED, "the spool has closed");
    if (status)
        return status;
    if (receiver->refusal.code) {
        *error = receiver->refusal;
        return ERROR_FAILED;
    }
    if (client->is_connected && !receiver->has_greeted && greet(receiver, error))
        return ERROR_FAILED;
    return mqtt_client_write(client, error);
}

/* Returns 0 only when it must end. */
static int use_connection(struct mqtt_receiver *receiver, struct error *error)
{
    struct mqtt_client *client = &receiver->client;
    receiver->has_greeted = false;
    receiver->ready_since_ns = NEVER_NS;
    receiver->refusal.code = ERROR_NONE;
    int status = mqtt_client_open(client, error);
    if (!status) {
        libmosquitto.mosquitto_subscribe_callback_set(client->handle, take_grants);
        libmosquitto.mosquitto_message_callback_set(client->handle, take_message);
    }
    while (!status && !must_end(receiver))
        status = take_round(receiver, error);
    (status ? mqtt_client_close : mqtt_client_leave)(client);
    return must_end(receiver) ? 0 : status;
}

static void *run(void *untyped)
{
    struct mqtt_receiver *receiver = untyped;
    struct error error;
    for (uint32_t failures = 0; use_connection(receiver, &error) != 0; failures++) {
        const char *url = receiver->subscription->broker.url;
        if (mqtt_client_is_hopeless(&receiver->client, &error))
            spool_give_up(receiver->spool, "broker %s: %s", url, error.message);
        else /* with no room, the answer to a ping is not read either */
            spool_note_outage(receiver->spool, "broker %s: %s", url,
                              spool_has_room(receiver->spool) ? error.message
                                                              : "not connecting while the spool is full");
        receiver->has_tried = true;
        if (receiver->ready_since_ns < clock_steady_ns() - SOUND_CONNECTION_NS)
            failures = 0;
        poll(&(struct pollfd){receiver->stop_descriptor, POLLIN, 0}, 1,
             (int)(outage_delay_ns(failures) / MILLISECOND_NS));
        if (!await_room(receiver))
            break;
    }
    return NULL;
}

/* ---- For the task ---- */

struct mqtt_receiver *mqtt_receiver_new(spate_task *task, const struct mqtt_subscription *subscription,
                                        const struct spooled_spout *spout)
{
    struct mqtt_receiver *receiver = memory_new(1, sizeof *receiver);
    const char *given_id = subscription->broker.client_id;
    snprintf(receiver->own_id, sizeof receiver->own_id, "spate%016" PRIx64, spout->identity);
    receiver->subscription = subscription;
    receiver->spool = spout->spool;
    receiver->expects_session = spate_task_origin(task)->start != SPATE_START_FRESH;
    receiver->client = (struct mqtt_client){.broker = &subscription->broker,
                                            .id = given_id ? given_id : receiver->own_id,
                                            .session_expiry_ns = subscription->session_expiry_ns,
                                            .owner = receiver};
    spool_note_connecting(receiver->spool);
    receiver->stop_descriptor = eventfd(0, EFD_CLOEXEC);
    if (receiver->stop_descriptor >= 0 && pthread_create(&receiver->thread, NULL, run, receiver) == 0)
        return receiver;
    if (receiver->stop_descriptor >= 0)
        close(receiver->stop_descriptor);
    free(receiver);
    spate_fail(task, "cannot start a thread: there are too many threads or open files");
    return NULL;
}

void mqtt_receiver_free(struct mqtt_receiver *receiver)
{
    if (!receiver)
        return;
    receiver->is_stopping = true;
    eventfd_write(receiver->stop_descriptor, 1);
    pthread_join(receiver->thread, NULL);
    close(receiver->stop_descriptor);
    free(receiver);
}

bool mqtt_receiver_has_tried(struct mqtt_receiver *receiver)
{
    return receiver->has_tried;
}
