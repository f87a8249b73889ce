/* Output that waits in a sink's checkpointed state until `commit`, for a service that cannot hold a
 * transaction open across a crash.
 *
 * A sink turns each row into a record of bytes. Records queue in lanes, one for each key group, which move
 * with their keys, so each key keeps its order through a rescale. Rows with no key share one lane of their
 * task. Records are numbered from 0 within their run and lane, and the writer sees a record only once it is
 * stored, so that number always stands for the same bytes. After a crash or from a savepoint it may see the
 * record again. To write exactly once, store with the records, atomically, how far each lane has come, or
 * make an idempotency key of the sink's name, the run, the lane and the number.
 *
 * Without checkpoints, records go to the writer at each flush, in a lane of that task and attempt. */
#ifndef OPERATORS_CONNECTORS_COMMON_PENDING_H
#define OPERATORS_CONNECTORS_COMMON_PENDING_H

#include <spate.h>

#include "engine/base/buffer.h"

enum {
    PENDING_DIRECT_BYTES = 1 << 20,  /* without checkpoints, this much is written at once */
    PENDING_URGENT_BYTES = 16 << 20, /* with this much since the last checkpoint, a task asks for one */
    PENDING_MAX_LANE_BYTES =
        512 << 20, /* more, which one callback before it could emit, fails the topology */
};

/* Consecutive records of one lane. A chunk that is seen again is the same. */
struct pending_chunk {
    uint64_t run; /* another than the task's, if it came in a savepoint */
    uint64_t lane;
    uint64_t first; /* the number of its first record */
    uint32_t count;
    uint32_t layout; /* that of the sink that made it */
    spate_string records;
};

/* Gets all that is due, lane after lane, and each in order. It returns SPATE_OK only once the service has it
 * all, so it waits out outages. It may not emit or use keyed state. */
typedef int pending_writer(spate_task *task, const struct pending_chunk *chunks, size_t count);

struct pending_output {
    pending_writer *write;
    uint32_t layout;
    struct pending_tray *trays; /* since the last flush: for each key group, then for rows with no key */
    uint32_t *used_trays, used_count, tray_count;
    size_t uncovered_bytes;
    uint64_t awaited_checkpoint; /* the latest that has records of this task */
    uint64_t direct_count;
};

/* In `prepare`. `layout` is any number that changes with the meaning of the records, such as a hash of the
 * fields. The sink has no other keyed state and no notes. pending_fini accepts zeroes. */
void pending_init(spate_task *task, struct pending_output *pending, pending_writer *write, uint32_t layout);
void pending_fini(struct pending_output *pending);

/* In `execute_batch`: copies the record for this row. */
int pending_add(spate_task *task, struct pending_output *pending, uint32_t row,
                spate_string record) MUST_CHECK;

/* Call each from the callback of the same name. */
int pending_flush(spate_task *task, struct pending_output *pending) MUST_CHECK;
int pending_checkpoint(spate_task *task, struct pending_output *pending, uint64_t number) MUST_CHECK;
int pending_commit(spate_task *task, struct pending_output *pending, uint64_t number) MUST_CHECK;

/* Tells the lanes of two sinks in one run apart. */
const char *pending_sink_name(const spate_task *task);

/* Takes the first record off a copy of a chunk's `records`, or returns false at their end. */
bool pending_next_record(spate_string *records, spate_string *record);

#endif
