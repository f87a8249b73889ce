/* The `kafka-read` spout. Each partition is a split, whose position is the offset of its next message. */
#include <inttypes.h>
#include <sys/eventfd.h>

#include "engine/base/memory.h"
#include "operators/connectors/common/connector.h"
#include "operators/connectors/common/payload.h"
#include "operators/connectors/kafka/fetcher.h"

enum {
    NOTE_VERSION = 1,
    MAX_MESSAGES_PER_TURN = 4 * SPATE_BATCH_ROWS, /* since some have no rows */
};

#define TICK_NS (200 * SPATE_MILLISECOND)

enum start {
    START_EARLIEST,
    START_LATEST,
};

enum end {
    END_NEVER,
    END_LATEST,
};

enum kind {
    KIND_TOPIC,
    KIND_PARTITION,
    KIND_OFFSET,
    KIND_KEY,
    KIND_KEY_BYTES,
    KIND_TIMESTAMP,
    KIND_TOMBSTONE,
    KIND_COUNT,
};

static const struct metadata_kind kinds[KIND_COUNT + 1] = {
    [KIND_TOPIC] = {"topic", SPATE_STRING},        [KIND_PARTITION] = {"partition", SPATE_INT},
    [KIND_OFFSET] = {"offset", SPATE_INT},         [KIND_KEY] = {"key", SPATE_STRING},
    [KIND_KEY_BYTES] = {"key_bytes", SPATE_BYTES}, [KIND_TIMESTAMP] = {"timestamp", SPATE_TIME},
    [KIND_TOMBSTONE] = {"tombstone", SPATE_BOOL},
};

struct read_options {
    struct fetcher_options fetcher;
    struct payload_options payload;
    const spate_node *topic;
    int start; /* enum start */
    int end;   /* enum end */
    bool skip_deleted;
};

struct position {
    int64_t next, end;
    bool was_opened;
    bool has_next; /* if not, it begins with whichever message is first */
    bool has_end;
};

/* Says which topics the spout has read, so that `start` is not applied to partitions that they have gained.
 */
struct note {
    uint64_t version;
    uint64_t topic_hashes[KAFKA_MAX_TOPICS];
};

struct reader {
    struct fetcher fetcher;
    struct payload_decoder *decoder;
    bool is_new_topic[KAFKA_MAX_TOPICS];
    struct partition **open;
    uint32_t open_count;
    const struct partition *selected;
    int64_t stored_at_ns; /* without checkpoints: when `group` last got the offsets */
};

/* ---- Planning ---- */

static int plan_topics(spate_plan *plan, const spate_node *given, struct fetcher_options *options)
{
    bool is_list = spate_node_kind_of(given) == SPATE_NODE_LIST;
    options->topic_count = is_list ? spate_node_count(given) : 1;
    if (options->topic_count == 0 || options->topic_count > KAFKA_MAX_TOPICS)
        return spate_plan_error(plan, given, "`topic` is a name, or a list of 1 to %d", KAFKA_MAX_TOPICS);
    options->topics = spate_plan_alloc(plan, options->topic_count * sizeof *options->topics);
    for (uint32_t i = 0; i < options->topic_count; i++) {
        const spate_node *name = is_list ? spate_node_at(given, i) : given;
        if (kafka_plan_topic(plan, name))
            return SPATE_FAILED;
        options->topics[i] = spate_node_text(name);
        for (uint32_t earlier = 0; earlier < i; earlier++) {
            if (strcmp(options->topics[earlier], options->topics[i]) == 0)
                return spate_plan_error(plan, name, "`topic` has '%s' twice", options->topics[i]);
        }
    }
    return SPATE_OK;
}

