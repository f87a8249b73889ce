/* The `kafka-write` sink. Exactly once, messages go through the depot; otherwise straight to a producer. */
#include <stdlib.h>

#include "engine/base/error.h"
#include "engine/config/fields.h"
#include "engine/data/convert.h"
#include "operators/connectors/common/connector.h"
#include "operators/connectors/common/payload.h"
#include "operators/connectors/kafka/courier.h"

enum {
    DEFAULT_MESSAGE_BYTES = 1000000, /* librdkafka's message.max.bytes */
    RECORD_OVERHEAD_BYTES = 100,     /* more than it counts beside the key and the value */
};

/* How long a checkpoint may take before the second half of `buffer` has filled. */
#define SLOW_FILLING_NS (30 * SPATE_SECOND)

enum guarantee {
    GUARANTEE_EXACTLY_ONCE,
    GUARANTEE_AT_LEAST_ONCE,
};

struct write_options {
    struct kafka_options kafka;
    struct payload_options payload;
    const char *topic, *key, *transactional_id;
    int guarantee; /* enum guarantee */
    int64_t buffer_bytes;

    /* Planned */
    int key_field; /* or -1 */
    size_t max_message_bytes;
};

struct writer {
    struct payload_encoder *encoder;
    struct buffer value;
    bool is_direct, has_started;
    struct producer direct;
    struct depot depot;
    struct courier courier;
};

static int plan_key(spate_plan *plan, struct write_options *options)
{
    const spate_schema *input = spate_plan_input(plan, 0);
    options->key_field = options->key ? spate_schema_find(input, options->key) : -1;
    if (!options->key || options->key_field >= 0)
        return SPATE_OK;
    struct error error;
    error_format(&error, ERROR_INVALID, "the input has no field '%s'", options->key);
    fields_suggest(input, options->key, &error);
    return spate_plan_error(plan, spate_plan_option(plan, "key"), "%s", error.message);
}

static int plan(spate_plan *plan, void *untyped)
{
    struct write_options *options = untyped;
    if (kafka_plan(plan, &options->kafka) || kafka_plan_topic(plan, spate_plan_option(plan, "topic")) ||
        plan_key(plan, options) || payload_plan_writing(plan, &options->payload))
        return SPATE_FAILED;
    const char *limit = kafka_property(&options->kafka, "message.max.bytes");
    options->max_message_bytes = limit ? strtoull(limit, NULL, 0) : DEFAULT_MESSAGE_BYTES;
    if (options->guarantee == GUARANTEE_EXACTLY_ONCE && spate_plan_has_checkpoints(plan)) {
        spate_plan_guarantee(plan, SPATE_EXACTLY_ONCE, "a transaction commits what a checkpoint covers");
        return SPATE_OK;
    }
    if (options->guarantee == GUARANTEE_EXACTLY_ONCE && spate_plan_option(plan, "guarantee"))
        return spate_plan_error(plan, spate_plan_option(plan, "guarantee"), "exactly-once needs checkpoints");
    spate_plan_no_commits(plan);
    spate_plan_guarantee(plan, SPATE_AT_LEAST_ONCE,
                         spate_plan_has_checkpoints(plan) ? "messages are sent at once"
                                                          : "without checkpoints, messages are sent at once");
    return SPATE_OK;
}

static int prepare(spate_task *task)
{
    const struct write_options *options = spate_options(task);
    const spate_origin *origin = spate_task_origin(task);
    struct writer *writer = spate_context(task);
    writer->encoder = payload_encoder_new(task, &options->payload);
    writer->is_direct = options->guarantee == GUARANTEE_AT_LEAST_ONCE || !origin->has_checkpoints;
    writer->direct.options = writer->courier.producer.options = &options->kafka;
    writer->depot = (struct depot){.topic = options->topic, .id_prefix = options->transactional_id};
    writer->courier.checkpoint = origin->start == SPATE_START_RECOVERY ? origin->checkpoint : 0;
    spate_tick_every(task, SPATE_MILLISECOND);
    return SPATE_OK;
}

