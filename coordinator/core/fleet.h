/* What the core's files on the fleet share: where tasks go, and how workers are filled, emptied, started and
 * released. docs/workers.md gives the rules. */
#ifndef COORDINATOR_CORE_FLEET_H
#define COORDINATOR_CORE_FLEET_H

#include "coordinator/core/internal.h"

/* ---- standings.c ---- */

/* NULL if the worker is lost. */
struct standing *standing_of(const struct worker_link *worker, const struct topology *topology);

/* Why the worker, which has answered, cannot run the stage; or NULL. */
const char *standing_problem(const struct standing *standing, uint32_t stage);
bool standing_can_run(const struct standing *standing, uint32_t stage);

/* Whether its answer about the paths is missing, and worth waiting for. */
bool standing_is_awaited(const struct worker_link *worker, const struct standing *standing);
int standings_check_stage(const struct topology *topology, uint32_t stage, struct error *error) MUST_CHECK;
uint32_t stage_head(const Spate__Graph *graph, uint32_t stage); /* the index of its first operator */
const char *stage_name(const Spate__Graph *graph, uint32_t stage);

/* ---- placement.c ---- */

/* Tasks of one stage that need a worker. */
struct need {
    struct topology *topology;
    uint32_t stage;
    uint32_t tasks;
    const char *preferred; /* a worker or one of its seats, or NULL */
    bool takes_no_other;
    bool is_there_already; /* on the preferred worker, where it has its slot */

    /* If they leave this worker so that it can rest, they go only where there is ample room for `cores`. */
    const struct worker_link *packed;
    double cores;
};

struct choice {
    struct worker_link *worker; /* NULL if none can take them */
    uint32_t config;            /* of the infrastructure file, if there is one */
    bool is_crowded;            /* it can, but has hardly any cores to spare */
    bool is_awaited;            /* one that has just joined may turn out to have room */
    bool wants_new_worker;      /* there is no room, and provisioning could make some */
};

/* Chooses without the solver, by the spread. It changes nothing. `reason` is set unless the worker has room.
 */
struct choice placement_choose(const struct need *need, struct error *reason);

/* Counts the tasks as if they were on the worker, until the plan is dropped. */
void placement_plan(struct worker_link *worker, const struct need *need);
void placement_drop_plan(struct core *core);

/* Of all topologies. */
struct job_usage placement_usage(const struct worker_link *worker);
bool placement_is_crowded(const struct worker_link *worker);
bool placement_is_closed(const struct worker_link *worker); /* to new tasks */

/* ---- room.c: a job's questions, as in struct job_host, whose context is the topology ---- */

const char *room_place(void *context, uint32_t stage, const char *preferred, struct error *error);
enum room room_seek(void *context, uint32_t stage, const char *wanted, struct error *reason);
enum room room_confirm(void *context, uint32_t stage, const char *wanted, struct error *reason);
int room_admit(void *context, struct error *error);

/* The same for all the tasks of a topology that has yet to start. */
enum room room_seek_start(struct topology *topology, struct error *reason);

/* Records an event, or keeps it until the topology is stored and room_record_early is called. */
void room_record(struct topology *topology, const char *kind, const char *reason);
void room_record_early(struct topology *topology);
void room_fini(struct topology *topology);

/* A coordinator that has just restarted does not know yet what room there is. */
bool room_awaits_rejoining(const struct core *core);

/* ---- packing.c ---- */

double packing_relief(void *context, const char *seat);
void packing_take_event(struct topology *topology, const struct job_event *event);
void packing_tick(struct core *core);

/* ---- drain.c ---- */

request_handler handle_move, handle_drain;
void drain_take_join(struct core *core, struct worker_link *worker);
void drain_take_leaving(struct core *core, struct worker_link *worker);
void drain_take_loss(struct core *core, struct worker_link *worker, const char *what);
void drain_take_answer(struct topology *topology, uint64_t ticket, const struct error *error);

/* Whether tasks of the topology are on their way off a drained worker. */
bool drain_is_moving(const struct topology *topology);

/* Gives events to jobs, so call it outside of theirs. */
void drains_advance(struct core *core);

/* ---- provisioning.c ---- */

/* Returns whether a worker is on its way. `reason` says why one is needed, and gets the outcome added. */
bool provisioning_ask(struct topology *topology, struct error *reason);
void provisioning_take_join(struct core *core, struct worker_link *worker);
void provisioning_forget(struct core *core, const struct member *member);
void provisioning_tick(struct core *core);

#endif
