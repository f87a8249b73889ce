/* Placement requests that are written as a user's files are. */
#ifndef TESTS_SUPPORT_PLACEMENT_WRITTEN_H
#define TESTS_SUPPORT_PLACEMENT_WRITTEN_H

#include "coordinator/scheduler/placement.h"
#include "tests/support/plans.h"

/* Its tasks are free and its nodes empty, until a test changes them. */
struct written {
    struct plan *plan;
    struct infrastructure *infrastructure;
    struct placement_request request;
    struct placed_task *tasks;
    struct node_state *nodes;
    struct stage_state *stages;
    struct placement placement;
};

/* The topology uses the operators of plans.h. */
void written_init(struct written *written, const char *topology, const char *infrastructure);

/* From the folder's topology.yaml and infra.yaml, with the built-in operators. */
void written_read(struct written *written, const char *folder);
void written_fini(struct written *written);

/* Replaces `placement`. Fails the test if the status is another. */
void written_solve(struct written *written, enum placement_status expected);

/* The names of the tasks' nodes with spaces between, until the next call. */
const char *written_nodes(const struct written *written);

#endif