static void cleanup(spate_task *task)
{
    struct writer *writer = spate_context(task);
    producer_close(&writer->direct);
    producer_close(&writer->courier.producer);
    depot_fini(&writer->depot);
    payload_encoder_free(writer->encoder);
    buffer_fini(&writer->value);
}

/* What a broken producer had been given is sent again after the restart. */
static int check_direct(spate_task *task, const struct writer *writer, enum producer_result result)
{
    if (result != PRODUCER_BROKEN)
        return result ? SPATE_FAILED : SPATE_OK;
    return spate_fail(task, "cannot write to the topic '%s': %s", writer->depot.topic,
                      rdkafka.rd_kafka_err2str(writer->direct.client.failure));
}

/* The rest of `prepare`, once the state is there. That may hold parcels even if the guarantee has changed. */
static int start(spate_task *task)
{
    struct writer *writer = spate_context(task);
    if (writer->has_started)
        return SPATE_OK;
    writer->has_started = true;
    spate_tick_every(task, 0);
    if (courier_deliver(task, &writer->courier, &writer->depot))
        return SPATE_FAILED;
    if (!writer->is_direct)
        return courier_connect(task, &writer->courier, &writer->depot);
    producer_close(&writer->courier.producer);
    return check_direct(task, writer, producer_open(task, &writer->direct, writer->depot.topic, NULL));
}

/* ---- Rows ---- */

/* As text, so that other clients put the same key in the same partition. */
static spate_string key_of(const spate_column *column, uint32_t row, char text[FORMATTED_BYTES])
{
    if (!column || spate_column_is_null(column, row))
        return (spate_string){0};
    if (column->type == SPATE_BOOL)
        return spate_text(column->bools[row] ? "true" : "false");
    if (column->type == SPATE_FLOAT)
        return spate_bytes(text, format_float(text, column->floats[row]));
    if (!spate_type_has_text(column->type))
        return spate_bytes(text,
                           (column->type == SPATE_INT ? format_int : format_time)(text, column->ints[row]));
    spate_string key = spate_column_string(column, row);
    return key.size ? key : spate_text("");
}

static int reject_rows(spate_task *task, const spate_batch *batch, uint32_t first, uint32_t count,
                       size_t size)
{
    const struct write_options *options = spate_options(task);
    for (uint32_t row = first; row < first + count; row++) {
        if (spate_reject(&(spate_tuple){batch, row, task},
                         "its message takes %zu bytes, and the property message.max.bytes allows %zu", size,
                         options->max_message_bytes))
            return SPATE_FAILED;
    }
    return SPATE_OK;
}

static int write_message(spate_task *task, const spate_batch *batch, const spate_column *keys, uint32_t first,
                         uint32_t count)
{
    const struct write_options *options = spate_options(task);
    struct writer *writer = spate_context(task);
    writer->value.size = 0;
    if (payload_encode(writer->encoder, batch, first, count, &writer->value))
        return SPATE_FAILED;
    char text[FORMATTED_BYTES];
    struct kafka_message message = {key_of(keys, first, text),
                                    spate_bytes(writer->value.data, writer->value.size)};
    size_t size = message.key.size + message.value.size + RECORD_OVERHEAD_BYTES;
    if (size > options->max_message_bytes)
        return reject_rows(task, batch, first, count, size);
    return writer->is_direct ? check_direct(task, writer, producer_send(&writer->direct, message))
                             : depot_add(task, &writer->depot, first, message);
}

/* It cannot stop taking rows, as the barrier that would relieve it comes behind them. */
static int keep_within_buffer(spate_task *task, const struct depot *depot, size_t added)
{
    size_t limit = (size_t)((const struct write_options *)spate_options(task))->buffer_bytes;
    size_t held = depot->loose_bytes + depot->packed_bytes;
    if (depot->loose_bytes >= limit / 8)
        spate_request_checkpoint(task);
    if (held > limit)
        return spate_fail(task, "more output waits for a checkpoint than the %zu bytes of `buffer`", limit);
    if (held <= limit / 2)
        return SPATE_OK;
    return spate_sleep(task, (int64_t)((double)SLOW_FILLING_NS * 2 * (double)added / (double)limit));
}

