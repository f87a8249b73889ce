/* The `mqtt-write` sink: a message for each row. No checkpoint passes it until the broker has them all. */
#include "engine/base/error.h"
#include "engine/config/fields.h"
#include "operators/connectors/common/connector.h"
#include "operators/connectors/common/payload.h"
#include "operators/connectors/mqtt/publisher.h"
#include "operators/connectors/mqtt/topic.h"

#define TICK_NS (200 * SPATE_MILLISECOND)

struct mqtt_write_options {
    struct mqtt_publication publication;
    struct payload_options payload;
    const char *topic_field;
    int64_t message_size;
    int topic_column;
};

struct mqtt_writer {
    struct mqtt_publisher *publisher;
    struct payload_encoder *encoder;
    struct buffer message;
};

static int plan_topic_field(spate_plan *plan, struct mqtt_write_options *options)
{
    const spate_schema *input = spate_plan_input(plan, 0);
    const spate_node *where = spate_plan_option(plan, "topic_field");
    options->topic_column = spate_schema_find(input, options->topic_field);
    if (options->topic_column < 0) {
        struct error error;
        error_format(&error, ERROR_INVALID, "the input has no field '%s'", options->topic_field);
        fields_suggest(input, options->topic_field, &error);
        return spate_plan_error(plan, where, "%s", error.message);
    }
    const spate_field *field = &input->fields[options->topic_column];
    if (field->type != SPATE_STRING || field->seal)
        return spate_plan_error(plan, where, "'%s' must be a plain string to be a topic", field->name);
    return SPATE_OK;
}

static int plan_topic(spate_plan *plan, struct mqtt_write_options *options)
{
    const char *topic = options->publication.topic;
    if (!topic == !options->topic_field)
        return spate_plan_error(plan, NULL, "give either 'topic' or 'topic_field'");
    if (!topic)
        return plan_topic_field(plan, options);
    const char *problem = mqtt_topic_problem(spate_text(topic));
    return problem ? spate_plan_error(plan, spate_plan_option(plan, "topic"), "the topic %s", problem)
                   : SPATE_OK;
}

static int plan(spate_plan *plan, void *untyped)
{
    struct mqtt_write_options *options = untyped;
    if (options->publication.broker.client_id)
        spate_plan_single_task(plan, "a broker admits one connection for each `client_id`");
    if (options->publication.qos == 0)
        spate_plan_guarantee(plan, SPATE_AT_MOST_ONCE, "with `qos: 0` the broker acknowledges nothing");
    else
        spate_plan_guarantee(plan, SPATE_AT_LEAST_ONCE, "a recovery publishes rows again");
    if (mqtt_broker_plan(plan, &options->publication.broker) || plan_topic(plan, options))
        return SPATE_FAILED;
    return payload_plan_writing(plan, &options->payload);
}

static int prepare(spate_task *task)
{
    const struct mqtt_write_options *options = spate_options(task);
    struct mqtt_writer *writer = spate_context(task);
    if (mqtt_broker_prepare(task, &options->publication.broker))
        return SPATE_FAILED;
    writer->encoder = payload_encoder_new(task, &options->payload);
    writer->publisher = mqtt_publisher_new(task, &options->publication);
    spate_tick_every(task, TICK_NS);
    return SPATE_OK;
}

static void cleanup(spate_task *task)
{
    struct mqtt_writer *writer = spate_context(task);
    mqtt_publisher_free(writer->publisher);
    payload_encoder_free(writer->encoder);
    buffer_fini(&writer->message);
}

static int publish(spate_task *task, const spate_column *topics, uint32_t row)
{
    const struct mqtt_write_options *options = spate_options(task);
    struct mqtt_writer *writer = spate_context(task);
    spate_string payload = {buffer_text(&writer->message), writer->message.size};
    if (topics && spate_column_is_null(topics, row))
        return spate_reject_raw(task, options->topic_field, payload, "the topic is null");
    spate_string topic = topics ? spate_column_string(topics, row) : spate_text(options->publication.topic);
    const char *problem = topics ? mqtt_topic_problem(topic) : NULL;
    if (problem)
        return spate_reject_raw(task, options->topic_field, payload, "the topic %s", problem);
    if (payload.size > (size_t)options->message_size)
        return spate_reject_raw(task, NULL, payload, "the message has %zu bytes, more than `message_size`",
                                payload.size);
    return mqtt_publisher_add(writer->publisher, topic, payload);
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    const struct mqtt_write_options *options = spate_options(task);
    struct mqtt_writer *writer = spate_context(task);
    const spate_column *topics = options->topic_field ? batch->columns[options->topic_column] : NULL;
    for (uint32_t row = 0, count; row < batch->rows; row += count) {
        count = payload_rows_of_message(&options->payload, batch, row, topics);
        writer->message.size = 0;
        if (payload_encode(writer->encoder, batch, row, count, &writer->message) ||
            publish(task, topics, row))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

static int on_tick(spate_task *task)
{
    return mqtt_publisher_tend(((struct mqtt_writer *)spate_context(task))->publisher);
}

/* It comes before each checkpoint. */
static int flush(spate_task *task)
{
    return mqtt_publisher_drain(((struct mqtt_writer *)spate_context(task))->publisher);
}

#define AT(member) offsetof(struct mqtt_write_options, member)

static const spate_option options[] = {
    MQTT_BROKER_OPTION(AT(publication.broker)),
    {"topic", SPATE_OPTION_STRING, AT(publication.topic), .help = "The topic of every message."},
    {"topic_field", SPATE_OPTION_STRING, AT(topic_field), .help = "Or the field that has each row's topic."},
    {"qos", SPATE_OPTION_INT, AT(publication.qos), .fallback = "1", .minimum = "0", .maximum = "1",
     .help = "With 1, a message is sent again until the broker has acknowledged it."},
    {"retain", SPATE_OPTION_BOOL, AT(publication.retain), .fallback = "false",
     .help = "Whether the broker keeps each topic's last message for later subscribers."},
    PAYLOAD_WRITING_OPTIONS(AT(payload)),
    {"message_size", SPATE_OPTION_SIZE, AT(message_size), .fallback = "16MiB", .minimum = "1B",
     .maximum = "255MiB", .help = "A row whose message would be larger is rejected."},
    MQTT_CONNECTION_OPTIONS(AT(publication.broker),
                            "Its name at the broker, which limits it to one task; by default a random one."),
    {0},
};

CONNECTOR_SINK(mqtt_write, "mqtt-write", .summary = "Publishes each row as an MQTT message",
               .options = options, .options_size = sizeof(struct mqtt_write_options),
               .context_size = sizeof(struct mqtt_writer), .plan = plan, .prepare = prepare,
               .cleanup = cleanup, .execute_batch = execute_batch, .on_tick = on_tick, .flush = flush,
               .finish = flush);
