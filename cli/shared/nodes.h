/* The columns that `workers` and `status` show for a node's counters. */
#ifndef CLI_SHARED_NODES_H
#define CLI_SHARED_NODES_H

#include "cli/output.h"

#define NODE_COUNTER_TITLES ">HITS|>MISSES|>COMPUTATIONS|>PENDING|>STORED"

void node_counter_cells(struct table *table, const json_t *node);

#endif