static int execute_batch(spate_task *task, const spate_batch *batch)
{
    const struct write_options *options = spate_options(task);
    struct writer *writer = spate_context(task);
    if (start(task))
        return SPATE_FAILED;
    const spate_column *keys = options->key_field >= 0 ? batch->columns[options->key_field] : NULL;
    size_t before = writer->depot.loose_bytes;
    for (uint32_t first = 0, count; first < batch->rows; first += count) {
        count = payload_rows_of_message(&options->payload, batch, first, keys);
        if (write_message(task, batch, keys, first, count))
            return SPATE_FAILED;
    }
    return keep_within_buffer(task, &writer->depot, writer->depot.loose_bytes - before);
}

/* It comes before each barrier and each handoff, so neither overtakes a message. */
static int flush(spate_task *task)
{
    struct writer *writer = spate_context(task);
    return writer->direct.topic ? check_direct(task, writer, producer_flush(&writer->direct)) : SPATE_OK;
}

/* ---- Checkpoints ---- */

static int checkpoint(spate_task *task, uint64_t number)
{
    struct writer *writer = spate_context(task);
    /* A parcel that was on its way here missed the last commit. */
    if (start(task) || courier_deliver(task, &writer->courier, &writer->depot))
        return SPATE_FAILED;
    if (depot_pack(task, &writer->depot, number))
        return SPATE_FAILED;
    /* A task that was being added has heard of no commit, and a checkpoint with no news would bring none. */
    if (writer->depot.packed_bytes > 0)
        spate_save_note(task, spate_bytes(&number, sizeof number));
    return SPATE_OK;
}

static int commit(spate_task *task, uint64_t number)
{
    struct writer *writer = spate_context(task);
    writer->courier.checkpoint = number;
    return courier_deliver(task, &writer->courier, &writer->depot);
}

#define AT(member) offsetof(struct write_options, member)

static const spate_option options[] = {
    KAFKA_BROKERS_OPTION(AT(kafka)),
    {"topic", SPATE_OPTION_STRING, AT(topic), .flags = SPATE_OPTION_REQUIRED,
     .help = "Where to write; it must exist."},
    {"key", SPATE_OPTION_STRING, AT(key),
     .help = "The field that is the message's key, and picks its partition as Java's client would."},
    PAYLOAD_WRITING_OPTIONS(AT(payload)),
    {"guarantee", SPATE_OPTION_CHOICE, AT(guarantee), .fallback = "exactly-once",
     .choices = "exactly-once|at-least-once",
     .help = "With at-least-once, as without checkpoints, messages do not wait for a checkpoint."},
    {"buffer", SPATE_OPTION_SIZE, AT(buffer_bytes), .fallback = "128MiB", .minimum = "8MiB",
     .maximum = "256MiB",
     .help = "The most output that each task holds for checkpoints; it asks for one at an eighth of that."},
    {"transactional_id", SPATE_OPTION_STRING, AT(transactional_id), .fallback = "spate",
     .help = "How its transactional ids begin, and the consumer groups that hold their markers."},
    KAFKA_CONNECTION_OPTIONS(AT(kafka)),
    {0},
};

CONNECTOR_SINK(kafka_write, "kafka-write",
               .summary = "Writes rows as messages to a Kafka topic, exactly once", .options = options,
               .options_size = sizeof(struct write_options), .context_size = sizeof(struct writer),
               .state_version = 1, .plan = plan, .prepare = prepare, .cleanup = cleanup,
               .execute_batch = execute_batch, .on_tick = start, .flush = flush, .checkpoint = checkpoint,
               .commit = commit);
