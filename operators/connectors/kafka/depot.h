/* The output that kafka-write keeps in its state until a checkpoint covers it.
 *
 * A message first waits with its row's key group, so that it moves with its key and stays in order. At a
 * barrier the task packs all its messages into one parcel, and queues that in one group's lane. A lane has a
 * transactional id of its own, and moves whole. So whichever task holds a parcel can fence all that held it
 * before, and tell from the id's marker whether one of them has committed it. */
#ifndef OPERATORS_CONNECTORS_KAFKA_DEPOT_H
#define OPERATORS_CONNECTORS_KAFKA_DEPOT_H

#include "operators/connectors/kafka/producer.h"

/* Zero but for the first two members at first. */
struct depot {
    const char *topic, *id_prefix;
    uint32_t home;       /* the group whose lane this task uses, while it has that */
    size_t loose_bytes;  /* since the last barrier */
    size_t packed_bytes; /* as of the last barrier or delivery */
    struct buffer scratch;
};

/* Borrowed from the state, until that next changes. */
struct parcel {
    uint32_t group;
    uint64_t run, checkpoint;
    int64_t packed_at_ns;
    const char *id, *topic;
    spate_string messages;
};

void depot_fini(struct depot *depot);

/* In execute_batch. */
int depot_add(spate_task *task, struct depot *depot, uint32_t row, struct kafka_message message) MUST_CHECK;

/* In `checkpoint`. */
int depot_pack(spate_task *task, struct depot *depot, uint64_t checkpoint) MUST_CHECK;

/* The id that this task's next parcel will probably have, for the caller to free. NULL if the task fails. */
char *depot_next_id(spate_task *task, struct depot *depot);

/* Finds the oldest parcel, which is first in its lane. Those of an earlier run come first. */
bool depot_oldest(spate_task *task, struct depot *depot, struct parcel *parcel);
void depot_remove(spate_task *task, const struct parcel *parcel);

/* Takes the first message off a parcel's. */
bool parcel_take(spate_string *messages, struct kafka_message *message);

#endif
