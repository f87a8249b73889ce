/* The world outside a simulated topology, which outlasts its attempts, and the probes that touch it.
 *
 *   probe_ledger  a transactional sink: rows count once a checkpoint commits them
 *   probe_file    a sink that appends at once, and cuts back to its note on recovery
 *   probe_queue   an acking spout. Its rows are shaped as an audit's, with the id as the count
 */
#ifndef TESTS_SUPPORT_SCENARIO_OUTSIDE_H
#define TESTS_SUPPORT_SCENARIO_OUTSIDE_H

#include "tests/support/simulation/simulation.h"

enum {
    QUEUE_WINDOW = -1, /* marks the queue's rows */
    QUEUE_SPLITS = 3,
};

struct written_row {
    int64_t key, window, count;
    uint64_t after_checkpoint;
    bool is_committed;
};

struct written_rows {
    struct written_row *rows; /* in the order in which they were written */
    size_t count;
};

struct queued_message {
    uint32_t holder; /* the attempt that has it, or 0 */
    uint64_t after_checkpoint;
    bool is_acked;
};

struct outside {
    const struct simulation *simulation;
    struct written_rows ledger, file;
    uint32_t file_holder; /* the latest attempt that has opened it */

    struct queued_message *messages;
    uint32_t message_count, acked_count;
    int64_t message_gap_ns;
    bool is_queue_open; /* while it is, the spout does not end */
};

extern struct outside outside;
extern const spate_operator spate_operator_probe_ledger, spate_operator_probe_file,
    spate_operator_probe_queue;

void outside_reset(uint32_t message_count);

#endif
