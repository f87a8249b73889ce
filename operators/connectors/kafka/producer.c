#include "operators/connectors/kafka/producer.h"

#include "engine/base/memory.h"
#include "operators/connectors/kafka/errand.h"
#include "operators/connectors/kafka/group.h"

enum {
    SLICE_MS = 200,            /* of a wait that can be resumed */
    REQUEST_TIMEOUT_MS = 3000, /* of one that cannot, but can be repeated */
    MARKER_TIMEOUT_MS = 10000,
    MAX_ABSENCES = 10, /* a broker may not have heard yet of a topic that is new */
};

#define RETRY_NS (100 * SPATE_MILLISECOND)
#define DOWN_PATIENCE_NS SPATE_SECOND
#define SILENCE_PATIENCE_NS (10 * SPATE_SECOND)
#define MARKER_FORMAT "spate-marker 1"

/* ---- Waiting ---- */

static void begin_waiting(struct producer *producer)
{
    producer->heard_ns = spate_now(producer->client.task);
    producer->heard_count = producer->client.delivered;
}

static void note_answer(struct producer *producer)
{
    producer->client.is_down = false;
    producer->client.reason[0] = 0;
    producer->was_accepted = true;
    outage_end(producer->client.task, &producer->outage);
    begin_waiting(producer);
}

static enum producer_result break_by(struct producer *producer, rd_kafka_resp_err_t code)
{
    /* A message's error is the cause of its transaction's. */
    struct kafka_client *client = &producer->client;
    if (!client->failure || kafka_error_is_lasting(code))
        client->failure = code;
    if (!kafka_error_is_lasting(client->failure))
        return PRODUCER_BROKEN;
    spate_give_up(client->task, "cannot write to the topic '%s': %s",
                  rdkafka.rd_kafka_topic_name(producer->topic), rdkafka.rd_kafka_err2str(client->failure));
    return PRODUCER_FAILED;
}

/* Between two tries, the first of which ended with `code`. */
static enum producer_result keep_waiting(struct producer *producer, rd_kafka_resp_err_t code, int64_t rest_ns)
{
    struct kafka_client *client = &producer->client;
    if (kafka_poll(client, 0, producer->was_accepted))
        return PRODUCER_FAILED;
    if (client->failure || kafka_error_is_lasting(code))
        return break_by(producer, code);
    if (client->delivered != producer->heard_count)
        note_answer(producer);
    if (spate_now(client->task) - producer->heard_ns >=
        (client->is_down ? DOWN_PATIENCE_NS : SILENCE_PATIENCE_NS)) {
        outage_note(client->task, &producer->outage, "%s",
                    *client->reason ? client->reason : rdkafka.rd_kafka_err2str(code));
        /* To wait in the library would count as busy, and the sink would be scaled out. */
        return outage_wait(client->task, &producer->outage) ? PRODUCER_FAILED : PRODUCER_DONE;
    }
    /* Only a sleep notices that the task is being stopped. */
    return spate_sleep(client->task, MAX_OF(rest_ns, 1)) ? PRODUCER_FAILED : PRODUCER_DONE;
}

/* The callbacks may know its cause. */
static enum producer_result meet_error(struct producer *producer, rd_kafka_resp_err_t code)
{
    return kafka_poll(&producer->client, 0, producer->was_accepted) ? PRODUCER_FAILED
                                                                    : break_by(producer, code);
}

/* Frees the error. */
static enum producer_result judge(struct producer *producer, rd_kafka_error_t *error)
{
    if (!error)
        return PRODUCER_DONE;
    rd_kafka_resp_err_t code = rdkafka.rd_kafka_error_code(error);
    rdkafka.rd_kafka_error_destroy(error);
    return meet_error(producer, code);
}

