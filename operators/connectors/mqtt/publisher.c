#include "operators/connectors/mqtt/publisher.h"

#include <inttypes.h>

#include "engine/base/entropy.h"
#include "engine/base/memory.h"
#include "operators/connectors/common/outage.h"
#include "operators/connectors/mqtt/client.h"

#define CONNECT_POLL_NS (2 * SPATE_MILLISECOND)

enum {
    MAX_MESSAGES = 256, /* the library walks its whole queue for each message */
    MAX_BYTES = 8 << 20,
    ANSWER_POLL_MS = 50,
};

struct outgoing {
    char *topic; /* the payload follows its zero */
    spate_string payload;
    int id; /* on this connection */
    bool is_answered;
    int answer;
};

struct mqtt_publisher {
    spate_task *task;
    const struct mqtt_publication *publication;
    struct mqtt_client client;
    char *id;
    struct outage outage;
    struct outgoing ring[MAX_MESSAGES];
    uint64_t first, next, end; /* those before `next` have been given to this connection */
    size_t bytes;
    uint64_t answer_count;
};

static struct outgoing *message_at(struct mqtt_publisher *publisher, uint64_t number)
{
    return &publisher->ring[number % MAX_MESSAGES];
}

struct mqtt_publisher *mqtt_publisher_new(spate_task *task, const struct mqtt_publication *publication)
{
    struct mqtt_publisher *publisher = memory_new(1, sizeof *publisher);
    const char *given_id = publication->broker.client_id;
    publisher->task = task;
    publisher->publication = publication;
    publisher->id = given_id ? string_copy(given_id) : string_format("spate%016" PRIx64, entropy_next());
    publisher->client =
        (struct mqtt_client){.broker = &publication->broker, .id = publisher->id, .owner = publisher};
    return publisher;
}

void mqtt_publisher_free(struct mqtt_publisher *publisher)
{
    if (!publisher)
        return;
    (publisher->first == publisher->end ? mqtt_client_leave : mqtt_client_close)(&publisher->client);
    for (uint64_t number = publisher->first; number < publisher->end; number++)
        free(message_at(publisher, number)->topic);
    free(publisher->id);
    free(publisher);
}

/* ---- Talking to the broker ---- */

/* With QoS 0, this says that the message has been written. */
static void take_answer(struct mosquitto *handle, void *client, int id, int answer,
                        const mosquitto_property *properties)
{
    (void)handle, (void)properties;
    struct mqtt_publisher *publisher = ((struct mqtt_client *)client)->owner;
    publisher->answer_count++;
    for (uint64_t number = publisher->first; number < publisher->next; number++) {
        struct outgoing *message = message_at(publisher, number);
        if (message->id == id && !message->is_answered) {
            message->is_answered = true;
            message->answer = answer;
            return;
        }
    }
}

static int hand_over(struct mqtt_publisher *publisher, struct outgoing *message, struct error *error)
{
    const struct mqtt_publication *publication = publisher->publication;
    int result = libmosquitto.mosquitto_publish(publisher->client.handle, &message->id, message->topic,
                                                (int)message->payload.size, message->payload.data,
                                                (int)publication->qos, publication->retain);
    if (result == MOSQ_ERR_QOS_NOT_SUPPORTED)
        return error_set(error, ERROR_FAILED, "it takes only `qos: 0`");
    if (result != MOSQ_ERR_OVERSIZE_PACKET)
        return mqtt_client_check(&publisher->client, result, error);
    message->is_answered = true;
    message->answer = MQTT_RC_PACKET_TOO_LARGE;
    return 0;
}

static int exchange(struct mqtt_publisher *publisher, struct error *error)
{
    struct mqtt_client *client = &publisher->client;
    if (!client->handle) {
        if (mqtt_client_open(client, error))
            return ERROR_FAILED;
        libmosquitto.mosquitto_publish_v5_callback_set(client->handle, take_answer);
    }
    uint64_t before;
    do {
        before = publisher->answer_count;
        if (mqtt_client_read(client, error))
            return ERROR_FAILED;
    } while (publisher->answer_count > before);
    for (; client->is_connected && publisher->next < publisher->end; publisher->next++) {
        struct outgoing *message = message_at(publisher, publisher->next);
        if (!message->is_answered && hand_over(publisher, message, error))
            return ERROR_FAILED;
    }
    return mqtt_client_write(client, error);
}

/* Whether the refusal is about this message, and not about the broker or the sink's options. */
static bool is_own_fault(const struct mqtt_publisher *publisher, int answer)
{
    if (answer == MQTT_RC_NOT_AUTHORIZED || answer == MQTT_RC_TOPIC_NAME_INVALID)
        return !publisher->publication->topic;
    return answer == MQTT_RC_PACKET_TOO_LARGE || answer == MQTT_RC_PAYLOAD_FORMAT_INVALID ||
           answer == MQTT_RC_IMPLEMENTATION_SPECIFIC;
}

