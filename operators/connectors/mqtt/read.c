/* The `mqtt-read` spout: a subscription, read through a spool. */
#include "operators/connectors/common/connector.h"
#include "operators/connectors/mqtt/receiver.h"
#include "operators/connectors/mqtt/topic.h"

#define START_PATIENCE_NS (2 * SPATE_SECOND)
#define START_POLL_NS (2 * SPATE_MILLISECOND)

struct mqtt_read_options {
    struct spooled_options spooled;
    struct mqtt_subscription subscription;
    const spate_node *topic;
};

struct mqtt_reader {
    struct spooled_spout spooled;
    struct mqtt_receiver *receiver;
};

static const struct metadata_kind kinds[MQTT_METADATA_COUNT + 1] = {
    [MQTT_TOPIC] = {"topic", SPATE_STRING},
    [MQTT_QOS] = {"qos", SPATE_INT},
    [MQTT_RETAINED] = {"retained", SPATE_BOOL},
    [MQTT_RECEIVED] = {"received", SPATE_TIME},
};

static int plan_filters(spate_plan *plan, struct mqtt_subscription *subscription, const spate_node *topic)
{
    bool is_list = spate_node_kind_of(topic) == SPATE_NODE_LIST && spate_node_count(topic) > 0;
    subscription->filter_count = is_list ? spate_node_count(topic) : 1;
    subscription->filters = spate_plan_alloc(plan, subscription->filter_count * sizeof(const char *));
    for (uint32_t i = 0; i < subscription->filter_count; i++) {
        const spate_node *node = is_list ? spate_node_at(topic, i) : topic;
        const char *filter = subscription->filters[i] = spate_node_text(node);
        if (!filter)
            return spate_plan_error(plan, node, "'topic' is a topic or a list of them, as in [a/b, c/+]");
        const char *problem = mqtt_filter_problem(spate_text(filter));
        if (problem)
            return spate_plan_error(plan, node, "the topic %s%s", problem,
                                    *filter ? "" : "; in YAML, a '#' alone needs quotes");
    }
    return SPATE_OK;
}

static void plan_guarantee(spate_plan *plan, const struct mqtt_subscription *subscription)
{
    if (subscription->qos == 0)
        spate_plan_guarantee(plan, SPATE_AT_MOST_ONCE, "with `qos: 0` the broker sends nothing again");
    else if (subscription->session_expiry_ns == 0)
        spate_plan_guarantee(plan, SPATE_AT_MOST_ONCE, "without a session the broker keeps nothing for it");
    else if (!spate_plan_has_checkpoints(plan))
        spate_plan_guarantee(plan, SPATE_AT_MOST_ONCE, "without checkpoints, a message goes once it is read");
    else
        spate_plan_guarantee(plan, SPATE_AT_LEAST_ONCE,
                             "a message is acknowledged once it is on disk; `dedup` removes repeats");
}

static int plan(spate_plan *plan, void *untyped)
{
    struct mqtt_read_options *options = untyped;
    if (mqtt_broker_plan(plan, &options->subscription.broker) ||
        plan_filters(plan, &options->subscription, options->topic) ||
        spooled_plan(plan, &options->spooled, kinds))
        return SPATE_FAILED;
    plan_guarantee(plan, &options->subscription);
    return SPATE_OK;
}

static int prepare(spate_task *task)
{
    const struct mqtt_read_options *options = spate_options(task);
    struct mqtt_reader *reader = spate_context(task);
    if (mqtt_broker_prepare(task, &options->subscription.broker) || spooled_prepare(task))
        return SPATE_FAILED;
    reader->receiver = mqtt_receiver_new(task, &options->subscription, &reader->spooled);
    if (!reader->receiver)
        return SPATE_FAILED;
    /* So that what is published once `submit` has returned finds the subscription. */
    for (int64_t waited_ns = 0; waited_ns < START_PATIENCE_NS && !mqtt_receiver_has_tried(reader->receiver);
         waited_ns += START_POLL_NS) {
        if (spate_sleep(task, START_POLL_NS))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

static void cleanup(spate_task *task)
{
    struct mqtt_reader *reader = spate_context(task);
    mqtt_receiver_free(reader->receiver);
    spooled_cleanup(task);
}

#define AT(member) offsetof(struct mqtt_read_options, member)

static const spate_option options[] = {
    MQTT_BROKER_OPTION(AT(subscription.broker)),
    {"topic", SPATE_OPTION_NODE, AT(topic), .choices = "topic or [topic, ...]",
     .flags = SPATE_OPTION_REQUIRED,
     .help = "What to subscribe to; + stands for one level, and # for all the rest."},
    {"qos", SPATE_OPTION_INT, AT(subscription.qos), .fallback = "1", .minimum = "0", .maximum = "1",
     .help = "With 1, the broker sends a message again until it is in the spool."},
    SPOOLED_OPTIONS("topic, qos, retained or received"),
    {"session_expiry", SPATE_OPTION_DURATION, AT(subscription.session_expiry_ns), .fallback = "7d",
     .minimum = "0s", .maximum = "36500d",
     .help = "How long the broker keeps messages for it while it is away."},
    MQTT_CONNECTION_OPTIONS(
        AT(subscription.broker),
        "Names its session at the broker; by default a random name that goes with the spool."),
    {0},
};

CONNECTOR_SPOUT(mqtt_read, "mqtt-read", SPOOLED_SPOUT_MEMBERS,
                .summary = "Subscribes to MQTT topics, through a spool on disk", .options = options,
                .options_size = sizeof(struct mqtt_read_options), .context_size = sizeof(struct mqtt_reader),
                .plan = plan, .prepare = prepare, .cleanup = cleanup);
