/* What the core's files on security-aware placement share. docs/placement.md gives the rules.
 *
 * The planner or the spread of placement.c proposes where tasks go, and law.c has the last word. */
#ifndef COORDINATOR_CORE_PLANNING_H
#define COORDINATOR_CORE_PLANNING_H

#include "coordinator/core/fleet.h"

static inline bool has_bit(uint64_t set, uint32_t bit)
{
    return bit < INFRASTRUCTURE_MAX_CONFIGS && (set >> bit & 1);
}

static inline double reserved_cores(const Spate__Graph *graph, uint32_t stage)
{
    const Spate__Place *place = graph->operators[stage_head(graph, stage)]->place;
    return place ? place->cores : 0;
}

/* ---- atlas.c: the nodes and links ---- */

/* The administrator's, or else one made from what the workers report, which lasts until atlas_forget. */
const struct infrastructure *atlas_of(struct core *core);
struct infrastructure *atlas_measure(const struct core *core);
void atlas_forget(struct core *core);
void atlas_take_delays(struct core *core, struct worker_link *worker,
                       const Spate__FromRunner__Metrics *metrics);

/* Whether the stage may run on a worker that no pin and no administrator has named. */
bool atlas_suits_stranger(const Spate__Graph *graph, uint32_t stage);

/* Either is INFRASTRUCTURE_NONE if there is no such. */
struct placed_task atlas_locate(struct core *core, uint32_t stage, const char *seat);
uint32_t atlas_find_link_config(const struct infrastructure *atlas, const char *name);

/* The caller frees it. */
char *atlas_seat(struct core *core, struct placed_task task);

/* ---- offers.c: what a worker can provide of what the file says ---- */

void offers_survey(struct core *core, struct worker_link *worker);
void offers_take_answer(struct core *core, struct worker_link *worker,
                        const Spate__FromWorker__Surveyed *answer);
void offers_drop(struct worker_link *worker);

/* Why the file's own words rule the configuration out on that node, or NULL. */
const char *offers_file_problem(const struct infrastructure *atlas, uint32_t node, uint32_t config);

/* Likewise, with what the worker has said. */
const char *offers_problem(struct core *core, const struct worker_link *worker, uint32_t node,
                           uint32_t config);
uint64_t offers_node_configs(struct core *core, const struct worker_link *worker, uint32_t node);
uint64_t offers_link_configs(struct core *core, const struct worker_link *worker);
void offers_describe(struct core *core, const struct worker_link *worker, json_t *entry);

/* ---- law.c ---- */

/* What tasks have taken of a node. */
struct occupancy {
    uint32_t tasks;
    double cores;
    const struct topology *holder; /* that has it exclusively, or NULL */
};

/* Whether the other's tasks count against the topology. */
bool law_is_rival(const struct topology *topology, const struct topology *other);

/* By other topologies, for each node of the atlas. The caller frees it. */
struct occupancy *law_occupancy(const struct topology *topology);

/* Adds the task to its node's occupancy if it may be there. */
int law_seat_task(const struct topology *topology, struct placed_task task, struct occupancy *nodes,
                  struct error *error) MUST_CHECK;

/* Checks all of its tasks and routes. Nothing is started that has not passed this. */
int law_check(struct topology *topology, struct error *error) MUST_CHECK;

/* ---- routes.c: the link configuration of each stream between two seats; none without a file ---- */

struct seat_pair {
    uint32_t stream;
    const char *from, *to;
};

/* Each pair of seats that a stream joins, once. The caller frees the list. */
struct seat_pair *routes_needed(const struct topology *topology, size_t *count);
const Spate__Route *routes_find(const struct topology *topology, struct seat_pair pair);
const Spate__Route *routes_at(const struct topology *topology, size_t position);
Spate__Route__Family routes_family(const struct link_config *config);

/* Does nothing if the pair has a route. */
void routes_add(struct topology *topology, struct seat_pair pair, uint32_t config);

/* Gives an encrypted one to each pair that lacks a route and can have it. */
void routes_add_encrypted(struct topology *topology);
void routes_drop(struct topology *topology, const char *seat); /* NULL for all */
void routes_read(struct topology *topology, const Spate__Layout *layout);
void routes_describe(void *context, Spate__Layout *layout, struct arena *arena);

/* ---- figures.c: a running topology in the solver's terms ---- */

/* Lists the streams between those of the tasks that have a seat. The caller frees the list. */
struct placed_stream *figures_list_streams(struct topology *topology, const struct job_place *places,
                                           uint32_t task_count, uint32_t *count);

/* Adds what it sends over each link, as in a request's `used_bandwidth`. */
void figures_add_traffic(struct topology *topology, bool is_measured, double *traffic);
void figures_describe(struct topology *topology, json_t *status);

/* ---- plan_request.c ---- */

/* One more task of the stage, on `wanted` unless that is NULL; or with JOB_ANY_STAGE, all tasks. */
struct plan_wish {
    uint32_t stage;
    const char *wanted;
};

/* The order borrows the graph and the atlas. It has its error already where that takes no solver. */
struct plan_order *plan_request_make(struct topology *topology, struct plan_wish wish);

/* ---- planner.c ---- */

/* Whether the solver places its tasks, rather than the spread. Once it does, it always will. */
bool planner_is_needed(struct topology *topology);

/* ROOM_COMING while the solver works. `choice` tells the rest; its worker is that of a single new task. */
enum room planner_seek(struct topology *topology, struct plan_wish wish, struct choice *choice,
                       struct error *reason);

/* The next task of the stage, from the placement that planner_seek has just found. False if there is none. */
bool planner_take(struct topology *topology, uint32_t stage, struct placed_task *task);

/* Makes the routes of that placement, and drops it. */
void planner_conclude(struct topology *topology);
void planner_fini(struct topology *topology);

#endif