static int plan(spate_plan *plan, void *untyped)
{
    struct read_options *options = untyped;
    if (kafka_plan(plan, &options->fetcher.kafka) || plan_topics(plan, options->topic, &options->fetcher) ||
        payload_plan_reading(plan, &options->payload, kinds))
        return SPATE_FAILED;
    if (options->payload.format.format == FORMAT_SEALED && payload_wants(&options->payload, KIND_TOMBSTONE))
        return spate_plan_error(plan, spate_plan_option(plan, "metadata"),
                                "a tombstone cannot be a row of the format sealed");
    if (options->start == START_LATEST && options->end == END_LATEST)
        return spate_plan_error(plan, spate_plan_option(plan, "end"),
                                "there is nothing between `start: latest` and `end: latest`");
    options->fetcher.is_finite = options->end == END_LATEST;
    if (options->fetcher.is_finite)
        spate_plan_finite(plan);
    if (options->skip_deleted)
        spate_plan_guarantee(plan, SPATE_AT_MOST_ONCE, "it skips what Kafka has deleted meanwhile");
    else if (options->start == START_LATEST && !spate_plan_has_checkpoints(plan))
        spate_plan_guarantee(plan, SPATE_AT_MOST_ONCE,
                             "without checkpoints, a restart goes to the end again");
    else
        spate_plan_guarantee(plan, SPATE_EXACTLY_ONCE, "a recovery goes back to the saved offsets");
    return SPATE_OK;
}

/* ---- The task ---- */

static int find_new_topics(spate_task *task, struct reader *reader, const struct fetcher_options *options)
{
    const spate_origin *origin = spate_task_origin(task);
    struct note note = {0};
    if (origin->note_count > 0) {
        memcpy(&note, origin->notes[0].data, MIN_OF(origin->notes[0].size, sizeof note));
        if (note.version != NOTE_VERSION)
            return spate_give_up(task, "its checkpoint was made by another operator or by a later Spate");
    }
    /* A task that is added later gets no notes, whatever its attempt started from. */
    bool is_added = origin->start == SPATE_START_SCALING || (uint32_t)spate_last_checkpoint(task) > 0 ||
                    (origin->start == SPATE_START_RECOVERY && origin->note_count == 0);
    for (uint32_t topic = 0; topic < options->topic_count && !is_added; topic++) {
        reader->is_new_topic[topic] = true;
        for (uint32_t i = 0; i < KAFKA_MAX_TOPICS; i++)
            reader->is_new_topic[topic] &= note.topic_hashes[i] != topic_hash(options->topics[topic]);
    }
    return SPATE_OK;
}

static int prepare(spate_task *task)
{
    const struct read_options *options = spate_options(task);
    struct reader *reader = spate_context(task);
    reader->decoder = payload_decoder_new(task, &options->payload);
    spate_tick_every(task, TICK_NS);
    if (find_new_topics(task, reader, &options->fetcher))
        return SPATE_FAILED;
    return fetcher_open(task, &reader->fetcher, &options->fetcher);
}

static void cleanup(spate_task *task)
{
    struct reader *reader = spate_context(task);
    fetcher_close(&reader->fetcher);
    payload_decoder_free(reader->decoder);
    free(reader->open);
}

/* ---- Splits ---- */

static void place(spate_task *task, const struct reader *reader, const struct partition *partition,
                  struct position *position)
{
    const struct read_options *options = spate_options(task);
    bool is_added =
        !position->was_opened && (!reader->is_new_topic[partition->topic] || partition->first_end < 0);
    if (!position->was_opened && !is_added && options->start == START_LATEST) {
        position->next = partition->first_end;
        position->has_next = true;
        spate_request_checkpoint(task); /* until then, a restart would go to the end again */
    }
    if (options->end == END_LATEST && !position->has_end) {
        bool is_after_start = is_added && spate_task_origin(task)->start != SPATE_START_SAVEPOINT;
        position->end = is_after_start ? 0 : partition->first_end;
    }
    position->has_end = options->end == END_LATEST;
    position->was_opened = true;
}

static int64_t next_offset(const struct partition *partition)
{
    const struct position *position = spate_split_position(partition->split);
    return position->has_next ? position->next : partition->start;
}

static bool has_reached_end(const struct partition *partition)
{
    const struct position *position = spate_split_position(partition->split);
    return position->has_end && next_offset(partition) >= position->end;
}

