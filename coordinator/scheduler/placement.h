/* Security-aware placement: a node and a configuration for each task, and a configuration for each stream
 * between two tasks. docs/placement.md gives the model. These functions keep no state and may run on any
 * thread. */
#ifndef COORDINATOR_SCHEDULER_PLACEMENT_H
#define COORDINATOR_SCHEDULER_PLACEMENT_H

#include "coordinator/scheduler/infrastructure.h"
#include "proto/topology.pb-c.h"

struct placed_task {
    uint32_t stage;
    uint32_t node, config; /* in a request, INFRASTRUCTURE_NONE unless it is held in place */
};

struct placed_stream {
    uint32_t stream;             /* among the graph's */
    uint32_t from_task, to_task; /* positions among the tasks */
    uint32_t config;
};

/* What a node can do now. */
struct node_state {
    uint64_t configs;      /* those that it can provide; none if it takes no new tasks */
    uint64_t link_configs; /* likewise */
    const char *problem;   /* why it takes none, for messages; may be NULL */
    uint32_t free_slots;   /* for tasks that are not held */
    double load; /* measured, as a share of its cores; it breaks ties for tasks that reserve nothing */

    /* By other topologies. */
    double used_cores;
    bool has_tasks, is_taken_exclusively;
};

struct stage_state {
    const bool *may_run_on; /* for each node, as its paths allow; NULL for all */
    bool has_rates;         /* measured; they replace those that follow from `rate` and `selectivity` */
    double rows_in, rows_out;
};

struct placement_request {
    const struct infrastructure *infrastructure;
    const Spate__Graph *graph;
    const Spate__PlacementGoal *goal; /* the graph's or another; NULL for the defaults */

    const struct placed_task *tasks; /* all that there are to be, in the order of their stages */
    uint32_t task_count;
    const struct placed_stream *held_streams; /* between tasks that are held */
    uint32_t held_stream_count;

    const struct node_state *nodes;   /* NULL if all are empty and can do all that the file says */
    const struct stage_state *stages; /* or NULL */
    const double *used_bandwidth; /* by other topologies: two for each link, from ends[0] first; or NULL */

    int64_t time_limit_ns;
    uint64_t seed;
};

enum placement_status {
    PLACEMENT_OPTIMAL,
    PLACEMENT_FEASIBLE,
    PLACEMENT_INFEASIBLE, /* proven */
    PLACEMENT_NOT_FOUND,  /* in the time allowed */
};

struct placement {
    enum placement_status status;
    struct error reason; /* for any status but the first */

    /* The rest holds for the first two. */
    struct placed_task *tasks; /* as in the request */
    struct placed_stream *streams;
    uint32_t task_count, stream_count;
    double cost, latency_s, satisfaction;
    double *stage_latencies_s;   /* the slowest path that ends in each stage */
    double *used_bandwidth;      /* its own, as in the request */
    double *bound_satisfactions; /* within the scope of each bound: the goal's, and then each stage's */
    size_t bound_count;
};

/* Fails only if the request makes no sense, such as for a pin or a scope that the infrastructure lacks. */
int placement_solve(const struct placement_request *request, struct placement *placement,
                    struct error *error) MUST_CHECK;
void placement_fini(struct placement *placement);

/* Works out the figures of `placement` from its tasks and streams, sharing nothing with the solvers. Fails,
 * with the rule, if it breaks one; the figures are set all the same. */
int placement_evaluate(const struct placement_request *request, struct placement *placement,
                       struct error *error) MUST_CHECK;

/* Whether the stage's pins and requirements allow it there. */
bool placement_is_lawful(const struct infrastructure *infrastructure, const Spate__Graph *graph,
                         uint32_t stage, uint32_t node, uint32_t config);

/* Puts "FILE:LINE: " before the message, if the graph knows them. */
void placement_cite_line(const Spate__Graph *graph, uint32_t line, struct error *error);

/* Appends "; see the pin at FILE:LINE", if the stage has a pin and the graph knows where. */
void placement_cite_pin(const Spate__Graph *graph, uint32_t stage, struct error *reason);

#endif
