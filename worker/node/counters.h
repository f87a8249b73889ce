/* What a node counts. docs/named-streams.md says what each means. */
#ifndef WORKER_NODE_COUNTERS_H
#define WORKER_NODE_COUNTERS_H

#include <stdint.h>

// clang-format off
/* The second argument says whether it is a gauge. */
#define EACH_NODE_COUNTER(X) \
    X(hits, false) X(misses, false) X(computations, false) X(elements_read, false) \
    X(interests_in, false) X(interests_out, false) X(data_in, false) X(data_out, false) \
    X(bytes_in, false) X(bytes_out, false) X(refusals, false) \
    X(pending, true) X(stored_packets, true) X(stored_bytes, true) X(computing, true) X(faces, true)
// clang-format on

#define NODE_COUNTER_MEMBER(name, is_gauge) uint64_t name;

struct node_counters {
    EACH_NODE_COUNTER(NODE_COUNTER_MEMBER)
};

#endif