static enum producer_result see_through(struct producer *producer,
                                        rd_kafka_error_t *(*call)(rd_kafka_t *, int))
{
    begin_waiting(producer);
    rd_kafka_error_t *error;
    while ((error = call(producer->client.handle, SLICE_MS)) && rdkafka.rd_kafka_error_is_retriable(error)) {
        rd_kafka_resp_err_t code = rdkafka.rd_kafka_error_code(error);
        rdkafka.rd_kafka_error_destroy(error);
        enum producer_result result = keep_waiting(producer, code, 0);
        if (result)
            return result;
    }
    return judge(producer, error);
}

/* ---- Opening ---- */

static enum producer_result await_topic(struct producer *producer)
{
    begin_waiting(producer);
    for (uint32_t absences = 0, tries = 1;; tries++) {
        int32_t count;
        /* Short at first, so that a refusal is soon noticed. */
        int timeout_ms = (int)MIN_OF(tries * SLICE_MS, REQUEST_TIMEOUT_MS);
        rd_kafka_resp_err_t code =
            kafka_count_partitions(producer->client.handle, producer->topic, timeout_ms, &count);
        if (!code)
            return PRODUCER_DONE;
        if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && ++absences == MAX_ABSENCES) {
            spate_give_up(producer->client.task, "there is no topic '%s'",
                          rdkafka.rd_kafka_topic_name(producer->topic));
            return PRODUCER_FAILED;
        }
        enum producer_result result = keep_waiting(producer, code, RETRY_NS);
        if (result)
            return result;
    }
}

enum producer_result producer_open(spate_task *task, struct producer *producer, const char *topic,
                                   const char *id)
{
    // clang-format off
    const char *const settings[] = {
        "enable.idempotence", "true",
        "acks", "all",
        "partitioner", "murmur2_random", /* as Java's client */
        "queue.buffering.max.kbytes", "16384",
        "transactional.id", id,
        "message.timeout.ms", id ? NULL : "0", /* that of the transaction, or none */
        NULL,
    };
    // clang-format on
    if (kafka_open(task, &producer->client, producer->options, RD_KAFKA_PRODUCER, settings))
        return PRODUCER_FAILED;
    producer->id = id ? string_copy(id) : NULL;
    producer->topic = rdkafka.rd_kafka_topic_new(producer->client.handle, topic, NULL);
    if (!producer->topic) {
        spate_give_up(task, "cannot write to the topic '%s': %s", topic,
                      rdkafka.rd_kafka_err2str(rdkafka.rd_kafka_last_error()));
        return PRODUCER_FAILED;
    }
    enum producer_result result = await_topic(producer);
    if (!result && id)
        result = see_through(producer, rdkafka.rd_kafka_init_transactions);
    if (!result)
        note_answer(producer);
    return result;
}

void producer_close(struct producer *producer)
{
    if (producer->topic)
        rdkafka.rd_kafka_topic_destroy(producer->topic);
    kafka_close(&producer->client);
    free(producer->id);
    producer->topic = NULL;
    producer->id = NULL;
}

bool producer_is_for(const struct producer *producer, const char *topic, const char *id)
{
    return producer->topic && strcmp(rdkafka.rd_kafka_topic_name(producer->topic), topic) == 0 &&
           strcmp(producer->id, id) == 0;
}

/* ---- Messages ---- */

static rd_kafka_resp_err_t enqueue(struct producer *producer, struct kafka_message message)
{
    int status = rdkafka.rd_kafka_produce(producer->topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY,
                                          (void *)message.value.data, message.value.size, message.key.data,
                                          message.key.size, NULL);
    return status == 0 ? RD_KAFKA_RESP_ERR_NO_ERROR : rdkafka.rd_kafka_last_error();
}

enum producer_result producer_send(struct producer *producer, struct kafka_message message)
{
    rd_kafka_resp_err_t code = enqueue(producer, message);
    if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL)
        begin_waiting(producer);
    for (; code == RD_KAFKA_RESP_ERR__QUEUE_FULL; code = enqueue(producer, message)) {
        rdkafka.rd_kafka_poll(producer->client.handle, SLICE_MS);
        enum producer_result result = keep_waiting(producer, RD_KAFKA_RESP_ERR__TIMED_OUT, 0);
        if (result)
            return result;
    }
    return code ? meet_error(producer, code) : PRODUCER_DONE;
}

