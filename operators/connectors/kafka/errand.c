#include "operators/connectors/kafka/errand.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"

struct errand {
    pthread_t thread;
    rd_kafka_t *handle;
    rd_kafka_consumer_group_metadata_t *group;
    rd_kafka_topic_partition_list_t *offsets;
    int timeout_ms;
    rd_kafka_error_t *error;
    rd_kafka_topic_t *topic;  /* once it is abandoned */
    atomic_bool has_one_left; /* the thread or its owner; the second to leave clears up */
};

static void free_errand(struct errand *errand)
{
    rdkafka.rd_kafka_consumer_group_metadata_destroy(errand->group);
    rdkafka.rd_kafka_topic_partition_list_destroy(errand->offsets);
    free(errand);
}

static void leave(struct errand *errand)
{
    if (!atomic_exchange(&errand->has_one_left, true))
        return;
    rd_kafka_t *handle = errand->handle;
    rdkafka.rd_kafka_error_destroy(errand->error);
    rdkafka.rd_kafka_topic_destroy(errand->topic);
    free_errand(errand);
    rdkafka.rd_kafka_destroy(handle);
}

static void *run(void *untyped)
{
    struct errand *errand = untyped;
    errand->error = rdkafka.rd_kafka_send_offsets_to_transaction(errand->handle, errand->offsets,
                                                                 errand->group, errand->timeout_ms);
    leave(errand);
    return NULL;
}

struct errand *errand_start(rd_kafka_t *handle, const char *group, rd_kafka_topic_partition_list_t *offsets,
                            int timeout_ms)
{
    struct errand *errand = memory_new(1, sizeof *errand);
    errand->handle = handle;
    errand->group = rdkafka.rd_kafka_consumer_group_metadata_new(group);
    errand->offsets = offsets;
    errand->timeout_ms = timeout_ms;
    if (pthread_create(&errand->thread, NULL, run, errand) == 0)
        return errand;
    free_errand(errand);
    return NULL;
}

bool errand_await(struct errand *errand, int timeout_ms, rd_kafka_error_t **error)
{
    int64_t deadline_ns = clock_wall_ns() + timeout_ms * MILLISECOND_NS;
    if (pthread_timedjoin_np(errand->thread, NULL,
                             &(struct timespec){deadline_ns / SECOND_NS, deadline_ns % SECOND_NS}) != 0)
        return false;
    *error = errand->error;
    free_errand(errand);
    return true;
}

void errand_abandon(struct errand *errand, rd_kafka_topic_t *topic)
{
    errand->topic = topic;
    pthread_detach(errand->thread);
    leave(errand);
}