static bool must_go_again(const struct mqtt_publisher *publisher, const struct outgoing *message)
{
    return message->is_answered && message->answer >= MQTT_RC_UNSPECIFIED &&
           !is_own_fault(publisher, message->answer);
}

/* Lets go of the oldest messages, as far as they are dealt with. */
static int settle(struct mqtt_publisher *publisher)
{
    while (publisher->first < publisher->next) {
        struct outgoing *message = message_at(publisher, publisher->first);
        if (!message->is_answered || must_go_again(publisher, message))
            break;
        if (message->answer >= MQTT_RC_UNSPECIFIED &&
            spate_reject_raw(publisher->task, message->topic, message->payload, "the broker refused it: %s",
                             libmosquitto.mosquitto_reason_string(message->answer)))
            return SPATE_FAILED;
        publisher->bytes -= message->payload.size;
        free(message->topic);
        publisher->first++;
    }
    return SPATE_OK;
}

static int check_oldest(struct mqtt_publisher *publisher, struct error *error)
{
    const struct outgoing *oldest = message_at(publisher, publisher->first);
    if (publisher->first == publisher->next || !must_go_again(publisher, oldest))
        return 0;
    return error_set(error, ERROR_FAILED, "it refused a message on %s: %s", oldest->topic,
                     libmosquitto.mosquitto_reason_string(oldest->answer));
}

static void begin_outage(struct mqtt_publisher *publisher, const char *reason)
{
    mqtt_client_close(&publisher->client);
    for (; publisher->next > publisher->first; publisher->next--) {
        struct outgoing *message = message_at(publisher, publisher->next - 1);
        message->is_answered = message->is_answered && !must_go_again(publisher, message);
    }
    outage_note(publisher->task, &publisher->outage, "broker %s: %s", publisher->publication->broker.url,
                reason);
}

int mqtt_publisher_tend(struct mqtt_publisher *publisher)
{
    if (!publisher->client.handle && spate_now(publisher->task) < publisher->outage.retry_at_ns)
        return SPATE_OK;
    uint64_t first = publisher->first;
    struct error error;
    int status = exchange(publisher, &error);
    if (settle(publisher))
        return SPATE_FAILED;
    if (status && mqtt_client_is_hopeless(&publisher->client, &error))
        return spate_give_up(publisher->task, "broker %s: %s", publisher->publication->broker.url,
                             error.message);
    /* A broker that lets it in only to refuse its messages has not ended an outage. */
    bool is_served = publisher->first > first || publisher->first == publisher->end;
    if (status || check_oldest(publisher, &error))
        begin_outage(publisher, error.message);
    else if (publisher->client.is_connected && is_served)
        outage_end(publisher->task, &publisher->outage);
    return SPATE_OK;
}

/* ---- Waiting ---- */

/* Only a sleep notices that the task is being stopped, and counts as blocked in an outage. */
static int await_news(struct mqtt_publisher *publisher)
{
    if (!publisher->client.handle)
        return outage_wait(publisher->task, &publisher->outage);
    if (!publisher->client.is_connected)
        return spate_sleep(publisher->task, CONNECT_POLL_NS);
    return mqtt_client_wait(&publisher->client, -1, ANSWER_POLL_MS) ? SPATE_OK
                                                                    : spate_sleep(publisher->task, 1);
}

static bool holds_more(const struct mqtt_publisher *publisher, uint64_t count, size_t bytes)
{
    return publisher->end - publisher->first > count || publisher->bytes > bytes;
}

static int shrink_to(struct mqtt_publisher *publisher, uint64_t count, size_t bytes)
{
    while (holds_more(publisher, count, bytes)) {
        if (mqtt_publisher_tend(publisher) || (holds_more(publisher, count, bytes) && await_news(publisher)))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

int mqtt_publisher_add(struct mqtt_publisher *publisher, spate_string topic, spate_string payload)
{
    char *copy = memory_new(topic.size + 1 + payload.size, 1);
    memcpy(copy, topic.data, topic.size);
    memcpy(copy + topic.size + 1, payload.data, payload.size);
    *message_at(publisher, publisher->end++) =
        (struct outgoing){.topic = copy, .payload = {copy + topic.size + 1, payload.size}};
    publisher->bytes += payload.size;
    return holds_more(publisher, MAX_MESSAGES - 1, MAX_BYTES)
               ? shrink_to(publisher, MAX_MESSAGES * 3 / 4, MAX_BYTES)
               : SPATE_OK;
}

int mqtt_publisher_drain(struct mqtt_publisher *publisher)
{
    return shrink_to(publisher, 0, 0);
}