static int open_split(spate_task *task, spate_split *split)
{
    struct reader *reader = spate_context(task);
    struct partition *partition = fetcher_partition_of_split(&reader->fetcher, split);
    struct position *position = spate_split_position(split);
    place(task, reader, partition, position);
    partition->split = split;
    partition->covered = -1;
    *ARRAY_PUSH(reader->open, reader->open_count) = partition;
    if (!has_reached_end(partition))
        return fetcher_fetch(task, &reader->fetcher, partition,
                             position->has_next ? position->next : RD_KAFKA_OFFSET_BEGINNING);
    spate_split_exhausted(task, split);
    return SPATE_OK;
}

static void close_split(spate_task *task, spate_split *split)
{
    struct reader *reader = spate_context(task);
    for (uint32_t i = 0; i < reader->open_count; i++) {
        struct partition *partition = reader->open[i];
        if (partition->split != split)
            continue;
        fetcher_stop_fetching(&reader->fetcher, partition);
        partition->split = NULL;
        ARRAY_REMOVE(reader->open, reader->open_count, i);
        break;
    }
    reader->selected = NULL;
}

/* ---- Messages ---- */

static struct metadata_value timestamp_of(const rd_kafka_message_t *message)
{
    struct metadata_value value = {0};
    int64_t milliseconds = rdkafka.rd_kafka_message_timestamp(message, NULL);
    value.is_null =
        milliseconds == -1 || __builtin_mul_overflow(milliseconds, SPATE_MILLISECOND, &value.number);
    return value;
}

static int decode(spate_task *task, struct reader *reader, const struct partition *partition,
                  const rd_kafka_message_t *message)
{
    const struct read_options *options = spate_options(task);
    if (reader->selected != partition) {
        if (payload_flush(reader->decoder))
            return SPATE_FAILED;
        spate_split_select(task, partition->split);
        reader->selected = partition;
    }
    struct metadata_value key = {.is_null = !message->key,
                                 .text = spate_bytes(message->key, message->key_len)};
    const struct metadata_value metadata[KIND_COUNT] = {
        [KIND_TOPIC] = {.text = spate_text(options->fetcher.topics[partition->topic])},
        [KIND_PARTITION] = {.number = partition->number},
        [KIND_OFFSET] = {.number = message->offset},
        [KIND_KEY] = key,
        [KIND_KEY_BYTES] = key,
        [KIND_TIMESTAMP] = timestamp_of(message),
        [KIND_TOMBSTONE] = {.number = !message->payload},
    };
    struct payload_message payload = {spate_bytes(message->payload, message->len),
                                      metadata,
                                      spate_text(partition->name),
                                      (uint64_t)message->offset,
                                      {0}};
    if (message->payload)
        return payload_decode(reader->decoder, &payload);
    spate_counter_add(task, "tombstones", 1);
    return payload_wants(&options->payload, KIND_TOMBSTONE) ? payload_take_nulls(reader->decoder, &payload)
                                                            : SPATE_OK;
}

/* Offsets have gaps, where messages were compacted away and where transactions ended. */
static int move_to(spate_task *task, struct reader *reader, struct partition *partition, int64_t offset)
{
    struct position *position = spate_split_position(partition->split);
    position->next = position->has_end ? MIN_OF(offset, position->end) : offset;
    position->has_next = true;
    if (!has_reached_end(partition))
        return SPATE_OK;
    fetcher_stop_fetching(&reader->fetcher, partition);
    spate_split_exhausted(task, partition->split);
    return payload_flush(reader->decoder);
}

static int meet_missing_offset(spate_task *task, struct reader *reader, struct partition *partition)
{
    const struct read_options *options = spate_options(task);
    struct position *position = spate_split_position(partition->split);
    if (position->has_next && !options->skip_deleted)
        return spate_give_up(task,
                             "%s has no offset %" PRId64
                             ", which is the next to read: it was deleted, or the "
                             "topic was made anew. To go on without it, set `skip_deleted: true`",
                             partition->name, position->next);
    if (position->has_next)
        spate_log(task, "warning: %s has no offset %" PRId64 "; going on with its first message",
                  partition->name, position->next);
    position->has_next = false;
    fetcher_stop_fetching(&reader->fetcher, partition);
    return fetcher_fetch(task, &reader->fetcher, partition, RD_KAFKA_OFFSET_BEGINNING);
}

