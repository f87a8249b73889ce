/* A placement request as numbers, which the heuristic and the exact solver both work on. Stages, tasks,
 * streams, nodes and configurations keep the positions that they have in the request. */
#ifndef COORDINATOR_SCHEDULER_SDP_PROBLEM_H
#define COORDINATOR_SCHEDULER_SDP_PROBLEM_H

#include "coordinator/scheduler/placement.h"

#define PROBLEM_NONE UINT32_MAX

enum {
    PROBLEM_NO_CONFIG = UINT8_MAX
};

/* Where a task may run. A penalty is -ln of a satisfaction. */
struct choice {
    uint32_t node;
    uint8_t config;
    bool is_exclusive;
    double penalty, response_s, cost;
    const double *bound_penalties; /* for each of its stage's `bounds` */
};

struct problem_stage {
    uint32_t first_task, task_count, free_count; /* the free ones are not held */
    double cores;                                /* of each task; 0 if it reserves nothing */
    double rows_in;                              /* a second, for each task */
    double deadline_s;                           /* or INFINITY */
    bool is_on_one_node;                         /* with held tasks, `choices` has only their node */

    /* For any free task, by node and then configuration. Each is lawful, stable, and has room for one. */
    const struct choice *choices;
    uint32_t choice_count;

    const uint32_t *bounds;           /* the problem's that count its tasks */
    const uint32_t *inputs, *outputs; /* streams */
    uint32_t bound_count, input_count, output_count;
};

struct problem_task {
    uint32_t stage;
    /* NULL if it is free. If it is unstable it takes no time, and a requirement that it fails is left out. */
    const struct choice *held;
};

/* What a link configuration means for one pair of a stream's tasks. */
struct carriage {
    double penalty, delay_s;
    double traffic;                /* bytes a second, with the overhead */
    const double *bound_penalties; /* for each of its stream's `bounds` */
};

/* Joins every task of a stage to every task of a later one. Each pair has its own configuration, and counts
 * in full towards satisfaction. See problem_pair. */
struct problem_stream {
    uint32_t from, to; /* stages */
    size_t first_pair;
    uint64_t configs;                 /* the lawful ones */
    const struct carriage *carriages; /* for each link configuration */
    const uint32_t *bounds;
    uint32_t bound_count;
};

/* What is left for free tasks, after other topologies and held tasks. */
struct problem_node {
    double cores;
    uint32_t slots;      /* 0 if it is taken exclusively */
    uint32_t task_count; /* that are there already; an exclusive choice needs none, and no other free task */
    double load;
    uint64_t link_configs;
};

/* The penalties that it counts may add up to `most`. */
struct problem_bound {
    double most;
    const char *scope;
    uint32_t stage; /* whose tasks and input streams it covers, or PROBLEM_NONE for the topology's */
};

enum figure {
    FIGURE_LATENCY, /* seconds */
    FIGURE_COST,
    FIGURE_PENALTY,
    FIGURE_CROWDING, /* the sum of problem_crowding as free tasks are added one by one, in any order */
    FIGURE_COUNT,
};

struct problem {
    const struct placement_request *request;
    struct problem_stage *stages;
    struct problem_task *tasks;
    struct problem_stream *streams;
    struct problem_node *nodes;
    struct problem_bound *bounds;
    uint32_t stage_count, task_count, free_count, stream_count, node_count, bound_count, pipe_count;

    /* For each pair: the configuration that it keeps, whatever its route has now; or PROBLEM_NO_CONFIG. */
    uint8_t *held_configs;
    size_t pair_count;

    /* A pipe is one direction of a listed link, numbered as in `used_bandwidth`. These are the bytes a second
     * that this topology may send through each, held pairs included, and never less than those need. */
    double *pipes;

    double budget;                   /* or INFINITY */
    enum figure order[FIGURE_COUNT]; /* the first is minimised, and the rest break ties */
    struct arena arena;
};

/* The way from one node to another, or to itself. A pair on it takes `delay_s` and its carriage's, and costs
 * `price` times its carriage's traffic. */
struct route {
    uint64_t configs; /* that the link and both nodes have; none if they cannot talk */
    double delay_s, price;
    uint32_t pipe; /* PROBLEM_NONE if the link is not listed */
};

struct solution {
    const struct choice **choices; /* for each task, held ones too */
    uint8_t *configs;              /* for each pair */
    double figures[FIGURE_COUNT];  /* set by solution_measure */
};

/* Fails as placement_solve does. It borrows the request. A stage may be left with no choices. */
int problem_init(struct problem *problem, const struct placement_request *request,
                 struct error *error) MUST_CHECK;
void problem_fini(struct problem *problem);

struct route problem_route(const struct problem *problem, uint32_t from_node, uint32_t to_node);

static inline size_t problem_pair(const struct problem *problem, const struct problem_stream *stream,
                                  uint32_t from_task, uint32_t to_task)
{
    const struct problem_stage *from = &problem->stages[stream->from], *to = &problem->stages[stream->to];
    return stream->first_pair + (size_t)(from_task - from->first_task) * to->task_count +
           (to_task - to->first_task);
}

/* How unwelcome one more task is where there are `tasks` already, `stage_tasks` of them of its own stage.
 * Taking a node from everyone else is worse than any of that. */
static inline double problem_crowding(const struct problem *problem, const struct choice *choice,
                                      uint32_t stage_tasks, uint32_t tasks)
{
    double load = problem->nodes[choice->node].load;
    return (choice->is_exclusive ? 1e6 : 0) + 1e3 * stage_tasks + tasks + 1e-3 * load / (1 + load);
}

/* Whether a sum keeps to its limit, but for rounding. */
static inline bool problem_fits(double sum, double limit)
{
    return sum <= limit + 1e-9 * (limit > 1 ? limit : 1);
}

/* With the held tasks and pairs filled in. */
void solution_init(struct solution *solution, const struct problem *problem);
void solution_fini(struct solution *solution);
void solution_copy(struct solution *to, const struct solution *from, const struct problem *problem);

/* Sets the figures of a complete solution, and tells whether it keeps every rule. */
bool solution_measure(struct solution *solution, const struct problem *problem);

/* Compares two sets of figures in the problem's order, but for rounding: negative if `a` is better. */
int figures_compare(const struct problem *problem, const double *a, const double *b);

enum heuristic_effort {
    HEURISTIC_GREEDY, /* one pass, which spreads tasks as `order` asks; for trivial requests, so it is quick
                       */
    HEURISTIC_ANNEAL, /* then repair and annealing, for a number of steps that depends only on the problem */
};

/* Greedy placement with repair, then seeded annealing. Every stage with free tasks has choices. `solution` is
 * from solution_init. True if it now keeps every rule and is measured. It gives up at `deadline_ns`, on the
 * monotonic clock. Limits and `order` may differ from the request's, so it reads them from the problem. */
bool heuristic_solve(const struct problem *problem, enum heuristic_effort effort, int64_t deadline_ns,
                     struct solution *solution);

#endif
