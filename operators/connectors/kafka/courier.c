/* librdkafka cannot resume another producer's transaction. So after any trouble this starts over: a new
 * producer ends what the last one left open, and the marker says how it ended. */
#include "operators/connectors/kafka/courier.h"

#include <stdlib.h>

/* Far less than brokers keep a group's offsets for, which is a week unless they are told otherwise. */
#define MARKER_LIFE_NS SPATE_HOUR

static enum producer_result open_for(spate_task *task, struct courier *courier, const char *topic,
                                     const char *id)
{
    if (producer_is_for(&courier->producer, topic, id))
        return PRODUCER_DONE;
    producer_close(&courier->producer);
    courier->knows_marker = false;
    return producer_open(task, &courier->producer, topic, id);
}

static int start_over(spate_task *task, struct courier *courier, uint32_t tries)
{
    struct producer *producer = &courier->producer;
    rd_kafka_resp_err_t code = producer->client.failure;
    producer_close(producer);
    /* Once is no outage: the lane may have been with another task meanwhile. */
    if (tries == 1)
        return SPATE_OK;
    producer->outage.failures = tries - 2; /* connecting has reset it, but has not helped */
    outage_note(task, &producer->outage, "a transaction has failed: %s", rdkafka.rd_kafka_err2str(code));
    return outage_wait(task, &producer->outage);
}

int courier_connect(spate_task *task, struct courier *courier, struct depot *depot)
{
    char *id = depot_next_id(task, depot);
    enum producer_result result = id ? open_for(task, courier, depot->topic, id) : PRODUCER_FAILED;
    for (uint32_t tries = 1; result == PRODUCER_BROKEN; tries++)
        result =
            start_over(task, courier, tries) ? PRODUCER_FAILED : open_for(task, courier, depot->topic, id);
    free(id);
    return result ? SPATE_FAILED : SPATE_OK;
}

static enum producer_result learn_marker(spate_task *task, struct courier *courier,
                                         const struct parcel *parcel)
{
    enum producer_result result = producer_read_marker(&courier->producer, &courier->marker);
    if (result)
        return result;
    courier->knows_marker = true;
    const spate_origin *origin = spate_task_origin(task);
    uint64_t highest = MAX_OF(courier->checkpoint, (uint64_t)origin->attempt << 32);
    if (parcel->run == origin->run && courier->marker > (int64_t)highest) {
        spate_give_up(task, "a later attempt of this run has written to the topic '%s'", parcel->topic);
        return PRODUCER_FAILED;
    }
    if (courier->marker < 0 && spate_now(task) - parcel->packed_at_ns > MARKER_LIFE_NS)
        spate_log(
            task,
            "warning: Kafka has no marker for the output that an old checkpoint holds, perhaps because it "
            "has expired; those messages may come twice in '%s'",
            parcel->topic);
    return PRODUCER_DONE;
}

static enum producer_result transact(struct producer *producer, const struct parcel *parcel)
{
    enum producer_result result = producer_begin(producer);
    struct kafka_message message;
    for (spate_string rest = parcel->messages; !result && parcel_take(&rest, &message);)
        result = producer_send(producer, message);
    return result ? result : producer_commit(producer, (int64_t)parcel->checkpoint);
}

static enum producer_result try_to_deliver(spate_task *task, struct courier *courier,
                                           const struct parcel *parcel)
{
    enum producer_result result = open_for(task, courier, parcel->topic, parcel->id);
    if (!result && !courier->knows_marker)
        result = learn_marker(task, courier, parcel);
    if (result || courier->marker >= (int64_t)parcel->checkpoint)
        return result;
    result = transact(&courier->producer, parcel);
    if (!result)
        courier->marker = (int64_t)parcel->checkpoint;
    return result;
}

int courier_deliver(spate_task *task, struct courier *courier, struct depot *depot)
{
    struct parcel parcel;
    while (depot_oldest(task, depot, &parcel) &&
           (parcel.run != spate_task_origin(task)->run || parcel.checkpoint <= courier->checkpoint)) {
        enum producer_result result = try_to_deliver(task, courier, &parcel);
        for (uint32_t tries = 1; result == PRODUCER_BROKEN; tries++)
            result =
                start_over(task, courier, tries) ? PRODUCER_FAILED : try_to_deliver(task, courier, &parcel);
        if (result)
            return SPATE_FAILED;
        outage_end(task, &courier->producer.outage);
        depot_remove(task, &parcel);
    }
    return SPATE_OK;
}