static int take_event(spate_task *task, struct reader *reader, struct partition *partition,
                      const rd_kafka_message_t *event)
{
    if (partition && event->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        partition->is_caught_up = true;
        return move_to(task, reader, partition, event->offset);
    }
    if (event->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET)
        return partition ? meet_missing_offset(task, reader, partition) : SPATE_OK;
    const char *name = partition ? partition->name : "a partition";
    /* After a bad checksum librdkafka goes on with the next messages. A restart fetches these again. */
    if (kafka_error_is_lasting(event->err) || event->err == RD_KAFKA_RESP_ERR__BAD_MSG)
        return (event->err == RD_KAFKA_RESP_ERR__BAD_MSG ? spate_fail : spate_give_up)(
            task, "cannot read %s: %s", name, rdkafka.rd_kafka_message_errstr(event));
    if (event->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
        outage_note(task, &reader->fetcher.outage, "%s: %s", name, rdkafka.rd_kafka_message_errstr(event));
    return SPATE_OK;
}

static int take_message(spate_task *task, struct reader *reader, const rd_kafka_message_t *message)
{
    struct partition *partition = fetcher_partition_of_message(&reader->fetcher, message);
    if (message->err)
        return take_event(task, reader, partition, message);
    if (!partition)
        return SPATE_OK;
    const struct position *position = spate_split_position(partition->split);
    partition->is_caught_up = false;
    if ((!position->has_end || message->offset < position->end) && decode(task, reader, partition, message))
        return SPATE_FAILED;
    return move_to(task, reader, partition, message->offset + 1);
}

static int take_messages(spate_task *task, struct reader *reader)
{
    eventfd_t signals;
    eventfd_read(reader->fetcher.descriptor, &signals);
    uint32_t wanted = spate_rows_wanted(task);
    uint64_t rows = 0;
    for (uint32_t count = 0; rows < wanted && count < MAX_MESSAGES_PER_TURN; count++) {
        rd_kafka_message_t *message = rdkafka.rd_kafka_consume_queue(reader->fetcher.queue, 0);
        if (!message)
            return SPATE_WAIT;
        uint64_t before = payload_rows_taken(reader->decoder);
        int status = take_message(task, reader, message);
        rdkafka.rd_kafka_message_destroy(message);
        if (status)
            return SPATE_FAILED;
        /* The decoder's count starts again with each partition. */
        uint64_t after = payload_rows_taken(reader->decoder);
        rows += after > before ? after - before : 1;
    }
    return SPATE_OK;
}

/* Returns whether any partition has more to come. */
static bool report_progress(spate_task *task, const struct reader *reader)
{
    uint64_t backlog = 0;
    bool has_more = false;
    for (uint32_t i = 0; i < reader->open_count; i++) {
        const struct partition *partition = reader->open[i];
        if (!partition->is_fetching)
            continue;
        const struct position *position = spate_split_position(partition->split);
        int64_t lag = (position->has_end ? position->end : partition->end) - next_offset(partition);
        backlog += (uint64_t)MAX_OF(lag, !partition->is_caught_up);
        if (partition->is_caught_up && lag <= 0)
            spate_split_caught_up(task, partition->split);
        has_more = true;
    }
    spate_set_backlog(task, backlog);
    spate_set_rows_left(task, backlog);
    return has_more;
}

static int next_tuple(spate_task *task)
{
    struct reader *reader = spate_context(task);
    /* Selecting gives every split its own watermark, also before the first row. */
    if (!reader->selected) {
        reader->selected = reader->open[0];
        spate_split_select(task, reader->selected->split);
    }
    int status = take_messages(task, reader);
    if (status == SPATE_FAILED || payload_flush(reader->decoder))
        return SPATE_FAILED;
    if (!report_progress(task, reader))
        return SPATE_END;
    if (status == SPATE_WAIT)
        spate_wake_on_readable(task, reader->fetcher.descriptor);
    return status;
}

/* ---- Checkpoints, and the offsets of `group` ---- */

static void cover_positions(const struct reader *reader)
{
    for (uint32_t i = 0; i < reader->open_count; i++)
        reader->open[i]->covered = next_offset(reader->open[i]);
}

static int checkpoint(spate_task *task, uint64_t number)
{
    (void)number;
    const struct fetcher_options *options = &((const struct read_options *)spate_options(task))->fetcher;
    struct note note = {.version = NOTE_VERSION};
    for (uint32_t i = 0; i < options->topic_count; i++)
        note.topic_hashes[i] = topic_hash(options->topics[i]);
    spate_save_note(task, spate_bytes(&note, sizeof note.version + options->topic_count * sizeof(uint64_t)));
    cover_positions(spate_context(task));
    return SPATE_OK;
}

static int commit(spate_task *task, uint64_t number)
{
    (void)number;
    const struct reader *reader = spate_context(task);
    const struct fetcher_options *options = reader->fetcher.options;
    if (!options->group)
        return SPATE_OK;
    rd_kafka_topic_partition_list_t *offsets = rdkafka.rd_kafka_topic_partition_list_new(1);
    for (uint32_t i = 0; i < reader->open_count; i++) {
        const struct partition *partition = reader->open[i];
        if (partition->covered >= 0)
            rdkafka
                .rd_kafka_topic_partition_list_add(offsets, options->topics[partition->topic],
                                                   partition->number)
                ->offset = partition->covered;
    }
    if (offsets->cnt > 0)
        scout_store_offsets(reader->fetcher.scout, offsets);
    else
        rdkafka.rd_kafka_topic_partition_list_destroy(offsets);
    return SPATE_OK;
}

static int on_tick(spate_task *task)
{
    struct reader *reader = spate_context(task);
    if (fetcher_watch(task, &reader->fetcher))
        return SPATE_FAILED;
    report_progress(task, reader);
    int64_t now = spate_now(task);
    if (spate_task_origin(task)->has_checkpoints ||
        llabs(now - reader->stored_at_ns) < reader->fetcher.options->refresh_ns)
        return SPATE_OK;
    reader->stored_at_ns = now;
    cover_positions(reader);
    return commit(task, 0);
}

#define AT(member) offsetof(struct read_options, member)

static const spate_option options[] = {
    KAFKA_BROKERS_OPTION(AT(fetcher.kafka)),
    {"topic", SPATE_OPTION_NODE, AT(topic), .choices = "name or [name, ...]", .flags = SPATE_OPTION_REQUIRED,
     .help = "What to read."},
    PAYLOAD_READING_OPTIONS(AT(payload), "topic, partition, offset, key, key_bytes, timestamp or tombstone"),
    {"start", SPATE_OPTION_CHOICE, AT(start), .fallback = "earliest", .choices = "earliest|latest",
     .help = "Where to begin in a topic that has no saved offsets."},
    {"end", SPATE_OPTION_CHOICE, AT(end), .fallback = "never", .choices = "never|latest",
     .help = "With latest, the input ends where the partitions did when the topology started."},
    {"group", SPATE_OPTION_STRING, AT(fetcher.group),
     .help = "A consumer group that is given the offsets of each checkpoint, for monitoring only."},
    {"skip_deleted", SPATE_OPTION_BOOL, AT(skip_deleted), .fallback = "false",
     .help = "Whether to go on, rather than fail, when messages were deleted before they were read."},
    {"refresh", SPATE_OPTION_DURATION, AT(fetcher.refresh_ns), .fallback = "2s", .minimum = "100ms",
     .maximum = "1h", .help = "How often it looks for new partitions, and measures its backlog."},
    KAFKA_CONNECTION_OPTIONS(AT(fetcher.kafka)),
    {0},
};

CONNECTOR_SPOUT(kafka_read, "kafka-read", .summary = "Reads the messages of Kafka topics",
                .emits = "`fields`, then `metadata`; for text, `line`", .options = options,
                .options_size = sizeof(struct read_options), .context_size = sizeof(struct reader),
                .position_size = sizeof(struct position), .plan = plan, .prepare = prepare,
                .cleanup = cleanup, .open_split = open_split, .close_split = close_split,
                .next_tuple = next_tuple, .on_tick = on_tick, .checkpoint = checkpoint, .commit = commit);