enum producer_result producer_flush(struct producer *producer)
{
    begin_waiting(producer);
    for (rd_kafka_resp_err_t code; (code = rdkafka.rd_kafka_flush(producer->client.handle, SLICE_MS));) {
        enum producer_result result = keep_waiting(producer, code, 0);
        if (result)
            return result;
    }
    if (producer->client.failure)
        return break_by(producer, producer->client.failure);
    if (producer->client.delivered != producer->heard_count)
        note_answer(producer);
    return PRODUCER_DONE;
}

/* ---- Transactions ---- */

static rd_kafka_topic_partition_list_t *marker_place(const struct producer *producer)
{
    rd_kafka_topic_partition_list_t *list = rdkafka.rd_kafka_topic_partition_list_new(1);
    rdkafka.rd_kafka_topic_partition_list_add(list, rdkafka.rd_kafka_topic_name(producer->topic), 0);
    return list;
}

static enum producer_result fetch_marker(struct producer *producer, struct kafka_client *group,
                                         rd_kafka_topic_partition_list_t *place)
{
    enum producer_result result = PRODUCER_DONE;
    begin_waiting(producer);
    for (rd_kafka_resp_err_t code;
         !result && (code = kafka_group_fetch(group->handle, place, REQUEST_TIMEOUT_MS));)
        result = kafka_poll(group, 0, true) ? PRODUCER_FAILED : keep_waiting(producer, code, RETRY_NS);
    return result;
}

enum producer_result producer_read_marker(struct producer *producer, int64_t *marker)
{
    struct kafka_client group;
    if (kafka_group_open(producer->client.task, &group, producer->options, producer->id))
        return PRODUCER_FAILED;
    rd_kafka_topic_partition_list_t *place = marker_place(producer);
    enum producer_result result = fetch_marker(producer, &group, place);
    *marker = MAX_OF(place->elems[0].offset, -1);
    rdkafka.rd_kafka_topic_partition_list_destroy(place);
    kafka_close(&group);
    return result;
}

enum producer_result producer_begin(struct producer *producer)
{
    return judge(producer, rdkafka.rd_kafka_begin_transaction(producer->client.handle));
}

static enum producer_result await_marker(struct producer *producer, struct errand *errand)
{
    begin_waiting(producer);
    int64_t deadline_ns = producer->heard_ns + MARKER_TIMEOUT_MS * SPATE_MILLISECOND;
    enum producer_result result = PRODUCER_DONE;
    while (!result) {
        rd_kafka_error_t *error;
        if (errand_await(errand, SLICE_MS, &error))
            return judge(producer, error);
        result = spate_now(producer->client.task) < deadline_ns
                     ? keep_waiting(producer, RD_KAFKA_RESP_ERR__TIMED_OUT, 0)
                     : break_by(producer, RD_KAFKA_RESP_ERR__TIMED_OUT);
    }
    errand_abandon(errand, producer->topic);
    producer->topic = NULL;
    producer->client.handle = NULL;
    return result;
}

static enum producer_result add_marker(struct producer *producer, int64_t marker)
{
    rd_kafka_topic_partition_list_t *place = marker_place(producer);
    place->elems[0].offset = marker;
    place->elems[0].metadata = string_copy(MARKER_FORMAT); /* the list frees it */
    place->elems[0].metadata_size = strlen(MARKER_FORMAT);
    struct errand *errand = errand_start(producer->client.handle, producer->id, place, MARKER_TIMEOUT_MS);
    if (errand)
        return await_marker(producer, errand);
    spate_fail(producer->client.task, "cannot start a thread");
    return PRODUCER_FAILED;
}

enum producer_result producer_commit(struct producer *producer, int64_t marker)
{
    enum producer_result result = producer_flush(producer);
    if (!result)
        result = add_marker(producer, marker);
    if (!result)
        result = see_through(producer, rdkafka.rd_kafka_commit_transaction);
    if (!result)
        note_answer(producer);
    return result;
}
